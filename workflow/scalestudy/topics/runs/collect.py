"""runs.csv, from run folders, a table, logs or profiles."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from scalestudy.model import digests
from scalestudy.model.outline import Outline
from scalestudy.model.rows import Point
from scalestudy.model.values import Scalar, as_text, number_in
from scalestudy.readers.table import read_table
from scalestudy.store.logs import read_logs
from scalestudy.store.records import Record, Report
from scalestudy.store.staleness import what_changed
from scalestudy.store.states import RunState, read_run
from scalestudy.store.training.rate import amount_of
from scalestudy.topics.regions.rows import PROFILES
from scalestudy.topics.runs.rows import RUNS, RunRow

_NOT_FINITE = ("nan", "inf", "-inf")  # as the meter spells them


def collect(study: Outline) -> None:
    RUNS.write(study, run_rows(study))


def run_rows(study: Outline) -> list[RunRow]:
    if not study.is_run_here:
        rows_of = _of_table if study.table else _of_logs if study.logs else _of_profiles
        return list(_numbered(rows_of(study)))
    timed = (run for run in study.runs if not run.is_profiled)
    return [_measured(study, read_run(run, study.metric)) for run in timed]


def _of_table(study: Outline) -> Iterator[RunRow]:
    table = read_table(study)
    hidden = set(table.hidden_lines)
    for measurement in table.measurements:
        notes = measurement.notes
        if measurement.status == "ok":
            notes += ("is a hidden row of the sheet",) if measurement.line in hidden else ()
            notes += table.about_series
        yield RunRow(
            point=study.point(measurement.parameters),
            run_id=measurement.run_id,
            status=measurement.status,
            value=measurement.value,
            unit=study.metric.unit,
            cause=measurement.cause,
            notes=notes,
            reported=measurement.counts,
        )


def _of_logs(study: Outline) -> Iterator[RunRow]:
    for log in read_logs(study):
        excluded = study.exclusion(log.parameters)
        yield RunRow(
            point=study.point(log.parameters),
            run_id=str(log.path),
            status="skipped" if excluded else "failed" if log.cause else "ok",
            value=log.value,
            unit=study.metric.unit,
            cause=excluded or log.cause,
            notes=tuple(log.notes),
            samples=log.samples or None,
            reported=_found(log.values),
        )


def _of_profiles(study: Outline) -> Iterator[RunRow]:
    for profile in PROFILES.read(study):
        yield RunRow(
            point=profile.point,
            run_id=profile.source,
            status=profile.status,
            value=profile.run_time_s,
            unit=study.metric.unit,
            cause=profile.cause,
            notes=profile.notes,
            ranks=profile.ranks,
        )


def _numbered(rows: Iterable[RunRow]) -> Iterator[RunRow]:
    repetitions: Counter[Point] = Counter()
    for row in rows:
        repetitions[row.point] += 1
        yield replace(row, repetition=repetitions[row.point])


def _measured(study: Outline, state: RunState) -> RunRow:
    row = RunRow(
        point=study.point(state.run.parameters),
        run_id=state.run.run_id,
        repetition=state.run.repetition,
        status=state.status,
        value=state.value,
        unit=study.metric.unit,
        cause=state.cause,
        samples=state.samples or None,
        commit=state.run.commit,
    )
    if (record := state.record) is None:
        return row
    reports, notes = record.reports, _distinct([*record.notes, *state.notes])
    if changed := what_changed(study, state):
        notes += (f"stale: {', '.join(changed)} changed",)
    work = [report.work for report in reports if report.work is not None]
    steps = max((report.steps or 0 for report in reports), default=0) or None
    row = replace(row, steps=steps, work=sum(work) if work else None)
    if training := record.training:
        row = replace(
            row,
            steps=training.counted.steps,
            work=amount_of(training.counted, study.metric, state.run.parameters),
            untimed_steps=training.counted.steps - training.timed.steps,
        )
    return replace(
        row,
        notes=notes,
        wall_time_s=record.wall_time_s,
        ranks=len(record.ranks) or None,
        hosts=_distinct(rank.node for rank in record.ranks),
        ranks_by_host=tuple(map(str, Counter(rank.node for rank in record.ranks).values())),
        affinity=tuple(" ".join(sorted(report.affinity)) for report in reports if report.affinity),
        cpu_model=_distinct(rank.cpu_model for rank in record.ranks),
        gpu_model=_distinct(model for rank in record.ranks for model in rank.gpu_models),
        nccl_transport=tuple(record.nccl_transports),
        started_at=record.started_at,
        slurm_job_id=record.slurm_job_id,
        git_commit=record.git_commit,
        software_digest=_software_digest(record),
        reported=_reported(reports) | _found(state.values),
    )


def _reported(reports: list[Report]) -> dict[str, str]:
    names = dict.fromkeys(name for report in reports for name in report.values)
    return {name: _over_ranks(name, [r.values.get(name) for r in reports]) for name in names}


def _found(values: dict[str, list[str]]) -> dict[str, str]:
    def typed(text: str) -> Scalar:
        number = number_in(text)
        return int(text) if text.isdecimal() else text if number is None else number

    return {name: _over_ranks(name, list(map(typed, texts))) for name, texts in values.items()}


def _over_ranks(name: str, by_rank: list[Scalar | None]) -> str:
    values = [value for value in by_rank if value is not None]
    if len(set(values)) > 1 and all(type(v) in (int, float) or v in _NOT_FINITE for v in values):
        numbers = list(map(float, values))
        if not all(map(math.isfinite, numbers)):
            return str(sum(numbers))
        is_peak = name.startswith(("peak_", "max_"))
        return str(max(numbers) if is_peak else statistics.fmean(numbers))
    return "; ".join(_distinct(map(as_text, values)))


def _software_digest(record: Record) -> str | None:
    return digests.of_data([record.programs, record.versions])[:8] if record.versions else None


def _distinct(texts: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))
