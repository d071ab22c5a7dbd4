"""The three tables of a serving study."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate
from scalestudy.store.records import OVERLOADED
from scalestudy.topics.scaling import intervals
from scalestudy.topics.serving.choices import choices
from scalestudy.topics.serving.points import Times, Trials, grouped, read_trials
from scalestudy.topics.serving.roofline import peaks_by_cpu, roofline
from scalestudy.topics.serving.rows import ROOFLINE, SERVING, SETTINGS, ServingRow


def write(study: Outline) -> None:
    points = read_trials(study)
    baselines = {
        trials: min(group, key=lambda member: member.spec.shape.threads)
        for group in _differing_in_threads(study, points)
        for trials in group
        if len(group) > 1
    }
    SERVING.write(study, (_with_speedup(trials, baselines.get(trials)) for trials in points))
    SETTINGS.write(study, choices(study, points))
    peaks = peaks_by_cpu(points)
    ROOFLINE.write(study, (roofline(study, trials, peaks) for trials in points))


def _differing_in_threads(study: Outline, points: list[Trials]) -> Iterator[list[Trials]]:
    """Replicas or a load that are derived from the threads differ too."""
    for group in grouped(study, points, "threads"):
        alike = defaultdict(list)
        for trials in group:
            alike[trials.spec.shape.replicas, trials.load].append(trials)
        yield from alike.values()


def _with_speedup(trials: Trials, baseline: Trials | None) -> ServingRow:
    """An open loop's throughput is the rate that it was given, so there it is of latency."""
    assert trials.spec.load
    times: Times = Trials.latencies if trials.spec.load.rate else Trials.seconds_a_request
    if baseline is None or any(not times(t) or t.has(OVERLOADED) for t in (trials, baseline)):
        return trials.row()
    speedup = intervals.ratio_of_means(times(baseline), times(trials))
    return replace(
        trials.row(),
        speedup=Estimate(1.0) if trials is baseline else speedup,
        ideal=trials.spec.shape.threads / baseline.spec.shape.threads,
    )
