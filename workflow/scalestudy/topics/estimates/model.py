"""The model of one group of series, and the rows that it gives in the metric's own terms."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scalestudy.model.rows import Estimate, Point
from scalestudy.surface.regression import Band, Surface
from scalestudy.topics.estimates.notes import Notes
from scalestudy.topics.estimates.rows import EstimateRow
from scalestudy.topics.estimates.space import Group, Key, Space
from scalestudy.topics.scaling import intervals

_NORMAL_90 = 1.645


class Model:
    def __init__(self, space: Space, group: Group) -> None:
        self._space, self._study = space, space.study
        self._values: dict[Key, list[float]] = defaultdict(list)
        for run in space.counted:
            if run.value and space.group_of(run.point) == group:
                self._values[space.key_of(run.point)].append(run.value)
        runs = space.observed(group)
        self._surface = Surface(runs, space.ideal_power) if self._values else None
        self._notes = Notes(space, group, runs.finished.points)

    def values_at(self, points: Sequence[Point]) -> list[EstimateRow]:
        """Without speedups."""
        rows = [self._blank(point) for point in points]
        if self._surface is None or not points:
            return [replace(row, notes=(self._notes.no_runs(row.point),)) for row in rows]
        located = self._space.located(points)
        found = zip(
            rows,
            _estimates(self._surface.at(located)),
            self._surface.is_determined(located).tolist(),
            self._notes.cautions(points, located, self._surface.passes_a_node(located)),
            strict=True,
        )
        return [self._filled(*own) for own in found]

    def _blank(self, point: Point) -> EstimateRow:
        cost, unit = self._space.cost_at(point), self._study.metric.unit
        return EstimateRow(
            point=point, unit=unit, cores=cost.cores, gpus=cost.gpus, nodes=cost.nodes
        )

    def _filled(
        self, row: EstimateRow, time: Estimate | None, is_determined: bool, notes: tuple[str, ...]
    ) -> EstimateRow:
        if values := self._values.get(self._space.key_of(row.point)):
            value = self._measurement(values, time)
            notes = self._notes.of_a_measurement(row.point)
            return replace(row, basis="measured", value=value, repetitions=len(values), notes=notes)
        if failure := self._notes.failure(row.point):
            return replace(row, notes=(failure,))
        if not is_determined or time is None:
            return replace(row, notes=(self._notes.undetermined(row.point),))
        value = time.inverted() if self._study.metric.is_rate else time
        return replace(row, value=_around(_rounded(value.value), *_reach(value)), notes=notes)

    def _measurement(self, values: list[float], modelled: Estimate | None) -> Estimate:
        """One or two runs say little of their own noise, so the model's is the least."""
        is_rate = self._study.metric.is_rate
        value = (intervals.harmonic_mean if is_rate else intervals.mean)(values).value
        spread = statistics.stdev(map(math.log, values)) if len(values) > 1 else 0
        own = _NORMAL_90 * spread / math.sqrt(len(values))
        half = max(own, sum(_reach(modelled)) / 2 if modelled else 0)
        return _around(value, half, half) if half else Estimate(value)

    def compared(self, pairs: Sequence[tuple[EstimateRow, EstimateRow]]) -> Iterator[EstimateRow]:
        """Each pair is a baseline and a row, both with a value. Gives the row with its speedup."""
        if self._surface is None or not pairs:
            return
        ends = (self._space.located([pair[end].point for pair in pairs]) for end in (0, 1))
        for (baseline, row), ratio in zip(
            pairs, _estimates(self._surface.ratio(*ends)), strict=True
        ):
            yield self._against(baseline, row, ratio)

    def _against(self, first: EstimateRow, row: EstimateRow, ratio: Estimate | None) -> EstimateRow:
        """The speedup is that of the two values as they are shown; the model gives its interval."""
        assert first.value and row.value
        kind, metric, size = self._study.kind, self._study.metric, row.point.size
        value = row.value
        row = replace(row, baseline=first.point.size, baseline_basis=first.basis)
        if size == first.point.size:
            return replace(row, speedup=Estimate(1.0, 1.0, 1.0), efficiency=Estimate(1.0, 1.0, 1.0))
        speedup = kind.speed(size, value.value, metric) / kind.speed(
            first.point.size, first.value.value, metric
        )
        noise = math.hypot(*(_reach(r.value)[0] for r in (first, row) if r.value and r.is_measured))
        below, above = (max(noise, half) for half in (_reach(ratio) if ratio else (0, 0)))
        shown = float if row.has_measured_speedup else _rounded
        return replace(
            row,
            speedup=_around(shown(speedup), below, above),
            efficiency=_around(shown(speedup / kind.ideal(size, first.point.size)), below, above),
        )


def _estimates(band: Band) -> list[Estimate | None]:
    """None where a point is so far out that the numbers leave what a float holds."""
    ends = np.array([band.middle, band.low, band.high])
    is_usable = ((ends > 1e-100) & (ends < 1e100)).all(axis=0).tolist()
    return [
        Estimate(*own) if ok else None for own, ok in zip(ends.T.tolist(), is_usable, strict=True)
    ]


def _reach(estimate: Estimate) -> tuple[float, float]:
    """Of its interval below and above it, on the log scale."""
    value = estimate.value
    return math.log(value / (estimate.low or value)), math.log((estimate.high or value) / value)


def _around(value: float, below: float, above: float) -> Estimate:
    low, high = _rounded(value / math.exp(below)), _rounded(value * math.exp(above))
    return Estimate(value, min(low, value), max(high, value))


def _rounded(number: float) -> float:
    """The last digits of a fit differ between machines, and a pack must rebuild to the byte."""
    return float(f"{number:.6g}")
