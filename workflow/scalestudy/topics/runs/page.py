"""The section on the runs that gave no value: failures, what is to come, and what is left out."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.model.status import FAILURES
from scalestudy.render import labels, text_tables
from scalestudy.render.page import Page
from scalestudy.render.text_tables import TextTable
from scalestudy.store.failures import Evidence, evidence
from scalestudy.store.states import read_run
from scalestudy.topics.regions.rows import PROFILES
from scalestudy.topics.runs.remedies import ENDINGS, remedy
from scalestudy.topics.runs.rows import RUNS, RunRow

# That are shown with a log. A table has the rest.
_MOST_FAILURES, _MOST_POINTS = 10, 5
_UNFINISHED = {
    "pending": "not started",
    "running": "running",
    "cancelled": "interrupted",
    "node_failed": "lost with a node",
}


@dataclass(frozen=True)
class _Case:
    """The runs of one point that failed alike. The first stands for them."""

    place: str
    runs: str
    cause: str | None
    evidence: Evidence


@dataclass(frozen=True)
class _Failure:
    title: str
    cases: list[_Case]
    next_step: str


def section(page: Page, study: Outline) -> str:
    runs = [*RUNS.read(study), *_profiled(study)]
    too_large = study.too_large_batches({run.run_id: run.status for run in runs})
    expected = {*too_large, *study.cut_off, *study.dropped}
    ended_well = _profiled_well(study)
    failed, unusable, unfinished, intended = (list[RunRow]() for _ in range(4))
    for run in (run for run in runs if run.status != "ok"):
        if run.run_id in expected or (run.status == "skipped" and _is_meant(study, run)):
            intended.append(run)
        elif run.status in _UNFINISHED:
            unfinished.append(run)
        elif run.status in FAILURES and study.is_run_here and run.run_id not in ended_well:
            failed.append(run)
        else:
            unusable.append(run)
    failures, further = _failures(study, failed)
    return page.render(
        "topics/runs/section.html",
        failures=failures,
        further=_table(study, further, lambda run: ENDINGS[run.status], with_source=True),
        unusable=_table(study, unusable, lambda _: None, with_source=True),
        unfinished=_table(study, unfinished, lambda run: _UNFINISHED[run.status]),
        intended=_table(study, intended, lambda run: _intent(study, run)),
        intended_points=_points(study, intended),
    )


def _profiled(study: Outline) -> list[RunRow]:
    return [
        RunRow(point=row.point, run_id=row.source, status=row.status, cause=row.cause, unit="")
        for row in (PROFILES.read(study) if study.is_run_here else [])
    ]


def _profiled_well(study: Outline) -> set[str]:
    """If one of these has a failed row, its profile could not be read."""
    profiled = (run for run in study.runs if run.is_profiled)
    return {run.run_id for run in profiled if read_run(run, study.metric).status == "ok"}


def _is_meant(study: Outline, run: RunRow) -> bool:
    """A table's row is also skipped for an empty cell."""
    return study.is_run_here or bool(study.exclusion(run.point))


def _intent(study: Outline, run: RunRow) -> str:
    if study.exclusion(run.point):
        return "excluded"
    if run.run_id in study.cut_off:
        return "stopped by the budget"
    return "batch too large" if run.status == "out_of_gpu_memory" else "skipped"


def _grouped(runs: Iterable[RunRow], key: Callable[[RunRow], Hashable]) -> list[list[RunRow]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())


def _ending(run: RunRow) -> Hashable:
    """Which rank ends first is chance, and so are a job's id and the numbers in a message."""
    how, _, last_words = (run.cause or "").partition(": ")
    how = re.sub(r"^rank \d+ |(?<=job )\d+", "", how)
    return run.status, how, re.sub(r"\d+", "", last_words)


def _failures(study: Outline, failed: Sequence[RunRow]) -> tuple[list[_Failure], list[RunRow]]:
    """Those that are shown in full, and the runs that there is no room for."""
    failures, further = list[_Failure](), list[RunRow]()
    for runs in _grouped(labels.in_order(study, failed), _ending):
        points = _grouped(runs, lambda run: run.point)
        room = _MOST_POINTS if len(failures) < _MOST_FAILURES else 0
        further += [run for of_a_point in points[room:] for run in of_a_point]
        if cases := [_case(study, of_a_point) for of_a_point in points[:room]]:
            where = _points(study, runs)
            title = f"{counted(len(runs), 'run')} {ENDINGS[runs[0].status]} at {where}"
            next_step = remedy(study, runs[0], names_its_folder=False)
            failures.append(_Failure(title, cases, next_step))
    return failures, further


def _points(study: Outline, runs: Sequence[RunRow]) -> str:
    """The one point by name, or how many."""
    points = {run.point for run in runs}
    return labels.place(study, *points) if len(points) == 1 else counted(len(points), "point")


def _case(study: Outline, runs: Sequence[RunRow]) -> _Case:
    first = runs[0]
    found = evidence(first.run_id, first.cause or "")
    return _Case(labels.place(study, first.point), counted(len(runs), "run"), first.cause, found)


def _table(
    study: Outline,
    runs: Sequence[RunRow],
    status: Callable[[RunRow], str | None],
    *,
    with_source: bool = False,
) -> TextTable:
    """Runs of one point that ended alike are one row."""
    groups = _grouped(runs, lambda run: (run.point, _ending(run)))
    counts = {id(alike[0]): len(alike) for alike in groups}
    return text_tables.make(
        study,
        [alike[0] for alike in groups],
        {
            "Runs": lambda run: str(counts[id(run)]),
            "Status": status,
            "Reason": lambda run: (run.cause or "").removeprefix("excluded: "),
            "First of them": lambda run: _source(study, run) if with_source else None,
        },
        source=RUNS.file,
        is_rounded=False,
    )


def _source(study: Outline, run: RunRow) -> str:
    return f"results/runs/{run.run_id}" if study.is_run_here else run.run_id
