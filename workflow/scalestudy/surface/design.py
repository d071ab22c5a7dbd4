"""Which runs would tell most for their cost: a greedy design on the models' covariances.

What a run will do to the intervals does not depend on its result, so a whole plan can be laid out
before any of it is run.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scalestudy.model.search import Array
from scalestudy.surface.grid import Survey
from scalestudy.surface.points import Indices
from scalestudy.surface.process import in_one_thread

SHARE_WITHIN = 0.9  # of the candidates, for a precision to count as reached
_SAMPLE = 250  # of a grid's candidates, which stand for all
_CHEAP_SAMPLE = 100  # of those that cost under a twentieth of what is left, which may be rare


@dataclass(frozen=True)
class Pick:
    survey: int
    candidate: int
    gain: float = 0  # the share of all errors that it removes


def _pool(survey: Survey, settled: Sequence[int], left: float, seed: int) -> tuple[Indices, Array]:
    """The candidates to choose from, and for how many each stands."""
    random = np.random.default_rng([abs(seed), len(survey.known)])
    shuffled = random.permutation(np.flatnonzero(survey.matters))
    costs = np.where(survey.is_open, survey.rates * survey.durations[0], np.inf)
    cheap = shuffled[costs[shuffled] <= max(left / 20, np.sort(costs)[:_CHEAP_SAMPLE].max())]
    pool = np.unique([*shuffled[:_SAMPLE], *cheap[:_CHEAP_SAMPLE], *settled])
    return pool, np.isin(pool, shuffled[:_SAMPLE]) * max(len(shuffled) / _SAMPLE, 1)


class _Design:
    """One grid, as it would be known after the runs that were added."""

    def __init__(self, survey: Survey, settled: Sequence[int], left: float, seed: int) -> None:
        self.survey = survey
        self.pool, self.weights = _pool(survey, settled, left, seed)
        points, process = survey.points[self.pool], survey.surface.process
        mean, self.covariance = process.jointly(points)
        self.noise = process.noise(points, mean)
        self.counts, self.runs_left = survey.counts[self.pool], survey.runs_left[self.pool]
        self.seconds, self.most_seconds = (seconds[self.pool] for seconds in survey.durations)
        self.distinct = len(survey.known)
        for candidate in settled:
            self.add(int(np.searchsorted(self.pool, candidate)))
        self.gains = self.find_gains()

    @property
    def rates(self) -> Array:
        factors = np.where(self.counts == 0, self.survey.grid.first_run_factor, 1)
        return np.asarray(self.survey.rates[self.pool] * factors)

    @property
    def errors(self) -> Array:
        """A point that was run is shown as the mean of its runs, and any other as estimated."""
        estimated = self.covariance.diagonal() + self.noise / self.survey.surface.repetitions
        measured = self.noise / np.maximum(self.counts, 1)
        return np.asarray(np.sqrt(np.where(self.counts, measured, estimated)))

    def find_gains(self) -> Array:
        """By how much one more run of each would lessen the sum of all errors."""
        errors, estimated = self.errors, np.flatnonzero(self.weights * (self.counts == 0))
        explained = self.covariance[estimated] ** 2 / (self.covariance.diagonal() + self.noise)
        explained[np.arange(len(estimated)), estimated] = 0
        after = np.sqrt(np.maximum(errors[estimated, None] ** 2 - explained, 0))
        of_others = self.weights[estimated] @ (errors[estimated, None] - after)
        # One noisy run may be worse than an estimate, but it opens the way for repetitions.
        own = np.maximum(errors - np.sqrt(self.noise / (self.counts + 1)), 0)
        return np.asarray(of_others + own)

    def add(self, index: int) -> None:
        column = self.covariance[index].copy()
        self.covariance -= np.outer(column, column / (column[index] + self.noise[index]))
        self.distinct += self.counts[index] == 0
        self.counts[index] += 1
        self.runs_left[index] -= 1

    def best(self, left: float, unplanned: float, least_cost: float) -> tuple[float, int]:
        """The greatest gain for its cost, or -1 if no run fits; and its place in the pool."""
        costs = self.rates * self.seconds
        fits = (
            (self.runs_left > 0) & (self.rates * self.most_seconds <= left) & (costs <= unplanned)
        )
        worth = np.where(fits, self.gains / np.maximum(costs, least_cost), -1)
        return float(worth.max()), int(worth.argmax())


def _is_within(designs: Sequence[_Design], within: float) -> bool:
    if any(design.distinct < design.survey.points_for_trust for design in designs):
        return False
    reached = sum(
        d.weights @ (np.sinh(d.survey.surface.quantile * d.errors) <= within) for d in designs
    )
    return bool(reached >= SHARE_WITHIN * sum(design.weights.sum() for design in designs))


@in_one_thread
def plan(
    surveys: Sequence[Survey],
    settled: Sequence[Pick],
    most_runs: int,
    *,
    left: float,
    least_cost: float,
    within: float | None,
    seed: int,
) -> tuple[list[Pick], bool]:
    """The runs to follow `settled` with the hours left, and whether they reach `within`."""
    numbers = [number for number, survey in enumerate(surveys) if len(survey.known)]
    designs = [
        _Design(surveys[n], [pick.candidate for pick in settled if pick.survey == n], left, seed)
        for n in numbers
    ]
    total = sum(design.weights @ design.errors for design in designs)
    unplanned = left - sum(surveys[pick.survey].hours(pick.candidate, True)[0] for pick in settled)
    picks: list[Pick] = []
    offers = [design.best(left, unplanned, least_cost) for design in designs]
    while designs and len(picks) < most_runs:
        if within is not None and _is_within(designs, within):
            return picks, True
        which = max(range(len(designs)), key=lambda i: offers[i][0])
        design, (worth, index) = designs[which], offers[which]
        if worth < 0:
            break
        cost = design.rates[index] * design.seconds[index]
        if cost <= unplanned:  # else the offer is an old one
            unplanned -= cost
            picks.append(Pick(numbers[which], int(design.pool[index]), design.gains[index] / total))
            design.add(index)
            design.gains = design.find_gains()
        offers[which] = design.best(left, unplanned, least_cost)
    return picks, False
