"""Each region's times and shares at one size, measured or predicted.

An exclusive share is the one in models.csv. An inclusive share is the sum of those in the region's
subtree, so that a folded row never shows less than it hides.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from scalestudy.model import paths
from scalestudy.topics.regions.rows import ModelRow, RegionRow
from scalestudy.topics.regions.wholes import Whole


class Reading(NamedTuple):
    exclusive_s: float | None
    exclusive_share: float | None
    inclusive_s: float | None
    inclusive_share: float | None


Regions = Mapping[str, RegionRow]  # of one point, by path
Parents = Mapping[str, str]  # by path, each before its children. A root's is empty


def parents_of(found: set[str]) -> dict[str, str]:
    names = sorted((paths.split(path), path) for path in found)
    return {path: paths.join(own[:-1]) for own, path in names}


def measured(
    regions: Regions, parents: Parents, whole: Whole, *, of_means: bool
) -> dict[str, Reading]:
    times = {
        path: (row.mean_time_s, row.mean_inclusive_s) if of_means else (row.time_s, row.inclusive_s)
        for path, row in regions.items()
    }
    if whole.timers_nest:
        total = whole.run_time_s or 1
        return {
            p: Reading(own, own / total, held, held / total) for p, (own, held) in times.items()
        }
    # As in models.csv, what was pruned is taken to keep its share.
    total = sum(own for own, _ in times.values()) / _kept_share(regions) or 1
    shares = _inclusive({path: own / total for path, (own, _) in times.items()}, regions, parents)
    return {p: Reading(own, own / total, held, shares[p]) for p, (own, held) in times.items()}


def predicted(
    models: Mapping[tuple[str, str], ModelRow], latest: Regions, parents: Parents, whole: Whole
) -> dict[str, Reading]:
    """`models` are by path and metric, and `latest` are the regions at their largest point."""
    exclusive = {path: model for (path, _), model in models.items() if model.is_exclusive}
    # As in models.csv, a region without a model counts for as much as at the largest point.
    expected = {path: row.time_s for path, row in latest.items()}
    expected |= {p: own.predicted_s for p, own in exclusive.items() if own.predicted_s is not None}
    total = sum(expected.values()) / _kept_share(latest) or 1
    shares = _inclusive({path: own / total for path, own in expected.items()}, latest, parents)
    return {
        path: Reading(
            model.predicted_s,
            None if whole.timers_nest else model.predicted_share,
            models[path, "inclusive_s"].predicted_s,
            None if whole.timers_nest else shares.get(path),
        )
        for path, model in exclusive.items()
    }


def _kept_share(regions: Regions) -> float:
    kept = sum(row.mean_time_s for row in regions.values())
    return kept / next(iter(regions.values())).point_total_s if kept else 1


def _inclusive(shares: dict[str, float], regions: Regions, parents: Parents) -> dict[str, float]:
    """With the share of what was pruned below each region."""
    sums = defaultdict(float, shares)
    kept = defaultdict(float, {path: row.mean_time_s for path, row in regions.items()})
    for path, parent in reversed(list(parents.items())):
        if path in sums:
            sums[parent] += sums[path]
            kept[parent] += kept[path]
    for path, row in regions.items():
        sums[path] += max(row.mean_inclusive_s - kept[path], 0) / (row.point_total_s or 1)
    return sums
