"""What the page says above a call tree: what its times are of, and what they add up to."""

from collections.abc import Iterator

from scalestudy.render import labels
from scalestudy.topics.regions.wholes import Whole, unit_for


def about_times(whole: Whole, timed_step_s: float | None, slowest_s: float | None) -> str:
    """`slowest_s` is the sum of the regions' times on their slowest ranks, if those are shown."""
    return " ".join([*_duration(whole, timed_step_s), *_sum(whole, slowest_s)])


def _duration(whole: Whole, timed_step_s: float | None) -> Iterator[str]:
    took = show_time(whole.run_time_s)
    if not whole.is_a_step:
        unmarked = f"The trace marks no steps, so times are for all of its {took}."
        yield unmarked if whole.is_traced else f"The profiled run took {took}."
        return
    if timed_step_s:
        yield f"In the timed runs, without the profiler, a step took {show_time(timed_step_s)}."
    yield f"Times are per step, and a profiled step took {took}."


def _sum(whole: Whole, slowest_s: float | None) -> Iterator[str]:
    total = show_time(whole.regions_s)
    if whole.timers_nest:
        yield (
            f"Its timers add up to {total}, so some hold others. "
            "Each share is of the run time, and the shares do not add up to 100%."
        )
        return
    regions = "On the average rank, its regions" if slowest_s else "Its regions"
    if whole.overlaps:
        yield f"{regions} add up to {total}, because threads or GPUs work at the same time."
    elif whole.has_gaps:
        yield f"{regions} add up to {total}; the rest of the time is in no region."
    if slowest_s:
        yield (
            "Each region is shown on the rank that spent longest in it, so a region's parts can "
            f"add up to more than the region. Shares are of {show_time(slowest_s)}, the sum of "
            "these exclusive times."
        )
    else:
        yield f"Shares are of {total}, the sum of all exclusive times."


def show_time(seconds: float) -> str:
    unit, size = unit_for(seconds)
    return f"{labels.rough(seconds / size)} {unit}"
