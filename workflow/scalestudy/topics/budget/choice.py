"""The next round of a study's runs, or why there is none."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from scalestudy.model.budget import MOST_ROUNDS, PROFILE_SLOWDOWN
from scalestudy.model.rows import Point
from scalestudy.surface.regression import Band, Runs, Surface
from scalestudy.surface.rounds import Grid, next_round, precision
from scalestudy.topics.budget import dead_ends
from scalestudy.topics.budget.rows import State
from scalestudy.topics.budget.spending import Expense, Spending
from scalestudy.topics.estimates.space import Group

_MOST_ROWS = 10  # of one point, where the user makes the runs
_FIRST_SHARE = 1 / 3  # if the smallest point costs more, no model can be afforded
_FIRST_LIMIT_S, _FIRST_GROWTH = 3600, 8  # where the config states no time
_SHORTEST_S, _SHORTEST_JOB_S = 0.2, 5  # in which a program, or a Slurm job, can start at all
_LEAST_SECONDS, _HICCUP_S = 1e-3, 0.25
_ENOUGH_OF_A_LIMIT = 0.8


@dataclass(frozen=True)
class Suggestion:
    point: Point
    hours: float | None  # expected; None before any run
    needs_s: float | None  # a time limit that it is very unlikely to pass
    is_profiled: bool = False


@dataclass(frozen=True)
class NextRound:
    state: State
    runs: list[Suggestion] = field(default_factory=list)
    needed_hours: float | None = None


class Chooser:
    def __init__(self, spending: Spending) -> None:
        self.spending, self._study, self._space = spending, spending.study, spending.space
        self._budget = spending.budget
        self._first_run_factor = 1 + PROFILE_SLOWDOWN * spending.budget.is_profiled

    @cached_property
    def candidates(self) -> dict[Group, list[Point]]:
        """Those that can be run."""
        study = self._study
        barred = {study.point(own.parameters) for own in study.choices if own.obstacle}
        return self._space.by_group(p for p in self._space.candidates if p not in barred)

    @cached_property
    def longest_s(self) -> dict[Point, float]:
        """That the config or the partition allows a run."""
        limited = (own for own in self._study.choices if own.request.time_s)
        return {self._study.point(own.parameters): own.request.time_s or 0 for own in limited}

    @cached_property
    def spent(self) -> float:
        """A row with no time counts at its estimate."""
        hours = self.spending.known_hours
        return hours + sum(self.suggestion_at(own.point).hours or 0 for own in self.untimed)

    def suggestion_at(self, point: Point) -> Suggestion:
        """Its needs_s is the end of the 90% interval."""
        if (surface := self.durations.get(self._space.group_of(point))) is None:
            return Suggestion(point, None, None)
        band = surface.at(self._space.located([point]))
        hours = float(band.middle[0]) * self.spending.rate(point)
        return Suggestion(point, hours, float(band.high[0]))

    @cached_property
    def untimed(self) -> list[Expense]:
        lacking = (own for own in self.spending.expenses if own.hours is None)
        return [own for own in lacking if self._space.group_of(own.point) in self.durations]

    @cached_property
    def _timed(self) -> dict[Group, list[Expense]]:
        """What tells how long a point takes."""
        found = defaultdict(list)
        for own in self.spending.expenses:
            is_telling = own.status in ("ok", "timeout") and own.seconds is not None
            if is_telling and not own.is_profiled and not self._study.exclusion(own.point):
                found[self._space.group_of(own.point)].append(own)
        return found

    def _lasted(self, group: Group) -> Runs:
        timed = self._timed[group] if group in self._measured_groups else []
        # Slurm counts in whole seconds.
        seconds = np.array([own.seconds or 0.5 for own in timed], float).clip(_LEAST_SECONDS)
        is_cut_off = np.array([own.status == "timeout" for own in timed], bool)
        return Runs(self._space.located([own.point for own in timed]), seconds, is_cut_off)

    @cached_property
    def _measured_groups(self) -> set[Group]:
        return {self._space.group_of(run.point) for run in self._space.counted}

    @property
    def _duration_power(self) -> float | None:
        """A run of a weak study takes as long at any size, whatever its metric."""
        kind = self._study.kind
        is_a_runs_time = self._study.is_run_here and kind.scales_resources
        return -kind.divides_work if is_a_runs_time else self._space.ideal_power

    @cached_property
    def durations(self) -> dict[Group, Surface]:
        lasted = {group: self._lasted(group) for group in self._measured_groups}
        return {g: Surface(runs, self._duration_power) for g, runs in lasted.items() if len(runs)}

    def seconds(self, group: Group) -> Band:
        """Of each of its candidates."""
        return self.durations[group].at(self._space.located(self.candidates[group]))

    @cached_property
    def too_long(self) -> set[Point]:
        """Those that would most likely run past the time that the config allows."""
        groups = self.durations.keys() & self.candidates.keys() if self.longest_s else ()
        return {
            point
            for group in groups
            for point, least_s in zip(self.candidates[group], self.seconds(group).low, strict=True)
            if least_s > self.longest_s.get(point, math.inf)
        }

    @cached_property
    def grids(self) -> dict[Group, Grid]:
        space, budget = self._space, self._budget
        most = budget.repetitions if self._study.is_run_here else _MOST_ROWS
        barred = set(map(space.key_of, dead_ends.points(self.spending) | self.too_long))
        made = Counter(space.key_of(run.point) for run in space.counted)
        return {
            group: Grid(
                candidates=space.located(points),
                ideal_power=space.ideal_power,
                measured=space.measured(group),
                lasted=self._lasted(group),
                rates=np.array(list(map(self.spending.rate, points))),
                runs_left=np.array(
                    [
                        0 if key in barred else max(most - made[key], 0)
                        for key in map(space.key_of, points)
                    ]
                ),
                first_run_factor=self._first_run_factor,
            )
            for group, points in self.candidates.items()
            if not dead_ends.is_stuck(space, group)
        }

    @cached_property
    def precision(self) -> float | None:
        """None until every candidate has an estimate."""
        is_whole = self.grids and len(self.grids) == len(self.candidates)
        return precision(list(self.grids.values())) if is_whole else None

    @cached_property
    def next_round(self) -> NextRound:
        found = self._next_round()
        is_in_vain = found.state == "spent" and precision(list(self.grids.values())) is None
        return NextRound("too_small") if is_in_vain else found

    def _next_round(self) -> NextRound:
        budget, groups, grids = self._budget, list(self.grids), list(self.grids.values())
        if not any(len(grid.measured) or grid.runs_left.any() for grid in grids):
            return NextRound("stuck")
        rounds_left = MOST_ROUNDS - self.spending.rounds if self._study.is_run_here else None
        chosen = next_round(
            grids,
            budget=budget.hours,
            spent=self.spent,
            within=budget.within,
            seed=budget.seed,
            rounds_left=rounds_left if rounds_left is None else max(rounds_left, 1),
        )
        if chosen.stop:
            return NextRound(chosen.stop, needed_hours=chosen.needed_hours)
        if rounds_left is not None and rounds_left < 1:
            return NextRound("spent")
        runs = []
        for choice in chosen.choices:
            point = self.candidates[groups[choice.grid]][choice.candidate]
            hours = choice.seconds and choice.seconds * self.spending.rate(point)
            runs.append(Suggestion(point, hours, choice.most_seconds))
        if not self._study.is_run_here:
            return NextRound("open", runs)
        firsts = [run for run in runs if run.needs_s is None]
        # First runs take a share of what is left, so they have a round to themselves.
        return self._with_first_limits(firsts) if firsts else self._with_time_to_spare(runs)

    def with_profiles(self, runs: list[Suggestion]) -> Iterator[Suggestion]:
        """A point's first run brings a profiled one, if the study has profiles."""
        measured = {run.point for run in self._space.counted}
        for run in runs:
            yield run
            if self._budget.is_profiled and run.point not in measured:
                measured.add(run.point)
                needs_s = run.needs_s and PROFILE_SLOWDOWN * run.needs_s
                yield replace(run, needs_s=needs_s, is_profiled=True)

    def _with_time_to_spare(self, runs: list[Suggestion]) -> NextRound:
        """A hiccup of the machine is no share of a run's time, so short runs need more."""
        room, kept = self._budget.hours - self.spent, []
        measured = {run.point for run in self._space.counted}
        for run in runs:
            factor = 1 if run.point in measured else self._first_run_factor
            rate, wanted_s = factor * self.spending.rate(run.point), (run.needs_s or 0) + _HICCUP_S
            if (needs_s := min(wanted_s, room / rate)) > _ENOUGH_OF_A_LIMIT * wanted_s:
                room -= needs_s * rate
                measured.add(run.point)
                kept.append(replace(run, needs_s=needs_s))
        return NextRound("open" if kept else "spent", kept)

    def _with_first_limits(self, firsts: list[Suggestion]) -> NextRound:
        """Nothing tells how long a first run takes, so it gets a share of what is left."""
        share, limited = _FIRST_SHARE / len(firsts) / self._first_run_factor, []
        for run in firsts:
            rate, group = self.spending.rate(run.point), self._space.group_of(run.point)
            tried_s = max((own.seconds or 0 for own in self._timed[group]), default=0)
            allowed_s = self.longest_s.get(run.point, math.inf)
            is_a_job = self._study.node and self._study.node.partition
            least_s = _SHORTEST_JOB_S if is_a_job else _SHORTEST_S
            least_s = min(max(least_s, 2 * tried_s), allowed_s)
            affordable_s = (self._budget.hours - self.spent) * share / rate
            if affordable_s < least_s:
                return NextRound("too_small", needed_hours=self.spent + least_s * rate / share)
            wanted_s = max(_FIRST_LIMIT_S, _FIRST_GROWTH * tried_s)
            limited.append(replace(run, needs_s=min(affordable_s, allowed_s, wanted_s)))
        return NextRound("open", limited)
