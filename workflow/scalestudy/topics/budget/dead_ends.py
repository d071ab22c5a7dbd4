"""Where a budget spends no more, since another run would end as the last one did."""

from collections import Counter

from scalestudy.model.outline import BATCH_SIZE
from scalestudy.model.rows import Point
from scalestudy.model.status import FAILURES
from scalestudy.topics.budget.spending import Spending
from scalestudy.topics.estimates.space import Group, Space
from scalestudy.topics.runs.rows import RunRow

_MOST_CUT_OFFS = 2  # of one point; a program that hangs there would use up any budget
_MOST_FALSE_STARTS = 3  # points that do not fit, before any has been measured


def points(spending: Spending) -> set[Point]:
    space, failed = spending.space, _failed(spending.space)
    found = {run.point for run in failed} | _cut_off_often(spending)
    for run in (run for run in failed if run.status == "out_of_gpu_memory"):
        found.update(_larger_batches(space, run.point))
    return found


def is_stuck(space: Space, group: Group) -> bool:
    """A first run that fails most often shows a slip, which all others would share."""
    if not space.study.is_run_here or any(space.group_of(r.point) == group for r in space.counted):
        return False
    endings = [run.status for run in _failed(space) if space.group_of(run.point) == group]
    return "failed" in endings or "timeout" in endings or len(endings) >= _MOST_FALSE_STARTS


def _failed(space: Space) -> list[RunRow]:
    study = space.study
    failed = [r for r in space.runs if r.status in FAILURES and r.run_id not in study.cut_off]
    if study.is_run_here:  # where a program may also skip itself
        return failed + [run for run in space.runs if run.status == "skipped" and run.started_at]
    # The user may have mended it, and measured again.
    measured = {space.key_of(run.point) for run in space.counted}
    return [run for run in failed if space.key_of(run.point) not in measured]


def _cut_off_often(spending: Spending) -> set[Point]:
    space = spending.space
    counts = Counter(
        spending.study.point(attempt.spec.parameters)
        for attempts in spending.attempts.values()
        for attempt in attempts
        if attempt.was_cut_off and attempt.spec.repetition and attempt.spec.grant
        if attempt.spec.grant.budget_hours == spending.budget.hours
    )
    # Before any measurement, the limit is only a guess.
    known = {space.group_of(run.point) for run in space.counted}
    often = (point for point, count in counts.items() if count >= _MOST_CUT_OFFS)
    return {point for point in often if space.group_of(point) in known}


def _larger_batches(space: Space, point: Point) -> list[Point]:
    if BATCH_SIZE not in space.numeric:
        return []
    others = [name for name in space.study.swept if name != BATCH_SIZE]
    return [
        other
        for other in space.candidates
        if float(other[BATCH_SIZE]) > float(point[BATCH_SIZE])
        and all(other[name] == point[name] for name in others)
    ]
