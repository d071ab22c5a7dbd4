"""The ways in which log times depart from their law, each a covariance between two points."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from scalestudy.model.search import Array
from scalestudy.surface.law import Law
from scalestudy.surface.points import Points

# The standard deviation of the step at a node's boundary: a threefold one is no surprise.
NODE_STEP = 0.6
# That of a random walk, a doubling beyond all runs. Forecasts in one parameter allow about as much.
_SURPRISE = 0.08


@dataclass(frozen=True)
class Constants:
    """`scripts/benchmark grids` also chooses these anew, with each source of grids left out."""

    length: float  # on the log scale, over which departures from the law stay alike
    departure: float  # their usual size, before the runs say otherwise
    growth: float  # the usual power of the count in communication, beside its log
    stretch: float  # of the intervals, as the fitted variances are themselves uncertain


CONSTANTS = Constants(length=2, departure=0.06, growth=0, stretch=1)


@dataclass(frozen=True)
class Sites:
    """Points, with what a law says of them. Covariances of two sets broadcast as arrays do."""

    logs: Array
    spans_nodes: Array
    minor_share: Array
    slopes: Array
    beyond: Array  # how far above and below the measured values of each parameter, in logs
    trend: Array  # the law's tangent, taken at the prior mean of its coefficients

    @classmethod
    def of(cls, points: Points, law: Law, measured: Points) -> "Sites":
        log_times, slopes, minor_share = law.at(points)
        trend = log_times - slopes @ law.scores
        logs, spans_nodes = points.logs, points.spans_nodes.astype(float)
        above, below = logs - measured.logs.max(axis=0), measured.logs.min(axis=0) - logs
        beyond = np.maximum(np.hstack([above, below]), 0)
        return cls(logs, spans_nodes, minor_share, slopes, beyond, trend)

    def __getitem__(self, index: Any) -> "Sites":
        return Sites(*(array[index] for array in vars(self).values()))


def _matern(distance: Array) -> Array:
    scaled = np.sqrt(3) * distance
    return np.asarray((1 + scaled) * np.exp(-scaled))


def node_step(first: Sites, second: Sites) -> Array:
    return NODE_STEP**2 * first.spans_nodes * second.spans_nodes


def known_part(first: Sites, second: Sites) -> Array:
    """What needs no fitted variance: the law's own uncertainty, and the step."""
    of_law: Array = np.einsum("...k,...k->...", first.slopes, second.slopes)
    return of_law + node_step(first, second)


def surprise(first: Sites, second: Sites) -> Array:
    """However well the runs follow a law, a cache or a network may give out beyond them."""
    doublings: Array = np.minimum(first.beyond, second.beyond).sum(axis=-1) / np.log(2)
    return _SURPRISE**2 * doublings


def departures(first: Sites, second: Sites, length: float) -> Iterator[Array]:
    """Each is to be multiplied by a variance of its own."""
    columns = range(first.logs.shape[-1])
    gaps = [np.abs(first.logs[..., i] - second.logs[..., i]) / length for i in columns]
    squared = sum((gap**2 for gap in gaps[1:]), gaps[0] ** 2)
    smooth, is_same = _matern(np.sqrt(squared)), squared == 0
    # An odd count or size is odd for all values of the other parameters, if less so far away.
    odd = [np.exp(-3 * gap) * _matern(np.sqrt(squared - gap**2) / 3) for gap in gaps]
    minor = first.minor_share * second.minor_share
    yield smooth
    yield is_same / 4
    yield from (part / 4 for part in odd)
    # Communication and overhead are more erratic than work.
    yield minor * odd[0]
    yield minor * is_same / 4
    # The step may be higher for some sizes and counts than for others.
    yield 4 * first.spans_nodes * second.spans_nodes * smooth
