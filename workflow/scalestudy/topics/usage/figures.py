"""The figures of what runs used: over time, by point, and against the request."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from scalestudy.model.outline import Outline
from scalestudy.render import axis, labels, marks, style
from scalestudy.store.tables import POINT_USAGE_TABLE, REQUESTS_TABLE, TIMELINE_TABLE, Row, Table

_NOTHING = "No run has been sampled"
_MOST_POINTS = 24
_OVER_TIME = {
    "cpu_cores": "CPU (cores)",
    "memory_bytes": "Memory",
    "gpu_utilization": "GPU utilization",
    "gpu_memory_bytes": "GPU memory",
}
_BY_POINT = {
    "cpu_efficiency": "CPU efficiency",
    "peak_memory_bytes": "Peak memory",
    "gpu_utilization": "GPU utilization",
    "peak_gpu_memory_bytes": "Peak memory of a GPU",
}
_USED_AND_REQUESTED = {
    "Memory of a node": ("peak_node_memory_bytes", "requested_node_memory_bytes"),
    "Time (s)": ("wall_time_s", "requested_time_s"),
    "Cores": ("used_cores", "cores"),
}


def draw(study: Outline) -> None:
    points = study.read(POINT_USAGE_TABLE)
    steps = study.read(TIMELINE_TABLE)
    advice = study.read(REQUESTS_TABLE)
    points = _with_advice(points, advice)
    shown = len({step.cells["run_id"] for step in steps})
    which = f"One run each of {shown} of the {len(points)} points" * (0 < shown < len(points))
    draw_timeline(study, steps, study.file("figures/timeline"), which)
    with style.paper_style():
        style.save(_by_point(study, points), study.file("figures/usage"))
        style.save(_requested(study, points), study.file("figures/requested"))
    drawn = Table(
        tuple(name for pair in _USED_AND_REQUESTED.values() for name in pair),
        ("recommended_node_memory_bytes", "recommended_time_s"),
    )
    drawn.write(study.figure("requested", "csv"), study.parameters, points)


def _with_advice(points: list[Row], advice: list[Row]) -> list[Row]:
    recommended = {
        tuple(row.parameters.values()): {
            "recommended_node_memory_bytes": int(row.cells["mem_mib"]) * 2**20,
            "recommended_time_s": row.cells["time_s"],
        }
        for row in advice
        if row.cells["mem_mib"]
    }
    return [
        Row(p.parameters, {**p.cells, **recommended.get(tuple(p.parameters.values()), {})})
        for p in points
    ]


def draw_timeline(study: Outline, steps: list[Row], stem: Path, caption: str = "") -> None:
    with style.paper_style():
        style.save(_timeline(study, steps, caption), stem)


def _known(rows: list[Row], titles: dict[str, str]) -> dict[str, str]:
    return {
        n: title for n, title in titles.items() if any(r.cells.get(n) is not None for r in rows)
    }


def _unit(rows: list[Row], *columns: str) -> tuple[float, str]:
    """What to divide by, and what to put after the axis's label."""
    if not columns[0].endswith("_bytes"):
        return 1, ""
    largest = max(float(row.cells.get(column) or 0) for row in rows for column in columns)
    return (2**30, " (GiB)") if largest >= 2**32 else (2**20, " (MiB)")


def _numbers(rows: list[Row], column: str, unit: float = 1) -> list[float]:
    cells = (row.cells.get(column) for row in rows)
    return [float("nan" if cell is None else cell) / unit for cell in cells]


def _finish(axes: Axes, column: str, label: str) -> None:
    is_share = column.endswith(("efficiency", "utilization"))
    axes.set_ylabel(label)
    axis.from_zero(axes, least_top=is_share or column == "cpu_cores")
    if is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _timeline(study: Outline, steps: list[Row], caption: str) -> Figure:
    runs, shown = defaultdict(list), _known(steps, _OVER_TIME)
    for step in steps:
        runs[labels.swept(study, step)].append(step)
    figure, grid = style.panels(study, len(shown), _NOTHING, stacked=True, sharex=True)
    entries = {}
    for axes, (column, title) in zip(grid, shown.items(), strict=True):
        unit, suffix = _unit(steps, column)
        for index, (label, rows) in enumerate(runs.items()):
            times, heights = [0, *_numbers(rows, "time_s")], _numbers(rows, column, unit)
            look: dict[str, Any] = style.curve(index) | {
                "markevery": [len(heights)],
                "drawstyle": "steps-pre",
            }
            (entries[label],) = axes.plot(times, heights[:1] + heights, **look)
            timed = [i for i, row in enumerate(rows) if row.cells["is_timed"] in ("true", True)]
            if timed:
                axes.axvline(times[timed[0]], color=look["color"], linestyle=":", linewidth=0.9)
        _finish(axes, column, title + suffix)
    if grid:
        grid[-1].set(xlabel="Time since the start (s)", xlim=(0, None))
        figure.align_ylabels()
    if any(step.cells["is_timed"] in ("true", True) for step in steps):
        entries["Timing begins"] = Line2D([], [], color="0.35", linestyle=":", linewidth=0.9)
    style.legend_below(figure, entries, caption)
    return figure


