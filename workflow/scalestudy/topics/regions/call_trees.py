"""Each series' call tree with its models, as the page's script takes it."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from scalestudy.model import formulas, paths
from scalestudy.model.outline import Outline
from scalestudy.render import labels
from scalestudy.topics.regions.rows import MODELS, REGIONS, ModelRow, RegionRow

_CURVE_POINTS = 8
_LONGEST_NAME = 120


def call_trees(study: Outline, most_bytes: int) -> Iterator[dict[str, Any]]:
    series = labels.by_series(study, REGIONS.read(study))
    others = [name for name in study.series if name not in study.modelled]
    models = {
        (*(row.point[name] for name in others), row.path): row
        for row in MODELS.read(study)
        if row.is_exclusive
    }
    for key, rows in series.items():
        own = tuple(rows[0].point[name] for name in others)
        regions: dict[str, dict[str, RegionRow]] = defaultdict(dict)
        for row in rows:
            regions[row.path][row.point.scaled] = row
        points = list(dict.fromkeys(row.point.scaled for row in rows))
        found = {path: models.get((*own, path)) for path in regions}
        xs = _curve_positions(points, next(filter(None, found.values()), None))
        shown = _largest(regions, found, most_bytes // len(series), len(points))
        lines = {path: line for line, path in enumerate(shown)}
        yield {
            "label": labels.series_label(study, key),
            "scale": study.x_label,
            "points": points,
            "curveXs": _short(xs),
            "leftOut": len(regions) - len(shown),
            "regions": [
                _region(study, path, lines, [regions[path].get(p) for p in points], found[path], xs)
                for path in shown
            ],
        }


def _curve_positions(points: list[str], model: ModelRow | None) -> Any:
    if model is None:
        return []
    return np.geomspace(float(points[0]), max(model.target, float(points[-1])), _CURVE_POINTS)


def _largest(
    regions: dict[str, dict[str, RegionRow]],
    models: dict[str, ModelRow | None],
    most_bytes: int,
    points: int,
) -> list[str]:
    """As many as fit, parents before their children."""

    def weight(path: str) -> float:
        model = models[path]
        expected = model.predicted_s or 0 if model else 0
        return max(expected, *(row.inclusive_s for row in regions[path].values()))

    kept: set[str] = set()
    for path in heapq.nlargest(len(regions), regions, key=weight):
        names = paths.split(path)
        while names and (own := paths.join(names)) not in kept:
            kept.add(own)
            most_bytes -= 90 + 9 * (points + _CURVE_POINTS) + 2 * len(names.pop()[:_LONGEST_NAME])
        if most_bytes < 0:
            break
    return sorted(kept & regions.keys(), key=paths.split)


def _region(
    study: Outline,
    path: str,
    lines: dict[str, int],
    rows: list[RegionRow | None],
    model: ModelRow | None,
    xs: Any,
) -> list[Any]:
    """In the order of FIELDS in call_tree.js."""
    *above, name = paths.split(path)
    formula, curve = model.formula if model else None, []
    if formula:
        first = next(filter(None, rows))
        at = {n: float(first.point[n]) for n in study.modelled[1:]} | {study.scale: xs}
        curve = _short(formulas.evaluate(formula, at))
    return [
        lines.get(paths.join(above), -1) if above else -1,
        name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…",
        *_short([rows[-1].inclusive_s if rows[-1] else None]),
        _short([row.time_s if row else None for row in rows]),
        formulas.rounded(formula or ""),
        model.status if model else "",
        *_short([model.predicted_share if model else None]),
        curve,
        bool(model and model.holds_onward),
    ]


def _short(numbers: Any) -> list[float | None]:
    return [
        None if n is None or not np.isfinite(float(n)) else float(f"{float(n):.3g}")
        for n in numbers
    ]
