"""How far a series can be scaled, among its options."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate
from scalestudy.model.search import Array
from scalestudy.render import labels
from scalestudy.topics.forecast.rows import DecisionRow, Goal, OptionRow
from scalestudy.topics.scaling.rows import ScalingRow

_SLACK = 1 - 1e-9


def decide(
    study: Outline,
    options: Sequence[OptionRow],
    measured: Sequence[ScalingRow | OptionRow],
    knee: float | None = None,
) -> Iterator[DecisionRow]:
    """Of one series: a row a goal, if some option meets it."""
    if not (rows := [row for row in options if row.efficiency]):
        return
    sizes, wanted = np.array([row.point.size for row in rows]), study.forecast.efficiency
    middle, *ends = np.array(
        [(own.value, own.low or own.value, own.high or own.value) for own in _efficiencies(rows)]
    ).T

    def efficient(efficiencies: Array) -> int:
        return int(max(np.flatnonzero(efficiencies >= wanted * _SLACK), default=0))

    def fastest(efficiencies: Array) -> int:
        speeds = sizes * efficiencies
        return int(np.argmax(speeds >= speeds.max() * _SLACK))

    goals: dict[Goal, Callable[[Array], int]] = {"efficient": efficient, "fastest": fastest}
    if middle.max() < wanted * _SLACK:
        del goals["efficient"]
    for goal, choose in goals.items():
        best, notes = choose(middle), []
        allowed = [sizes[choose(efficiencies)] for efficiencies in ends]
        if goal == "fastest" and knee and knee in sizes:
            best, allowed = int(np.searchsorted(sizes, knee)), []
            notes.append("larger sizes gain little or nothing")
        if goal == "efficient" and (below := _inefficient_before(measured, wanted, sizes[best])):
            notes.append(f"efficiency is lower at {labels.sizes(study, *below)}")
        row = rows[best]
        assert row.basis and row.value and row.speedup and row.efficiency
        yield DecisionRow(
            point=row.point,
            goal=goal,
            basis=row.basis,
            is_open=best == len(sizes) - 1,
            scale_low=min([sizes[best], *allowed]),
            scale_high=max([sizes[best], *allowed]),
            value=row.value.value,
            unit=row.unit,
            speedup=row.speedup.value,
            efficiency=row.efficiency.value,
            time_s=row.time_s.value if row.time_s else None,
            core_hours=row.core_hours,
            gpu_hours=row.gpu_hours,
            notes="; ".join(filter(None, [*notes, row.notes])) or None,
        )


def _efficiencies(rows: Sequence[OptionRow]) -> list[Estimate]:
    return [row.efficiency for row in rows if row.efficiency]


def _inefficient_before(
    measured: Sequence[ScalingRow | OptionRow], wanted: float, size: float
) -> list[float]:
    return [
        row.point.size
        for row in measured
        if row.point.size < size and row.efficiency and row.efficiency.value < wanted * _SLACK
    ]
