"""budget.csv: what was spent, what the full grid would have cost, and how sure the result is."""

from collections.abc import Iterator

import numpy as np

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.model.rows import Estimate
from scalestudy.topics.budget.choice import Chooser
from scalestudy.topics.budget.rows import BudgetRow, write_balance
from scalestudy.topics.budget.spending import Spending
from scalestudy.topics.runs.rows import RUNS, RunRow


def write(study: Outline) -> None:
    write_balance(study, balance_of(study, RUNS.read(study)))


def balance_of(study: Outline, runs: list[RunRow]) -> BudgetRow:
    return balance(Chooser(Spending(study, runs)))


def balance(chooser: Chooser) -> BudgetRow:
    spending, coming = chooser.spending, chooser.next_round
    study, space = spending.study, spending.space
    measured = {space.key_of(run.point) for run in space.counted}
    return BudgetRow(
        point=study.point({}),
        state=coming.state,
        unit=spending.budget.shown_unit,
        budget=spending.budget.hours,
        spent=float(f"{chooser.spent:.12g}"),
        full_grid=_full_grid(chooser),
        needed=_rounded(coming.needed_hours),
        candidates=len(space.candidates),
        measured=sum(space.key_of(point) in measured for point in space.candidates),
        runs=sum(expense.is_ours for expense in spending.expenses),
        rounds=spending.rounds if study.is_run_here else None,
        precision=_rounded(chooser.precision),
        notes=tuple(_notes(chooser)),
    )


def _full_grid(chooser: Chooser) -> Estimate | None:
    """The estimates may all err one way, so the ends of their intervals are simply added."""
    spending, hours = chooser.spending, np.zeros(3)
    for group, points in chooser.candidates.items():
        surface = chooser.durations.get(group)
        if not (surface and surface.is_determined(spending.space.located(points)).all()):
            return None
        band = chooser.seconds(group)
        hours += np.array([band.middle, band.low, band.high]) @ list(map(spending.rate, points))
    hours *= spending.budget.repetitions + spending.budget.is_profiled
    return Estimate(*(float(f"{own:.4g}") for own in hours)) if hours.any() else None


def _rounded(number: float | None) -> float | None:
    return number and float(f"{number:.4g}")


def _notes(chooser: Chooser) -> Iterator[str]:
    study = chooser.spending.study
    yield from chooser.spending.assumptions
    if count := sum(not expense.is_ours for expense in chooser.spending.expenses):
        yield f"another study has paid for {counted(count, 'further run')} of these points"
    blank = [run for run in chooser.spending.space.runs if run.status == "skipped"]
    if blank and study.table:
        yield (
            f"the table has {counted(len(blank), 'row')} with no value, taken as not yet run (for "
            "a run that did not end well, write failed, timeout or OOM)"
        )
    if chooser.untimed:
        yield f"the cost of {counted(len(chooser.untimed), 'failed run')} with no time is estimated"
    if count := sum(bool(own.obstacle) for own in study.choices):
        yield f"{counted(count, 'point')} cannot be run here, and the full grid leaves that out"
    if count := len(chooser.too_long):
        yield f"no run is chosen at {counted(count, 'point')} that would pass resources.time"
