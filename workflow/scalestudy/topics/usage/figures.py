"""The figures of what runs used: over time, by point, and against the request."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from scalestudy.model.outline import Outline
from scalestudy.render import axis, chart, labels, marks, style
from scalestudy.store.tables import Table
from scalestudy.topics.usage.rows import (
    POINT_USAGE,
    REQUESTS,
    TIMELINE,
    PointUsageRow,
    TimelineRow,
)

R = TypeVar("R")
_NOTHING = "No run has been sampled"
_MOST_POINTS = 24


@dataclass(frozen=True, kw_only=True)
class _AdvisedRow(PointUsageRow):
    recommended_node_memory_bytes: int | None
    recommended_time_s: int | None


_REQUESTED = Table(
    "figures/requested.csv",
    _AdvisedRow,
    (
        *("peak_node_memory_bytes", "requested_node_memory_bytes"),
        *("wall_time_s", "requested_time_s", "used_cores", "cores"),
    ),
    ("recommended_node_memory_bytes", "recommended_time_s"),
)


@dataclass(frozen=True)
class _Panel(Generic[R]):
    title: str
    of: Callable[[R], float | None]
    is_bytes: bool = False
    is_share: bool = False
    least_top: float = 0
    beside: Callable[[R], float | None] = lambda _: None  # Slurm's figure, or the request
    advised: Callable[[R], float | None] | None = None

    def unit(self, numbers: Iterable[float | None]) -> tuple[float, str]:
        """What to divide by, and the axis's label."""
        if not self.is_bytes:
            return 1, self.title
        is_large = max(number or 0 for number in numbers) >= 2**32
        return (2**30, f"{self.title} (GiB)") if is_large else (2**20, f"{self.title} (MiB)")

    def finish(self, axes: Axes, label: str) -> None:
        axes.set_ylabel(label)
        axis.from_zero(axes, least_top=1 if self.is_share else self.least_top)
        if self.is_share:
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


_OVER_TIME: list[_Panel[TimelineRow]] = [
    _Panel("CPU (cores)", lambda row: row.cpu_cores, least_top=1),
    _Panel("Memory", lambda row: row.memory_bytes, is_bytes=True),
    _Panel("GPU utilization", lambda row: row.gpu_utilization, is_share=True),
    _Panel("GPU memory", lambda row: row.gpu_memory_bytes, is_bytes=True),
]
_BY_POINT: list[_Panel[_AdvisedRow]] = [
    _Panel("CPU efficiency", lambda row: row.cpu_efficiency, is_share=True),
    _Panel(
        "Peak memory",
        lambda row: row.peak_memory_bytes,
        is_bytes=True,
        beside=lambda row: row.slurm_peak_memory_bytes,
    ),
    _Panel("GPU utilization", lambda row: row.gpu_utilization, is_share=True),
    _Panel("Peak memory of a GPU", lambda row: row.peak_gpu_memory_bytes, is_bytes=True),
]
_USED_AND_REQUESTED: list[_Panel[_AdvisedRow]] = [
    _Panel(
        "Memory of a node",
        lambda row: row.peak_node_memory_bytes,
        is_bytes=True,
        beside=lambda row: row.requested_node_memory_bytes,
        advised=lambda row: row.recommended_node_memory_bytes,
    ),
    _Panel(
        "Time (s)",
        lambda row: row.wall_time_s,
        beside=lambda row: row.requested_time_s,
        advised=lambda row: row.recommended_time_s,
    ),
    _Panel("Cores", lambda row: row.used_cores, beside=lambda row: row.cores),
]


def draw(study: Outline) -> None:
    points, steps = _with_advice(study), TIMELINE.read(study)
    shown = len({step.run_id for step in steps})
    which = f"One run each of {shown} of the {len(points)} points" if shown < len(points) else ""
    with style.paper_style():
        style.save(_timeline(study, steps, which if shown else ""), study.file("figures/timeline"))
        style.save(_by_point(study, points), study.file("figures/usage"))
        style.save(_requested(study, points), study.file("figures/requested"))
    _REQUESTED.write(study, points)


def _with_advice(study: Outline) -> list[_AdvisedRow]:
    requests = REQUESTS.read(study)
    memories = {row.point: row.mem_mib * 2**20 for row in requests if row.mem_mib}
    times = {row.point: row.time_s for row in requests}
    return [
        _AdvisedRow(
            **vars(row),
            recommended_node_memory_bytes=memories.get(row.point),
            recommended_time_s=times.get(row.point),
        )
        for row in POINT_USAGE.read(study)
    ]


def draw_timeline(study: Outline, steps: list[TimelineRow], stem: Path) -> None:
    with style.paper_style():
        style.save(_timeline(study, steps, ""), stem, for_the_report=False)


def _is_known(rows: Iterable[R], of: Callable[[R], float | None]) -> bool:
    return any(of(row) is not None for row in rows)


def _numbers(rows: Sequence[R], of: Callable[[R], float | None], unit: float) -> list[float]:
    return [height / unit for height in marks.heights(map(of, rows))]


