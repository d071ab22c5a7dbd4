"""How far to scale a series, and what an amount of work then takes."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from scalestudy.model.outline import Outline
from scalestudy.model.placeholders import SHAPE_NAMES
from scalestudy.model.search import Array
from scalestudy.topics.forecast.series import Series

_REACH = 4  # times the largest point, unless `predict` goes further
_STEPS_A_DOUBLING = 64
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
    sizes, (middle, low, high) = series.sizes, (series.costs,) * 3
    if series.blend:
        sizes = _candidates(series)
        found = series.blend.at(sizes)
        middle, low, high = found.middle, found.low, found.high
        for costs in (middle, low, high):
            costs[np.isin(sizes, series.sizes)] = series.costs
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
            "basis": "measured" if sizes[best] in series.sizes else "forecast",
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
    """The measured sizes, and others between and beyond them; whole ones, if those are."""
    first, reach = series.sizes[0], max(_REACH * series.sizes[-1], *series.study.predict, 0)
    others = np.geomspace(first, reach, _STEPS_A_DOUBLING * math.ceil(math.log2(reach / first)))
    if all(size.is_integer() for size in series.sizes):
        others = others.round()
    return np.union1d(series.sizes, others)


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


def hours(study: Outline, point: Mapping[str, str], seconds: float | None) -> dict[str, float]:
    counts = {name: float(text) for name, text in point.items() if text.isdecimal()}
    amounts = _of_a_run(study, counts) if study.runs else _of_a_table(study, counts)
    return {name: count * seconds / 3600 for name, count in amounts.items() if seconds is not None}


def _of_a_run(study: Outline, counts: dict[str, float]) -> dict[str, float]:
    if not set(SHAPE_NAMES) & set(study.parameters) <= counts.keys():
        return {}  # derived, at a size that was not planned
    replicas = counts.get("replicas") or counts.get("gpus") or counts.get("nodes", 1)
    return {"core_hours": replicas * counts.get("threads", 1), "gpu_hours": counts.get("gpus", 0)}


def _of_a_table(study: Outline, counts: dict[str, float]) -> dict[str, float]:
    """It says what its resources are only by their names. Beside nodes, any may be a node's."""
    named, scale = {name.lower(): count for name, count in counts.items()}, study.scale.lower()
    if "nodes" in named or scale not in named:
        return {}
    if scale in ("gpus", "cores", "cpus"):
        return {"gpu_hours" if scale == "gpus" else "core_hours": named[scale]}
    if scale in ("replicas", "ranks", "threads"):
        return {
            "core_hours": (named.get("replicas") or named.get("ranks", 1)) * named.get("threads", 1)
        }
    return {}
