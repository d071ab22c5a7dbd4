"""Each point's mean time, and by how much single runs scatter about it."""

from dataclasses import dataclass

import numpy as np

from scalestudy.model.search import Array
from scalestudy.surface.points import Indices, Points, Runs

# Until repetitions say otherwise, runs differ by 3%. The guess weighs as half a repetition.
_GUESS, _GUESS_WEIGHT = 0.03**2, 0.5
# A variance from few repetitions is shrunk towards that of a wider group, which weighs as this
# many (Smyth, Linear models and empirical Bayes methods, 2004).
_GROUP_WEIGHT = 4
# Short runs are often the noisier. Times this far apart, on the log scale, still count as alike.
_ALIKE = 1.5


@dataclass(frozen=True)
class Means:
    """A row a distinct point, in an order that does not depend on that of the runs."""

    points: Points
    log_times: Array
    counts: Indices
    squares: Array  # the sum of the squared deviations of the runs' logs

    @classmethod
    def of(cls, runs: Runs) -> "Means":
        runs = runs[np.lexsort((runs.times, *runs.points.values.T))]
        _, first, point, counts = np.unique(
            runs.points.values, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        logs = np.log(runs.times)
        squares = np.bincount(point, (logs - (np.bincount(point, logs) / counts)[point]) ** 2)
        log_times = np.log(np.bincount(point, runs.times) / counts)
        return cls(runs.points[first], log_times, counts, np.asarray(squares, float))

    def at_most(self, count: int) -> "Means":
        """The same sample every time."""
        kept = np.sort(np.random.default_rng(0).permutation(len(self.counts))[:count])
        return Means(self.points[kept], self.log_times[kept], self.counts[kept], self.squares[kept])

    @property
    def degrees_of_freedom(self) -> float:
        return float((self.counts - 1).sum() + _GUESS_WEIGHT)

    @property
    def pooled_variance(self) -> float:
        return float((self.squares.sum() + _GUESS * _GUESS_WEIGHT) / self.degrees_of_freedom)

    def variance_near(self, log_times: Array) -> Array:
        """Of the log of one run that takes about so long."""
        weights = np.exp(-0.5 * ((log_times[:, None] - self.log_times) / _ALIKE) ** 2)
        squares = weights @ self.squares + _GROUP_WEIGHT * self.pooled_variance
        return np.asarray(squares / (weights @ (self.counts - 1) + _GROUP_WEIGHT))

    def variances(self) -> Array:
        """Of the log of one run, at each of these points."""
        squares = self.squares + _GROUP_WEIGHT * self.variance_near(self.log_times)
        return np.asarray(squares / (self.counts - 1 + _GROUP_WEIGHT))
