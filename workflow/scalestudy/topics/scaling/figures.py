"""The speedup, efficiency and metric figures of a study, from its scaling.csv and forecast."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from scalestudy.model.outline import FIGURES, Outline
from scalestudy.render import axis, labels, marks, style
from scalestudy.render.marks import Drawn
from scalestudy.store.tables import BAND_TABLE, SCALING_TABLE, Row, Table

_COLUMN = {"speedup": "speedup", "efficiency": "efficiency", "metric": "value"}
_MOST_BANDS = 4  # more would hide each other


def draw(study: Outline) -> None:
    series = [own for one in (study, *study.overlays) for own in _read(one, study)]
    absent = "".join(
        marks.about_absent_points(one, f"{_name(one, study)}: " * bool(study.overlays))
        for one in (study, *study.overlays)
    )
    for name in FIGURES[study.scaling]:
        column = _COLUMN[name]
        # Another unit has no place on the metric's axis.
        shown = [s for s in series if name != "metric" or _is_same_metric(s.study, study)]
        drawn, cut = marks.first(shown)
        with style.paper_style():
            figure = make_figure(study, drawn, name, (absent + cut).strip())
            style.save(figure, study.file(f"figures/{name}"))
        context = ("unit",) if name == "metric" else ("ideal", "baseline", "baseline_value", "unit")
        whose = ("study",) if study.overlays else ()
        table = Table(("repetitions", column, f"{column}_low", f"{column}_high", *context), whose)
        parameters = dict.fromkeys(n for own in (study, *study.overlays) for n in own.parameters)
        rows = [
            Row(r.parameters, {**r.cells, "study": s.study.name}) for s in shown for r in s.rows
        ]
        table.write(study.figure(name, "csv"), list(parameters), rows)


def _is_same_metric(one: Outline, other: Outline) -> bool:
    return (one.metric.kind, one.metric.unit) == (other.metric.kind, other.metric.unit)


def _name(study: Outline, host: Outline) -> str:
    return host.plot.labels.get(study.name, study.shown(study.name))


def _read(study: Outline, host: Outline) -> list[Drawn]:
    bands = {}
    if study.scaling != "compare":
        band = study.read(BAND_TABLE)
        bands = labels.by_series(study, band)
    prefix = _name(study, host) if host.overlays else ""
    prefix += f", by {study.x_label}" * any(other.scale != host.scale for other in host.overlays)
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


def make_figure(study: Outline, series: list[Drawn], name: str, absent: str = "") -> Figure:
    figure, grid = style.panels(
        study, 1 if series else 0, style.NOTHING_MEASURED, series=len(series)
    )
    if not series:
        return figure
    axes, column = grid[0], _COLUMN[name]
    axes.set(
        xlabel=textwrap.fill(_x_label(study, series), 45),
        ylabel=textwrap.fill(_y_label(study, series, name), 32),
    )
    drawn = (
        marks.bars(axes, series, column)
        if study.scaling == "compare"
        else _curves(axes, series, name)
    )
    entries = marks.legend_entries(study, series, drawn, column) | _key(series, name, study)
    rows = [row for own in series for row in own.rows]
    style.legend_below(figure, entries, f"{marks.about_error_bars(rows, column)}\n{absent}")
    return figure


def _x_label(study: Outline, series: list[Drawn]) -> str:
    others = [own.study.x_label for own in series if own.study.scale != study.scale]
    return study.plot.x_label or " or ".join(dict.fromkeys([study.x_label, *others]))


def _y_label(study: Outline, series: list[Drawn], name: str) -> str:
    if name == "metric":
        return study.metric_label
    if study.scaling == "compare" or any(own.study.scaling != study.scaling for own in series):
        return name.capitalize()
    return f"{name.capitalize()} ({study.scaling} scaling)"


def _key(series: list[Drawn], name: str, study: Outline) -> dict[str, Any]:
    """What the other marks mean."""
    if study.scaling == "compare":
        return {}
    rows, key = [row for own in series for row in own.rows], dict[str, Any]()
    if name != "metric":
        key["Ideal linear scaling"] = Line2D([], [], **style.IDEAL_LINE)
    if forecasts := sum(bool(own.forecast) for own in series):
        line = Line2D([], [], color="0.35", linestyle=":")
        if forecasts > _MOST_BANDS:
            key["Forecast, without its interval"] = line
        else:
            key["Forecast, 90% interval"] = (Patch(color="0.35", alpha=0.18, linewidth=0), line)
    if any(row.cells["oversubscribed"] for row in rows):
        key["Oversubscribed"] = marks.hollow_mark()
    if any(row.cells["suspect"] for row in rows):
        key["Suspect point"] = Line2D([], [], **marks.RING)
    return key


def _curves(axes: Axes, series: list[Drawn], name: str) -> list[Any]:
    column, handles, drawn = _COLUMN[name], [], []
    has_bands = sum(bool(own.forecast) for own in series) <= _MOST_BANDS
    for index, own in enumerate(series):
        heights, errors = marks.values(own.rows, column)
        look, xs = style.curve(index), own.xs(own.rows)
        drawn += heights
        handles.append(
            axes.errorbar(xs, heights, errors, capsize=2, elinewidth=0.8, **look).lines[0]
        )
        for x, height, row in zip(xs, heights, own.rows, strict=True):
            if row.cells["oversubscribed"]:
                axes.plot(x, height, markerfacecolor="white", zorder=3, **look)
            if row.cells["suspect"]:
                axes.plot(x, height, **marks.RING)
        if own.forecast:
            middle, low, high = marks.with_ends(own.forecast, column)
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
    axis.scale_both(axes, xs, name)
    return handles
