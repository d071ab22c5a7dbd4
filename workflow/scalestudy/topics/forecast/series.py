"""One series of scaling.csv, and its forecast in the metric's own terms."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Series
from scalestudy.model.search import Array
from scalestudy.topics.forecast.blend import MIN_POINTS, Blend
from scalestudy.topics.scaling.rows import ScalingRow


@dataclass(frozen=True)
class Measurements:
    """Of one series."""

    study: Outline
    rows: list[ScalingRow]  # by rising size

    @cached_property
    def sizes(self) -> Array:
        return np.array([row.point.size for row in self.rows])

    @cached_property
    def costs(self) -> Array:
        values = np.array([row.value.value for row in self.rows], float)
        times = 1 / values if self.study.metric.is_rate else values
        return np.asarray(times * self._cost_of_a_second(self.sizes))

    def values(self, sizes: Array, costs: Array) -> Array:
        times = costs / self._cost_of_a_second(sizes)
        return 1 / times if self.study.metric.is_rate else times

    def _cost_of_a_second(self, sizes: Array) -> Array:
        return sizes ** self.study.kind.cost_power(self.study.metric)

    @cached_property
    def blend(self) -> Blend | None:
        if len(self.rows) < MIN_POINTS:
            return None
        noise = math.hypot(*map(_half_width, self.rows[-2:])) / math.sqrt(2)
        return Blend(self.study.kind, self.sizes, self.costs, noise)

    def obstacle(self, size: float) -> str | None:
        if self.blend is None:
            return f"no forecast: it needs {MIN_POINTS} measured points, and has {len(self.rows)}"
        if size < self.sizes[0]:
            return f"no forecast below the smallest measured point, {self.sizes[0]:g}"
        return None


def _half_width(row: ScalingRow) -> float:
    """Of a 90% interval, from the 95% one."""
    if row.value.low is None or row.value.high is None:
        return 0
    freedom, width = row.repetitions - 1, math.log(row.value.high / row.value.low)
    return float(width / 2 * stdtrit(freedom, 0.95) / stdtrit(freedom, 0.975))


def series_in(study: Outline, scaling: list[ScalingRow]) -> dict[Series, Measurements]:
    """Also those that were planned and have no point yet."""
    rows = defaultdict(list)
    for row in scaling:
        rows[row.point.series].append(row)
    for run in study.runs:
        rows.setdefault(study.point(run.parameters).series, [])
    return {key: Measurements(study, members) for key, members in rows.items()}
