"""How far to scale a series, and what an amount of work then takes."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from scalestudy.model.rows import Point
from scalestudy.model.search import Array
from scalestudy.topics.forecast.rows import DecisionRow, Goal
from scalestudy.topics.forecast.series import Measurements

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


def decide(series: Measurements, point_at: Callable[[float], Point]) -> Iterator[DecisionRow]:
    """A row a goal."""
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

    goals: dict[Goal, Callable[[Array], int]] = {"efficient": efficient, "fastest": fastest}
    for goal, choose in goals.items():
        best, ends = choose(middle), [sizes[choose(costs)] for costs in (middle, low, high)]
        efficiency, point = series.costs[0] / middle[best], point_at(sizes[best])
        seconds = seconds_for_work(series, sizes[best], middle[best])
        cost = series.study.cost_at(point).lasting(seconds)
        yield DecisionRow(
            point=point,
            goal=goal,
            basis="measured" if sizes[best] in series.sizes else "forecast",
            is_open=best == len(sizes) - 1,
            scale_low=min(ends),
            scale_high=max(ends),
            value=series.values(sizes, middle)[best],
            unit=series.study.metric.unit,
            speedup=efficiency * sizes[best] / sizes[0],
            efficiency=efficiency,
            time_s=seconds,
            core_hours=cost.core_hours,
            gpu_hours=cost.gpu_hours,
        )


def _candidates(series: Measurements) -> Array:
    """The measured sizes, and others between and beyond them; whole ones, if those are."""
    first, reach = series.sizes[0], max(_REACH * series.sizes[-1], *series.study.predict, 0)
    others = np.geomspace(first, reach, _STEPS_A_DOUBLING * math.ceil(math.log2(reach / first)))
    if all(size.is_integer() for size in series.sizes):
        others = others.round()
    return np.union1d(series.sizes, others)


def seconds_for_work(series: Measurements, size: float, cost: float) -> float | None:
    """For a time, the work is in runs of the baseline's problem. None if the unit is not known."""
    study = series.study
    is_rate, unit = study.metric.is_rate, study.metric.unit.lower()
    name = unit.replace(" per ", "/").rpartition("/")[2] if is_rate else unit.replace("/", " ")
    name = next(iter(name.split()), "")
    seconds = _SECONDS.get(name) or _SECONDS.get(name.removesuffix("s") if len(name) > 2 else "")
    work = study.forecast.work or (None if is_rate else 1)
    if seconds is None or work is None:
        return None
    of_the_baseline = study.kind.work(series.sizes[0], study.metric)
    return float(work * seconds * cost / study.kind.resources(size) * of_the_baseline)
