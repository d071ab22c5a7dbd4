"""Units with which a speedup would not mean what the user takes it for."""

import re

from msgspec.structs import replace

from scalestudy.model.outline import Outline

_OF_ONE_RESOURCE = re.compile(r"(?:/|\bper )\s*(gpu|cpu|core|node|rank|replica|device)\b", re.I)
_RISES = 1.2  # a rate of steps that gains this much is already summed over the resources


def misreading(study: Outline, best_speedup: float) -> tuple[str, str] | None:
    """What is wrong, and how to mend it."""
    metric, unit = study.metric, f'"{study.metric.unit}"'
    other = replace(metric, kind="time" if metric.is_rate else "throughput")
    if other.unit_s and not metric.unit_s:
        return (
            f"the unit {unit} is that of a {other.kind}, yet it was read as a {metric.kind}",
            f"set metric.kind to {other.kind}, or correct the unit",
        )
    if not metric.is_rate:
        return None
    if (each := _OF_ONE_RESOURCE.search(metric.unit)) and best_speedup < _RISES:
        return (
            f"the unit {unit} is for each {each[1]}, yet a speedup needs the whole job's rate",
            "give the throughput of the whole job",
        )
    if study.kind.grows_work and metric.counts_runs and best_speedup < _RISES:
        return (
            f"the unit {unit} counts steps, yet under weak scaling a step holds more work at a "
            "larger size",
            "give the time of a step, or a throughput of what a step holds, such as samples/s",
        )
    return None
