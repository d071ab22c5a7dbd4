"""The figures of a serving study: latency against load, the settings, threads, and the roofline."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import seaborn
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from scalestudy.model.outline import LOAD_NAMES, Outline
from scalestudy.render import axis, labels, marks, style
from scalestudy.store.tables import ROOFLINE_TABLE, SERVING_TABLE, SETTINGS_TABLE, Row

_AXES = {
    "concurrency": "Concurrent clients",
    "rate": "Offered load (requests/s)",
    "threads": "Threads a replica",
    "replicas": "Replicas",
}
_GOALS = {
    "latency": ("Median latency (ms)", "latency_p50_s", 1000),
    "throughput": ("Requests/s", "requests_per_s", 1),
    "bounded_throughput": ("Requests/s within the bound", "requests_per_s", 1),
}
_MOST_MAPS = 12
_BOX: dict[str, Any] = marks.RING | {"marker": "s"}


def draw(study: Outline) -> None:
    for name, table, make in (
        ("latency", SERVING_TABLE, _latency),
        ("threads", SERVING_TABLE, _threads),
        ("settings", SETTINGS_TABLE, _settings),
        ("roofline", ROOFLINE_TABLE, _roofline),
    ):
        rows = study.read(table)
        with style.paper_style():
            style.save(make(study, rows), study.file(f"figures/{name}"))
        table.write(study.figure(name, "csv"), study.parameters, rows)


def _count(row: Row, name: str) -> int:
    return int(row.parameters.get(name, 1))


def _load_name(study: Outline) -> str:
    return next(name for name in LOAD_NAMES if name in study.parameters)


def _axis_label(study: Outline, name: str) -> str:
    shown = study.shown_name(name)
    return _AXES[name] if shown == name else shown


def setting_label(study: Outline, row: Row, *apart_from: str) -> str:
    swept = [name for name in study.swept if name not in apart_from]
    shape = [f"{_count(row, 'replicas')} × {_count(row, 'threads')}"] * (
        "threads" not in apart_from
    )
    others = {n: row.parameters[n] for n in swept if not (shape and n in ("replicas", "threads"))}
    return ", ".join(filter(None, [*shape, labels.point_label(study, others)]))


def _by_label(
    study: Outline, rows: Iterable[Row], *apart_from: str
) -> tuple[dict[str, list[Row]], str]:
    found = defaultdict(list)
    for own in labels.by_series(study, rows).values():
        for row in own:
            found[setting_label(study, row, *apart_from)].append(row)
    shown, cut = marks.first(found.items(), "settings")
    return dict(shown), cut


def _curves(
    axes: Axes, series: dict[str, list[Row]], x: str, column: str, unit: float
) -> dict[str, Any]:
    entries = {}
    for index, (label, rows) in enumerate(series.items()):
        rows = sorted(rows, key=lambda row: float(row.parameters[x]))
        xs, look = [float(row.parameters[x]) for row in rows], style.curve(index)
        heights, errors = (np.array(own) * unit for own in marks.values(rows, column))
        entries[label] = axes.errorbar(
            xs, heights, errors, capsize=2, elinewidth=0.8, **look
        ).lines[0]
        for at, height, row in zip(xs, heights, rows, strict=True):
            if row.cells["oversubscribed"] == "true":
                axes.plot(at, height, markerfacecolor="white", zorder=3, **look)
            if row.cells["overloaded"] == "true":
                axes.plot(at, height, **_BOX)
            if row.cells["generator_limited"] == "true":
                axes.plot(at, height, **marks.RING)
    drawn = [
        float(r.cells[column]) * unit for rows in series.values() for r in rows if r.cells[column]
    ]
    axis.keep_near(axes, drawn)
    return {label: line for label, line in entries.items() if label}


def _key(rows: list[Row]) -> dict[str, Any]:
    key = {}
    if any(row.cells["oversubscribed"] == "true" for row in rows):
        key["Oversubscribed"] = marks.hollow_mark()
    if any(row.cells["overloaded"] == "true" for row in rows):
        key["Overloaded"] = Line2D([], [], **_BOX)
    if any(row.cells["generator_limited"] == "true" for row in rows):
        key["The generator was the limit"] = Line2D([], [], **marks.RING)
    return key


def _latency(study: Outline, rows: list[Row]) -> Figure:
    known = [p for p in ("p50", "p95", "p99") if any(row.cells[f"latency_{p}_s"] for row in rows)]
    figure, grid = style.panels(study, len(known), style.NOTHING_MEASURED, sharex=True, sharey=True)
    load, entries = _load_name(study), {}
    series, cut = _by_label(study, rows, load)
    for axes, percentile in zip(grid, known, strict=True):
        entries = _curves(axes, series, load, f"latency_{percentile}_s", 1000)
        axes.set(xlabel=_axis_label(study, load), title=percentile)
        axis.scale_x(axes, sorted({float(row.parameters[load]) for row in rows}), most_ticks=7)
        if (
            study.serving
            and study.serving.latency_bound_s
            and percentile == study.serving.percentile
        ):
            axes.axhline(study.serving.latency_bound_s * 1000, **style.IDEAL_LINE)
    if grid:
        axis.decimal_log_y(grid[0])
        style.label_left(grid, "Latency (ms)")
        if study.serving and study.serving.latency_bound_s and study.serving.percentile in known:
            entries["Latency bound"] = Line2D([], [], **style.IDEAL_LINE)
        caption = f"Replicas × threads. {marks.about_error_bars(rows, 'latency_p50_s')}"
        if any(not row.cells[f"latency_{known[-1]}_s"] for row in rows):
            caption += ". A point is missing where too few requests were answered"
        style.legend_below(figure, entries | _key(rows), caption + cut)
    return figure


def _threads(study: Outline, points: list[Row]) -> Figure:
    rows = [row for row in points if row.cells["speedup"]]
    series, cut = _by_label(study, rows, "threads")
    figure, grid = style.panels(
        study, 1 if rows else 0, "No setting was measured at two thread counts", series=len(series)
    )
    for axes in grid:
        entries = _curves(axes, series, "threads", "speedup", 1)
        xs = sorted({float(_count(row, "threads")) for row in rows})
        ideal = axes.plot([xs[0], xs[-1]], [1, xs[-1] / xs[0]], **style.IDEAL_LINE)[0]
        of = "median latency" if "rate" in study.parameters else "throughput"
        axes.set(xlabel=_axis_label(study, "threads"), ylabel=f"Speedup in {of}")
        axis.scale_both(axes, xs, "speedup")
        entries |= {"Ideal linear scaling": ideal} | _key(rows)
        style.legend_below(figure, entries, marks.about_error_bars(rows, "speedup") + cut)
    return figure


def _settings(study: Outline, rows: list[Row]) -> Figure:
    maps = defaultdict(list)
    for row in (row for own in labels.by_series(study, rows).values() for row in own):
        others = setting_label(study, row, "replicas", "threads", *LOAD_NAMES)
        maps[others, row.cells["goal"]].append(row)
    shown, cut = marks.first(maps.items(), "maps", _MOST_MAPS)
    figure, grid = style.panels(study, len(shown), style.NOTHING_MEASURED)
    for axes, ((others, goal), own) in zip(grid, shown, strict=True):
        title, load = _GOALS[goal][0], _load_name(study)
        if goal != "bounded_throughput" and len({row.parameters[load] for row in own}) == 1:
            others = ", ".join(
                filter(None, [labels.point_label(study, {load: own[0].parameters[load]}), others])
            )
        axes.set_title("\n".join([title, *textwrap.wrap(others, 32)]))
        _heat_map(study, axes, own, rows, goal)
    if grid:
        key = "Darker is better. Bold: the best, or tied with it."
        key += " *: oversubscribed." * any(row.cells["oversubscribed"] == "true" for row in rows)
        style.legend_below(figure, {}, key + cut)
    return figure


def _heat_map(study: Outline, axes: Axes, own: list[Row], every: list[Row], goal: str) -> None:
    replicas, threads = (sorted({_count(row, n) for row in every}) for n in ("replicas", "threads"))
    _, column, unit = _GOALS[goal]
    merits = np.full((len(replicas), len(threads)), np.nan)
    for row in own:
        y, x = replicas.index(_count(row, "replicas")), threads.index(_count(row, "threads"))
        merits[y, x] = 1 / (1 + float(row.cells["behind"]))
        text = labels.number(float(f"{float(row.cells[column]) * unit:.3g}"))
        axes.text(
            x + 0.5,
            y + 0.5,
            text + "*" * (row.cells["oversubscribed"] == "true"),
            ha="center",
            va="center",
            color="white" if merits[y, x] > 0.6 else "0.1",
            fontsize=8 if len(threads) < 5 else 5.5,
            fontweight="bold"
            if row.cells["verdict"] == "tie" or row.cells["rank"] == "1"
            else "normal",
        )
    shades = seaborn.color_palette("Blues", as_cmap=True)
    axes.pcolormesh(merits, cmap=shades, vmin=0, vmax=1.1, edgecolors="white", linewidth=1)
    axes.set_xticks(np.arange(len(threads)) + 0.5, list(map(str, threads)))
    axes.set_yticks(np.arange(len(replicas)) + 0.5, list(map(str, replicas)))
    axes.set(xlabel=_axis_label(study, "threads"), ylabel=_axis_label(study, "replicas"))
    axes.grid(visible=False)


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def _roofline(study: Outline, points: list[Row]) -> Figure:
    rows = [row for row in points if row.cells["flops"]]
    absence = "No roofline: a request's operations and bytes, or the machine's peaks, are unknown"
    series, cut = _by_label(study, rows, *LOAD_NAMES)
    figure, grid = style.panels(
        study, 1 if rows else 0, absence if points else style.NOTHING_MEASURED, series=len(series)
    )
    for axes in grid:
        roofs = {int(row.cells["cores"]): (0.0, 0.0) for row in rows}
        for row in rows:
            own = (float(row.cells[name]) / 1e9 for name in ("peak_flops", "bandwidth_bytes_per_s"))
            roofs[int(row.cells["cores"])] = tuple(map(max, own, roofs[int(row.cells["cores"])]))  # type: ignore[assignment]
        xs = [float(row.cells["intensity"]) for row in rows] + [f / b for f, b in roofs.values()]
        ends = (
            2.0 ** math.floor(math.log2(min(xs)) - 1),
            2.0 ** math.ceil(math.log2(max(xs)) + 1),
        )
        entries = {}
        for index, (label, same) in enumerate(series.items()):
            best = max(same, key=lambda row: float(row.cells["flops"])).cells
            look: dict[str, Any] = style.curve(index) | {"linestyle": "none", "zorder": 3}
            entries[f"{label} ({_percent(float(best['throughput_share']))} of its roof)"] = (
                axes.plot(float(best["intensity"]), float(best["flops"]) / 1e9, **look)[0]
            )
        for index, (cores, (flops, bandwidth)) in enumerate(sorted(roofs.items())):
            axes.plot(
                [ends[0], flops / bandwidth, ends[1]],
                [ends[0] * bandwidth, flops, flops],
                color="0.35",
                linewidth=0.9,
            )
            name = f"{cores} core{'s' * (cores > 1)}"
            axes.annotate(
                name,
                (ends[1], flops),
                (-2 - 38 * (index % 2), 1.5),
                textcoords="offset points",
                ha="right",
                fontsize=6.5,
            )
        axes.set(xlabel="Intensity (operations a byte)", ylabel="GFLOP/s")
        axis.scale_x(axes, [ends[0] * 2**n for n in range(round(math.log2(ends[1] / ends[0])) + 1)])
        axes.set_xlim(ends)
        axes.margins(y=0.12)
        axis.decimal_log_y(axes)
        caption = "Replicas × threads, each at its best load. A multiply-add is two fp32 operations"
        style.legend_below(figure, entries, caption + cut)
    return figure
