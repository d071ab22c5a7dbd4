"""The candidates that one model covers, and what is known of them before a round."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalestudy.model.search import Array
from scalestudy.surface.kernels import Constants
from scalestudy.surface.points import Indices, Points, Runs, fewest_points, lies_among
from scalestudy.surface.regression import Surface


@dataclass(frozen=True)
class Grid:
    """A study has one for each combination of its parameters that are not numeric."""

    candidates: Points
    ideal_power: float | None
    measured: Runs  # the metric, as times; its points need not be candidates
    lasted: Runs | None  # how long runs held their resources, if not for the measured time
    rates: Array  # the hours of the budget that a second of each candidate costs
    runs_left: Indices  # how many more runs each may get
    first_run_factor: float = 1  # 2 if a point's first run brings a profiled run with it


class Survey:
    """Its arrays go by candidate, sorted, so that no choice depends on the order given."""

    def __init__(self, grid: Grid, constants: Constants) -> None:
        self.grid, self._constants = grid, constants
        self.order = np.lexsort(grid.candidates.values.T[::-1])
        self.points = grid.candidates[self.order]
        self.rates = np.asarray(grid.rates, float)[self.order]
        self.runs_left = np.asarray(grid.runs_left)[self.order]
        finished = grid.measured.finished.points
        self.known = finished[np.unique(finished.values, axis=0, return_index=True)[1]]
        rows = finished.find_in(self.points)
        self.counts = np.bincount(rows[rows >= 0], minlength=len(self.points))
        self.is_open = self.runs_left > 0
        self.is_new = self.is_open & (self.counts == 0)
        self.matters = self.is_open | (self.counts > 0)  # not those that have failed
        self.is_lasted_apart = grid.lasted is not None and len(grid.lasted) > 0
        self.is_started = len(grid.measured) > 0 or self.is_lasted_apart

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.grid.measured, self.grid.ideal_power, self._constants)

    @cached_property
    def durations(self) -> tuple[Array, Array]:
        """Of the next run: the seconds expected, and the most."""
        if self.grid.lasted is None or not self.is_lasted_apart:
            return self.surface.next_run(self.points)
        lasted = Surface(self.grid.lasted, self.grid.ideal_power, self._constants)
        return lasted.next_run(self.points)

    def most(self, candidate: int) -> float:
        return float(self.durations[1][candidate])

    def hours(self, candidate: int, is_first: bool) -> tuple[float, float]:
        """What a run is expected to cost, and the most."""
        rate = self.rates[candidate] * (self.grid.first_run_factor if is_first else 1)
        return float(rate * self.durations[0][candidate]), float(rate * self.most(candidate))

    def hours_with_luck(self, candidate: int) -> float:
        """Of a first run. A size that was never varied may turn out to cost no more."""
        expected, most = self.hours(candidate, True)
        sizes = self.points[[candidate]].logs[:, 1:]
        if not most or lies_among(sizes, self.known.logs[:, 1:])[0]:
            return expected
        return float(expected * (expected / most) ** (1 / 3))  # about a standard deviation less

    def smallest(self) -> int:
        """Of those that take the least of the machine."""
        by_size = np.lexsort((self.points.logs.sum(axis=1), self.rates, ~self.is_open))
        return int(by_size[0])

    @cached_property
    def is_determined(self) -> bool:
        """Whether every candidate that may still be run is measured, or can be estimated."""
        return self._is_enough(self.known.logs, self.points.logs[self.is_new])

    def _is_enough(self, known: Array, rest: Array) -> bool:
        has_enough = len(known) >= fewest_points(Points(np.exp(known)))
        return len(rest) == 0 or (has_enough and bool(lies_among(rest, known).all()))

    def _new_by_cost(self) -> Indices:
        by_cost = np.argsort(self.rates * self.durations[0], kind="stable")
        return np.asarray(by_cost[self.is_new[by_cost]])

    def missing(self) -> list[int]:
        """The cheapest candidates with which the grid would be determined.

        Those that open a direction come first, since they decide whether the rest is affordable.
        """
        chosen: list[int] = []
        rest, known, logs = self._new_by_cost(), self.known.logs, self.points.logs
        while not self._is_enough(known, logs[rest]):
            # One that opens a direction, if there is any; else the cheapest of all.
            chosen.append(int(rest[np.argmin(lies_among(logs[rest], known))]))
            rest, known = rest[rest != chosen[-1]], np.vstack([known, logs[chosen[-1]]])
        return chosen

    def across_a_node(self) -> list[int]:
        """If no run has left a node: the cheapest that would, and the count before it."""
        new = self._new_by_cost()
        beyond = new[self.points.spans_nodes[new]]
        if self.known.spans_nodes.any() or not len(beyond):
            return []
        values = self.points.values
        is_in_line = (values[:, 1:] == values[beyond[0], 1:]).all(axis=1)
        last = np.flatnonzero(is_in_line & ~self.points.spans_nodes)[-1:]
        return [int(beyond[0]), *last[self.is_new[last]].tolist()]

    def half_widths(self) -> Array:
        """Of the 90% intervals of the candidates that matter, relative to their values."""
        band = self.surface.at(self.points)
        noise = self.surface.process.noise(self.points, np.log(band.middle))
        of_means = self.surface.quantile * np.sqrt(noise / np.maximum(self.counts, 1))
        of_estimates = (band.high - band.low) / (2 * band.middle)
        return np.asarray(np.where(self.counts > 0, of_means, of_estimates)[self.matters])

    @property
    def points_for_trust(self) -> int:
        """A few points may fit a law by chance, so narrow intervals count only from this many."""
        return min(2 * fewest_points(self.points), len(self.known) + int(self.is_new.sum()))
