"""The figures of a study's profiles: time by region, the top regions' models, and the factors."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from scalestudy.model import formulas, paths
from scalestudy.model.outline import Outline
from scalestudy.render import axis, labels, style
from scalestudy.store.tables import (
    BREAKDOWN_TABLE,
    DRAWN_ONWARD,
    MODELS_TABLE,
    REGIONS_TABLE,
    Row,
    Table,
)

_MOST_STACKED = 9
_MOST_MODELS = 6
_MOST_PANELS = 12
_FACTORS = {
    "load_balance": "Load balance",
    "communication_efficiency": "Communication efficiency",
    "computation_scaling": "Computation scaling",
    "efficiency": "Their product",
}


def draw(study: Outline) -> None:
    regions = study.read(REGIONS_TABLE)
    factors = study.read(BREAKDOWN_TABLE)
    with style.paper_style():
        stacked = _stacked_rows(study, regions)
        _save(study, "regions", _stacks(study, stacked), Table(("path", "mean_time_s")), stacked)
        _save(study, "breakdown", _breakdown(study, factors), BREAKDOWN_TABLE, factors)


def draw_models(study: Outline) -> None:
    models = study.read(MODELS_TABLE)
    models = [row for row in models if row.cells["metric"] == "time_s"]
    ranked = sorted(models, key=lambda row: int(row.cells["rank"]))
    top = list(dict.fromkeys(row.cells["path"] for row in ranked))[:_MOST_MODELS]
    regions = study.read(REGIONS_TABLE)
    drawn = [
        Row(row.parameters, {**row.cells, **model.cells})
        for model in models
        if model.cells["path"] in top
        for row in regions
        if row.cells["path"] == model.cells["path"] and _is_of(row, model)
    ]
    with style.paper_style():
        table = Table(("path", "time_s", "formula", "status", "target"))
        _save(study, "models", _models(study, top, drawn), table, drawn)


def _is_of(region: Row, model: Row) -> bool:
    return all(text in ("", region.parameters[name]) for name, text in model.parameters.items())


def _save(study: Outline, name: str, figure: Figure, table: Table, rows: list[Row]) -> None:
    style.save(figure, study.file(f"figures/{name}"))
    table.write(study.figure(name, "csv"), study.parameters, rows)


def short_names(chosen: Iterable[str], width: int = 44) -> dict[str, str]:
    """Each region's own name, after as many of its ancestors' as tell it from the others."""
    names = {path: [_cut(name, width) for name in paths.split(path)] for path in chosen}
    short = {}
    for number, (path, own) in enumerate(names.items(), start=1):
        twins = [other for key, other in names.items() if key != path and other[-1] == own[-1]]
        apart = [name for name in own[:-1] if all(name not in twin for twin in twins)]
        telling = f" in {apart[-1]}" if apart else f" ({number})"
        short[path] = own[-1] + (telling if twins else "")
    return short


def _cut(name: str, width: int) -> str:
    name = name.removeprefix("autograd::engine::evaluate_function: ").removeprefix("void ")
    return name if len(name) <= width else f"{name[: width - 1]}…"


def _by_series(study: Outline, rows: list[Row]) -> tuple[list[tuple[str, list[Row]]], str]:
    """As many as get a panel, and what to say of the rest."""
    series = labels.by_series(study, rows)
    shown = [(labels.series_label(study, key), own) for key, own in series.items()][:_MOST_PANELS]
    return shown, f"The first {len(shown)} of {len(series)} series" * (len(shown) < len(series))


def _stacked_rows(study: Outline, regions: list[Row]) -> list[Row]:
    """Means over ranks, since the largest times of several regions do not add up."""
    points: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    totals = {tuple(r.parameters.values()): float(r.cells["point_total_s"]) for r in regions}
    for row in regions:
        times: Any = points[tuple(row.parameters.values())]
        times[row.cells["path"]] = float(row.cells["mean_time_s"])
    shares: Counter[str] = Counter()
    for times in points.values():
        total = times.total() or 1
        shares |= Counter({path: time / total for path, time in times.items()})
    top = [path for path, _ in shares.most_common(_MOST_STACKED)]
    rows = []
    for point, times in points.items():
        stack = {path: times[path] for path in top}
        stack[""] = max(totals[point] - sum(stack.values()), 0)
        parameters = dict(zip(study.parameters, point, strict=True))
        rows += [Row(parameters, {"path": p, "mean_time_s": time}) for p, time in stack.items()]
    return rows


def _stacks(study: Outline, rows: list[Row]) -> Figure:
    series, left_out = _by_series(study, rows)
    figure, panels = style.panels(study, len(series), "No profile was read", sharey=True)
    names = short_names(dict.fromkeys(r.cells["path"] for r in rows if r.cells["path"]))
    entries = {}
    for axes, (title, own) in zip(panels, series, strict=True):
        points = list(dict.fromkeys(row.parameters[study.scale] for row in own))
        floor = np.zeros(len(points))
        for index, path in enumerate(dict.fromkeys(row.cells["path"] for row in own)):
            times = [row.cells["mean_time_s"] for row in own if row.cells["path"] == path]
            look = style.bar(index) if path else {"color": "0.85", "linewidth": 0.4}
            drawn = axes.bar(range(len(points)), times, 0.7, floor, **look)
            if path or max(times) > 1e-9 * floor.max():
                entries[names.get(path, "All other regions")] = drawn
            floor = floor + times
        axes.set(title=textwrap.fill(title, 34), xlabel=study.x_label)
        axis.name_points(axes, [study.shown_value(study.scale, point) for point in points])
        axes.use_sticky_edges = False
        axes.grid(visible=False, axis="x")
        axis.plain_ticks(axes.yaxis)
    if panels:
        panels[0].set_ylim(0, None)
    style.label_left(panels, "Exclusive time (s), mean of ranks")
    style.legend_below(figure, dict(reversed(entries.items())), left_out)
    return figure


def _breakdown(study: Outline, rows: list[Row]) -> Figure:
    series, left_out = _by_series(study, [row for row in rows if row.cells["load_balance"]])
    figure, panels = style.panels(
        study, len(series), "No profile tells the ranks apart", sharey=True
    )
    entries, highest = {}, 1.0
    for axes, (title, own) in zip(panels, series, strict=True):
        points = [row.parameters[study.scale] for row in own]
        xs: list[Any] = points if study.scaling == "compare" else list(map(float, points))
        for index, (column, label) in enumerate(_FACTORS.items()):
            if own[0].cells[column]:
                look = style.curve(index)
                if column == "efficiency":
                    look["color"] = "0.1"
                if study.scaling == "compare":
                    look["linestyle"] = "none"
                heights = [float(row.cells[column]) for row in own]
                entries[label] = axes.plot(xs, heights, **look)[0]
                highest = max(highest, *heights)
        if study.scaling != "compare":
            axis.scale_x(axes, xs)
        else:
            axis.name_points(axes, [study.shown_value(study.scale, point) for point in points])
        axes.axhline(1, **style.IDEAL_LINE)
        axes.set(title=textwrap.fill(title, 34), xlabel=study.x_label)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if panels:
        panels[0].set_ylim(0, 1.08 * highest)
    style.label_left(panels, "Efficiency")
    style.legend_below(figure, entries, left_out)
    return figure


def _models(study: Outline, top: list[str], rows: list[Row]) -> Figure:
    figure, panels = style.panels(study, len(top), "No profile was read")
    order, entries = list(labels.by_series(study, rows)), {}
    for axes, (path, name) in zip(panels, short_names(top, 30).items(), strict=True):
        series = labels.by_series(study, [row for row in rows if row.cells["path"] == path])
        reach: set[float] = set()
        for key, own in series.items():
            cells, look = own[0].cells, style.curve(order.index(key))
            xs = [float(row.parameters[study.scale]) for row in own]
            point = {name: float(own[0].parameters[name]) for name in study.modelled[1:]}
            times = [float(row.cells["time_s"]) for row in own]
            target = float(cells["target"]) if cells["status"] in DRAWN_ONWARD else xs[-1]
            drawn = plot_model(
                axes, cells["formula"], study.scale, point, (xs, times), target, look
            )
            entries[labels.series_label(study, key) or "Measured"] = drawn
            reach |= {*xs, target}
        doubts = sorted({own[0].cells["status"] for own in series.values()} - {"ok"})
        texts = {own[0].cells["formula"] for own in series.values()}
        formula = formulas.rounded(texts.pop() or "") if len(texts) == 1 else ""
        about = textwrap.wrap(formula, 36) + [f"({', '.join(doubts).replace('_', ' ')})"] * bool(
            doubts
        )
        axes.set_title("\n".join([*textwrap.wrap(name, 34), *about]), fontsize=7.5)
        axis.scale_x(axes, sorted(reach), most_ticks=5)
        axes.set_xlabel(study.x_label)
        scale_times(axes)
    style.label_left(panels, "Exclusive time (s)")
    style.legend_below(
        figure,
        entries,
        "Lines: the models, dotted beyond the measurements"
        * any(row.cells["formula"] for row in rows),
    )
    return figure


def scale_times(axes: Axes) -> None:
    """Logarithmic where a steep model would press its measurements flat."""
    measured = [
        y
        for line in axes.lines
        if line.get_linestyle() == "None"
        for y in np.asarray(line.get_ydata())
    ]
    highest = axes.dataLim.ymax
    if measured and 0 < 50 * min(measured) < highest:
        axes.set(yscale="log", ylim=(min(measured) / 2, highest * 2))
    else:
        axes.set_ylim(0, highest * 1.08 or 1)
    axis.plain_ticks(axes.yaxis)


def plot_model(
    axes: Axes,
    formula: str | None,
    scale: str,
    others: Mapping[str, float],
    measured: tuple[Sequence[float], Sequence[float]],
    target: float,
    look: Mapping[str, Any],
) -> Any:
    """Gives what stands for it in a legend."""
    (points,) = axes.plot(*measured, **{**look, "linestyle": "none"})
    first, last = min(measured[0]), max(measured[0])
    for start, end, line in [(first, last, "-"), (last, max(target, last), ":")] if formula else []:
        xs = np.geomspace(start, end, 60)
        times = formulas.evaluate(formula or "", {**others, scale: xs})
        axes.plot(xs, np.where(times < 0, np.nan, times), line, color=look["color"])
    return points