def _timeline(study: Outline, steps: list[TimelineRow], caption: str) -> Figure:
    runs, shown = defaultdict(list), [panel for panel in _OVER_TIME if _is_known(steps, panel.of)]
    for step in steps:
        runs[labels.swept(study, step.point)].append(step)
    figure, grid = style.panels(study, len(shown), _NOTHING, stacked=True, sharex=True)
    entries = {}
    for axes, panel in zip(grid, shown, strict=True):
        unit, title = panel.unit(map(panel.of, steps))
        for index, (label, rows) in enumerate(runs.items()):
            times, heights = [0, *(row.time_s for row in rows)], _numbers(rows, panel.of, unit)
            look = style.curve(index)
            look.update(markevery=[len(heights)], drawstyle="steps-pre")
            (entries[label],) = axes.plot(times, heights[:1] + heights, **look)
            if timed := [i for i, row in enumerate(rows) if row.is_timed]:
                axes.axvline(times[timed[0]], color=look["color"], linestyle=":", linewidth=0.9)
        panel.finish(axes, title)
    if grid:
        grid[-1].set(xlabel="Time since the start (s)", xlim=(0, None))
        figure.align_ylabels()
    if any(step.is_timed for step in steps):
        entries["Timing begins"] = Line2D([], [], color="0.35", linestyle=":", linewidth=0.9)
    style.legend_below(figure, entries, caption)
    return figure


def _by_point(study: Outline, points: list[_AdvisedRow]) -> Figure:
    shown = [panel for panel in _BY_POINT if _is_known(points, panel.of)]
    series, cut = marks.first(marks.drawn_series(study, points))
    figure, grid = style.panels(study, len(shown), _NOTHING)
    groups = list(dict.fromkeys(row.point.scaled for row in points))
    entries, key = {}, {}
    for axes, panel in zip(grid, shown, strict=True):
        unit, title = panel.unit(map(panel.of, points))
        for index, drawn in enumerate(series):
            look = style.curve(index)
            if study.kind.is_numeric:
                xs = [row.point.size for row in drawn.rows]
            else:
                aside, look["linestyle"] = marks.shift(index, len(series)), "none"
                xs = [groups.index(row.point.scaled) + aside for row in drawn.rows]
            (entries[drawn.label],) = axes.plot(xs, _numbers(drawn.rows, panel.of, unit), **look)
            if _is_known(drawn.rows, panel.beside):
                cross: dict[str, Any] = {"marker": "x", "linestyle": "none", "markeredgewidth": 1}
                (line,) = axes.plot(xs, _numbers(drawn.rows, panel.beside, unit), **look | cross)
                chart.name_points(line, ["Slurm's sampled peak"], series=drawn.label)
                key["Slurm's sampled peak, with Snakemake"] = Line2D(
                    [], [], color="0.35", markersize=4, **cross
                )
        if study.kind.is_numeric:
            axis.scale_x(axes, sorted(map(float, groups)))
        else:
            axis.name_points(axes, [study.shown_value(study.scale, group) for group in groups])
            axes.set_xlim(-0.5, len(groups) - 0.5)
        axes.set_xlabel(study.x_label)
        panel.finish(axes, title)
    style.legend_below(figure, {label: line for label, line in entries.items() if label} | key, cut)
    return figure


def _requested(study: Outline, points: list[_AdvisedRow]) -> Figure:
    rows, cut = marks.first(labels.in_order(study, points), "points", _MOST_POINTS)
    shown = [p for p in _USED_AND_REQUESTED if _is_known(rows, p.of) and _is_known(rows, p.beside)]
    figure, grid = style.panels(study, len(shown), _NOTHING, sharey=True)
    entries: dict[str, Any] = {}
    for axes, panel in zip(grid, shown, strict=True):
        unit, title = panel.unit([*map(panel.of, rows), *map(panel.beside, rows)])
        places, used = range(len(rows)), _numbers(rows, panel.of, unit)
        requested = _numbers(rows, panel.beside, unit)
        entries["Requested"] = axes.barh(places, requested, 0.7, color="0.82")
        entries["Used"] = axes.barh(places, used, 0.4, color=style.colour(0))
        if panel.advised:
            advice = _numbers(rows, panel.advised, unit)
            ticks = axes.plot(advice, places, "|", color="0.1", markersize=9, markeredgewidth=1.3)
            entries["Recommended, with the launch"] = ticks[0]
        axes.set_yticks(places, [labels.swept(study, row.point)[:40] for row in rows])
        chart.name_places(axes.yaxis, (labels.swept(study, row.point) for row in rows))
        axes.set(xlabel=title, ylim=(len(rows) - 0.4, -0.6))
        axes.grid(visible=False, axis="y")
        axis.plain_ticks(axes.xaxis)
    if grid and (place := grid[0].get_subplotspec()):
        figure.set_figheight(place.get_geometry()[0] * (0.7 + 0.19 * len(rows)) + 0.3)
    style.legend_below(figure, entries, cut)
    return figure
