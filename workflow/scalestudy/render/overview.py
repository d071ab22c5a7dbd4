"""A study at a glance: its row at the top of the page."""

from collections.abc import Sequence
from dataclasses import dataclass, field

Curve = Sequence[tuple[float, float]]
_WIDTH, _HEIGHT = 120, 40  # as in overview.html
_MOST_BARS = 24


@dataclass(frozen=True)
class Sparkline:
    """Both axes are linear and start at zero, so that it needs no ticks to be read rightly."""

    label: str
    lines: list[list[tuple[float, float]]] = field(default_factory=list)  # the first is stressed
    ideal: tuple[float, float] | None = None  # where its line from the origin ends
    bars: list[tuple[float, float, float, float]] = field(default_factory=list)  # x, y, w, h


@dataclass(frozen=True)
class Glance:
    status: str
    reason: str
    result: str
    detail: str = ""
    sparkline: Sparkline | None = None


def lines(label: str, curves: Sequence[Curve], *, has_ideal: bool = False) -> Sparkline:
    """The ideal is y = x."""
    right = max(x for curve in curves for x, _ in curve)
    top = max(right * has_ideal, *(y for curve in curves for _, y in curve))

    def place(x: float, y: float) -> tuple[float, float]:
        return round(_WIDTH * x / right, 1), round(_HEIGHT * (1 - y / top), 1)

    placed = [[place(x, y) for x, y in curve] for curve in curves]
    return Sparkline(label, placed, place(right, right) if has_ideal else None)


def bars(label: str, values: Sequence[float]) -> Sparkline | None:
    if len(values) > _MOST_BARS:
        return None
    step = _WIDTH / len(values)
    heights = [round(_HEIGHT * value / max(values), 1) for value in values]
    boxes = [
        (round(step * (at + 0.15), 1), round(_HEIGHT - height, 1), round(step * 0.7, 1), height)
        for at, height in enumerate(heights)
    ]
    return Sparkline(label, bars=boxes)
