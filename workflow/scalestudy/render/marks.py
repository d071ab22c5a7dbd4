"""A series as bars or error bars, and what the legend says of it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Compared, Estimate, Row
from scalestudy.render import axis, labels, style

_T = TypeVar("_T")
R = TypeVar("R", bound=Row)
R_co = TypeVar("R_co", bound=Row, covariant=True)
_MOST_BASELINES = 6
_GROUP_WIDTH = 0.75
RING: dict[str, Any] = {
    "marker": "o",
    "markersize": 9,
    "markerfacecolor": "none",
    "color": "0.1",
    "linestyle": "none",
}


@dataclass(frozen=True)
class Drawn(Generic[R_co]):
    """A series, of the study or of one laid over it."""

    study: Outline
    label: str
    rows: Sequence[R_co]


def drawn_series(study: Outline, rows: Iterable[R]) -> list[Drawn[R]]:
    series = labels.by_series(study, rows).items()
    return [Drawn(study, labels.series_label(study, key), members) for key, members in series]


def heights(numbers: Iterable[float | None]) -> list[float]:
    """What is unknown is left out of a figure, and not drawn as 0."""
    return [math.nan if number is None else float(number) for number in numbers]


def with_ends(estimates: Iterable[Estimate | None]) -> tuple[list[float], list[float], list[float]]:
    known = [estimate or Estimate(math.nan) for estimate in estimates]
    return (
        heights(estimate.value for estimate in known),
        heights(estimate.low for estimate in known),
        heights(estimate.high for estimate in known),
    )


def with_errors(estimates: Iterable[Estimate | None]) -> tuple[list[float], list[list[float]]]:
    """Heights, and the lengths of the error bars below and above them."""
    middle, low, high = with_ends(estimates)
    below = [abs(m - end) for m, end in zip(middle, low, strict=True)]
    above = [abs(end - m) for m, end in zip(middle, high, strict=True)]
    return middle, [below, above]


def shift(index: int, count: int) -> float:
    """Of a series from the middle of its group."""
    return (index - (count - 1) / 2) * _GROUP_WIDTH / count


def bars(
    axes: Axes,
    series: Sequence[Drawn[R]],
    estimate_of: Callable[[R], Estimate | None],
    *,
    is_speedup: bool = False,
) -> list[Any]:
    handles = []
    fullest_first = sorted(series, key=lambda drawn: -len(drawn.rows))
    groups = list(dict.fromkeys(row.point.scaled for drawn in fullest_first for row in drawn.rows))
    width = _GROUP_WIDTH / len(series)
    for index, drawn in enumerate(series):
        xs = [groups.index(row.point.scaled) + shift(index, len(series)) for row in drawn.rows]
        tops, errors = with_errors(map(estimate_of, drawn.rows))
        handles.append(axes.bar(xs, tops, width, **style.bar(index)))
        caps = min(2.5, 12 / len(series))
        axes.errorbar(xs, tops, errors, fmt="none", ecolor="0.15", capsize=caps, elinewidth=0.8)
    if is_speedup:
        axes.axhline(1, **style.IDEAL_LINE)
    host = series[0].study
    axis.name_points(axes, [host.shown_value(host.scale, group) for group in groups])
    axis.plain_ticks(axes.yaxis)
    return handles


def hollow_mark() -> Line2D:
    mark = Line2D([], [], **RING)
    mark.set_markersize(4)
    return mark


def legend_entries(
    study: Outline, series: Sequence[Drawn[Compared]], handles: list[Any], *, with_baselines: bool
) -> dict[str, Any]:
    entries = {}
    # Where series differ in their baseline's size, each must say its own.
    is_brief = len(series) > _MOST_BASELINES and len({s.rows[0].baseline for s in series}) == 1
    for drawn, handle in zip(series, handles, strict=True):
        row, label = drawn.rows[0], drawn.label
        name = label or study.shown(study.name)
        if with_baselines:
            if row.baseline is None or row.baseline_value is None:
                label = f"{name} (no speedup: its baseline was not measured)"
            elif not is_brief:
                at = drawn.study.shown_value(drawn.study.scale, row.baseline)
                label = f"{name} (baseline: {labels.number(row.baseline_value)} {row.unit} at {at})"
        while label in entries:  # two that `labels` has given one name
            label += "\N{NO-BREAK SPACE}"
        if label:
            entries[label] = handle
    return entries


def about_error_bars(repetitions: Iterable[int], estimates: Iterable[Estimate | None]) -> str:
    counts = sorted(set(repetitions))
    runs = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    runs += " run a point" if counts == [1] else " runs a point"
    if any(estimate and estimate.low is not None for estimate in estimates):
        return f"Error bars: 95% intervals, {runs}"
    return f"No error bars: {runs}"


def first(
    every: Iterable[_T], what: str = "series", most: int = style.MOST_SERIES
) -> tuple[list[_T], str]:
    """As many as a figure can show, and a line for its caption if that is not all."""
    found = list(every)
    note = f"\nThe first {most} of {len(found)} {what}; plot.order chooses them"
    return found[:most], note if len(found) > most else ""
