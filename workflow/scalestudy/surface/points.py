"""Points in several parameters, their runs, and which other points they say something about."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalestudy.model.search import Array

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

# On the log scale. Sizes that follow the count but for rounding do not vary on their own.
_LEAST_VARIATION = 0.02


@dataclass(frozen=True)
class Points:
    values: Array  # a row a point, all above 0; column 0 is the scaled parameter
    nodes: Array | None = None  # how many each point spans, where that is known

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> "Points":
        return Points(self.values[index], None if self.nodes is None else self.nodes[index])

    @property
    def logs(self) -> Array:
        return np.asarray(np.log(self.values), float)

    @property
    def spans_nodes(self) -> Mask:
        return np.zeros(len(self), bool) if self.nodes is None else np.asarray(self.nodes > 1)

    def find_in(self, others: "Points") -> Indices:
        """Each point's row in `others`, or -1."""
        rows = {tuple(row): index for index, row in enumerate(others.values.tolist())}
        return np.array([rows.get(tuple(row), -1) for row in self.values.tolist()], np.intp)


@dataclass(frozen=True)
class Runs:
    """A row a run, so repetitions are repeated rows."""

    points: Points
    times: Array  # seconds, or 1 / rate
    is_cut_off: Mask | None = None  # the run was stopped, so its time is only a lower bound

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: Any) -> "Runs":
        is_cut_off = None if self.is_cut_off is None else self.is_cut_off[index]
        return Runs(self.points[index], self.times[index], is_cut_off)

    def __add__(self, other: "Runs") -> "Runs":
        """Of runs that finished."""
        values = np.concatenate([self.points.values, other.points.values])
        first, second = self.points.nodes, other.points.nodes
        nodes = None if first is None or second is None else np.concatenate([first, second])
        return Runs(Points(values, nodes), np.concatenate([self.times, other.times]))

    @property
    def finished(self) -> "Runs":
        return self if self.is_cut_off is None else self[~self.is_cut_off]


@dataclass(frozen=True)
class Band:
    """An estimate and its 90% interval."""

    middle: Array
    low: Array
    high: Array


def directions(logs: Array) -> Array:
    """The directions in which some points vary, as orthonormal rows."""
    if len(logs) == 0:
        return logs
    centred = logs - logs.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False)[2]
    return np.asarray(axes[np.ptp(centred @ axes.T, axis=0) > _LEAST_VARIATION])


def lies_among(logs: Array, known: Array) -> Mask:
    """Whether each point differs from the known ones only in directions in which those vary."""
    if len(known) == 0:
        return np.zeros(len(logs), bool)
    axes, centred = directions(known), logs - known.mean(axis=0)
    return np.asarray(np.linalg.norm(centred - centred @ axes.T @ axes, axis=1) <= _LEAST_VARIATION)


def fewest_points(candidates: Points) -> int:
    """The distinct points that a model needs: one, and two more for each direction."""
    return 1 + 2 * max(len(directions(candidates.logs)), 1)
