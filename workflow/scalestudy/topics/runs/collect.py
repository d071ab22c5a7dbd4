"""runs.csv: one row a run, whether measured here or imported."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from scalestudy.model import digests
from scalestudy.model.outline import Outline
from scalestudy.model.values import Scalar, as_text, as_texts
from scalestudy.readers.table import read_table
from scalestudy.store.records import Record, Report
from scalestudy.store.states import RunState, read_run
from scalestudy.store.tables import PROFILES_TABLE, Row, runs_table

_NOT_FINITE = ("nan", "inf", "-inf")  # as the meter spells them


def collect(study: Outline) -> None:
    rows = run_rows(study)
    names = (name for row in rows for name in row.cells if name.startswith("reported."))
    study.write(runs_table(dict.fromkeys(names)), rows)


def run_rows(study: Outline) -> list[Row]:
    if study.table or study.profiles:
        return list(_numbered(study, _of_table(study) if study.table else _of_profiles(study)))
    timed = (run for run in study.runs if not run.is_profiled)
    return [_measured(read_run(run, study.metric), study.metric.unit) for run in timed]


def _of_table(study: Outline) -> Iterator[Row]:
    table = read_table(study)
    hidden = set(table.hidden_lines)
    for measurement in table.measurements:
        cells: dict[str, Any] = {"status": "ok", "value": measurement.value}
        if measurement.line in hidden:
            cells["notes"] = "is a hidden row of the sheet"
        if cause := study.exclusion(measurement.parameters):
            cells = {"status": "skipped", "cause": cause}
        yield Row(measurement.parameters, cells | {"run_id": f"line-{measurement.line}"})


def _of_profiles(study: Outline) -> Iterator[Row]:
    for row in study.read(PROFILES_TABLE):
        cells = {name: row.cells[name] for name in ("status", "cause", "notes", "ranks")}
        yield Row(
            row.parameters,
            cells | {"run_id": row.cells["source"], "value": row.cells["run_time_s"]},
        )


def _numbered(study: Outline, rows: Iterable[Row]) -> Iterator[Row]:
    repetitions: Counter[tuple[str, ...]] = Counter()
    for row in rows:
        point = tuple(row.parameters.values())
        repetitions[point] += 1
        yield Row(
            row.parameters,
            {**row.cells, "repetition": repetitions[point], "unit": study.metric.unit},
        )


def _measured(state: RunState, unit: str) -> Row:
    cells = {
        "run_id": state.run.run_id,
        "repetition": state.run.repetition,
        "status": state.status,
        "value": state.value,
        "unit": unit,
        "cause": state.cause,
        "samples": state.samples or None,
    }
    if record := state.record:
        cells |= {
            "notes": _distinct(record.notes),
            "wall_time_s": record.wall_time_s,
            "ranks": len(record.ranks) or None,
            "hosts": _distinct(rank.node for rank in record.ranks),
            "cpu_model": _distinct(rank.cpu_model for rank in record.ranks),
            "gpu_model": _distinct(model for rank in record.ranks for model in rank.gpu_models),
            "started_at": record.started_at,
            "slurm_job_id": record.slurm_job_id,
            "git_commit": record.git_commit,
            "software_digest": _software_digest(record),
        } | _reported(record.reports)
    return Row(as_texts(state.run.parameters), cells)


def _reported(reports: list[Report]) -> dict[str, Any]:
    work = [report.work for report in reports if report.work is not None]
    cells: dict[str, Any] = {
        "steps": max((report.steps or 0 for report in reports), default=0) or None,
        "work": sum(work) if work else None,
        "affinity": "; ".join(" ".join(sorted(r.affinity)) for r in reports if r.affinity),
    }
    for name in dict.fromkeys(name for report in reports for name in report.values):
        values = [value for report in reports if (value := report.values.get(name)) is not None]
        cells[f"reported.{name}"] = _over_ranks(name, values)
    return cells


def _over_ranks(name: str, values: list[Scalar]) -> Scalar:
    if len(set(values)) > 1 and all(type(v) in (int, float) or v in _NOT_FINITE for v in values):
        numbers = list(map(float, values))
        if not all(map(math.isfinite, numbers)):
            return str(sum(numbers))
        return max(numbers) if name.startswith(("peak_", "max_")) else statistics.fmean(numbers)
    return _distinct(map(as_text, values))


def _software_digest(record: Record) -> str | None:
    return digests.of_data([record.programs, record.versions])[:8] if record.versions else None


def _distinct(texts: Iterable[str | None]) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))
