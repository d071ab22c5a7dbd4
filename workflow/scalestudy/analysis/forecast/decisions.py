"""How far to scale a series, and what an amount of work then takes."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from scalestudy.analysis.forecast.series import Series
from scalestudy.analysis.models.search import Array

_REACH = 4  # times the largest point, unless `predict` goes further
_STEPS_A_DOUBLING = 16
_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "ms": 1e-3,
    "s": 1,
    "sec": 1,
    "second": 1,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hr": 3600,
    "hour": 3600,
    "day": 86400,
}


def decide(series: Series) -> Iterator[tuple[float, dict[str, Any]]]:
    """Each goal's size, and its cells."""
    sizes, measured = _candidates(series), len(series.sizes)
    middle, low, high = (series.costs,) * 3
    if series.blend:
        onward = series.blend.at(sizes[measured:])
        middle, low, high = (
            np.concatenate([series.costs, more])
            for more in (onward.middle, onward.low, onward.high)
        )
    wanted = series.study.forecast.efficiency

    def efficient(costs: Array) -> int:
        return int(np.flatnonzero(series.costs[0] / costs >= wanted * (1 - 1e-9))[-1])

    def fastest(costs: Array) -> int:
        speeds = sizes / costs
        return int(np.flatnonzero(speeds >= speeds.max() * (1 - 1e-9))[0])

    for goal, choose in {"efficient": efficient, "fastest": fastest}.items():
        best, ends = choose(middle), [sizes[choose(costs)] for costs in (middle, low, high)]
        efficiency = series.costs[0] / middle[best]
        cells = {
            "goal": goal,
            "basis": "measured" if best < measured else "forecast",
            "is_open": best == len(sizes) - 1,
            "scale_low": f"{min(ends):.15g}",
            "scale_high": f"{max(ends):.15g}",
            "value": series.values(sizes, middle)[best],
            "unit": series.study.metric.unit,
            "speedup": efficiency * sizes[best] / sizes[0],
            "efficiency": efficiency,
        }
        yield sizes[best], cells | {"time_s": seconds_for_work(series, sizes[best], middle[best])}


def _candidates(series: Series) -> Array:
    """The measured sizes, and whole numbers beyond them."""
    largest = series.sizes[-1]
    reach = max(_REACH * largest, *series.study.predict, 0) if series.blend else largest
    steps = np.arange(1, math.ceil(math.log2(reach / largest) * _STEPS_A_DOUBLING) + 1)
    onward = np.minimum(largest * 2 ** (steps / _STEPS_A_DOUBLING), reach)
    if largest.is_integer():
        onward = np.unique(onward.round())
    return np.concatenate([series.sizes, onward[onward > largest]])


def seconds_for_work(series: Series, size: float, cost: float) -> float | None:
    """For a time, the work is in runs of the baseline's problem. None if the unit is not known."""
    study = series.study
    is_rate, unit = study.metric.kind == "throughput", study.metric.unit.lower()
    name = unit.replace(" per ", "/").rpartition("/")[2] if is_rate else unit.replace("/", " ")
    name = next(iter(name.split()), "")
    seconds = _SECONDS.get(name) or _SECONDS.get(name.removesuffix("s") if len(name) > 2 else "")
    work = study.forecast.work or (None if is_rate else 1)
    if seconds is None or work is None:
        return None
    if study.scaling == "size":
        return work * seconds * cost
    weak_time = study.scaling == "weak" and not is_rate
    return float(work * seconds * cost / size * (series.sizes[0] if weak_time else 1))


def hours(point: Mapping[str, str], is_run_here: bool, seconds: float | None) -> dict[str, float]:
    """A table says what its resources are only by their names."""
    counts = {n.lower(): float(text) for n, text in point.items() if text.isdecimal()}
    if seconds is None:
        return {}
    gpus = counts.get("gpus")
    processes = counts.get("replicas") or counts.get("ranks")
    if is_run_here:
        processes = processes or gpus or counts.get("nodes", 1)
    cores = (
        (processes or 1) * counts.get("threads", 1) if processes or "threads" in counts else None
    )
    if not is_run_here:
        cores = counts.get("cores") or counts.get("cpus") or cores
    amounts = {"core_hours": cores, "gpu_hours": gpus}
    return {name: count * seconds / 3600 for name, count in amounts.items() if count is not None}
