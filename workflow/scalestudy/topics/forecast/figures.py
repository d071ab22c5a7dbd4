"""Time against cost for every option, with the recommended ones marked."""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from scalestudy.model.outline import Outline
from scalestudy.render import axis, chart, labels, marks, style
from scalestudy.topics.forecast import options, work
from scalestudy.topics.forecast.joint import Joint
from scalestudy.topics.forecast.rows import OPTIONS, OptionRow
from scalestudy.topics.scaling.rows import SCALING

Measure = Callable[[OptionRow], float]

_STAR: dict[str, Any] = {
    "marker": "*",
    "markersize": 13,
    "markerfacecolor": "none",
    "color": "0.1",
    "linestyle": "none",
    "zorder": 4,
}
_MOST_LABELLED = 3  # series whose measured sizes are written beside their points
_TIME_UNITS = (("days", 86400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3))


def draw(study: Outline) -> None:
    rows = [row for row in OPTIONS.read(study) if row.value]
    series, cut = marks.first(marks.drawn_series(study, rows))
    with style.paper_style():
        style.save(make_figure(study, series, cut), study.file("figures/options"))
    shown = (row for drawn in series for row in drawn.rows)
    OPTIONS.write_file(study.file("figures/options.csv"), study.parameters, shown)


def make_figure(study: Outline, series: Sequence[marks.Drawn[OptionRow]], cut: str) -> Figure:
    figure, grid = style.panels(
        study, int(bool(series)), style.NOTHING_MEASURED, series=len(series)
    )
    if not series:
        return figure
    axes, rows = grid[0], [row for drawn in series for row in drawn.rows]
    (x_label, cost), (y_label, time, unit_s) = _cost(study, rows), _time(study, rows)
    entries: dict[str, Any] = {}
    for index, drawn in enumerate(series):
        handle = _curve(axes, drawn, style.curve(index), cost, time)
        entries |= {drawn.label: handle} if drawn.label else {}
    if any(row.basis == "forecast" for row in rows):
        entries["Forecast"] = Line2D([], [], color="0.35", linestyle=":")
    if deadline := study.forecast.deadline_s:
        entries["Deadline"] = axes.axhline(deadline / unit_s, **style.IDEAL_LINE)
    chosen = [row for row in rows if row.recommended]
    if chosen:
        name = f"Recommended: {labels.place(study, chosen[0].point)}"
        (star,) = axes.plot(list(map(cost, chosen)), list(map(time, chosen)), **_STAR)
        entries[name if len(chosen) == 1 else "Recommended"] = star
    axes.set(xlabel=textwrap.fill(x_label, 45), ylabel=textwrap.fill(y_label, 32))
    axes.margins(0.1)
    axis.decimal_log_x(axes)
    axis.decimal_log_y(axes)
    caption = _about_the_work(study, series)
    if len(series) <= _MOST_LABELLED:
        _write_sizes(axes, [row for row in rows if row.basis == "measured"], cost, time)
        caption += f"\nBeside the points: {labels.scale_noun(study) or study.x_label}"
    style.legend_below(figure, entries, caption + cut)
    return figure


def _cost(study: Outline, rows: Sequence[OptionRow]) -> tuple[str, Measure]:
    name, measure = options.expense(study, rows)
    if name:
        return "Price" if name == "price" else f"Cost ({name})", measure
    least = min(map(measure, rows))
    return "Cost (the cheapest is 1)", lambda row: measure(row) / least


def _time(study: Outline, rows: Sequence[OptionRow]) -> tuple[str, Measure, float]:
    if not all(row.time_s for row in rows):
        most = max(options.speed(study, row) for row in rows)
        return "Time (the fastest is 1)", lambda row: most / options.speed(study, row), 1
    longest = max(map(options.seconds, rows))
    name, unit_s = next((unit for unit in _TIME_UNITS if longest >= 10 * unit[1]), _TIME_UNITS[-1])
    return f"Time ({name})", lambda row: options.seconds(row) / unit_s, unit_s


def _curve(
    axes: Axes, drawn: marks.Drawn[OptionRow], look: dict[str, Any], cost: Measure, time: Measure
) -> Any:
    """Two measured neighbours are not joined: between them may lie a cliff."""
    rows, name = drawn.rows, partial(_name, drawn.study)
    line, names = [(cost(rows[0]), time(rows[0]))], [name(rows[0])]
    for one, other in pairwise(rows):
        if "forecast" not in (one.basis, other.basis):
            line.append((math.nan, math.nan))
            names.append("")
        line.append((cost(other), time(other)))
        names.append(name(other))
    (dotted,) = axes.plot(*zip(*line, strict=True), ":", color=look["color"])
    chart.name_points(dotted, names, series=drawn.label)
    measured = [row for row in rows if row.basis == "measured"]
    points: dict[str, Any] = look | {"linestyle": "none", "zorder": 3}
    return axes.plot(list(map(cost, measured)), list(map(time, measured)), **points)[0]


def _name(study: Outline, row: OptionRow) -> str:
    return f"{labels.scaled(study, row.point)}, {row.basis}"


def _write_sizes(axes: Axes, rows: Sequence[OptionRow], cost: Measure, time: Measure) -> None:
    """Not where one would cover another."""
    taken: list[Any] = []
    for row in rows:
        place = (cost(row), time(row))
        where = (axes.transData + axes.transAxes.inverted()).transform(place)
        if all(abs(where[0] - x) > 0.08 or abs(where[1] - y) > 0.07 for x, y in taken):
            taken.append(where)
            text = labels.number(row.point.size)
            axes.annotate(text, place, (5, 3), textcoords="offset points", fontsize=7, color="0.25")


def _about_the_work(study: Outline, series: Sequence[marks.Drawn[OptionRow]]) -> str:
    rows = [row for drawn in series for row in drawn.rows]
    if not all(row.time_s for row in rows):
        return "For the same amount of work"
    baselines = set(Joint.read(study, SCALING.read(study)).work_baselines.values())
    if len(baselines) > 1 and study.kind.grows_work and not study.forecast.runs:
        return "For the smallest measured problem of each choice"
    return f"For {work.named(study, min(baselines))}"