def _by_point(study: Outline, points: list[Row]) -> Figure:
    shown = _known(points, _BY_POINT)
    series, cut = marks.first(marks.drawn_series(study, points))
    figure, grid = style.panels(study, len(shown), _NOTHING)
    groups = list(dict.fromkeys(row.parameters[study.scale] for row in points))
    place: Any = groups.index if study.scaling == "compare" else float
    entries, key = {}, {}
    for axes, (column, title) in zip(grid, shown.items(), strict=True):
        unit, suffix = _unit(points, column)
        for index, own in enumerate(series):
            xs, look = [place(row.parameters[study.scale]) for row in own.rows], style.curve(index)
            if study.scaling == "compare":
                look["linestyle"] = "none"
                xs = [x + marks.shift(index, len(series)) for x in xs]
            (entries[own.label],) = axes.plot(xs, _numbers(own.rows, column, unit), **look)
            if column == "peak_memory_bytes" and _known(own.rows, {f"slurm_{column}": ""}):
                cross: dict[str, Any] = {"marker": "x", "linestyle": "none", "markeredgewidth": 1}
                axes.plot(xs, _numbers(own.rows, f"slurm_{column}", unit), **look | cross)
                key["Slurm's sampled peak, with Snakemake"] = Line2D(
                    [], [], color="0.35", markersize=4, **cross
                )
        if study.scaling == "compare":
            axis.name_points(axes, [study.shown_value(study.scale, group) for group in groups])
            axes.set_xlim(-0.5, len(groups) - 0.5)
        else:
            axis.scale_x(axes, sorted(map(float, groups)))
        axes.set_xlabel(study.x_label)
        _finish(axes, column, title + suffix)
    style.legend_below(figure, {label: line for label, line in entries.items() if label} | key, cut)
    return figure


def _requested(study: Outline, points: list[Row]) -> Figure:
    ordered = (row for own in labels.by_series(study, points).values() for row in own)
    rows, cut = marks.first(ordered, "points", _MOST_POINTS)
    shown = {
        title: pair
        for title, pair in _USED_AND_REQUESTED.items()
        if len(_known(rows, dict.fromkeys(pair, ""))) == 2
    }
    figure, grid = style.panels(study, len(shown), _NOTHING, sharey=True)
    entries: dict[str, Any] = {}
    for axes, (title, (used, requested)) in zip(grid, shown.items(), strict=True):
        (unit, suffix), places = _unit(rows, used, requested), range(len(rows))
        entries["Requested"] = axes.barh(places, _numbers(rows, requested, unit), 0.7, color="0.82")
        entries["Used"] = axes.barh(places, _numbers(rows, used, unit), 0.4, color=style.colour(0))
        if requested.startswith("requested_"):
            advice = _numbers(rows, requested.replace("requested", "recommended"), unit)
            ticks = axes.plot(advice, places, "|", color="0.1", markersize=9, markeredgewidth=1.3)
            entries["Recommended, with the launch"] = ticks[0]
        axes.set_yticks(places, [labels.swept(study, row)[:40] for row in rows])
        axes.set(xlabel=title + suffix, ylim=(len(rows) - 0.4, -0.6))
        axes.grid(visible=False, axis="y")
        axis.plain_ticks(axes.xaxis)
    if grid and (place := grid[0].get_subplotspec()):
        figure.set_figheight(place.get_geometry()[0] * (0.7 + 0.19 * len(rows)) + 0.3)
    style.legend_below(figure, entries, cut)
    return figure
