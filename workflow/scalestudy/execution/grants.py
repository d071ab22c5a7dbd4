"""Which runs a budget allows now, and with what time limits, so that it cannot be passed.

The limits of all runs that have not ended add up to no more than what is left of the budget.
"""

import itertools
import math
import statistics
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property

from scalestudy import store
from scalestudy.execution.survey import Survey
from scalestudy.model.budget import PROFILE_SLOWDOWN, Grant
from scalestudy.model.outline import Outline, PlannedRun
from scalestudy.model.rows import Point
from scalestudy.model.status import PROFILED
from scalestudy.model.values import Parameters, label
from scalestudy.topics.budget.choice import Chooser
from scalestudy.topics.budget.spending import Spending
from scalestudy.topics.runs.collect import run_rows

# A run may take this much longer than it needs, if the budget has room. More would only make its
# job wait longer in the queue, and let a program that hangs spend more.
_MOST_SLACK, _ALWAYS_ALLOWED_S = 3, 120
_ENDING_SHARE, _ENDING_S = 0.01, 0.05  # a program that is stopped takes a moment to end


@dataclass(frozen=True)
class Wish:
    parameters: Parameters
    repetition: int
    needs_s: float
    round: int
    is_first: bool = False  # of its study, so needs_s is a share of the budget


@dataclass(frozen=True)
class Allowance:
    parameters: Parameters
    repetition: int
    time_s: float
    grant: Grant


