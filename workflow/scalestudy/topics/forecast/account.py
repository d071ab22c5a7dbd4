"""The one account of a series: its shape, its law and its forecast. All else quotes it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalestudy.model.rows import Estimate
from scalestudy.model.scaling import Kind
from scalestudy.model.search import Array
from scalestudy.topics.forecast.blend import CONSTANTS, MIN_POINTS, Blend, Constants, Costs, Settled
from scalestudy.topics.forecast.laws import Curve
from scalestudy.topics.forecast.noise import Z_90, Noise
from scalestudy.topics.forecast.rows import Doubt
from scalestudy.topics.forecast.shapes import Reading, read_shape

_EXACTLY = 0.001  # a law that follows the points so, or within their noise, forecasts alone
_CLOSELY = 0.02  # a law that follows the points so may find a peak between two of them


@dataclass(frozen=True)
class Account:
    """In terms of cost: resources times time, for a unit of work."""

    kind: Kind
    sizes: Array  # rising
    costs: Array
    noise: Noise
    last_noise: float = 0  # the log half-width of the last points' 90% intervals
    node_size: float | None = None  # how much of the scaled parameter one node holds
    doubt: Doubt | None = None  # a reason, known beforehand, not to read its shape

    @cached_property
    def reading(self) -> Reading:
        if self.doubt or not self.kind.scales_resources:
            return Reading("cannot_tell", doubt=self.doubt)
        return read_shape(self.kind, self.sizes, self.costs, self.noise, self.node_size)

    @cached_property
    def speedups(self) -> Array:
        return np.asarray(self.costs[0] / self.costs * self.sizes / self.sizes[0])

    @property
    def knee(self) -> float | None:
        """The first measured size on a plateau."""
        return float(self.sizes[self.reading.at]) if self.reading.shape == "plateau" else None

    @cached_property
    def loss(self) -> Estimate | None:
        """The share of efficiency that goes at a cliff, in a dip, or else by the largest size."""
        shape, at = self.reading.shape, self.reading.at
        if shape in ("near_ideal", "superlinear", "cannot_tell"):
            return None
        before, after = {"cliff": (at, at + 1), "dip": (0, at)}.get(shape, (0, len(self.sizes) - 1))
        kept = float(self.costs[before] / self.costs[after])
        if not self.noise.freedom:
            return Estimate(1 - kept)
        margin = math.exp(self.noise.margin(before, after, Z_90))
        return Estimate(1 - kept, 1 - kept * margin, 1 - kept / margin)

    @cached_property
    def limit(self) -> Estimate | None:
        """Of the speedup over the baseline, by Amdahl's law. None once a point has passed it."""
        serial = self.reading.serial_fraction
        if not (serial and serial.low and serial.high and self.kind.divides_work):
            return None
        count = max(self.sizes[0], 1)
        ends = (serial.value, serial.high, serial.low)
        middle, low, high = ((1 + share * (count - 1)) / (share * count) for share in ends)
        reached = float(self.speedups.max())
        if middle < reached * (1 - 1e-9):
            return None
        return Estimate(float(middle), float(min(max(low, reached), middle)), float(high))

    @cached_property
    def blend(self) -> Blend | None:
        """The one that the forecast follows."""
        return self._blends[0] if self._blends else None

    @cached_property
    def _blends(self) -> list[Blend]:
        """A dip or a cliff may be over, or may go on. The likelier comes first."""
        if len(self.sizes) < MIN_POINTS:
            return []
        reading, costs = self.reading, self.costs.copy()
        as_measured = Blend(self.kind, self.sizes, self.costs, self.last_noise, self._settled())
        kept = np.delete(np.arange(len(costs)), reading.dips)
        if not {"cliff", "dip"} & {reading.shape, *reading.rivals} or len(kept) < MIN_POINTS:
            return [as_measured]
        is_over = True
        if cliff := reading.cliff:
            costs[: cliff.at] *= cliff.step
            before, after = self.sizes[cliff.at - 1 : cliff.at + 1]
            is_over = cliff.at < len(costs) - 1 or before <= (self.node_size or 0) < after
        settled = None if self.knee else self._settled()
        trend = Blend(self.kind, self.sizes[kept], costs[kept], self.last_noise, settled)
        return [trend, as_measured] if is_over else [as_measured, trend]

    def _settled(self) -> Settled | None:
        law, serial = self.reading.law, self.reading.serial_fraction
        if self.knee:
            level = self.costs[-1] / self.sizes[-1]
            return Settled("plateau", Curve(lambda p: np.maximum(self.costs[0], level * p)), True)
        if law and serial and self.kind.serial_law:
            curve = Curve(lambda p: self.costs[0] * law.cost(p), serial.value)
            is_exact = law.misfit <= max(_EXACTLY, 1.5 * self.noise.errors.mean())
            return Settled(self.kind.serial_law, curve, bool(is_exact))
        return None

    def gap_around(self, size: float) -> tuple[float, float] | None:
        """The measured sizes on both sides, if efficiency changes abruptly between them."""
        before = int(np.searchsorted(self.sizes, size)) - 1
        if before in self.reading.gaps and size < self.sizes[before + 1]:
            return self.sizes[before], self.sizes[before + 1]
        return None

    def at(self, targets: Array, constants: Constants = CONSTANTS) -> Costs:
        """No target may lie below the smallest size, or in a gap."""
        blended, *others = (blend.at(targets, constants) for blend in self._blends)
        is_onward = targets > self.sizes[-1]
        middle = np.where(is_onward, blended.middle, self._between(targets.clip(0, self.sizes[-1])))
        low, high = (middle * end / blended.middle for end in (blended.low, blended.high))
        for other in others:  # the less likely reading widens the interval on its own side
            is_slower = other.middle > middle
            low = np.where(is_onward & ~is_slower, np.minimum(low, other.low), low)
            high = np.where(is_onward & is_slower, np.maximum(high, other.high), high)
        if self.knee:  # what noise adds to a later point is no gain
            level = targets * self.costs[self.reading.at] / self.knee
            middle = np.where(np.isin(targets, self.sizes), middle, np.maximum(middle, level))
        if self.limit and self.limit.high:
            one = targets * self.costs[0] / self.sizes[0]  # the cost at a speedup of 1
            least = np.where(is_onward, self.speedups[-1], 0)  # a serial part slows nothing down
            middle = one / (one / middle).clip(least, self.limit.value)
            low = np.maximum(low, one / self.limit.high)
        return Costs(middle, np.minimum(low, middle), np.maximum(high, middle))

    def _between(self, targets: Array) -> Array:
        """The shape of the law, pulled through every point."""
        assert self.blend
        law = self.reading.law
        shape = law.cost if law else self.blend.best_curve
        places, measured = np.log(targets), np.log(self.sizes)
        unit = self.costs[-1] / shape(self.sizes[-1:])[0]
        with np.errstate(all="ignore"):
            misses = np.log(self.costs / (unit * shape(self.sizes)))
            costs = unit * shape(targets) * np.exp(np.interp(places, measured, misses))
        straight = np.exp(np.interp(places, measured, np.log(self.costs)))
        costs = np.where(np.isfinite(costs) & (costs > 0), costs, straight)
        if not self.kind.scales_resources:
            return costs
        after = np.searchsorted(self.sizes, targets).clip(1)
        sides = np.array([after - 1, after])
        if not (law and law.misfit <= _CLOSELY):  # no faster than the faster of its neighbours
            costs = np.maximum(costs, targets * (self.costs / self.sizes)[sides].min(axis=0))
        return np.asarray(costs.clip(self.costs[sides].min(axis=0), self.costs[sides].max(axis=0)))
