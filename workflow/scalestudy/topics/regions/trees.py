"""The rows of regions.csv: the points' trees, aligned and pruned alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scalestudy.model import paths
from scalestudy.model.outline import RegionSettings
from scalestudy.model.rows import Point
from scalestudy.readers.profiles.profile import Profile
from scalestudy.topics.regions.rows import RegionRow


class _Times(NamedTuple):
    exclusive: float = 0
    inclusive: float = 0
    mean_exclusive: float = 0
    mean_inclusive: float = 0


def region_rows(
    points: Sequence[tuple[Point, list[Profile]]], settings: RegionSettings
) -> Iterator[RegionRow]:
    """Depth first, and a region that a point lacks has no row there."""
    trees = [_mean_over(runs, settings) for _, runs in points]
    names = {path: paths.split(path) for path in set().union(*trees)}
    # A region stays at all points if it is large enough at any, since it may be one that grows.
    kept: set[str] = set()
    totals = [sum(times.mean_exclusive for times in tree.values()) for tree in trees]
    for tree, total in zip(trees, totals, strict=True):
        least = settings.min_share * total
        kept.update(path for path, times in tree.items() if times.mean_inclusive >= least)
    depth = settings.depth or float("inf")
    order = sorted((path for path in kept if len(names[path]) <= depth), key=names.__getitem__)
    for (point, _), tree, total in zip(points, trees, totals, strict=True):
        for path in filter(tree.__contains__, order):
            times = tree[path]
            is_cut = len(names[path]) == depth  # then it takes in what is cut off below it
            yield RegionRow(
                point=point,
                path=path,
                time_s=times.inclusive if is_cut else times.exclusive,
                inclusive_s=times.inclusive,
                mean_time_s=times.mean_inclusive if is_cut else times.mean_exclusive,
                mean_inclusive_s=times.mean_inclusive,
                point_total_s=total,
            )


def _mean_over(runs: list[Profile], settings: RegionSettings) -> dict[str, _Times]:
    tree: dict[str, _Times] = {}
    for run in runs:
        for path, times in run.regions.items():
            means = times.total / run.rank_count, times.total_inclusive / run.rank_count
            own = (*(means if settings.ranks == "mean" else times[:2]), *means)
            so_far = tree.get(path, _Times())
            tree[path] = _Times(
                *(old + new / len(runs) for old, new in zip(so_far, own, strict=True))
            )
    return tree
