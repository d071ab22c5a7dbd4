"""The speedup, efficiency and metric figures of a study, from its scaling.csv and forecast."""

import math
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from scalestudy.report import axis, labels, style
from scalestudy.study.outline import FIGURES, StudyPlan, is_excluded
from scalestudy.study.tables import (
    BAND_TABLE,
    RUNS_TABLE,
    SCALING_TABLE,
    Row,
    Table,
    with_interval,
)

_COLUMN = {"speedup": "speedup", "efficiency": "efficiency", "metric": "value"}
_MOST_BANDS = 4  # more would hide each other
_MOST_BASELINES = 6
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

    study: StudyPlan
    label: str
    rows: list[Row]
    forecast: list[Row]

    def xs(self, rows: list[Row]) -> list[float]:
        return [float(row.parameters[self.study.scale]) for row in rows]


def draw(study: StudyPlan) -> None:
    series = [own for one in (study, *study.overlays) for own in _read(one, study)]
    absent = _about_absent_points(study)
    if len(series) > style.MOST_SERIES:
        absent += (
            f"\nThe first {style.MOST_SERIES} of {len(series)} series; plot.order chooses them"
        )
    for name in FIGURES[study.scaling]:
        column = _COLUMN[name]
        # Another unit has no place on the metric's axis.
        shown = [s for s in series if name != "metric" or _is_same_metric(s.study, study)]
        with style.paper_style():
            figure = make_figure(study, shown[: style.MOST_SERIES], name, absent.strip())
            style.save(figure, study.file(f"figures/{name}"))
        context = ("unit",) if name == "metric" else ("ideal", "baseline", "baseline_value", "unit")
        whose = ("study",) if study.overlays else ()
        table = Table(("repetitions", column, f"{column}_low", f"{column}_high", *context), whose)
        parameters = dict.fromkeys(n for own in (study, *study.overlays) for n in own.parameters)
        rows = [
            Row(r.parameters, {**r.cells, "study": s.study.name}) for s in shown for r in s.rows
        ]
        table.write(study.figure(name, "csv"), list(parameters), rows)


def _is_same_metric(one: StudyPlan, other: StudyPlan) -> bool:
    return (one.metric.kind, one.metric.unit) == (other.metric.kind, other.metric.unit)


def _read(study: StudyPlan, host: StudyPlan) -> list[Drawn]:
    bands = {}
    if study.scaling != "compare":
        band = study.read(BAND_TABLE)
        bands = labels.by_series(study, band)
    prefix = host.plot.labels.get(study.name, study.shown(study.name)) if host.overlays else ""
    prefix += f", {study.scaling}" * any(other.scaling != host.scaling for other in host.overlays)
    return [
        Drawn(
            study,
            ": ".join(filter(None, [prefix, labels.series_label(study, key)])),
            rows,
            bands.get(key, []),
        )
        for key, rows in labels.by_series(study, study.read(SCALING_TABLE)).items()
    ]


def _about_absent_points(study: StudyPlan) -> str:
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
    return "\n".join(
        f"{status}: {'; '.join(own) if len('; '.join(own)) < 45 else _points(len(own))}"
        for status, own in absent.items()
    )


def _points(count: int) -> str:
    return f"{count} point{'s' * (count > 1)}"


def make_figure(study: StudyPlan, series: list[Drawn], name: str, absent: str = "") -> Figure:
    figure, grid = style.panels(
        study, 1 if series else 0, "No point has been measured", series=len(series)
    )
    if not series:
        return figure
    axes, column = grid[0], _COLUMN[name]
    axes.set(
        xlabel=textwrap.fill(study.x_label, 45),
        ylabel=textwrap.fill(_y_label(study, series, name), 32),
    )
    drawn = (
        bars(axes, series, column) if study.scaling == "compare" else _curves(axes, series, name)
    )
    entries = legend_entries(study, series, drawn, column) | _key(series, name, study)
    rows = [row for own in series for row in own.rows]
    style.legend_below(figure, entries, f"{about_error_bars(rows, column)}\n{absent}")
    return figure


def _y_label(study: StudyPlan, series: list[Drawn], name: str) -> str:
    if name == "metric":
        return study.metric_label
    if study.scaling == "compare" or any(own.study.scaling != study.scaling for own in series):
        return name.capitalize()
    return f"{name.capitalize()} ({study.scaling} scaling)"


def about_error_bars(rows: list[Row], column: str) -> str:
    counts = sorted({int(row.cells["repetitions"]) for row in rows})
    runs = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    runs += " run a point" if counts == [1] else " runs a point"
    if any(row.cells[with_interval(column)[1]] for row in rows):
        return f"Error bars: 95% intervals, {runs}"
    return f"No error bars: {runs}"


