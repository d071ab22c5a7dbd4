"""The surface: the metric at every candidate, with measurements told from estimates."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.model.values import is_a_number
from scalestudy.render import axis, chart, labels, marks, style
from scalestudy.topics.estimates.rows import ESTIMATES, EstimateRow

Panels = dict[str, list[EstimateRow]]  # by title

_MOST_CURVES = 10  # past that, a map reads better
_MOST_PANELS = 6
_MOST_MARKED = 16  # sizes on a curve whose estimates get a mark each
_DOT: dict[str, Any] = {"marker": "o", "linestyle": "none", "markersize": 4, "color": "0.2"}
_MAP_DOT: dict[str, Any] = _DOT | {"markeredgecolor": "white", "markeredgewidth": 0.6}
_HOLLOW: dict[str, Any] = {"markerfacecolor": "white", "markersize": 3.2, "markeredgewidth": 0.6}


def draw(study: Outline) -> None:
    rows = ESTIMATES.read(study)
    across = _across(study, rows)
    panels, cut = _panels(study, rows, across)
    with style.paper_style():
        style.save(make_figure(study, panels, across, cut), study.file("figures/surface"))
    shown = (row for own in panels.values() for row in own)
    ESTIMATES.write_file(study.file("figures/surface.csv"), study.parameters, shown)


def _across(study: Outline, rows: Sequence[EstimateRow]) -> str | None:
    """The parameter that varies within a panel: the numeric one with the most values, if any."""
    values = {name: {row.point[name] for row in rows} for name in study.series}
    usable = [n for n in values if _are_sizes(values[n]) or len(values[n]) <= _MOST_CURVES]
    varied = [name for name in usable if len(values[name]) > 1]
    return max(varied, key=lambda n: (_are_sizes(values[n]), len(values[n])), default=None)


def _are_sizes(texts: set[str]) -> bool:
    return all(is_a_number(text) and float(text) > 0 for text in texts)


def _panels(study: Outline, rows: Sequence[EstimateRow], across: str | None) -> tuple[Panels, str]:
    """Of too many, those with the most measurements; and then a line for the caption."""
    found = defaultdict(list)
    for row in labels.in_order(study, rows):
        found[tuple((name, row.point[name]) for name in study.series if name != across)].append(row)
    valued = [key for key, own in found.items() if any(row.value for row in own)]
    kept = sorted(valued, key=lambda key: -sum(r.is_measured for r in found[key]))[:_MOST_PANELS]
    panels: Panels = {}
    for key in (key for key in valued if key in kept):
        title = labels.point_label(study, dict(key))
        while title in panels:  # two that `labels` has given one name
            title += "\N{NO-BREAK SPACE}"
        panels[title] = found[key]
    cut = f"\nThe {len(kept)} of {len(found)} panels with the most measurements"
    return panels, cut if len(kept) < len(found) else ""


def make_figure(study: Outline, panels: Panels, across: str | None, cut: str = "") -> Figure:
    rows = [row for own in panels.values() for row in own]
    values = list(dict.fromkeys(row.point[across] if across else "" for row in rows))
    if across and _are_sizes(set(values)):
        values.sort(key=float)
    is_map = len(values) > _MOST_CURVES
    count = 2 if is_map and len(panels) == 1 else len(panels)
    # Panels that lie decades apart would each be flat on one axis.
    spans = list(map(_span, panels.values()))
    shares_y = is_map or not rows or _span(rows) <= 4 * max(spans)
    figure, grid = style.panels(
        study, count, style.NOTHING_MEASURED, series=len(values), sharex=True, sharey=shares_y
    )
    if not panels:
        return figure
    if across and is_map:
        entries = _maps(study, figure, grid, panels, across)
    else:
        entries = _curves(study, grid, panels, across, values)
    for axes, title in zip(grid, panels, strict=False):
        axes.set_title(textwrap.fill(title, 36))
    for axes in grid:
        axes.set_xlabel(textwrap.fill(study.x_label, 45))
        axes.tick_params(labelbottom=True)
    caption = f"Measured: {sum(row.is_measured for row in rows):,} of {counted(len(rows), 'point')}"
    if lacking := sum(not row.value for row in rows):
        caption += f"; without a value: {lacking:,}"
    style.legend_below(figure, entries, caption + cut)
    return figure


def _heights(rows: Sequence[EstimateRow]) -> list[float]:
    return [row.value.value for row in rows if row.value]


def _span(rows: Sequence[EstimateRow]) -> float:
    return max(_heights(rows)) / min(_heights(rows))


def _curves(
    study: Outline, grid: list[Axes], panels: Panels, across: str | None, values: list[str]
) -> dict[str, Any]:
    rows = [row for own in panels.values() for row in own]
    sizes = sorted({row.point.size for row in rows})
    is_marked = len(sizes) <= _MOST_MARKED
    entries: dict[str, Any] = {}
    for index, value in enumerate(values):
        look = style.curve(index)
        for axes, own in zip(grid, panels.values(), strict=True):
            curve = [row for row in own if not across or row.point[across] == value]
            _curve(axes, sorted(curve, key=lambda row: row.point.size), look, is_marked)
        if across:
            label = labels.point_label(study, {across: value})
            entries[label] = Line2D([], [], color=look["color"], marker=look["marker"], ls="none")
            entries[label].set_markersize(4)
    for axes, own in zip(grid, panels.values(), strict=True):
        axis.keep_near(axes, _heights(own))
    for axes in grid:
        axis.scale_x(axes, sizes, most_ticks=9 if len(grid) == 1 else 6)
        axis.decimal_log_y(axes)
    style.label_left(grid, textwrap.fill(study.metric_label, 32))
    entries["Measured (filled)"] = Line2D([], [], **_DOT)
    if any(row.value and not row.is_measured for row in rows):
        marker, name = ("o", "hollow") if is_marked else ("", "line")
        mark: dict[str, Any] = _DOT | _HOLLOW | {"marker": marker, "linestyle": "--"}
        entries[f"Estimated ({name})"] = Line2D([], [], linewidth=0.9, **mark)
    entries["90% interval"] = Patch(color="0.35", alpha=0.18, linewidth=0)
    return entries


def _curve(
    axes: Axes, rows: Sequence[EstimateRow], look: dict[str, Any], marks_estimates: bool
) -> None:
    """A point without a value breaks the line."""
    sizes = np.array([row.point.size for row in rows])
    middle, low, high = map(np.array, marks.with_ends(row.value for row in rows))
    is_measured = np.array([row.is_measured for row in rows], bool)
    axes.fill_between(sizes, low, high, color=look["color"], alpha=0.18, linewidth=0)
    (line,) = axes.plot(sizes, middle, "--", color=look["color"], linewidth=0.9)
    bases = ("Measured" if row.is_measured else "Estimated" for row in rows)
    chart.name_points(line, bases, (row.value for row in rows))
    points: dict[str, Any] = look | {"linestyle": "none", "markersize": 4.5}
    if marks_estimates:
        axes.plot(sizes[~is_measured], middle[~is_measured], **points | _HOLLOW)
    axes.plot(sizes[is_measured], middle[is_measured], zorder=3, **points)


def _maps(
    study: Outline, figure: Figure, grid: list[Axes], panels: Panels, across: str
) -> dict[str, Any]:
    """A single map has that of its intervals beside it."""
    rows = [row for own in panels.values() for row in own]
    heights = _heights(rows)
    look = {"norm": LogNorm(min(heights) / 1.01, max(heights) * 1.01), "cmap": "viridis"}
    for axes, own in zip(grid, panels.values(), strict=False):
        mesh = _map(axes, own, across, marks.with_ends(row.value for row in own)[0], look)
    bar = figure.colorbar(mesh, ax=grid[: len(panels)], label=study.metric_label, pad=0.02)
    bar.locator = LogLocator(subs=(1,) if max(heights) > 100 * min(heights) else (1, 2, 5))
    axis.plain_ticks(bar.ax.yaxis)
    if len(panels) == 1:
        middle, _, high = marks.with_ends(row.value for row in rows)
        widths = (np.array(high) / middle - 1).tolist()
        grid[1].tick_params(labelleft=True)
        mesh = _map(grid[1], rows, across, widths, {"cmap": "Oranges", "vmin": 0})
        label = "Upper end of the 90% interval"
        figure.colorbar(mesh, ax=grid[1], label=label, format="+{x:.0%}", pad=0.02)
    style.label_left(grid, study.shown_name(across))
    return {"Measured; all else is estimated": Line2D([], [], **_MAP_DOT)}


def _map(
    axes: Axes,
    rows: Sequence[EstimateRow],
    across: str,
    heights: Sequence[float],
    look: dict[str, Any],
) -> Any:
    xs, column = np.unique([row.point.size for row in rows], return_inverse=True)
    ys, line = np.unique([float(row.point[across]) for row in rows], return_inverse=True)
    cells = np.full((len(ys), len(xs)), math.nan)
    cells[line, column] = heights
    is_log_x, is_log_y = axis.scale_x(axes, xs.tolist(), most_ticks=6), _is_geometric(ys)
    mesh = axes.pcolormesh(
        _edges(xs, is_log_x), _edges(ys, is_log_y), cells, rasterized=True, **look
    )
    if is_log_y:
        axis.decimal_log_y(axes)
    axis.plain_ticks(axes.yaxis)
    is_measured = np.array([row.is_measured for row in rows], bool)
    axes.plot(xs[column][is_measured], ys[line][is_measured], **_MAP_DOT)
    axes.grid(visible=False)
    return mesh


def _is_geometric(values: Any) -> bool:
    steps = np.diff(values)
    return len(steps) > 1 and bool(steps[-1] >= 2 * steps[0])


def _edges(centres: Any, is_log: bool) -> Any:
    """Of the cells around them."""
    places = np.log(centres) if is_log else centres
    steps = np.diff(places) if len(places) > 1 else np.ones(1)
    edges = np.append(
        places[0] - steps[0] / 2, places + np.append(steps, steps[-1])[: len(places)] / 2
    )
    return np.exp(edges) if is_log else edges
