"""What an invocation says about its studies, in words."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from scalestudy.driver.survey import Survey
from scalestudy.driver.systems import Site
from scalestudy.readers.runs import RunState
from scalestudy.report import answer, sentences
from scalestudy.report.answer import rows_of
from scalestudy.study import paths, store, sweep
from scalestudy.study.outline import StudyPlan
from scalestudy.study.records import FAILURES, INTERRUPTIONS, Request
from scalestudy.study.tables import (
    FINDINGS_TABLE,
    FORECAST_TABLE,
    MODELS_TABLE,
    PROFILES_TABLE,
    SCALING_TABLE,
)

REPORT_LINE = f"The report: {store.REPORT}"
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


def point_label(study: StudyPlan, state: RunState) -> str:
    return sweep.label({name: state.run.parameters[name] for name in (*study.series, study.scale)})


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
            answer.best_settings(study),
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


def problem(survey: Survey, studies: list[str], *, while_running: bool = False) -> str | None:
    """Why the exit status is not 0."""
    states = {state.run.run_id: state for name in studies for state in survey.states[name]}
    failed = {s.run.run_id: s for n in studies for s in survey.states[n] if s.status in FAILURES}
    if failed:
        advice = ["`scalestudy retry` lets them run again."]
        if all(state.ended_well for state in failed.values()):
            advice.insert(0, "They ended well: a corrected metric is read from their kept output.")
        if all(state.was_measured for state in failed.values()):
            advice.pop()
        return f"{len(failed)} of {len(states)} runs failed. {' '.join(advice)}"
    profiles = [
        row
        for name in studies
        for row in rows_of(survey.plan.studies[name], PROFILES_TABLE, "profiles.csv")
    ]
    unread = [row.cells["cause"] for row in profiles if row.cells["status"] == "failed"]
    if unread and not while_running:
        return f"{len(unread)} of the profiles could not be read. The first: {unread[0]}"
    if any(state.status in INTERRUPTIONS for state in states.values()):
        return "Some runs were interrupted. The next invocation that measures runs them again."
    under_way = any(map(survey.is_under_way, states.values()))
    if under_way and survey.site.can_measure and not while_running:
        return (
            "Runs of an earlier invocation are still under way. Run this again when they end. "
            "If one was killed on another host, delete the claim.json in its folder."
        )
    return None


def _findings(study: StudyPlan) -> Iterator[str]:
    rows = rows_of(study, FINDINGS_TABLE, "findings.csv")
    yield from (f"{row.cells['kind']}: {row.cells['message']}" for row in rows[:_MOST_FINDINGS])
    if len(rows) > _MOST_FINDINGS:
        yield f"and {len(rows) - _MOST_FINDINGS} more in findings.csv"


def _forecasts(study: StudyPlan) -> Iterator[str]:
    rows = rows_of(study, FORECAST_TABLE, "forecast.csv")
    for row in islice(
        {study.series_of(row.parameters): row for row in rows}.values(), _MOST_FINDINGS
    ):
        series = answer.where(study, row, with_scale=False)
        yield f"{series}: " * bool(series) + sentences.forecast(study, row)


def _top_regions(study: StudyPlan) -> Iterator[str]:
    for row in rows_of(study, MODELS_TABLE, "models.csv"):
        cells = row.cells
        if (cells["rank"], cells["metric"]) == ("1", "time_s") and cells["predicted_share"]:
            where = sweep.label(
                {n: row.parameters[n] for n in study.series if row.parameters[n]}
                | {study.scale: cells["target"]}
            )
            name = paths.split(cells["path"])[-1][:60]
            then, now = (f"{float(cells[key]):.0%}" for key in ("predicted_share", "share"))
            line = (
                f"{where}: the largest region will be {name}, with {then} of the time, from {now}"
            )
            yield line + f" ({cells['status']})" * (cells["status"] != "ok")


def _about_profiles(study: StudyPlan) -> Iterator[str]:
    """A profiled run that did not end well is among the setbacks."""
    noted = set()
    for row in rows_of(study, PROFILES_TABLE, "profiles.csv"):
        if row.cells["cause"] and (study.profiles or str(store.RUNS) in row.cells["cause"]):
            yield f"{row.cells['source']}: {row.cells['status']}: {row.cells['cause']}"
        elif row.cells["notes"] and row.cells["notes"] not in noted:
            noted.add(row.cells["notes"])
            yield f"note on {row.cells['source']}: {row.cells['notes']}"


def _results(study: StudyPlan) -> Iterator[str]:
    rows = rows_of(study, SCALING_TABLE, "scaling.csv")
    last_of_series = {tuple(row.parameters[name] for name in study.series): row for row in rows}
    for row in rows if study.scaling == "compare" else last_of_series.values():
        cells = row.cells
        if row.parameters[study.scale] == cells["baseline"] or not cells["speedup"]:
            continue
        yield f"{answer.where(study, row)}: {answer.speedup(study, row)}"


def _setbacks(study: StudyPlan, states: list[RunState]) -> Iterator[str]:
    for state in sorted(states, key=lambda state: state.status == "skipped"):
        if state.cause:
            where = (
                "" if state.status == "skipped" else f" ({store.RunFolder(state.run.run_id).path})"
            )
            yield f"{point_label(study, state)}: {state.status}: {state.cause}{where}"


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
