"""What a series gives and costs at any size: as measured, or else as forecast."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from scalestudy.model.outline import Outline, Target
from scalestudy.model.placeholders import SHAPE_NAMES
from scalestudy.model.rows import Estimate, Point
from scalestudy.render import labels
from scalestudy.topics.forecast.blend import CHECKED_REACH, TOO_FAR
from scalestudy.topics.forecast.rows import OptionRow
from scalestudy.topics.forecast.series import Measurements
from scalestudy.topics.forecast.work import time_of_work


class Outlook:
    """Of one series. `planned` has, by size, its points that were placed without being run."""

    def __init__(
        self,
        study: Outline,
        series: Measurements,
        planned: Mapping[float, Target],
        work_baseline: float,
    ) -> None:
        self._study, self._series, self._planned = study, series, planned
        self._work_baseline = work_baseline
        self._left_its_node = any(run.status == "ok" and len(run.hosts) > 1 for run in series.runs)

    def at(self, sizes: Sequence[float], *, as_forecast: bool = False) -> list[OptionRow]:
        """With `as_forecast`, a measured size too gets the forecast's interval."""
        series = self._series
        rows = {}
        for size in sizes:
            if (measured := series.row_at.get(size)) and not as_forecast:
                rows[size] = self._row(measured.point, measured.value, measured.efficiency)
            elif obstacle := series.obstacle(size):
                unit = self._study.metric.unit
                rows[size] = OptionRow(point=self._point(size), unit=unit, notes=obstacle)
        if others := [size for size in sizes if size not in rows]:
            rows |= zip(others, self._forecasts(others), strict=True)
        return [rows[size] for size in sizes]

    def _forecasts(self, sizes: Sequence[float]) -> Iterator[OptionRow]:
        account = self._series.account
        found = account.at(np.array(sizes))
        ends = (found.middle.tolist(), found.low.tolist(), found.high.tolist())
        for size, cost in zip(sizes, map(Estimate, *ends), strict=True):
            efficiency = cost.inverted().times(float(account.costs[0]))
            row = self._row(self._point(size), self._series.value(size, cost), efficiency)
            notes = "; ".join(filter(None, [*self._cautions(size), row.notes]))
            yield replace(row, basis="forecast", notes=notes or None)

    def _row(self, point: Point, value: Estimate, efficiency: Estimate | None) -> OptionRow:
        study, baseline = self._study, float(self._series.sizes[0])
        time = time_of_work(study, point.size, value, self._work_baseline)
        cost = self._series.allocation.at(point).lasting(time.value if time else None)
        efficiency = efficiency if study.kind.scales_resources else None
        return OptionRow(
            point=point,
            basis="measured",
            value=value,
            unit=study.metric.unit,
            speedup=efficiency and efficiency.times(study.kind.ideal(point.size, baseline)),
            efficiency=efficiency,
            time_s=time,
            notes=self._about_the_baseline() if efficiency else None,
        ).costing(cost, study.forecast.price)

    def _about_the_baseline(self) -> str | None:
        """Where estimates.csv may have another."""
        if not self._series.starts_late:
            return None
        at = labels.sizes(self._study, float(self._series.sizes[0]))
        return f"takes the series' smallest measured size, {at}, as its baseline"

    def _point(self, size: float) -> Point:
        target = self._planned.get(size)
        return self._study.point(target.parameters) if target else self._series.point_at(size)

    def _cautions(self, size: float) -> Iterator[str]:
        study, series = self._study, self._series
        if self._leaves_the_node(size):
            yield "crosses a node boundary that no measurement crossed"
        if (target := self._planned.get(size)) and target.obstacle:
            yield f"could not run there: {target.obstacle}"
        if any(row.oversubscribed for row in series.rows):
            yield "rests on oversubscribed runs"
        for row in series.rows:
            if row.suspect:
                yield f"rests on a suspect point, {labels.scaled(study, row.point)}"
        for failed, status in series.failures.items():
            if series.sizes[-1] < failed <= size or (failed == size and size not in series.sizes):
                place = f"{'at' if failed == size else 'beyond'} {labels.sizes(study, failed)}"
                yield f"lies {place}, where a run ended as {status}"
        if size > CHECKED_REACH * series.sizes[-1]:
            yield TOO_FAR

    def _leaves_the_node(self, size: float) -> bool:
        study, series = self._study, self._series
        if per_node := series.allocation.node_size:
            return bool(series.sizes[-1] <= per_node < size)
        if self._left_its_node:
            return False
        if (target := self._planned.get(size)) and target.shape:
            return target.shape.nodes > 1
        if study.node is None or study.scale not in SHAPE_NAMES:
            return False
        cost = study.cost_at(study.point({**series.rows[-1].point, study.scale: f"{size:.0f}"}))
        return (cost.cores or 0) > study.node.cores or (cost.gpus or 0) > study.node.gpu_count
