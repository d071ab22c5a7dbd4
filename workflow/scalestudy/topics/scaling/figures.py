"""The speedup, efficiency and metric figures of a study, from its scaling.csv and forecast."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate
from scalestudy.model.scaling import FigureName
from scalestudy.render import axis, chart, labels, marks, style
from scalestudy.store.tables import Table
from scalestudy.topics.forecast.rows import BAND, ForecastRow
from scalestudy.topics.runs.captions import about_absent_points
from scalestudy.topics.scaling.rows import SCALING, ScalingRow

_MOST_BANDS = 4  # more would hide each other


@dataclass(frozen=True)
class Curve(marks.Drawn[ScalingRow]):
    forecast: Sequence[ForecastRow] = ()


@dataclass(frozen=True, kw_only=True)
class _DrawnRow(ScalingRow):
    study: str


def draw(study: Outline) -> None:
    studies = (study, *study.overlays)
    series = [curve for member in studies for curve in _read(member, study)]
    absent = "".join(
        about_absent_points(member, f"{_name(member, study)}: " if study.overlays else "")
        for member in studies
    )
    for name in study.kind.figures:
        # Another unit has no place on the metric's axis.
        shown = [s for s in series if name != "metric" or _is_same_metric(s.study, study)]
        drawn, cut = marks.first(shown)
        with style.paper_style():
            figure = make_figure(study, drawn, name, (absent + cut).strip())
            style.save(figure, study.file(f"figures/{name}"))
        _write_data(study, shown, name)


def _write_data(study: Outline, series: list[Curve], name: FigureName) -> None:
    column = "value" if name == "metric" else name
    context = ("unit",) if name == "metric" else ("ideal", "baseline", "baseline_value", "unit")
    columns = ("repetitions", column, f"{column}_low", f"{column}_high", *context)
    table = Table(f"figures/{name}.csv", _DrawnRow, columns, ["study"] if study.overlays else [])
    parameters = dict.fromkeys(n for member in (study, *study.overlays) for n in member.parameters)
    rows = (_DrawnRow(**vars(row), study=s.study.name) for s in series for row in s.rows)
    table.write_file(study.file(table.file), list(parameters), rows)


def _shown(name: FigureName, row: ScalingRow | ForecastRow) -> Estimate | None:
    return {"speedup": row.speedup, "efficiency": row.efficiency, "metric": row.value}[name]


def _is_same_metric(one: Outline, other: Outline) -> bool:
    return (one.metric.kind, one.metric.unit) == (other.metric.kind, other.metric.unit)


def _name(study: Outline, host: Outline) -> str:
    return host.plot.labels.get(study.name, study.shown(study.name))


def _read(study: Outline, host: Outline) -> list[Curve]:
    prefix = _name(study, host) if host.overlays else ""
    if any(other.scale != host.scale for other in host.overlays):
        prefix += f", by {study.x_label}"
    if any(other.kind is not host.kind for other in host.overlays):
        prefix += f", {study.scaling}"
    bands = labels.by_series(study, BAND.read(study))
    return [
        Curve(
            study,
            ": ".join(filter(None, [prefix, labels.series_label(study, key)])),
            rows,
            bands.get(key, []),
        )
        for key, rows in labels.by_series(study, SCALING.read(study)).items()
    ]


def make_figure(study: Outline, series: list[Curve], name: FigureName, absent: str = "") -> Figure:
    figure, grid = style.panels(
        study, 1 if series else 0, style.NOTHING_MEASURED, series=len(series)
    )
    if not series:
        return figure
    axes, shown = grid[0], partial(_shown, name)
    axes.set(
        xlabel=textwrap.fill(_x_label(study, series), 45),
        ylabel=textwrap.fill(_y_label(study, series, name), 32),
    )
    if study.kind.is_numeric:
        handles, key = _curves(axes, series, name), _key(series, name)
    else:
        handles, key = marks.bars(axes, series, shown, is_speedup=name == "speedup"), {}
    entries = marks.legend_entries(study, series, handles, with_baselines=name != "metric")
    rows = [row for curve in series for row in curve.rows]
    error_bars = marks.about_error_bars((row.repetitions for row in rows), map(shown, rows))
    style.legend_below(figure, entries | key, f"{error_bars}\n{absent}")
    return figure


def _x_label(study: Outline, series: list[Curve]) -> str:
    others = [curve.study.x_label for curve in series if curve.study.scale != study.scale]
    return study.plot.x_label or " or ".join(dict.fromkeys([study.x_label, *others]))


def _y_label(study: Outline, series: list[Curve], name: FigureName) -> str:
    if name == "metric":
        return study.metric_label
    if study.kind.scales_resources and all(curve.study.kind is study.kind for curve in series):
        return f"{name.capitalize()} ({study.scaling} scaling)"
    return name.capitalize()


def _key(series: list[Curve], name: FigureName) -> dict[str, Any]:
    """What the other marks mean."""
    rows, key = [row for curve in series for row in curve.rows], dict[str, Any]()
    if name != "metric":
        key["Ideal linear scaling"] = Line2D([], [], **style.IDEAL_LINE)
    if forecasts := sum(bool(curve.forecast) for curve in series):
        line = Line2D([], [], color="0.35", linestyle=":")
        if forecasts > _MOST_BANDS:
            key["Forecast, without its interval"] = line
        else:
            key["Forecast, 90% interval"] = (Patch(color="0.35", alpha=0.18, linewidth=0), line)
    if any(row.oversubscribed for row in rows):
        key["Oversubscribed"] = marks.hollow_mark()
    if any(row.suspect for row in rows):
        key["Suspect point"] = Line2D([], [], **marks.RING)
    return key


def _curves(axes: Axes, series: list[Curve], name: FigureName) -> list[Any]:
    handles, drawn = [], []
    has_bands = sum(bool(curve.forecast) for curve in series) <= _MOST_BANDS
    for index, curve in enumerate(series):
        heights, errors = marks.with_errors(_shown(name, row) for row in curve.rows)
        look, xs = style.curve(index), [row.point.size for row in curve.rows]
        drawn += heights
        handles.append(
            axes.errorbar(xs, heights, errors, capsize=2, elinewidth=0.8, **look).lines[0]
        )
        for x, height, row in zip(xs, heights, curve.rows, strict=True):
            if row.oversubscribed:
                axes.plot(
                    x, height, markerfacecolor="white", zorder=3, label="Oversubscribed", **look
                )
            if row.suspect:
                axes.plot(x, height, **marks.RING)
        if curve.forecast:
            estimates = [_shown(name, row) for row in curve.forecast]
            middle, low, high = marks.with_ends(estimates)
            xs = [row.point.size for row in curve.forecast]
            (line,) = axes.plot(xs, middle, ":", color=look["color"])
            chart.name_points(line, ["Forecast"], estimates, curve.label)
            drawn += middle
            if has_bands:
                axes.fill_between(xs, low, high, color=look["color"], alpha=0.18, linewidth=0)
    ticks = {row.point.size for curve in series for row in curve.rows}
    predicted = {x for curve in series if curve.forecast for x in curve.study.predict}
    if onward := {x for x in predicted if x > max(ticks)}:
        axes.axvline(max(ticks), color="0.6", linewidth=0.6, zorder=0.9)
    xs = sorted(ticks | onward)
    if name == "speedup":
        for baseline in sorted({curve.rows[0].point.size for curve in series}):
            ideal = series[0].study.kind.ideal(xs[-1], baseline)
            axes.plot([baseline, xs[-1]], [1, ideal], **style.IDEAL_LINE)
            drawn += [1, ideal]
    elif name == "efficiency":
        axes.axhline(1, **style.IDEAL_LINE)
        drawn.append(1)
    axis.keep_near(axes, drawn)
    axis.scale_both(axes, xs, name)
    return handles
