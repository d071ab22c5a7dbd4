"""forecast.csv, laws.csv and decisions.csv, and the band of the figures."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from scalestudy.model.outline import Outline
from scalestudy.model.placeholders import SHAPE_NAMES
from scalestudy.model.rows import Estimate, Point, Series
from scalestudy.model.status import FAILURES
from scalestudy.topics.forecast.blend import CHECKED_REACH, TOO_FAR
from scalestudy.topics.forecast.decisions import decide, seconds_for_work
from scalestudy.topics.forecast.descriptions import describe
from scalestudy.topics.forecast.rows import (
    BAND,
    DECISIONS,
    FORECAST,
    LAWS,
    DecisionRow,
    ForecastRow,
    LawRow,
)
from scalestudy.topics.forecast.series import Measurements, series_in
from scalestudy.topics.runs.rows import RUNS, RunRow
from scalestudy.topics.scaling.rows import SCALING, ScalingRow

_BAND_POINTS = 24


def write(study: Outline) -> None:
    forecasts = Forecasts(study, RUNS.read(study), SCALING.read(study))
    FORECAST.write(study, forecasts.points())
    BAND.write(study, forecasts.band())
    LAWS.write(study, forecasts.laws())
    DECISIONS.write(study, forecasts.decisions())


class Forecasts:
    def __init__(self, study: Outline, runs: list[RunRow], scaling: list[ScalingRow]) -> None:
        self._study, self._series = study, series_in(study, scaling)
        self._on_several_nodes = {
            run.point.series for run in runs if run.status == "ok" and len(run.hosts) > 1
        }
        self._failures: dict[Series, dict[float, str]] = defaultdict(dict)
        for run in runs:
            if run.status in FAILURES and run.point.scaled:
                self._failures[run.point.series][run.point.size] = run.status
        self._targets = {}
        for target in study.targets:
            point = study.point(target.parameters)
            self._targets[point.series, point.size] = target

    def points(self) -> Iterator[ForecastRow]:
        study = self._study
        for key, series in self._series.items():
            for size in study.predict:
                point = self._point(key, size)
                if obstacle := series.obstacle(size):
                    yield ForecastRow(point=point, unit=study.metric.unit, notes=obstacle)
                    continue
                (row,) = _forecasts(series, {size: point})
                cost = study.cost_at(point).lasting(row.time_s.value if row.time_s else None)
                notes = "; ".join(self._cautions(key, size)) or None
                yield replace(
                    row, core_hours=cost.core_hours, gpu_hours=cost.gpu_hours, notes=notes
                )

    def band(self) -> Iterator[ForecastRow]:
        study = self._study
        for key, series in self._series.items():
            if series.blend and (reach := max(study.predict, default=0)) > series.sizes[-1]:
                between = np.geomspace(series.sizes[-1], reach, _BAND_POINTS).tolist()[1:-1]
                onward = [size for size in study.predict if size > series.sizes[-1]]
                sizes = sorted({series.sizes[-1], *(float(f"{s:.6g}") for s in between), *onward})
                yield from _forecasts(series, {size: study.point_at(key, size) for size in sizes})

    def laws(self) -> Iterator[LawRow]:
        for key, series in self._series.items():
            if series.blend is None:
                continue
            fits = series.blend.fits.items()
            for (law, fit), weight in zip(fits, series.blend.weights, strict=True):
                yield LawRow(
                    point=self._study.point_at(key),
                    law=law,
                    description=describe(law, fit.curve, series),
                    # As the symmetric error 2|a - b| / (a + b).
                    held_back_error=None if fit.miss is None else 2 * math.tanh(fit.miss / 2),
                    weight=weight,
                    serial_fraction=_finite(fit.curve.serial_fraction),
                    contention=_finite(fit.curve.contention),
                    coherency=_finite(fit.curve.coherency),
                    peak=_finite(fit.curve.peak),
                )

    def decisions(self) -> Iterator[DecisionRow]:
        for key, series in self._series.items():
            if len(series.rows) < 2 or not self._study.kind.scales_resources:
                continue
            for row in decide(series, partial(self._measured_or_point, key)):
                cautions = self._cautions(key, row.point.size) if row.basis == "forecast" else ()
                yield replace(row, notes="; ".join(cautions) or None)

    def _measured_or_point(self, key: Series, size: float) -> Point:
        measured = {row.point.size: row.point for row in self._series[key].rows}
        return measured.get(size) or self._point(key, size)

    def _point(self, key: Series, size: float) -> Point:
        if target := self._targets.get((key, size)):
            return self._study.point(target.parameters)
        rows = self._series[key].rows
        # Derived parameters are known only where they were planned, or do not change.
        fixed = {
            name: text
            for name, text in (rows[0].point.items() if rows else ())
            if all(row.point[name] == text for row in rows)
        }
        return self._study.point({**fixed, **self._study.point_at(key, size)})

    def _cautions(self, key: Series, size: float) -> Iterator[str]:
        study, series = self._study, self._series[key]
        if self._leaves_the_node(key, size):
            yield "crosses a node boundary that no measurement crossed"
        if (target := self._targets.get((key, size))) and target.obstacle:
            yield f"could not run there: {target.obstacle}"
        if any(row.oversubscribed for row in series.rows):
            yield "rests on oversubscribed runs"
        for row in series.rows:
            if row.suspect:
                yield f"rests on a suspect point, {study.scale}={row.point.scaled}"
        for failed, status in self._failures[key].items():
            if series.sizes[-1] < failed <= size:
                yield f"a run at {study.scale}={failed:g} ended as {status}"
        if size > CHECKED_REACH * series.sizes[-1]:
            yield TOO_FAR

    def _leaves_the_node(self, key: Series, size: float) -> bool:
        study, series = self._study, self._series[key]
        if per_node := study.forecast.per_node or (study.scale.lower() == "nodes" and 1):
            return bool(series.sizes[-1] <= per_node < size)
        if key in self._on_several_nodes:
            return False
        if (target := self._targets.get((key, size))) and target.shape:
            return target.shape.nodes > 1
        if study.node is None or study.scale not in SHAPE_NAMES:
            return False
        cost = study.cost_at(study.point({**series.rows[-1].point, study.scale: f"{size:.0f}"}))
        return (cost.cores or 0) > study.node.cores or (cost.gpus or 0) > study.node.gpu_count


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def _forecasts(series: Measurements, points: dict[float, Point]) -> Iterator[ForecastRow]:
    assert series.blend
    costs = series.blend.at(np.array(list(points)))
    by_point = np.array([costs.middle, costs.low, costs.high]).T
    for (size, point), cost in zip(points.items(), by_point, strict=True):
        times = [seconds_for_work(series, size, end) for end in cost]
        row = ForecastRow(
            point=point,
            value=_estimate(series.values(np.full(3, size), cost)),
            unit=series.study.metric.unit,
            time_s=None if times[0] is None else Estimate(times[0], times[1], times[2]),
        )
        if series.study.kind.scales_resources:
            efficiency = series.costs[0] / cost
            speedup = efficiency * size / series.sizes[0]
            row = replace(row, speedup=_estimate(speedup), efficiency=_estimate(efficiency))
        yield row


def _estimate(middle_and_ends: Iterable[float]) -> Estimate:
    numbers = list(middle_and_ends)
    return Estimate(numbers[0], min(numbers), max(numbers))
