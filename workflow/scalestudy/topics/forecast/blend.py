"""One forecast of cost from all the laws, with a 90% interval. See docs/methods/forecasts.md."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalestudy.model.scaling import Kind
from scalestudy.model.search import Array
from scalestudy.topics.forecast.laws import Curve, laws_of
from scalestudy.topics.forecast.noise import Z_90

MIN_POINTS = 3
CHECKED_REACH = 8  # times the largest point
TOO_FAR = f"lies over {CHECKED_REACH} times beyond the measurements, so it is a rough guess"
_LARGEST_LOG = 200


@dataclass(frozen=True)
class Constants:
    """Chosen on published tables by scripts/benchmarks/forecasts.py. All are on the log scale."""

    cliff: float = 0.16  # how much dearer than forecast it may get in one doubling
    windfall: float = 0.08  # and how much cheaper
    bend: float = 0.5  # the share of the forecast's own loss of efficiency that is in doubt


CONSTANTS = Constants()


@dataclass(frozen=True)
class Fit:
    curve: Curve
    miss: float | None  # of the largest point when it is held back: |log(predicted / measured)|


@dataclass(frozen=True)
class Settled:
    """The law that a curve's shape has settled on. It takes the place of the one of its name."""

    name: str
    curve: Curve
    is_followed: bool  # alone, so that the other laws only widen the interval


@dataclass(frozen=True)
class Costs:
    middle: Array
    low: Array
    high: Array


class Blend:
    """Of one series. `sizes` rise; `noise` is the log half-width of the last points' intervals."""

    def __init__(
        self,
        kind: Kind,
        sizes: Array,
        costs: Array,
        noise: float = 0,
        settled: Settled | None = None,
    ) -> None:
        self._kind, self._sizes, self._costs = kind, sizes, costs
        self._followed = settled.name if settled and settled.is_followed else None
        self.fits = {}
        for name, law in laws_of(kind).items():
            miss = None
            if len(sizes) > MIN_POINTS:
                earlier = self._onward(law(sizes[:-1], costs[:-1]), -2, sizes[-1:])
                miss = abs(earlier[0] - math.log(costs[-1]))
            self.fits[name] = Fit(law(sizes, costs), miss)
        if settled:
            own = self.fits.get(settled.name)
            self.fits[settled.name] = Fit(settled.curve, own.miss if own else None)
        self._noise = max(noise, Z_90 * self._scatter())

    def _scatter(self) -> float:
        """About the law that fits the largest points best. It needs no repetitions."""
        weights = (self._sizes / self._sizes[-1]) ** 2
        return min(
            math.sqrt(np.average(_log(fit.curve.cost(self._sizes) / self._costs) ** 2, 0, weights))
            for name, fit in self.fits.items()
            if not name.startswith("recent")
        )

    def _onward(self, curve: Curve, last: int, targets: Array) -> Array:
        """Log costs, pulled through the last point. Superlinear scaling is not expected to last."""
        with np.errstate(over="ignore"):
            change = _log(curve.cost(targets) / curve.cost(self._sizes[[last]]))
        if self._kind.scales_resources:
            change = change.clip(0)
        return math.log(self._costs[last]) + change

    @property
    def weights(self) -> Array:
        if self._followed:
            return np.array([name == self._followed for name in self.fits], float)
        return self._credence

    @property
    def _credence(self) -> Array:
        """Misses that differ by less than the noise say little about the laws."""
        weights = np.array([1 / ((f.miss or 0) + self._noise + 1e-6) for f in self.fits.values()])
        return np.asarray(weights / weights.sum())

    @cached_property
    def best_curve(self) -> Callable[[Array], Array]:
        """Of the law that fits all the points best."""
        curves = (
            fit.curve.cost for name, fit in self.fits.items() if not name.startswith("recent")
        )
        return min(curves, key=lambda cost: float(np.std(_log(cost(self._sizes) / self._costs))))

    def _between(self, targets: Array) -> Array:
        """Log costs: the best law's shape, pulled through every point."""
        shape = self.best_curve
        unit = self._costs[-1]
        misses = np.log(self._costs) - _log(shape(self._sizes) / unit)
        return _log(shape(targets) / unit) + np.interp(np.log(targets), np.log(self._sizes), misses)

    def at(self, targets: Array, constants: Constants = CONSTANTS) -> Costs:
        """No target may lie below the smallest size."""
        sizes = np.log2(self._sizes)
        beyond = np.maximum(targets, self._sizes[-1])
        curves = np.array([self._onward(fit.curve, -1, beyond) for fit in self.fits.values()])
        onward = self.weights @ curves
        change = onward - math.log(self._costs[-1])
        middle = self._between(np.minimum(targets, self._sizes[-1])) + change
        doublings = np.abs(np.log2(targets)[:, None] - sizes).min(axis=1)

        # An error in the last points tilts the curve, and so grows with distance.
        noise = self._noise * (1 + doublings)
        known = np.hypot(noise, Z_90 * np.sqrt(self._credence @ (curves - onward) ** 2))
        cliff, windfall = (c * np.sqrt(doublings) for c in (constants.cliff, constants.windfall))
        if not self._kind.scales_resources:
            up = down = np.hypot(known, cliff)
        else:
            doubt = constants.bend * change
            up, down = np.hypot(known, cliff + doubt), np.hypot(known, windfall + doubt)
            down = np.minimum(down, change + np.hypot(noise, windfall))
        last = math.log(self._costs[-1])
        ends = (
            np.clip(end - last, -_LARGEST_LOG, _LARGEST_LOG)
            for end in (middle, middle - down, middle + up)
        )
        return Costs(*(self._costs[-1] * np.exp(end) for end in ends))


def _log(ratios: Array) -> Array:
    return np.log(np.clip(ratios, math.exp(-_LARGEST_LOG), math.exp(_LARGEST_LOG)))
