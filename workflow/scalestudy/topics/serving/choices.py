"""settings.csv: the settings in order, for each goal."""

import statistics
from collections.abc import Iterator

from scalestudy.model.outline import LOAD_NAMES, SETTING_NAMES, Outline
from scalestudy.store.records import OVERLOADED
from scalestudy.topics.scaling import intervals
from scalestudy.topics.serving.points import Times, Trials, grouped
from scalestudy.topics.serving.rows import Goal, SettingRow, Verdict

_NEGLIGIBLE = 0.01


def choices(study: Outline, points: list[Trials]) -> Iterator[SettingRow]:
    # A load that is derived from the setting is each setting's own.
    is_swept = bool(set(LOAD_NAMES) & set(study.swept))
    for group in grouped(study, points, *SETTING_NAMES, *LOAD_NAMES):
        settings = [
            sorted(setting, key=lambda trials: trials.load)
            for setting in grouped(study, group, *LOAD_NAMES)
        ]
        loads = [trials.load for trials in group]
        lightest = [s[0] for s in settings if s[0].load == min(loads) or not is_swept]
        heaviest = [s[-1] for s in settings if s[-1].load == max(loads) or not is_swept]
        keeping_up = [trials for trials in lightest if not trials.has(OVERLOADED)]
        yield from _ranked("latency", keeping_up, Trials.latencies)
        yield from _ranked("throughput", heaviest, Trials.seconds_a_request)
        if study.serving and study.serving.latency_bound_s:
            within = ([t for t in setting if _keeps_the_bound(study, t)] for setting in settings)
            best = [_fastest_first(kept, Trials.seconds_a_request)[0] for kept in within if kept]
            yield from _ranked("bounded_throughput", best, Trials.seconds_a_request)


def _keeps_the_bound(study: Outline, trials: Trials) -> bool:
    """In every run. An overloaded server's latency only says how long the run was."""
    assert study.serving and study.serving.latency_bound_s
    latencies = trials.latencies(study.serving.percentile)
    is_kept = bool(latencies) and max(latencies) <= study.serving.latency_bound_s
    return is_kept and not trials.has(OVERLOADED)


def _fastest_first(points: list[Trials], times: Times) -> list[Trials]:
    return sorted(filter(times, points), key=lambda trials: statistics.fmean(times(trials)))


def _ranked(goal: Goal, points: list[Trials], times: Times) -> Iterator[SettingRow]:
    ranked = _fastest_first(points, times)
    ratios = [intervals.ratio_of_means(times(trials), times(ranked[0])) for trials in ranked]
    ties = [r.value < 1 + _NEGLIGIBLE or (r.low is not None and r.low <= 1) for r in ratios]
    for rank, (trials, ratio, is_tie) in enumerate(zip(ranked, ratios, ties, strict=True), 1):
        verdict: Verdict = "best" if rank == 1 and sum(ties) == 1 else "tie" if is_tie else "worse"
        if verdict != "tie" and len(ranked) > 1 and any(r.low is None for r in (ratio, ratios[1])):
            verdict = "untested"
        behind = ratio.value - 1
        yield SettingRow(
            **vars(trials.performance()), goal=goal, rank=rank, verdict=verdict, behind=behind
        )
