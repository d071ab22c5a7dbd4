"""models.csv: each region's models, ranked by its predicted share of the time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from scalestudy.model.outline import Outline
from scalestudy.model.search import Array
from scalestudy.topics.regions.fitting import Model, Problem
from scalestudy.topics.regions.rows import MODELS, REGIONS, ModelledTime, ModelRow

METRICS: tuple[ModelledTime, ...] = ("time_s", "inclusive_s")
_DEFAULT_REACH = 4  # times the largest point


@dataclass(frozen=True)
class Experiment:
    """The points that differ only in the modelled parameters."""

    parameters: dict[str, str]  # the others
    points: Array  # a row each, ascending
    paths: list[str]
    times: Array  # metrics by paths by points; nan where a point lacks the region
    kept_share: float  # of the largest point's time, after pruning


def read_experiments(study: Outline) -> Iterator[Experiment]:
    others = [name for name in study.series if name not in study.modelled]
    groups = defaultdict(list)
    for row in REGIONS.read(study):
        groups[tuple(row.point[name] for name in others)].append(row)
    for rows in groups.values():
        places = np.array([[row.point[name] for name in study.modelled] for row in rows], float)
        points, columns = np.unique(places, axis=0, return_inverse=True)
        paths: dict[str, int] = {}
        lines = [paths.setdefault(row.path, len(paths)) for row in rows]
        times = np.full((len(METRICS), len(paths), len(points)), np.nan)
        times[:, lines, columns] = [[r.time_s for r in rows], [r.inclusive_s for r in rows]]
        first, last = rows[0].point, rows[-1].point
        fixed = {
            n: text for n, text in first.items() if n not in study.modelled and text == last[n]
        }
        largest = [rows[index] for index in np.flatnonzero(columns == len(points) - 1)]
        kept, total = sum(row.mean_time_s for row in largest), largest[0].point_total_s
        yield Experiment(fixed, points, list(paths), times, kept / total if kept else 1)


def model_regions(study: Outline) -> None:
    MODELS.write(study, (row for found in read_experiments(study) for row in _rows(study, found)))


def _rows(study: Outline, experiment: Experiment) -> Iterator[ModelRow]:
    target = experiment.points.max(axis=0)
    target[0] = study.regions.target or _DEFAULT_REACH * target[0]
    problem = Problem(study.modelled, target, study.kind.divides_work, study.regions.modeler)
    models = [_models(problem, experiment.points, times) for times in experiment.times]
    latest = np.nan_to_num(experiment.times[:, :, -1])
    # A region without a model still takes time, so it counts for as much as at the largest point.
    expected = [
        now if model.predicted_s is None else model.predicted_s
        for model, now in zip(models[0], latest[0].tolist(), strict=True)
    ]
    # What was pruned is taken to keep its share.
    total = sum(expected) / experiment.kept_share or 1
    total_now = float(latest[0].sum()) / experiment.kept_share or 1
    point, modelled = study.point(experiment.parameters), " ".join(study.modelled)
    for rank, index in enumerate(np.argsort(np.negative(expected), kind="stable"), start=1):
        for metric, by_path, now in zip(METRICS, models, latest[:, index].tolist(), strict=True):
            model = by_path[index]
            yield ModelRow(
                point=point,
                path=experiment.paths[index],
                metric=metric,
                formula=model.formula,
                status=model.status,
                rank=rank,
                share=now / total_now,
                target=target[0],
                predicted_s=model.predicted_s,
                predicted_share=None if model.predicted_s is None else model.predicted_s / total,
                error=model.error,
                modelled=modelled,
                method=model.method,
            )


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
