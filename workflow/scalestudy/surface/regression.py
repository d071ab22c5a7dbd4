"""Time as a function of all numeric parameters, with 90% intervals."""

import numpy as np

from scalestudy.model.search import Array
from scalestudy.surface.points import Band, Mask, Points, Runs, fewest_points, lies_among

__all__ = ["Band", "Points", "Runs", "Surface", "fewest_points"]


class Surface:
    def __init__(self, runs: Runs, ideal_power: float | None) -> None:
        order = np.lexsort((runs.times, *runs.points.values.T))
        runs = runs[order]
        _, first, group, counts = np.unique(
            runs.points.values, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        self.points = runs.points[first]
        self._centre = self.points.logs.mean(axis=0)
        self._powers = np.ones(len(self._centre))
        self._powers[0] = 1 if ideal_power is None else ideal_power
        rest = np.log(np.bincount(group, runs.times) / counts) - self._trend(self.points)
        self._level = rest.mean()
        kernel = self._kernel(self.points, self.points) + np.diag(0.03**2 / counts)
        self._inverse = np.linalg.inv(kernel)
        self._weights = self._inverse @ (rest - self._level)

    def _trend(self, points: Points) -> Array:
        return np.asarray((points.logs - self._centre) @ self._powers)

    def _kernel(self, first: Points, second: Points) -> Array:
        a, b = first.logs - self._centre, second.logs - self._centre
        distance = np.linalg.norm(a[:, None] - b[None], axis=2) / 2
        step = np.outer(first.spans_nodes, second.spans_nodes) / 4
        return np.asarray(1 + a @ b.T / 4 + step + 0.1 * (1 + distance) * np.exp(-distance))

    def _logs(self, points: Points) -> tuple[Array, Array]:
        cross = self._kernel(points, self.points)
        prior = 1.1 + ((points.logs - self._centre) ** 2).sum(axis=1) / 4 + points.spans_nodes / 4
        variance = prior - ((cross @ self._inverse) * cross).sum(axis=1) + 0.02**2
        return self._level + self._trend(points) + cross @ self._weights, variance

    def at(self, points: Points) -> Band:
        return _band(*self._logs(points))

    def ratio(self, baselines: Points, points: Points) -> Band:
        (above, first), (below, second) = self._logs(baselines), self._logs(points)
        differs = (baselines.values != points.values).any(axis=1)
        return _band(above - below, (first + second) * differs)

    def is_determined(self, points: Points) -> Mask:
        is_enough = len(self.points) >= fewest_points(self.points)
        return lies_among(points.logs, self.points.logs) & is_enough

    def passes_a_node(self, points: Points) -> Mask:
        return points.spans_nodes & (not self.points.spans_nodes.any())


def _band(mean: Array, variance: Array) -> Band:
    half = 1.645 * np.sqrt(variance)
    return Band(np.exp(mean), np.exp(mean - half), np.exp(mean + half))
