"""settings.csv: the settings in order, for each goal."""

import statistics
from collections.abc import Iterator

from scalestudy.model.outline import LOAD_NAMES, SETTING_NAMES, Outline
from scalestudy.store.records import OVERLOADED
from scalestudy.topics.scaling import intervals
from scalestudy.topics.serving.points import Point, grouped

_NEGLIGIBLE = 0.01

Choice = tuple[Point, dict[str, object]]


def choices(study: Outline, points: list[Point]) -> Iterator[Choice]:
    for group in grouped(study, points, *SETTING_NAMES, *LOAD_NAMES):
        settings = [
            sorted(own, key=lambda point: point.load) for own in grouped(study, group, *LOAD_NAMES)
        ]
        loads = [point.load for point in group]
        # A load that is derived from the setting is each setting's own.
        is_swept = bool(set(LOAD_NAMES) & set(study.swept))
        lightest = [own[0] for own in settings if own[0].load == min(loads) or not is_swept]
        heaviest = [own[-1] for own in settings if own[-1].load == max(loads) or not is_swept]
        yield from _ranked(
            "latency", [p for p in lightest if not p.has(OVERLOADED)], "latency_p50_s"
        )
        yield from _ranked("throughput", heaviest, "requests_per_s")
        if study.serving and study.serving.latency_bound_s:
            within = (
                [point for point in own if _keeps_the_bound(study, point)] for own in settings
            )
            best = [
                min(own, key=lambda point: _cost(point, "requests_per_s")) for own in within if own
            ]
            yield from _ranked("bounded_throughput", best, "requests_per_s")


def _keeps_the_bound(study: Outline, point: Point) -> bool:
    """In every run. An overloaded server's latency only says how long the run was."""
    assert study.serving and study.serving.latency_bound_s
    latencies = point.values(f"latency_{study.serving.percentile}_s")
    is_kept = bool(latencies) and max(latencies) <= study.serving.latency_bound_s
    return is_kept and not point.has(OVERLOADED)


def _cost(point: Point, name: str) -> float:
    return statistics.fmean(point.costs(name))


def _ranked(goal: str, points: list[Point], name: str) -> Iterator[Choice]:
    ranked = sorted((p for p in points if p.values(name)), key=lambda point: _cost(point, name))
    ratios = [
        intervals.ratio_of_means(point.costs(name), ranked[0].costs(name)) for point in ranked
    ]
    ties = [r.value < 1 + _NEGLIGIBLE or (r.low is not None and r.low <= 1) for r in ratios]
    for place, (point, ratio, is_tie) in enumerate(zip(ranked, ratios, ties, strict=True)):
        verdict = "best" if place == 0 and sum(ties) == 1 else "tie" if is_tie else "worse"
        if verdict != "tie" and len(ranked) > 1 and any(r.low is None for r in (ratio, ratios[1])):
            verdict = "untested"
        yield (
            point,
            {"goal": goal, "rank": place + 1, "verdict": verdict, "behind": ratio.value - 1},
        )
