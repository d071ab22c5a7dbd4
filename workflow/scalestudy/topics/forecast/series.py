"""One series of scaling.csv, and its forecast in the metric's own terms."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from scalestudy.model.outline import Outline
from scalestudy.model.search import Array
from scalestudy.model.values import as_texts
from scalestudy.store.tables import Row
from scalestudy.topics.forecast.blend import MIN_POINTS, Blend


@dataclass(frozen=True)
class Series:
    study: Outline
    rows: list[Row]  # by rising size

    @cached_property
    def sizes(self) -> Array:
        return np.array([float(row.parameters[self.study.scale]) for row in self.rows])

    @cached_property
    def costs(self) -> Array:
        values = np.array([float(row.cells["value"]) for row in self.rows])
        times = 1 / values if self.study.metric.kind == "throughput" else values
        return np.asarray(times * self._resources(self.sizes))

    def _resources(self, sizes: Array) -> Array:
        """Under weak scaling a time is a cost already: the work grows with the resources."""
        is_rate, scaling = self.study.metric.kind == "throughput", self.study.scaling
        return sizes if scaling == "strong" or (scaling == "weak" and is_rate) else sizes**0

    def values(self, sizes: Array, costs: Array) -> Array:
        times = costs / self._resources(sizes)
        return 1 / times if self.study.metric.kind == "throughput" else times

    @cached_property
    def blend(self) -> Blend | None:
        if len(self.rows) < MIN_POINTS:
            return None
        noise = math.hypot(*map(_half_width, self.rows[-2:])) / math.sqrt(2)
        return Blend(self.study.scaling, self.sizes, self.costs, noise)

    def obstacle(self, size: float) -> str | None:
        if self.blend is None:
            return f"no forecast: it needs {MIN_POINTS} measured points, and has {len(self.rows)}"
        if size < self.sizes[0]:
            return f"no forecast below the smallest measured point, {self.sizes[0]:g}"
        return None


def _half_width(row: Row) -> float:
    """Of a 90% interval, from the 95% one."""
    if not row.cells.get("value_low"):
        return 0
    freedom = int(row.cells["repetitions"]) - 1
    width = math.log(float(row.cells["value_high"]) / float(row.cells["value_low"]))
    return float(width / 2 * stdtrit(freedom, 0.95) / stdtrit(freedom, 0.975))


def series_in(study: Outline, scaling: list[Row]) -> dict[tuple[str, ...], Series]:
    """Also those that were planned and have no point yet."""
    rows: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in scaling:
        rows[study.series_of(row.parameters)].append(row)
    for run in study.runs:
        rows.setdefault(study.series_of(as_texts(run.parameters)), [])
    return {key: Series(study, own) for key, own in rows.items()}