class Granter:
    def __init__(self, study: Outline, survey: Survey) -> None:
        self._study, self._survey = study, survey
        self._spending = Spending(study, run_rows(study))
        self._chooser, self._states = Chooser(self._spending), survey.states[study.name]

    def unfinished(self) -> list[Allowance]:
        """What is left of a round that was interrupted, and the runs that were set aside."""
        return self._within_the_budget(list(self._unfinished()))

    def next_round(self) -> list[Allowance]:
        """Profiles that were asked for late come first."""
        late = self._within_the_budget(list(self._missing_profiles()))
        return late or self._within_the_budget(list(self._chosen()))

    def could_repeat(self, run_ids: Container[str]) -> set[str]:
        """Those of the runs that the budget has room to make again."""
        open_ids = set(self._survey.to_measure)
        runs = [run for run in self._study.runs if run.run_id in run_ids or run.run_id in open_ids]
        allowed = self._within_the_budget(list(filter(None, map(self._once_more, runs))))
        fits = {(label(own.parameters), own.repetition) for own in allowed}
        # Where nothing tells their time, they are chosen as first runs.
        return {
            run.run_id
            for run in runs
            if (label(run.parameters), run.repetition) in fits or not self._once_more(run)
        }

    def _unfinished(self) -> Iterator[Wish]:
        is_open = set(self._survey.to_measure)
        for run in (run for run in self._study.runs if run.run_id in is_open):
            last = next(reversed(self._spending.attempts[run.run_id]), None)
            # What was cut off goes again only if it is chosen again.
            if last is None or last.was_cut_off or not self._spending.is_ours(last):
                continue
            was_set_aside = not store.RunFolder(run.run_id).path.exists()
            if (last.spec.grant or was_set_aside) and (wish := self._once_more(run)):
                yield wish

    def _once_more(self, run: PlannedRun) -> Wish | None:
        last = next(reversed(self._spending.attempts[run.run_id]), None)
        grant, number = last and last.spec.grant, max(self._spending.rounds, 1)
        if grant and grant.budget_hours == self._spending.budget.hours:
            number = grant.round
        if last and last.status in ("ok", "timeout"):
            return Wish(run.parameters, run.repetition, _with_spread(last.cost.seconds), number)
        if grant:
            return Wish(run.parameters, run.repetition, grant.needs_s, number, grant.is_first)
        seconds = self._chooser.suggestion_at(self._study.point(run.parameters)).needs_s
        return (
            Wish(run.parameters, run.repetition, _with_spread(seconds), number) if seconds else None
        )

    def _missing_profiles(self) -> Iterator[Wish]:
        study, lasted = self._study, dict[Point, list[float]]()
        for own in self._spending.expenses if self._spending.budget.is_profiled else []:
            if own.status == "ok" and not own.is_profiled:
                lasted.setdefault(own.point, []).append(own.seconds or 1)
        for choice in study.choices if lasted else []:
            point = study.point(choice.parameters)
            if point in lasted and choice.shape and (point, PROFILED) not in self._taken:
                needs_s = _with_spread(PROFILE_SLOWDOWN * statistics.fmean(lasted[point]))
                yield Wish(choice.parameters, PROFILED, needs_s, self._spending.rounds)

    def _chosen(self) -> Iterator[Wish]:
        study, number = self._study, self._spending.rounds + 1
        parameters = {study.point(own.parameters): own.parameters for own in study.choices}
        taken = set(self._taken)
        for run in self._chooser.with_profiles(self._chooser.next_round.runs):
            assert run.needs_s
            numbers = [PROFILED] if run.is_profiled else itertools.count(1)
            repetition = next((own for own in numbers if (run.point, own) not in taken), None)
            if repetition is not None:
                taken.add((run.point, repetition))
                is_first = run.hours is None
                yield Wish(parameters[run.point], repetition, run.needs_s, number, is_first)

    @cached_property
    def _taken(self) -> set[tuple[Point, int]]:
        """The runs that stand. A timed one that was cut off may be made again."""

        def is_open(run: PlannedRun) -> bool:
            is_cut_off = run.run_id in self._study.cut_off and not run.is_profiled
            return is_cut_off or run.run_id in open_ids or run.run_id not in self._survey.plan.jobs

        open_ids = set(self._survey.to_measure)
        runs = [state.run for state in self._states if not is_open(state.run)]
        return {(self._study.point(run.parameters), run.repetition) for run in runs}

    def _room(self) -> float:
        """The hours that are neither spent nor promised to runs under way."""
        spending, promised = self._spending, 0.0
        for state in filter(self._survey.is_under_way, self._states):
            for attempt in (a for a in spending.attempts[state.run.run_id] if not a.has_ended):
                if spending.is_ours(attempt):
                    rate = spending.rate(self._study.point(state.run.parameters))
                    promised += rate * (attempt.spec.request.time_s or math.inf)
        return spending.budget.hours - spending.known_hours - promised

    def _within_the_budget(self, wishes: list[Wish]) -> list[Allowance]:
        """As many as fit, the cheapest first. They share what is left over."""
        if not wishes:
            return []

        def hours(wish: Wish) -> float:
            return wish.needs_s * self._spending.rate(self._study.point(wish.parameters))

        room, needed, kept = self._room(), 0.0, []
        for wish in sorted(wishes, key=lambda wish: (wish.repetition == PROFILED, hours(wish))):
            if needed + hours(wish) <= room * (1 + 1e-9):
                needed += hours(wish)
                kept.append(wish)
        return [self._allowance(wish, room / needed) for wish in kept]

    def _allowance(self, wish: Wish, slack: float) -> Allowance:
        share_s = wish.needs_s * (1 if wish.is_first else slack)
        share_s = min(share_s, max(_MOST_SLACK * wish.needs_s, _ALWAYS_ALLOWED_S))
        ours_s = max(share_s * (1 - _ENDING_SHARE) - _ENDING_S, _ENDING_S)
        longest_s = self._chooser.longest_s.get(self._study.point(wish.parameters), math.inf)
        grant = Grant(
            study=self._study.name,
            round=wish.round,
            budget_hours=self._spending.budget.hours,
            needs_s=min(wish.needs_s, longest_s),
            is_first=wish.is_first,
            is_limit_ours=share_s < longest_s,
        )
        time_s = _rounded_down(ours_s) if grant.is_limit_ours else longest_s
        return Allowance(wish.parameters, wish.repetition, time_s, grant)


def _with_spread(seconds: float | None) -> float:
    """What another run of the same point may take."""
    return 1.5 * (seconds or 0) + 0.5


def _rounded_down(seconds: float) -> float:
    """Slurm would round up to whole minutes."""
    if seconds >= 600:
        return seconds // 60 * 60
    return math.floor(seconds) if seconds >= 30 else math.floor(seconds * 100) / 100
