"""Time as a function of all numeric parameters, with 90% intervals."""

import numpy as np

from scalestudy.model.search import Array
from scalestudy.surface.kernels import CONSTANTS, NODE_STEP, Constants
from scalestudy.surface.means import Means
from scalestudy.surface.points import Band, Mask, Points, Runs, fewest_points, lies_among
from scalestudy.surface.process import Process

__all__ = ["Band", "Points", "Runs", "Surface", "fewest_points"]

_Z_90 = 1.645
# Errors have heavy tails, so more than 1 in 100 would pass a normal distribution's 2.33.
_Z_LIMIT = 3.0
_LEAST_SCATTER = 0.07  # of the next run, however well those so far agree
_CUT_OFF_FACTOR = 1.5  # a run that was stopped stands for one that took this much longer
_USUAL_REPETITIONS = 3


class Surface:
    """`ideal_power` is that of the count in the ideal time, or None if no count is scaled."""

    def __init__(
        self, runs: Runs, ideal_power: float | None, constants: Constants = CONSTANTS
    ) -> None:
        if not len(runs):
            raise ValueError("A surface needs a run")
        self.quantile = _Z_90 * constants.stretch
        finished = runs.finished
        self._cut_off = runs[:0] if runs.is_cut_off is None else runs[runs.is_cut_off]
        self._measured = finished.points
        telling = self._cut_off
        if len(finished):
            means = Means.of(finished)
            self._measured = means.points
            self.process = Process.likeliest(means, ideal_power, constants)
            # A bound says little unless it lies above what was expected.
            telling = telling[np.log(telling.times) > self.process.at(telling.points)[0]]
        if len(telling):
            guessed = finished + Runs(telling.points, _CUT_OFF_FACTOR * telling.times)
            self.process = Process.likeliest(Means.of(guessed), ideal_power, constants)
        self.repetitions = min(float(np.median(self.process.means.counts)), _USUAL_REPETITIONS)

    def at(self, points: Points) -> Band:
        """The mean time, as measuring it in the way of the other points would give it."""
        mean, variance = self._as_measured(points)
        faster = np.where(self.passes_a_node(points), _without_step(variance), variance)
        band, bounds = self._band(mean, faster, variance), self._bounds(points)
        bounds[points.find_in(self._measured) >= 0] = 0
        return Band(
            np.maximum(band.middle, _CUT_OFF_FACTOR * bounds),
            np.maximum(band.low, bounds),
            np.maximum(band.high, _CUT_OFF_FACTOR**3 * bounds),
        )

    def ratio(self, baselines: Points, points: Points) -> Band:
        """The time of each baseline over that of its point."""
        (above, first), (below, second) = self._as_measured(baselines), self._as_measured(points)
        variance = np.maximum(first + second - 2 * self.process.covariance(baselines, points), 0)
        variance[(baselines.values == points.values).all(axis=1)] = 0
        step = self.passes_a_node(points).astype(int) - self.passes_a_node(baselines)
        down, up = (np.where(step == way, _without_step(variance), variance) for way in (-1, 1))
        return self._band(above - below, down, up)

    def next_run(self, points: Points) -> tuple[Array, Array]:
        """How long one more run is expected to take, and a time that it will hardly pass."""
        seconds, most = self._single_run(points)
        # A program may stop scaling at any count, as when it has filled the memory's bandwidth.
        largest = self.process.means.points.values[:, 0].max()
        is_larger = points.values[:, 0] > largest
        at_largest = np.column_stack([np.full(len(points), largest), points.values[:, 1:]])
        stalled = self._single_run(Points(at_largest, points.nodes)[is_larger])[1]
        most[is_larger] = np.maximum(most[is_larger], stalled)
        bounds = _CUT_OFF_FACTOR * self._bounds(points)
        return np.maximum(seconds, bounds), np.maximum(most, _CUT_OFF_FACTOR**2 * bounds)

    def is_determined(self, points: Points) -> Mask:
        """Whether enough points were measured, in the directions that lead to each of these."""
        is_enough = len(self._measured) >= fewest_points(self._measured)
        return lies_among(points.logs, self._measured.logs) & is_enough

    def passes_a_node(self, points: Points) -> Mask:
        """Whether each spans several nodes though no measured point does."""
        return points.spans_nodes & (not self._measured.spans_nodes.any())

    def _as_measured(self, points: Points) -> tuple[Array, Array]:
        mean, variance = self.process.at(points)
        return mean, variance + self.process.noise(points, mean) / self.repetitions

    def _single_run(self, points: Points) -> tuple[Array, Array]:
        mean, variance = self.process.at(points)
        variance += self.process.noise(points, mean) + _LEAST_SCATTER**2
        return _exp(mean), _exp(mean + _Z_LIMIT * np.sqrt(variance))

    def _band(self, mean: Array, down: Array, up: Array) -> Band:
        """From a mean on the log scale, and a variance for each side."""
        low, high = mean - self.quantile * np.sqrt(down), mean + self.quantile * np.sqrt(up)
        return Band(_exp(mean), _exp(low), _exp(high))

    def _bounds(self, points: Points) -> Array:
        """The longest that a run of each point went on before it was stopped, or 0."""
        bounds = np.zeros(len(points))
        for values, time in zip(self._cut_off.points.values, self._cut_off.times, strict=True):
            bounds[(points.values == values).all(axis=1) & (bounds < time)] = time
        return bounds


def _without_step(variance: Array) -> Array:
    """Leaving a node seldom speeds a program up, though more memory bandwidth may do a little."""
    return np.maximum(variance - 0.95 * NODE_STEP**2, 0.05 * variance)


def _exp(logs: Array) -> Array:
    return np.exp(np.clip(logs, -200, 200))
