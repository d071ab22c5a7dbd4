"""forecast.csv, laws.csv and decisions.csv, and the band of the figures."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from scalestudy.model.outline import Outline
from scalestudy.model.placeholders import SHAPE_NAMES
from scalestudy.model.status import FAILURES
from scalestudy.model.values import as_texts
from scalestudy.store import tables
from scalestudy.store.tables import Row
from scalestudy.topics.forecast import decisions
from scalestudy.topics.forecast.blend import CHECKED_REACH, TOO_FAR
from scalestudy.topics.forecast.descriptions import describe
from scalestudy.topics.forecast.series import Series, series_in

_BAND_POINTS = 24
_LAW_PARAMETERS = ("serial_fraction", "contention", "coherency", "peak")


def write(study: Outline) -> None:
    runs = study.read(tables.RUNS_TABLE)
    scaling = study.read(tables.SCALING_TABLE)
    forecasts = Forecasts(study, runs, scaling)
    study.write(tables.FORECAST_TABLE, forecasts.points())
    study.write(tables.BAND_TABLE, forecasts.band())
    study.write(tables.LAWS_TABLE, forecasts.laws())
    study.write(tables.DECISIONS_TABLE, forecasts.decisions())


class Forecasts:
    def __init__(self, study: Outline, runs: list[Row], scaling: list[Row]) -> None:
        self._study, self._series = study, series_in(study, scaling)
        self._runs = defaultdict(list)
        self._failures: dict[tuple[str, ...], dict[float, str]] = defaultdict(dict)
        for run in runs:
            if run.cells["status"] in FAILURES and (text := run.parameters.get(study.scale)):
                self._failures[study.series_of(run.parameters)][float(text)] = run.cells["status"]
            if run.cells["status"] == "ok":
                self._runs[study.series_of(run.parameters)].append(run)
        self._targets = {}
        for target in study.targets:
            point = as_texts(target.parameters)
            self._targets[study.series_of(point), float(point[study.scale])] = target

    def points(self) -> Iterator[Row]:
        for key, series in self._series.items():
            for size in self._study.predict:
                point = self._point(key, size)
                if obstacle := series.obstacle(size):
                    yield Row(point, {"unit": self._study.metric.unit, "notes": obstacle})
                    continue
                (cells,) = _forecasts(series, [size])
                cells |= decisions.hours(self._study, point, cells["time_s"])
                yield Row(point, cells | {"notes": "; ".join(self._cautions(key, size))})

    def band(self) -> Iterator[Row]:
        for key, series in self._series.items():
            if series.blend and (reach := max(self._study.predict, default=0)) > series.sizes[-1]:
                between = np.geomspace(series.sizes[-1], reach, _BAND_POINTS).tolist()[1:-1]
                onward = [size for size in self._study.predict if size > series.sizes[-1]]
                sizes = sorted({series.sizes[-1], *(float(f"{s:.6g}") for s in between), *onward})
                for size, cells in zip(sizes, _forecasts(series, sizes), strict=True):
                    yield Row(self._plain_point(key, size), cells)

    def laws(self) -> Iterator[Row]:
        for key, series in self._series.items():
            if series.blend is None:
                continue
            fits = series.blend.fits.items()
            for (law, fit), weight in zip(fits, series.blend.weights, strict=True):
                found = fit.curve.parameters
                cells: dict[str, Any] = {
                    name: found[name]
                    for name in _LAW_PARAMETERS
                    if found.get(name, math.inf) < math.inf
                }
                cells |= {"law": law, "description": describe(law, fit.curve, series)}
                # As the symmetric error 2|a - b| / (a + b).
                error = None if fit.miss is None else 2 * math.tanh(fit.miss / 2)
                point = dict(zip(self._study.series, key, strict=True))
                yield Row(point, cells | {"held_back_error": error, "weight": weight})

    def decisions(self) -> Iterator[Row]:
        for key, series in self._series.items():
            if len(series.rows) < 2 or self._study.scaling == "size":
                continue
            for size, cells in decisions.decide(series):
                measured = dict(zip(series.sizes, series.rows, strict=True)).get(size)
                point = measured.parameters if measured else self._point(key, size)
                notes = "" if measured else "; ".join(self._cautions(key, size))
                yield Row(
                    point,
                    cells | decisions.hours(self._study, point, cells["time_s"]) | {"notes": notes},
                )

    def _plain_point(self, key: tuple[str, ...], size: float) -> dict[str, str]:
        return dict(zip(self._study.series, key, strict=True)) | {self._study.scale: f"{size:.15g}"}

    def _point(self, key: tuple[str, ...], size: float) -> dict[str, str]:
        if target := self._targets.get((key, size)):
            return as_texts(target.parameters)
        rows = self._series[key].rows
        # Derived parameters are known only where they were planned, or do not change.
        fixed = {
            name: text
            for name, text in (rows[0].parameters if rows else {}).items()
            if all(row.parameters[name] == text for row in rows)
        }
        return fixed | self._plain_point(key, size)

    def _cautions(self, key: tuple[str, ...], size: float) -> Iterator[str]:
        study, series = self._study, self._series[key]
        if self._leaves_the_node(key, size):
            yield "crosses a node boundary that no measurement crossed"
        if (target := self._targets.get((key, size))) and target.obstacle:
            yield f"could not run there: {target.obstacle}"
        if any(row.cells.get("oversubscribed") for row in series.rows):
            yield "rests on oversubscribed runs"
        for row in series.rows:
            if row.cells.get("suspect"):
                yield f"rests on a suspect point, {study.scale}={row.parameters[study.scale]}"
        for failed, status in self._failures[key].items():
            if series.sizes[-1] < failed <= size:
                yield f"a run at {study.scale}={failed:g} ended as {status}"
        if size > CHECKED_REACH * series.sizes[-1]:
            yield TOO_FAR

    def _leaves_the_node(self, key: tuple[str, ...], size: float) -> bool:
        study, series = self._study, self._series[key]
        if per_node := study.forecast.per_node or (study.scale.lower() == "nodes" and 1):
            return bool(series.sizes[-1] <= per_node < size)
        if any(";" in (run.cells.get("hosts") or "") for run in self._runs[key]):
            return False
        if (target := self._targets.get((key, size))) and target.shape:
            return target.shape.nodes > 1
        if study.node is None or study.scale not in SHAPE_NAMES:
            return False
        # An hour's core- and GPU-hours are its cores and GPUs.
        needs = decisions.hours(
            study, {**series.rows[-1].parameters, study.scale: f"{size:.0f}"}, 3600
        )
        return needs["core_hours"] > study.node.cores or needs["gpu_hours"] > sum(
            study.node.gpus.values()
        )


def _forecasts(series: Series, at: list[float]) -> Iterator[dict[str, Any]]:
    assert series.blend
    sizes = np.array(at)
    costs = series.blend.at(sizes)
    for size, *three in zip(sizes, costs.middle, costs.low, costs.high, strict=True):
        own = np.array(three)
        cells: dict[str, Any] = _with_ends("value", series.values(np.full(3, size), own))
        if series.study.scaling != "size":
            efficiencies = series.costs[0] / own
            cells |= _with_ends("efficiency", efficiencies)
            cells |= _with_ends("speedup", efficiencies * size / series.sizes[0])
        times = [decisions.seconds_for_work(series, size, cost) for cost in own]
        cells |= dict(zip(("time_s", "time_low_s", "time_high_s"), times, strict=True))
        yield cells | {"unit": series.study.metric.unit}


def _with_ends(name: str, three: Any) -> dict[str, float]:
    return {name: three[0], f"{name}_low": min(three), f"{name}_high": max(three)}
