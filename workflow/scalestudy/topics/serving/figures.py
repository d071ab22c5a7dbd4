"""The figures of a serving study: latency against load, the settings, threads, and the roofline."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from scalestudy.model.outline import LOAD_NAMES, Outline
from scalestudy.model.quantities import counted
from scalestudy.model.rows import Estimate, Point, Row
from scalestudy.render import axis, labels, marks, style
from scalestudy.store.tables import Table
from scalestudy.topics.serving.rows import (
    ROOFLINE,
    SERVING,
    SETTINGS,
    Goal,
    Performance,
    RooflineRow,
    ServingRow,
    SettingRow,
)

R = TypeVar("R", bound=Row)
_AXES = {
    "concurrency": "Concurrent clients",
    "rate": "Offered load (requests/s)",
    "threads": "Threads a replica",
    "replicas": "Replicas",
}
_GOALS: dict[Goal, str] = {
    "latency": "Median latency (ms)",
    "throughput": "Requests/s",
    "bounded_throughput": "Requests/s within the bound",
}
_MOST_MAPS = 12
_BOX: dict[str, Any] = marks.RING | {"marker": "s"}


def draw(study: Outline) -> None:
    _save(study, "latency", SERVING, _latency)
    _save(study, "threads", SERVING, _threads)
    _save(study, "settings", SETTINGS, _settings)
    _save(study, "roofline", ROOFLINE, _roofline)


def _save(
    study: Outline, name: str, table: Table[R], make: Callable[[Outline, list[R]], Figure]
) -> None:
    rows = table.read(study)
    with style.paper_style():
        style.save(make(study, rows), study.file(f"figures/{name}"))
    table.write_file(study.figure(name, "csv"), study.parameters, rows)


def _load_name(study: Outline) -> str:
    return next(name for name in LOAD_NAMES if name in study.parameters)


def _axis_label(study: Outline, name: str) -> str:
    shown = study.shown_name(name)
    return _AXES[name] if shown == name else shown


def _setting_label(study: Outline, point: Point, *apart_from: str) -> str:
    shape = ""
    if "threads" not in apart_from:
        shape = f"{point.get('replicas', 1)} × {point.get('threads', 1)}"
        apart_from = (*apart_from, "replicas", "threads")
    others = {name: point[name] for name in study.swept if name not in apart_from}
    return ", ".join(filter(None, [shape, labels.point_label(study, others)]))


def _by_label(
    study: Outline, rows: Iterable[R], *apart_from: str
) -> tuple[dict[str, list[R]], str]:
    found = defaultdict(list)
    for row in labels.in_order(study, rows):
        found[_setting_label(study, row.point, *apart_from)].append(row)
    shown, cut = marks.first(found.items(), "settings")
    return dict(shown), cut


def _curves(
    axes: Axes,
    series: dict[str, list[ServingRow]],
    parameter: str,
    estimate_of: Callable[[ServingRow], Estimate | None],
) -> dict[str, Any]:
    entries, drawn = {}, []
    for index, (label, rows) in enumerate(series.items()):
        rows = sorted(rows, key=lambda row: float(row.point[parameter]))
        xs, look = [float(row.point[parameter]) for row in rows], style.curve(index)
        heights, errors = marks.with_errors(map(estimate_of, rows))
        drawn += [height for height in heights if not math.isnan(height)]
        entries[label] = axes.errorbar(
            xs, heights, errors, capsize=2, elinewidth=0.8, **look
        ).lines[0]
        for at, height, row in zip(xs, heights, rows, strict=True):
            if row.oversubscribed:
                axes.plot(
                    at, height, markerfacecolor="white", zorder=3, label="Oversubscribed", **look
                )
            if row.overloaded:
                axes.plot(at, height, **_BOX)
            if row.generator_limited:
                axes.plot(at, height, **marks.RING)
    axis.keep_near(axes, drawn)
    return {label: line for label, line in entries.items() if label}


def _key(rows: list[ServingRow]) -> dict[str, Any]:
    key = {}
    if any(row.oversubscribed for row in rows):
        key["Oversubscribed"] = marks.hollow_mark()
    if any(row.overloaded for row in rows):
        key["Overloaded"] = Line2D([], [], **_BOX)
    if any(row.generator_limited for row in rows):
        key["The generator was the limit"] = Line2D([], [], **marks.RING)
    return key


def _milliseconds(percentile: str, row: Performance) -> Estimate | None:
    latency = row.latencies[percentile]
    return latency.times(1000) if latency else None


def _latency(study: Outline, rows: list[ServingRow]) -> Figure:
    assert study.serving
    known = [p for p in ("p50", "p95", "p99") if any(row.latencies[p] for row in rows)]
    figure, grid = style.panels(study, len(known), style.NOTHING_MEASURED, sharex=True, sharey=True)
    load, bound_s, entries = _load_name(study), study.serving.latency_bound_s, {}
    series, cut = _by_label(study, rows, load)
    for axes, percentile in zip(grid, known, strict=True):
        entries = _curves(axes, series, load, partial(_milliseconds, percentile))
        axes.set(xlabel=_axis_label(study, load), title=percentile)
        axis.scale_x(axes, sorted({float(row.point[load]) for row in rows}), most_ticks=7)
        if bound_s and percentile == study.serving.percentile:
            axes.axhline(bound_s * 1000, **style.IDEAL_LINE)
    if grid:
        axis.decimal_log_y(grid[0])
        style.label_left(grid, "Latency (ms)")
        if bound_s and study.serving.percentile in known:
            entries["Latency bound"] = Line2D([], [], **style.IDEAL_LINE)
        medians = (row.latency_p50_s for row in rows)
        error_bars = marks.about_error_bars((row.repetitions for row in rows), medians)
        caption = f"Replicas × threads. {error_bars}"
        if any(row.latencies[known[-1]] is None for row in rows):
            caption += ". A point is missing where too few requests were answered"
        style.legend_below(figure, entries | _key(rows), caption + cut)
    return figure


def _threads(study: Outline, points: list[ServingRow]) -> Figure:
    rows = [row for row in points if row.speedup]
    series, cut = _by_label(study, rows, "threads")
    figure, grid = style.panels(
        study, 1 if rows else 0, "No setting was measured at two thread counts", series=len(series)
    )
    for axes in grid:
        entries = _curves(axes, series, "threads", lambda row: row.speedup)
        xs = sorted({float(row.threads) for row in rows})
        ideal = axes.plot([xs[0], xs[-1]], [1, xs[-1] / xs[0]], **style.IDEAL_LINE)[0]
        of = "median latency" if "rate" in study.parameters else "throughput"
        axes.set(xlabel=_axis_label(study, "threads"), ylabel=f"Speedup in {of}")
        axis.scale_both(axes, xs, "speedup")
        entries |= {"Ideal linear scaling": ideal} | _key(rows)
        caption = marks.about_error_bars((r.repetitions for r in rows), (r.speedup for r in rows))
        style.legend_below(figure, entries, caption + cut)
    return figure


def _settings(study: Outline, rows: list[SettingRow]) -> Figure:
    maps = defaultdict(list)
    for row in labels.in_order(study, rows):
        others = _setting_label(study, row.point, "replicas", "threads", *LOAD_NAMES)
        maps[others, row.goal].append(row)
    shown, cut = marks.first(maps.items(), "maps", _MOST_MAPS)
    figure, grid = style.panels(study, len(shown), style.NOTHING_MEASURED)
    for axes, ((others, goal), settings) in zip(grid, shown, strict=True):
        title, load = _GOALS[goal], _load_name(study)
        if goal != "bounded_throughput" and len({row.point[load] for row in settings}) == 1:
            others = ", ".join(
                filter(None, [labels.point_label(study, {load: settings[0].point[load]}), others])
            )
        axes.set_title("\n".join([title, *textwrap.wrap(others, 32)]))
        _heat_map(study, axes, settings, rows)
    if grid:
        key = "Darker is better. Bold: the best, or tied with it."
        if any(row.oversubscribed for row in rows):
            key += " *: oversubscribed."
        style.legend_below(figure, {}, key + cut)
    return figure


def _heat_map(study: Outline, axes: Axes, rows: list[SettingRow], every: list[SettingRow]) -> None:
    replicas, threads = sorted({r.replicas for r in every}), sorted({r.threads for r in every})
    merits = np.full((len(replicas), len(threads)), np.nan)
    for row in rows:
        y, x = replicas.index(row.replicas), threads.index(row.threads)
        merits[y, x] = 1 / (1 + row.behind)
        shown = _milliseconds("p50", row) if row.goal == "latency" else row.requests_per_s
        text = labels.rough(shown.value) if shown else ""
        axes.text(
            x + 0.5,
            y + 0.5,
            text + ("*" if row.oversubscribed else ""),
            ha="center",
            va="center",
            color="white" if merits[y, x] > 0.6 else "0.1",
            fontsize=8 if len(threads) < 5 else 5.5,
            fontweight="bold" if row.verdict == "tie" or row.rank == 1 else "normal",
        )
    axes.pcolormesh(merits, cmap="Blues", vmin=0, vmax=1.1, edgecolors="white", linewidth=1)
    axes.set_xticks(np.arange(len(threads)) + 0.5, list(map(str, threads)))
    axes.set_yticks(np.arange(len(replicas)) + 0.5, list(map(str, replicas)))
    axes.set(xlabel=_axis_label(study, "threads"), ylabel=_axis_label(study, "replicas"))
    axes.grid(visible=False)


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def _roofline(study: Outline, points: list[RooflineRow]) -> Figure:
    rows = [row for row in points if row.flops]
    absence = "No roofline: a request's operations and bytes, or the machine's peaks, are unknown"
    series, cut = _by_label(study, rows, *LOAD_NAMES)
    figure, grid = style.panels(
        study, 1 if rows else 0, absence if points else style.NOTHING_MEASURED, series=len(series)
    )
    for axes in grid:
        roofs: dict[int, tuple[float, float]] = {}  # by cores: GFLOP/s and GB/s
        for row in rows:
            flops, bandwidth = roofs.get(row.cores, (0, 0))
            roofs[row.cores] = (
                max(flops, (row.peak_flops or 0) / 1e9),
                max(bandwidth, (row.bandwidth_bytes_per_s or 0) / 1e9),
            )
        xs = marks.heights(row.intensity for row in rows) + [f / b for f, b in roofs.values()]
        ends = (
            2.0 ** math.floor(math.log2(min(xs)) - 1),
            2.0 ** math.ceil(math.log2(max(xs)) + 1),
        )
        entries = {}
        for index, (label, same) in enumerate(series.items()):
            best = max(same, key=lambda row: row.flops or 0)
            assert best.flops and best.intensity and best.throughput_share
            look: dict[str, Any] = style.curve(index) | {"linestyle": "none", "zorder": 3}
            (mark,) = axes.plot(best.intensity, best.flops / 1e9, **look)
            entries[f"{label} ({_percent(best.throughput_share)} of its roof)"] = mark
        for index, (cores, (flops, bandwidth)) in enumerate(sorted(roofs.items())):
            axes.plot(
                [ends[0], flops / bandwidth, ends[1]],
                [ends[0] * bandwidth, flops, flops],
                color="0.35",
                linewidth=0.9,
            )
            name = counted(cores, "core")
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
