"""A series as bars or error bars, and what the legend says of it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from scalestudy.model.outline import Outline, is_excluded
from scalestudy.render import axis, labels, style
from scalestudy.store.tables import RUNS_TABLE, Row, with_interval

_T = TypeVar("_T")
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
class Drawn:
    """A series, of the study or of one laid over it."""

    study: Outline
    label: str
    rows: list[Row]
    forecast: list[Row]

    def xs(self, rows: list[Row]) -> list[float]:
        return [float(row.parameters[self.study.scale]) for row in rows]


def drawn_series(study: Outline, rows: list[Row]) -> list[Drawn]:
    by_key = labels.by_series(study, rows)
    return [Drawn(study, labels.series_label(study, key), own, []) for key, own in by_key.items()]


def values(rows: list[Row], column: str) -> tuple[list[float], list[list[float]]]:
    """Heights, and the lengths of the error bars below and above them."""
    middle, low, high = with_ends(rows, column)
    below = [abs(m - end) for m, end in zip(middle, low, strict=True)]
    above = [abs(end - m) for m, end in zip(middle, high, strict=True)]
    return middle, [below, above]


def with_ends(rows: list[Row], column: str) -> list[list[float]]:
    return [[float(row.cells.get(name) or "nan") for row in rows] for name in with_interval(column)]


def shift(index: int, count: int) -> float:
    """Of a series from the middle of its group."""
    return (index - (count - 1) / 2) * _GROUP_WIDTH / count


def bars(axes: Axes, series: list[Drawn], column: str) -> list[Any]:
    handles = []
    fullest_first = sorted(series, key=lambda own: -len(own.rows))
    groups = list(dict.fromkeys(r.parameters[s.study.scale] for s in fullest_first for r in s.rows))
    width = _GROUP_WIDTH / len(series)
    for index, own in enumerate(series):
        aside = shift(index, len(series))
        xs = [groups.index(row.parameters[own.study.scale]) + aside for row in own.rows]
        heights, errors = values(own.rows, column)
        handles.append(axes.bar(xs, heights, width, **style.bar(index)))
        caps = min(2.5, 12 / len(series))
        axes.errorbar(xs, heights, errors, fmt="none", ecolor="0.15", capsize=caps, elinewidth=0.8)
    if column == "speedup":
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
    study: Outline, series: list[Drawn], drawn: list[Any], column: str
) -> dict[str, Any]:
    entries = {}
    # Where series differ in their baseline's size, each must say its own.
    is_brief = (
        len(series) > _MOST_BASELINES and len({s.rows[0].cells["baseline"] for s in series}) == 1
    )
    for own, handle in zip(series, drawn, strict=True):
        cells, label = own.rows[0].cells, own.label
        if column != "value" and cells["baseline"] is None:
            label = (
                f"{label or study.shown(study.name)} (no speedup: its baseline was not measured)"
            )
        elif column != "value" and not is_brief:
            value = f"{labels.number(float(cells['baseline_value']))} {cells['unit']}"
            baseline = f"{value} at {own.study.shown_value(own.study.scale, cells['baseline'])}"
            label = f"{label or study.shown(study.name)} (baseline: {baseline})"
        while label in entries:  # two that `labels` has given one name
            label += "\N{NO-BREAK SPACE}"
        if label:
            entries[label] = handle
    return entries


def about_error_bars(rows: list[Row], column: str) -> str:
    counts = sorted({int(row.cells["repetitions"]) for row in rows})
    runs = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    runs += " run a point" if counts == [1] else " runs a point"
    if any(row.cells[with_interval(column)[1]] for row in rows):
        return f"Error bars: 95% intervals, {runs}"
    return f"No error bars: {runs}"


def first(
    every: Iterable[_T], what: str = "series", most: int = style.MOST_SERIES
) -> tuple[list[_T], str]:
    """As many as a figure can show, and a line for its caption if that is not all."""
    found = list(every)
    note = f"\nThe first {most} of {len(found)} {what}; plot.order chooses them"
    return found[:most], note * (len(found) > most)


def about_absent_points(study: Outline, opening: str = "") -> str:
    """A reader takes a curve for all that was tried, unless told."""
    points = defaultdict(list)
    for run in study.read(RUNS_TABLE):
        points[labels.swept(study, run)].append(
            "excluded" if is_excluded(run) else run.cells["status"]
        )
    absent = defaultdict(list)
    for label, statuses in points.items():
        if "ok" not in statuses:
            absent[statuses[0].replace("_", " ").capitalize()].append(label)
    return "".join(
        f"\n{opening}{status}: {'; '.join(own) if len('; '.join(own)) < 45 else _points(len(own))}"
        for status, own in absent.items()
    )


def _points(count: int) -> str:
    return f"{count} point{'s' * (count > 1)}"
