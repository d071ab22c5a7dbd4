"""Speed and efficiency over the revisions, in the order of history, with the steps marked."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from scalestudy.model.outline import REVISION, Outline
from scalestudy.model.rows import Estimate, Point
from scalestudy.render import axis, labels, marks, style
from scalestudy.topics.comparison import sides
from scalestudy.topics.comparison.history import History
from scalestudy.topics.comparison.ratio_figure import FAILURE, ON_THE_EDGE
from scalestudy.topics.comparison.rows import HISTORY, HistoryRow
from scalestudy.topics.comparison.sentences import short
from scalestudy.topics.runs.rows import RUNS

_MOST_LINES = 6
_MOST_NARROW = 12  # revisions that fit in one column
_MOST_TICKS = 24
_STEP: dict[str, Any] = {"color": "0.5", "alpha": 0.22, "linewidth": 0}


def draw(study: Outline) -> None:
    with style.paper_style():
        figure = make_figure(History(study, RUNS.read(study)), HISTORY.read(study))
        style.save(figure, study.file("figures/history"))


def make_figure(history: History, rows: Sequence[HistoryRow]) -> Figure:
    study, names = history.study, history.names
    lines: dict[Point, dict[str, HistoryRow]] = defaultdict(dict)
    for row in (row for row in rows if row.speed):
        lines[sides.rest_of(study, row.point, REVISION)][row.point[REVISION]] = row
    if not lines:
        return style.panels(study, 0, style.NOTHING_MEASURED)[0]
    has_efficiency = any(row.efficiency and row.efficiency.value != 1 for row in rows)
    width = style.MOST_SERIES if len(names) > _MOST_NARROW else 0
    figure, grid = style.panels(study, 1 + has_efficiency, stacked=True, series=width, sharex=True)
    figure.set_figheight(figure.get_figheight() + 0.7)
    entries: dict[str, Any] = {}
    shown = _shown(history, list(lines))
    for index, point in enumerate(shown):
        own = [lines[point].get(name) for name in names]
        line = _line(grid[0], [row.speed if row else None for row in own], index)
        if has_efficiency:
            _line(grid[1], [row.efficiency if row else None for row in own], index)
        if label := labels.point_label(study, point):
            entries[label] = line
    entries |= _mark_changes(history, grid)
    drawn = [row for point in shown for row in lines[point].values()]
    axis.keep_near(grid[0], [row.speed.value for row in drawn if row.speed])
    if has_efficiency:
        axis.keep_near(grid[1], [1, *(row.efficiency.value for row in drawn if row.efficiency)])
    _label_axes(history, grid)
    caption = marks.about_error_bars((row.repetitions for row in drawn), (r.speed for r in drawn))
    if len(lines) > len(shown):
        caption += f"\n{len(shown)} of {len(lines)} points; history.csv has all"
    style.legend_below(figure, entries, caption)
    return figure


def _shown(history: History, points: list[Point]) -> list[Point]:
    """Where each step is largest; then the ends of each curve, and the rest from the top."""
    ends: list[Point] = []
    if sides.has_counts(history.study, REVISION):
        points = sorted(points, key=lambda point: (point.series, point.size))
        ends += {point.series: point for point in points}.values()
        ends += {point.series: point for point in reversed(points)}.values()
    steps = [own.point for change in history.changes for own in change.outcome.changed[:1]]
    kept = list(dict.fromkeys([*steps, *ends, *reversed(points)]))[:_MOST_LINES]
    return [point for point in points if point in kept]


def _line(axes: Axes, estimates: list[Estimate | None], index: int) -> Any:
    heights, errors = marks.with_errors(estimates)
    look: dict[str, Any] = style.curve(index) | {"markersize": 3}
    return axes.errorbar(range(len(heights)), heights, errors, elinewidth=0.6, **look).lines[0]


def _mark_changes(history: History, grid: list[Axes]) -> dict[str, Any]:
    key: dict[str, Any] = {}
    for change in (change for change in history.changes if not change.is_failure):
        for axes in grid:
            axes.axvspan(*change.span, **_STEP)
        key["Step"] = Patch(**_STEP)
    failing = {
        index
        for runs in history.runs.values()
        for index, own in runs.items()
        if sides.Side(own, is_rate=False).failed
    }
    if failing:
        place = grid[0].get_xaxis_transform()
        grid[0].plot(sorted(failing), [0] * len(failing), transform=place, **ON_THE_EDGE)
        key["Runs fail"] = Line2D([], [], **FAILURE)
    return key


def _label_axes(history: History, grid: list[Axes]) -> None:
    study, count = history.study, len(history.names)
    for axes, label in zip(grid, ("Speed against the\nfirst revision", "Efficiency"), strict=False):
        axes.set_ylabel(label)
        axes.axhline(1, **style.IDEAL_LINE)
        axes.grid(visible=False, axis="x")
        # On an axis that fitted it, noise would look like a step.
        axes.set_ylim(min(axes.dataLim.ymin, 0.9) - 0.05, max(axes.dataLim.ymax, 1.02) + 0.04)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    stepped = {change.span[1] for change in history.changes}
    every = -(-count // _MOST_TICKS)
    is_clear = [all(abs(index - step) >= every for step in stepped) for index in range(count)]
    ticked = [i for i in range(count) if i in stepped or (i % every == 0 and is_clear[i])]
    axis.name_points(grid[-1], [short(study, name) for name in history.names])
    texts = [label.get_text() for label in grid[-1].get_xticklabels()]
    grid[-1].set_xticks(ticked, [texts[index] for index in ticked])
    for index, tick in zip(ticked, grid[-1].get_xticklabels(), strict=True):
        tick.set_fontweight("bold" if index in stepped else "normal")
    grid[-1].set(xlabel=f"{study.shown(REVISION)}, oldest first", xlim=(-0.4, count - 0.6))
