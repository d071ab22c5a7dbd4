"""What an invocation says about its studies, in words."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from scalestudy import store
from scalestudy.execution.survey import Survey
from scalestudy.execution.systems import Site
from scalestudy.model import layout, paths
from scalestudy.model.outline import Outline
from scalestudy.model.shape import Request
from scalestudy.store.states import RunState
from scalestudy.store.tables import (
    FINDINGS_TABLE,
    FORECAST_TABLE,
    MODELS_TABLE,
    PROFILES_TABLE,
    SCALING_TABLE,
)
from scalestudy.topics.answer.sentences import speedup
from scalestudy.topics.forecast import sentences
from scalestudy.topics.serving.sentences import best_settings

REPORT_LINE = f"The report: {layout.REPORT}"
_MOST_FINDINGS = 3
_MOST_LINES = 8  # of one kind, for one study


def about_site(site: Site) -> list[str]:
    if site.can_measure:
        return []
    if site.system.is_packed:
        return [
            "This study was packed, so nothing is measured. "
            "--config system=local or --profile slurm would."
        ]
    return [
        f"These results were measured on the Slurm cluster {site.system.cluster}, so they are only "
        "analysed here and nothing is measured. Use --profile slurm to measure there, or "
        "--config system=local to measure on this machine."
    ]


def counts(states: list[RunState]) -> str:
    return ", ".join(f"{n} {status}" for status, n in Counter(s.status for s in states).items())


def limits(request: Request) -> str:
    memory = f"mem {request.mem_mib}M" if request.mem_mib else ""
    return " and ".join(
        filter(None, [memory, f"time {request.time_s:g}s" if request.time_s else ""])
    )


def closing_lines(survey: Survey, studies: list[str]) -> list[str]:
    lines = []
    for name in studies:
        study, states = survey.plan.studies[name], survey.states[name]
        lines += [
            "",
            f"{name}: {counts(states) or study.table or study.profiles} -> {study.folder}",
        ]
        for kind in (
            _results(study),
            best_settings(study),
            _forecasts(study),
            _top_regions(study),
            _findings(study),
            _setbacks(study, states),
            _about_profiles(study),
            _doubts(survey, states),
        ):
            found = list(dict.fromkeys(kind))
            more = [f"and {len(found) - _MOST_LINES} more"] if len(found) > _MOST_LINES else []
            lines += [f"  {line}" for line in found[:_MOST_LINES] + more]
    return [*lines, ""]


def _findings(study: Outline) -> Iterator[str]:
    rows = study.read_if_made(FINDINGS_TABLE)
    yield from (f"{row.cells['kind']}: {row.cells['message']}" for row in rows[:_MOST_FINDINGS])
    if len(rows) > _MOST_FINDINGS:
        yield f"and {len(rows) - _MOST_FINDINGS} more in findings.csv"


def _forecasts(study: Outline) -> Iterator[str]:
    rows = study.read_if_made(FORECAST_TABLE)
    for row in islice(
        {study.series_of(row.parameters): row for row in rows}.values(), _MOST_FINDINGS
    ):
        series = study.label({**row.parameters, study.scale: ""})
        yield f"{series}: " * bool(series) + sentences.forecast(study, row)


def _top_regions(study: Outline) -> Iterator[str]:
    for row in study.read_if_made(MODELS_TABLE):
        cells = row.cells
        if (cells["rank"], cells["metric"]) == ("1", "time_s") and cells["predicted_share"]:
            where = study.label({**row.parameters, study.scale: cells["target"]})
            name = paths.split(cells["path"])[-1][:60]
            then, now = (f"{float(cells[key]):.0%}" for key in ("predicted_share", "share"))
            line = (
                f"{where}: the largest region will be {name}, with {then} of the time, from {now}"
            )
            yield line + f" ({cells['status']})" * (cells["status"] != "ok")


def _about_profiles(study: Outline) -> Iterator[str]:
    """A profiled run that did not end well is among the setbacks."""
    noted = set()
    for row in study.read_if_made(PROFILES_TABLE):
        if row.cells["cause"] and (study.profiles or str(layout.RUNS) in row.cells["cause"]):
            yield f"{row.cells['source']}: {row.cells['status']}: {row.cells['cause']}"
        elif row.cells["notes"] and row.cells["notes"] not in noted:
            noted.add(row.cells["notes"])
            yield f"note on {row.cells['source']}: {row.cells['notes']}"


def _results(study: Outline) -> Iterator[str]:
    rows = study.read_if_made(SCALING_TABLE)
    last_of_series = {study.series_of(row.parameters): row for row in rows}
    for row in rows if study.scaling == "compare" else last_of_series.values():
        cells = row.cells
        if row.parameters[study.scale] == cells["baseline"] or not cells["speedup"]:
            continue
        yield f"{study.label(row.parameters)}: {speedup(study, row)}"


def _setbacks(study: Outline, states: list[RunState]) -> Iterator[str]:
    for state in sorted(states, key=lambda state: state.status == "skipped"):
        if state.cause:
            where = (
                "" if state.status == "skipped" else f" ({store.RunFolder(state.run.run_id).path})"
            )
            yield f"{study.label(state.run.parameters)}: {state.status}: {state.cause}{where}"


def _doubts(survey: Survey, states: list[RunState]) -> Iterator[str]:
    records = [state.record for state in states if state.record and state.status == "ok"]
    for note, count in Counter(note for record in records for note in record.notes).items():
        yield f"note on {count} of {len(records)} runs: {note}"
    ranks = [rank for record in records for rank in record.ranks]
    for models in ({r.cpu_model for r in ranks}, {m for r in ranks for m in r.gpu_models}):
        if len(known := sorted(filter(None, models))) > 1:
            yield f"note: measured on different hardware: {'; '.join(known)}"
    stale = [changed for state in states if (changed := survey.what_changed_since(state))]
    if stale:
        changes = ", ".join(dict.fromkeys(name for changed in stale for name in changed))
        yield f"{len(stale)} stale ({changes} changed); `scalestudy retry --stale` measures again"
