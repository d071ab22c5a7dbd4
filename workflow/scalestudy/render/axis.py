"""Scales and ticks."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, NullLocator, PercentFormatter

from scalestudy.model.scaling import FigureName
from scalestudy.render import chart
from scalestudy.render.labels import number

_MOST_TICKS = 9


class _LogLocatorInView(LogLocator):
    """Matplotlib would also make the ticks of the decades on either side, and each is slow."""

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self.axis.get_view_interval()) if self.axis else (0, math.inf)
        return [place for place in super().__call__() if 0.999 * low <= place <= 1.001 * high]


def _tick(value: float) -> str:
    """Round millions are short; 1,048,576 stays what it is."""
    for unit, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if value >= unit and math.isclose(value, float(f"{value:.3g}")):
            return f"{value / unit:g}{letter}"
    return number(value)


def plain_ticks(axis: Axis, positions: Sequence[float] | None = None) -> None:
    if positions is not None:
        axis.set_major_locator(FixedLocator(positions))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))
    axis.set_minor_locator(NullLocator())


def scale_x(axes: Axes, xs: list[float], most_ticks: int = _MOST_TICKS) -> bool:
    """Whether it became logarithmic."""
    steps = [later - earlier for earlier, later in itertools.pairwise(xs)]
    geometric = len(xs) > 2 and xs[-1] >= 4 * xs[0] and max(steps[1:]) >= 2 * steps[0]
    if geometric:
        axes.set_xscale("log", base=2)
    plain_ticks(axes.xaxis, _spaced(xs, geometric, most_ticks))
    return geometric


def _spaced(xs: list[float], geometric: bool, most_ticks: int) -> list[float]:
    """The positions, less those whose labels would touch. Doublings are kept first."""
    place = math.log2 if geometric else float
    longest = max(len(_tick(x)) for x in xs)
    gap = (place(xs[-1]) - place(xs[0])) * max(1 / 1.5, (longest + 1) / 5) / most_ticks
    kept: list[float] = []
    for x in sorted(xs, key=lambda x: geometric and not math.log2(x / xs[0]).is_integer()):
        if all(abs(place(x) - place(other)) >= gap for other in kept):
            kept.append(x)
    return sorted(kept)


def decimal_log_y(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.set_ylim(_decimal_ticks(axes.yaxis, *axes.get_ylim()))


def decimal_log_x(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.set_xlim(_decimal_ticks(axes.xaxis, *axes.get_xlim(), most_ratio=100))


def _decimal_ticks(
    axis: Axis, low: float, high: float, most_ratio: float = 1000
) -> tuple[float, float]:
    """For a measured quantity, whose ticks are 1, 2 and 5. Gives limits that hold some."""
    ratio = high / low
    subs = (1,) if ratio > most_ratio else (1, 2, 5) if ratio > 8 else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(_LogLocatorInView(subs=subs))
    plain_ticks(axis)
    return (low / 1.4, high * 1.4) if ratio < 2 else (low, high)


def keep_near(axes: Axes, heights: Sequence[float]) -> None:
    """An interval from two noisy runs can span decades, and would flatten the curves."""
    limits = axes.dataLim
    limits.intervaly = (max(limits.ymin, min(heights) / 2), min(limits.ymax, max(heights) * 2))


def from_zero(axes: Axes, least_top: float = 0) -> None:
    top = max(axes.dataLim.ymax, least_top)
    axes.set_ylim(0, top * 1.08 if top > 0 else 1)
    plain_ticks(axes.yaxis)


def name_points(axes: Axes, names: list[str]) -> None:
    chart.name_places(axes.xaxis, names)
    crowded = max(map(len, names), default=0) * len(names) > 30
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
    cut = [name if len(name) <= 24 else f"{name[:23]}…" for name in names]
    axes.set_xticks(range(len(names)), cut, **slant)
    axes.grid(visible=False, axis="x")


def scale_both(axes: Axes, xs: list[float], name: FigureName) -> None:
    is_narrow = axes.dataLim.ymax < 3 * axes.dataLim.ymin
    if not scale_x(axes, xs) or name == "efficiency" or (name == "metric" and is_narrow):
        from_zero(axes)
    elif name == "metric":
        decimal_log_y(axes)
    else:
        # Logarithmic like x, so that linear scaling is a straight line.
        axes.set_yscale("log", base=2)
        axes.yaxis.set_major_locator(_LogLocatorInView(base=2))
        low, high = axes.get_ylim()
        if high < 4 * low:
            axes.set_ylim(2 ** math.floor(math.log2(low)), 2 ** math.ceil(math.log2(high)))
        plain_ticks(axes.yaxis)
    if name == "efficiency":
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
