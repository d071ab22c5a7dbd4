"""The three tables of a serving study."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from scalestudy.model.outline import Outline
from scalestudy.store.records import OVERLOADED
from scalestudy.store.tables import ROOFLINE_TABLE, SERVING_TABLE, SETTINGS_TABLE, Row
from scalestudy.topics.scaling import intervals
from scalestudy.topics.serving.choices import choices
from scalestudy.topics.serving.points import Point, grouped, read_points
from scalestudy.topics.serving.roofline import peaks_by_cpu, roofline


def write(study: Outline) -> None:
    points = read_points(study)
    peaks = peaks_by_cpu(points)
    cells = {id(point): point.cells() for point in points}
    for group in _differing_in_threads(study, points):
        baseline = min(group, key=lambda point: point.spec.shape.threads)
        for point in group if len(group) > 1 else []:
            cells[id(point)] |= _speedup(point, baseline)
    study.write(SERVING_TABLE, (Row(p.parameters, cells[id(p)]) for p in points))
    chosen = choices(study, points)
    study.write(SETTINGS_TABLE, (Row(p.parameters, cells[id(p)] | own) for p, own in chosen))
    study.write(ROOFLINE_TABLE, (Row(p.parameters, roofline(study, p, peaks)) for p in points))


def _differing_in_threads(study: Outline, points: list[Point]) -> Iterator[list[Point]]:
    """Replicas or a load that are derived from the threads differ too."""
    for group in grouped(study, points, "threads"):
        alike = defaultdict(list)
        for point in group:
            alike[point.spec.shape.replicas, point.load].append(point)
        yield from alike.values()


def _speedup(point: Point, baseline: Point) -> dict[str, Any]:
    """An open loop's throughput is the rate that it was given, so there it is of latency."""
    assert point.spec.load
    name = "latency_p50_s" if point.spec.load.rate else "requests_per_s"
    if not all(own.values(name) and not own.has(OVERLOADED) for own in (point, baseline)):
        return {}
    speedup = intervals.ratio_of_means(baseline.costs(name), point.costs(name))
    if point is baseline:
        speedup = intervals.Estimate(1.0)
    return speedup.cells("speedup") | {
        "ideal": point.spec.shape.threads / baseline.spec.shape.threads
    }
