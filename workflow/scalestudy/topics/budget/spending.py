"""The hours that a study's runs have cost, and those that a second of any point would."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from scalestudy.model.budget import Budget
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Outline
from scalestudy.model.resource_names import resource_named
from scalestudy.model.rows import Point
from scalestudy.model.status import FAILURES, Status
from scalestudy.store.charges import Attempt, attempts_of
from scalestudy.topics.estimates.space import Space
from scalestudy.topics.runs.collect import run_rows
from scalestudy.topics.runs.rows import RunRow

_COUNTED = {"core_hours": "cores", "gpu_hours": "gpus", "node_hours": "nodes"}


@dataclass(frozen=True)
class Expense:
    """An attempt that has ended, or a row of a table."""

    point: Point
    status: Status
    seconds: float | None  # None: a row that has no time
    hours: float | None
    is_profiled: bool = False
    is_ours: bool = True  # else another study has paid for it


class Spending:
    def __init__(self, study: Outline, runs: Sequence[RunRow]) -> None:
        assert study.budget
        self.study, self.space, self._runs = study, Space(study, runs), runs
        self.budget: Budget = study.budget
        self._unlimited_runs = set(study.budget.unlimited_runs)
        self.assumptions: dict[str, None] = {}  # in the order in which they were made

    @cached_property
    def attempts(self) -> dict[str, list[Attempt]]:
        return {run.run_id: attempts_of(self.study, run.run_id) for run in self.study.runs}

    @cached_property
    def expenses(self) -> list[Expense]:
        return list(self._of_attempts() if self.study.is_run_here else self._of_rows())

    @property
    def known_hours(self) -> float:
        return math.fsum(expense.hours or 0 for expense in self.expenses if expense.is_ours)

    def is_ours(self, attempt: Attempt) -> bool:
        """A study that has left the config, or has another name now, leaves its runs to us."""
        if grant := attempt.spec.grant:
            return grant.study not in self.budget.other_studies
        return attempt.spec.run_id not in self._unlimited_runs

    @cached_property
    def rounds(self) -> int:
        """That have begun since the budget was last changed."""
        made = (own for attempts in self.attempts.values() for own in attempts if own.has_ended)
        grants = filter(None, (attempt.spec.grant for attempt in made if self.is_ours(attempt)))
        return max((g.round for g in grants if g.budget_hours == self.budget.hours), default=0)

    def _of_attempts(self) -> Iterator[Expense]:
        # Two names of one commit share their runs.
        for run in {run.run_id: run for run in self.study.runs}.values():
            point = self.study.point(run.parameters)
            for attempt in (own for own in self.attempts[run.run_id] if own.has_ended):
                cost, hours = attempt.cost, self.budget.charge(attempt.cost)
                yield Expense(
                    point,
                    attempt.status,
                    cost.seconds,
                    hours,
                    run.is_profiled,
                    self.is_ours(attempt),
                )

    def _of_rows(self) -> Iterator[Expense]:
        rows = self._runs
        if self.study.exclude:  # a row that is left out has been paid for all the same
            with suppress(InputError):
                rows = run_rows(replace(self.study, exclude=[]))
        for row in (row for row in rows if row.point.scaled):
            if row.value:
                seconds = self._seconds_of(row.value)
                yield Expense(row.point, row.status, seconds, seconds * self.rate(row.point))
            elif row.status in FAILURES:
                yield Expense(row.point, row.status, None, None)

    def _seconds_of(self, value: float) -> float:
        metric, work = self.study.metric, self.study.forecast.work
        assert metric.unit_s
        if metric.is_rate:
            assert work
            self.assumptions[f"a run is taken to do {work:,.15g} {metric.counted}"] = None
            return work / value * metric.unit_s
        if metric.counted != "run":
            self.assumptions[f"a run is taken to last for one {metric.counted}"] = None
        return value * metric.unit_s

    def rate(self, point: Point) -> float:
        """The hours that a second of it costs."""
        asked = self.budget.charge(self.space.cost_at(point).lasting(1))
        if self.study.is_run_here:
            return (asked or 0) * self._surcharge(asked or 0)
        return asked or self._assumed_count(point) / 3600

    def _surcharge(self, asked: float) -> float:
        """Slurm may charge for more than was asked, as for both hardware threads of a core."""
        if not (asked and self._surcharges):
            return 1
        return self._surcharges[min(self._surcharges, key=lambda at: abs(math.log(at / asked)))]

    @cached_property
    def _surcharges(self) -> dict[float, float]:
        found: dict[float, float] = {}
        for expense in self.expenses:
            asked = self.budget.charge(self.space.cost_at(expense.point).lasting(1))
            if asked and expense.seconds and expense.hours:
                share = round(expense.hours / expense.seconds / asked, 6)
                found[asked] = max(found.get(asked, 1), share)
        return found

    def _assumed_count(self, point: Point) -> float:
        """Where a table does not count the budget's resource, but leaves little doubt."""
        study, counted = self.study, _COUNTED[self.budget.unit]
        noun = counted.removesuffix("s").replace("gpu", "GPU")
        named = set(filter(None, map(resource_named, study.swept)))
        if not study.kind.scales_resources and not named:
            self.assumptions[f"a run is taken to have one {noun}"] = None
            return 1
        if not named or (counted == "gpus" and named == {resource_named(study.scale)} == {"ranks"}):
            self.assumptions[f"{study.scale} is taken to count {noun}s"] = None
            return point.size
        advice = ", set forecast.per_node" if counted == "nodes" else ""
        raise InputError(
            f"studies.{study.name}.budget.{self.budget.unit}: nothing tells how many {noun}s "
            f"a run at {study.label(point)} has; give the measurements a column {counted}{advice}, "
            "or state the budget in other hours"
        )
