"""The rows of regions.csv: the points' trees, aligned and pruned alike."""

from collections.abc import Iterator, Mapping, Sequence

from scalestudy.model import paths
from scalestudy.model.outline import RegionSettings
from scalestudy.readers.profiles.profile import Profile
from scalestudy.store.tables import Row

_COLUMNS = ("time_s", "inclusive_s", "mean_time_s", "mean_inclusive_s")


def region_rows(
    points: Sequence[tuple[Mapping[str, str], list[Profile]]], settings: RegionSettings
) -> Iterator[Row]:
    """Depth first, and a region that a point lacks has no row there."""
    trees = [_mean_over(runs, settings) for _, runs in points]
    names = {path: paths.split(path) for path in set().union(*trees)}
    # A region stays at all points if it is large enough at any, since it may be one that grows.
    kept: set[str] = set()
    totals = [sum(times[2] for times in tree.values()) for tree in trees]
    for tree, total in zip(trees, totals, strict=True):
        kept.update(path for path, times in tree.items() if times[3] >= settings.min_share * total)
    depth = settings.depth or float("inf")
    order = sorted((path for path in kept if len(names[path]) <= depth), key=names.__getitem__)
    for (parameters, _), tree, total in zip(points, trees, totals, strict=True):
        for path in filter(tree.__contains__, order):
            times = tree[path]
            if len(names[path]) == depth:  # it takes in what is cut off below it
                times = [times[1], times[1], times[3], times[3]]
            yield Row(
                parameters,
                {"path": path, "point_total_s": total, **dict(zip(_COLUMNS, times, strict=True))},
            )


def _mean_over(runs: list[Profile], settings: RegionSettings) -> dict[str, list[float]]:
    tree: dict[str, list[float]] = {}
    for run in runs:
        for path, times in run.regions.items():
            means = times.total / run.rank_count, times.total_inclusive / run.rank_count
            own = (*(means if settings.ranks == "mean" else times[:2]), *means)
            so_far = tree.get(path, (0, 0, 0, 0))
            tree[path] = [old + new / len(runs) for old, new in zip(so_far, own, strict=True)]
    return tree
