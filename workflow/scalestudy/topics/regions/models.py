"""models.csv: each region's models, ranked by its predicted share of the time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from scalestudy.model.outline import Outline
from scalestudy.model.search import Array
from scalestudy.store.tables import MODELS_TABLE, REGIONS_TABLE, Row
from scalestudy.topics.regions.fitting import Model, Problem

METRICS = ("time_s", "inclusive_s")
_DEFAULT_REACH = 4  # times the largest point


@dataclass(frozen=True)
class Series:
    """The points that differ only in the modelled parameters."""

    parameters: dict[str, str]  # the others
    points: Array  # a row each, ascending
    paths: list[str]
    times: Array  # metrics by paths by points; nan where a point lacks the region
    kept_share: float  # of the largest point's time, after pruning


def read_series(study: Outline) -> Iterator[Series]:
    others = [name for name in study.series if name not in study.modelled]
    groups = defaultdict(list)
    for row in study.read(REGIONS_TABLE):
        groups[tuple(row.parameters[name] for name in others)].append(row)
    for rows in groups.values():
        places = np.array(
            [[row.parameters[name] for name in study.modelled] for row in rows], float
        )
        points, columns = np.unique(places, axis=0, return_inverse=True)
        paths: dict[str, int] = {}
        lines = [paths.setdefault(row.cells["path"], len(paths)) for row in rows]
        times = np.full((len(METRICS), len(paths), len(points)), np.nan)
        times[:, lines, columns] = [[float(row.cells[name]) for row in rows] for name in METRICS]
        first, last = rows[0].parameters, rows[-1].parameters
        fixed = {
            n: text for n, text in first.items() if n not in study.modelled and text == last[n]
        }
        largest = [rows[index].cells for index in np.flatnonzero(columns == len(points) - 1)]
        kept, total = (
            sum(float(c["mean_time_s"]) for c in largest),
            float(largest[0]["point_total_s"]),
        )
        yield Series(fixed, points, list(paths), times, kept / total if kept else 1)


def model_regions(study: Outline) -> None:
    rows = (row for series in read_series(study) for row in _rows(study, series))
    study.write(MODELS_TABLE, rows)


def _rows(study: Outline, series: Series) -> Iterator[Row]:
    target = series.points.max(axis=0)
    target[0] = study.regions.target or _DEFAULT_REACH * target[0]
    problem = Problem(study.modelled, target, study.scaling == "strong", study.regions.modeler)
    models = [_models(problem, series.points, times) for times in series.times]
    latest = np.nan_to_num(series.times[:, :, -1])
    # A region without a model still takes time, so it counts for as much as at the largest point.
    expected = [
        now if model.predicted_s is None else model.predicted_s
        for model, now in zip(models[0], latest[0].tolist(), strict=True)
    ]
    # What was pruned is taken to keep its share.
    total = sum(expected) / series.kept_share or 1
    total_now = float(latest[0].sum()) / series.kept_share or 1
    shared = {"modelled": " ".join(study.modelled), "target": f"{target[0]:.15g}"}
    for rank, index in enumerate(np.argsort(np.negative(expected), kind="stable"), start=1):
        for metric, own, now in zip(METRICS, models, latest[:, index].tolist(), strict=True):
            cells = {"path": series.paths[index], "metric": metric, "rank": rank, **shared}
            cells |= vars(own[index]) | {"share": now / total_now}
            if (predicted := own[index].predicted_s) is not None:
                cells["predicted_share"] = predicted / total
            yield Row(series.parameters, cells)


def _models(problem: Problem, points: Array, times: Array) -> list[Model]:
    """Regions that are present at the same points are fitted together."""
    models: dict[int, Model] = {}
    presences, groups = np.unique(~np.isnan(times), axis=0, return_inverse=True)
    for group, present in enumerate(presences):
        lines = np.flatnonzero(groups == group)
        found = problem.models(points[present], times[lines][:, present])
        if not present.all():
            found = [_absent(model, is_at_largest=bool(present[-1])) for model in found]
        models.update(zip(lines.tolist(), found, strict=True))
    return [models[line] for line in range(len(times))]


def _absent(model: Model, *, is_at_largest: bool) -> Model:
    """What has vanished by the largest point is not expected back."""
    return replace(model, status="absent", predicted_s=model.predicted_s if is_at_largest else None)
