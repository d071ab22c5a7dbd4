"""Each series' call tree with its models, as the page's script takes it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from scalestudy.model import formulas, paths
from scalestudy.model.outline import Outline
from scalestudy.model.rows import Point
from scalestudy.render import labels
from scalestudy.topics.regions import notes, shares
from scalestudy.topics.regions.rows import MODELS, REGIONS, ModelRow, RegionRow
from scalestudy.topics.regions.shares import Parents, Reading
from scalestudy.topics.regions.timed_steps import timed_steps
from scalestudy.topics.regions.wholes import wholes_of

_CURVE_POINTS = 8
_LONGEST_NAME = 120
_NUMBER_BYTES = 10
Readings = dict[str, Reading]  # by path


@dataclass(frozen=True)
class _View:
    """One way to make a region's times on the ranks into one."""

    name: str
    readings: list[Readings]  # by point
    notes: list[str]


def call_trees(study: Outline, most_bytes: int) -> Iterator[dict[str, Any]]:
    tables = _Tables(study)
    for key, points in tables.series.items():
        tree = tables.tree(points, most_bytes // len(tables.series))
        yield {"label": labels.series_label(study, key), **tree}


class _Tables:
    def __init__(self, study: Outline) -> None:
        rows = REGIONS.read(study)
        self._study, self._wholes = study, wholes_of(study, rows)
        self._timed = timed_steps(study) if any(w.is_a_step for w in self._wholes.values()) else {}
        self._regions: dict[Point, dict[str, RegionRow]] = defaultdict(dict)
        for row in rows:
            self._regions[row.point][row.path] = row
        self._models: dict[tuple[str, ...], dict[tuple[str, str], ModelRow]] = defaultdict(dict)
        self._others = [name for name in study.series if name not in study.modelled]
        for model in MODELS.read(study):
            self._models[self._experiment(model.point)][model.path, model.metric] = model
        firsts = (next(iter(regions.values())) for regions in self._regions.values())
        self.series = {
            key: [row.point for row in own] for key, own in labels.by_series(study, firsts).items()
        }

    def _experiment(self, point: Point) -> tuple[str, ...]:
        return tuple(point[name] for name in self._others)

    def tree(self, points: list[Point], most_bytes: int) -> dict[str, Any]:
        study, models = self._study, self._models[self._experiment(points[0])]
        parents = shares.parents_of({path for point in points for path in self._regions[point]})
        views = self._views(points, parents)
        target, forecast, xs = None, Readings(), np.array([])
        if model := next((model for model in models.values() if model.formula), None):
            target, forecast = self._forecast(points[0], model.target)
            xs = np.geomspace(points[0].size, max(model.target, points[-1].size), _CURVE_POINTS)
        columns = [*(readings for view in views for readings in view.readings), forecast]
        lines = {path: n for n, path in enumerate(_largest(parents, columns, most_bytes))}
        at = {name: float(points[0][name]) for name in study.modelled[1:]} | {study.scale: xs}
        return {
            "xs": [point.size for point in points] if study.kind.is_numeric else None,
            "sizes": [labels.scaled(study, point) for point in points],
            "arePerStep": [self._wholes[point].is_a_step for point in points],
            "timersNest": any(self._wholes[point].timers_nest for point in points),
            "views": [{"name": view.name, "notes": view.notes} for view in views],
            "target": target,
            "statuses": sorted({m.status for m in models.values() if target and m.is_exclusive}),
            "curveXs": _short(xs),
            "leftOut": len(parents) - len(lines),
            # In the order of FIELDS in browser/regions.js.
            "regions": [
                [
                    lines.get(parents[path], -1),
                    _name(path),
                    [[_packed(own.get(path)) for own in view.readings] for view in views],
                    _packed(forecast.get(path)),
                    *_model(models.get((path, "time_s")) if target else None, at),
                ]
                for path in lines
            ],
        }

    def _views(self, points: list[Point], parents: Parents) -> list[_View]:
        """The first is the one that the models are of. Means come second, if they differ."""
        rows = (row for point in points for row in self._regions[point].values())
        means = self._view("Mean of the ranks", points, parents, of_means=True)
        if all(row.time_s <= 1.0001 * row.mean_time_s for row in rows):
            return [means]
        return [self._view("Each region's slowest rank", points, parents, of_means=False), means]

    def _view(self, name: str, points: list[Point], parents: Parents, *, of_means: bool) -> _View:
        view = _View(name, [], [])
        for point in points:
            whole = self._wholes[point]
            readings = shares.measured(self._regions[point], parents, whole, of_means=of_means)
            seconds, share, *_ = max(readings.values())
            total = seconds / share if seconds and share else 0
            slowest = total if total > 1.0001 * whole.regions_s else None
            view.readings.append(readings)
            view.notes.append(notes.about_times(whole, self._timed.get(point), slowest))
        return view

    def _forecast(self, point: Point, target: float) -> tuple[str, Readings]:
        """Where it is for, which is at the largest values of the other modelled parameters."""
        study, key = self._study, self._experiment(point)
        points = [other for other in self._regions if self._experiment(other) == key]
        latest = max(points, key=lambda own: [float(own[name]) for name in study.modelled])
        parents = shares.parents_of({path for path, _ in self._models[key]})
        others = {
            name: max((own[name] for own in points), key=float) for name in study.modelled[1:]
        }
        return (
            ", ".join(
                filter(None, [labels.sizes(study, target), labels.point_label(study, others)])
            ),
            shares.predicted(
                self._models[key], self._regions[latest], parents, self._wholes[latest]
            ),
        )


def _largest(parents: Parents, columns: list[Readings], most_bytes: int) -> list[str]:
    """As many as fit, parents before their children."""
    weights = dict.fromkeys(parents, 0.0)
    for readings in columns:
        for path in readings.keys() & weights.keys():
            weights[path] = max(weights[path], readings[path].inclusive_share or 0)
    kept, have_children = {""}, set(parents.values())
    for path in sorted(parents, key=weights.__getitem__, reverse=True):
        while path in parents and path not in kept:
            kept.add(path)
            numbers = _CURVE_POINTS + len(columns) * (4 if path in have_children else 2)
            most_bytes -= 80 + _NUMBER_BYTES * numbers + len(_name(path))
            path = parents[path]
        if most_bytes < 0:
            break
    return [path for path in parents if path in kept]


def _name(path: str) -> str:
    name = paths.split(path)[-1]
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _packed(reading: Reading | None) -> list[float | None] | None:
    """The inclusive figures are left out where they repeat the exclusive ones."""
    if reading is None:
        return None
    numbers = _short(reading, digits=6)
    return numbers[:2] if numbers[:2] == numbers[2:] else numbers


def _model(model: ModelRow | None, at: dict[str, Any]) -> list[Any]:
    if model is None:
        return ["", "", [], False]
    curve = _short(formulas.evaluate(model.formula, at).tolist()) if model.formula else []
    return [formulas.rounded(model.formula or ""), model.status, curve, model.holds_onward]


def _short(numbers: Iterable[float | None], digits: int = 3) -> list[float | None]:
    return [
        None if n is None or not math.isfinite(n) else float(f"{n:.{digits}g}") for n in numbers
    ]