def legend_entries(
    study: StudyPlan, series: list[Drawn], drawn: list[Any], column: str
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
            baseline = f"{value} at {own.study.shown(cells['baseline'])}"
            label = f"{label or study.shown(study.name)} (baseline: {baseline})"
        while label in entries:  # two that `labels` has given one name
            label += "\N{NO-BREAK SPACE}"
        if label:
            entries[label] = handle
    return entries


def _key(series: list[Drawn], name: str, study: StudyPlan) -> dict[str, Any]:
    """What the other marks mean."""
    if study.scaling == "compare":
        return {}
    rows, key = [row for own in series for row in own.rows], dict[str, Any]()
    if name != "metric":
        key["Ideal linear scaling"] = Line2D([], [], **style.IDEAL_LINE)
    if forecasts := sum(bool(own.forecast) for own in series):
        line = Line2D([], [], color="0.35", linestyle=":")
        if forecasts > _MOST_BANDS:
            key["Forecast"] = line
        else:
            key["Forecast, 90% interval"] = (Patch(color="0.35", alpha=0.18, linewidth=0), line)
    if any(row.cells["oversubscribed"] for row in rows):
        key["Oversubscribed"] = hollow_mark()
    if any(row.cells["suspect"] for row in rows):
        key["Suspect point"] = Line2D([], [], **RING)
    return key


def hollow_mark() -> Line2D:
    mark = Line2D([], [], **RING)
    mark.set_markersize(4)
    return mark


def values(rows: list[Row], column: str) -> tuple[list[float], list[list[float]]]:
    """Heights, and the lengths of the error bars below and above them."""
    middle, low, high = _with_ends(rows, column)
    below = [abs(m - end) for m, end in zip(middle, low, strict=True)]
    above = [abs(end - m) for m, end in zip(middle, high, strict=True)]
    return middle, [below, above]


def _with_ends(rows: list[Row], column: str) -> list[list[float]]:
    return [[float(row.cells.get(name) or "nan") for row in rows] for name in with_interval(column)]


def _curves(axes: Axes, series: list[Drawn], name: str) -> list[Any]:
    column, handles, drawn = _COLUMN[name], [], []
    has_bands = sum(bool(own.forecast) for own in series) <= _MOST_BANDS
    for index, own in enumerate(series):
        heights, errors = values(own.rows, column)
        look, xs = style.curve(index), own.xs(own.rows)
        drawn += heights
        handles.append(
            axes.errorbar(xs, heights, errors, capsize=2, elinewidth=0.8, **look).lines[0]
        )
        for x, height, row in zip(xs, heights, own.rows, strict=True):
            if row.cells["oversubscribed"]:
                axes.plot(x, height, markerfacecolor="white", zorder=3, **look)
            if row.cells["suspect"]:
                axes.plot(x, height, **RING)
        if own.forecast:
            middle, low, high = _with_ends(own.forecast, column)
            axes.plot(own.xs(own.forecast), middle, ":", color=look["color"])
            drawn += middle
            if has_bands:
                shade: dict[str, Any] = {"color": look["color"], "alpha": 0.18, "linewidth": 0}
                axes.fill_between(own.xs(own.forecast), low, high, **shade)
    ticks = {x for own in series for x in own.xs(own.rows)}
    if onward := {x for own in series if own.forecast for x in own.study.predict if x > max(ticks)}:
        axes.axvline(max(ticks), color="0.6", linewidth=0.6, zorder=0.9)
    xs = sorted(ticks | onward)
    if name == "speedup":
        baselines = sorted({own.xs(own.rows)[0] for own in series})
        for baseline in baselines:
            axes.plot([baseline, xs[-1]], [1, xs[-1] / baseline], **style.IDEAL_LINE)
        drawn += [1, xs[-1] / baselines[0]]
    elif name == "efficiency":
        axes.axhline(1, **style.IDEAL_LINE)
        drawn.append(1)
    axis.keep_near(axes, drawn)
    scale_axes(axes, xs, name)
    return handles


def scale_axes(axes: Axes, xs: list[float], name: str) -> None:
    is_narrow = axes.dataLim.ymax < 3 * axes.dataLim.ymin
    if not axis.scale_x(axes, xs) or name == "efficiency" or (name == "metric" and is_narrow):
        axis.from_zero(axes)
    elif name == "metric":
        axis.decimal_log_y(axes)
    else:
        # Logarithmic like x, so that linear scaling is a straight line.
        axes.set_yscale("log", base=2)
        low, high = axes.get_ylim()
        if high < 4 * low:
            axes.set_ylim(2 ** math.floor(math.log2(low)), 2 ** math.ceil(math.log2(high)))
        axis.plain_ticks(axes.yaxis)
    if name == "efficiency":
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def bars(axes: Axes, series: list[Drawn], column: str) -> list[Any]:
    handles = []
    fullest_first = sorted(series, key=lambda own: -len(own.rows))
    groups = list(dict.fromkeys(r.parameters[s.study.scale] for s in fullest_first for r in s.rows))
    width = 0.75 / len(series)
    for index, own in enumerate(series):
        shift = (index - (len(series) - 1) / 2) * width
        xs = [groups.index(row.parameters[own.study.scale]) + shift for row in own.rows]
        heights, errors = values(own.rows, column)
        handles.append(axes.bar(xs, heights, width, **style.bar(index)))
        caps = min(2.5, 12 / len(series))
        axes.errorbar(xs, heights, errors, fmt="none", ecolor="0.15", capsize=caps, elinewidth=0.8)
    if column == "speedup":
        axes.axhline(1, **style.IDEAL_LINE)
    axis.name_points(axes, list(map(series[0].study.shown, groups)))
    axis.plain_ticks(axes.yaxis)
    return handles


def drawn_series(study: StudyPlan, rows: list[Row]) -> list[Drawn]:
    by_key = labels.by_series(study, rows)
    return [Drawn(study, labels.series_label(study, key), own, []) for key, own in by_key.items()][
        : style.MOST_SERIES
    ]
