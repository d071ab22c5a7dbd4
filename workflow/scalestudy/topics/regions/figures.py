"""The figures of a study's profiles: time by region, the top regions' models, and the factors."""

import heapq
import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from scalestudy.model import formulas, paths
from scalestudy.model.outline import Outline
from scalestudy.model.rows import Point, Row
from scalestudy.render import axis, labels, marks, style
from scalestudy.store.tables import Table
from scalestudy.topics.regions.rows import (
    BREAKDOWN,
    MODELS,
    REGIONS,
    BreakdownRow,
    ModelRow,
    RegionRow,
)
from scalestudy.topics.regions.timed_steps import timed_steps
from scalestudy.topics.regions.wholes import Whole, unit_for, wholes_of

R = TypeVar("R", bound=Row)
_MOST_STACKED = 9
_MOST_MODELS = 6
_MOST_PANELS = 12
_PRODUCT = "Their product"
_FACTORS: dict[str, Callable[[BreakdownRow], float | None]] = {
    "Load balance": lambda row: row.load_balance,
    "Communication efficiency": lambda row: row.communication_efficiency,
    "Computation scaling": lambda row: row.computation_scaling,
    _PRODUCT: lambda row: row.efficiency,
}
_DURATION: dict[str, Any] = {
    "linestyle": "none",
    "marker": "D",
    "markersize": 4.5,
    "color": "0.1",
    "markeredgecolor": "white",
    "markeredgewidth": 0.6,
}
_TIMED: dict[str, Any] = _DURATION | {
    "marker": "o",
    "markerfacecolor": "white",
    "markeredgecolor": "0.1",
    "markeredgewidth": 1,
}
_CAPTIONS: dict[str, Callable[[Whole], bool]] = {
    "Threads or GPUs work at the same time, so a bar can be longer than the duration": (
        lambda whole: whole.overlaps
    ),
    "Where a bar is below the duration, the rest of the time is in no region": lambda whole: (
        whole.has_gaps
    ),
    "Some timers hold others, so they stand side by side and do not add up": lambda whole: (
        whole.timers_nest
    ),
}


@dataclass(frozen=True, kw_only=True)
class _Layer(Row):
    path: str  # empty for all other regions
    mean_time_s: float
    run_time_s: float
    timed_step_s: float | None


@dataclass(frozen=True, kw_only=True)
class _Modelled(ModelRow):
    """A region's time at one point, beside its model."""

    time_s: float


_LAYERS = Table("figures/regions.csv", _Layer)
_MODELLED = Table(
    "figures/models.csv", _Modelled, ("path", "time_s", "formula", "status", "target"), ()
)


def draw(study: Outline) -> None:
    regions, factors = REGIONS.read(study), BREAKDOWN.read(study)
    wholes = wholes_of(study, regions)
    layers = _layers(regions, wholes, timed_steps(study))
    with style.paper_style():
        style.save(_stacks(study, layers, wholes.values()), study.file("figures/regions"))
        style.save(_breakdown(study, factors), study.file("figures/breakdown"))
    _LAYERS.write(study, layers)
    BREAKDOWN.write_file(study.figure("breakdown", "csv"), study.parameters, factors)


def draw_models(study: Outline) -> None:
    models = [model for model in MODELS.read(study) if model.is_exclusive]
    ranked = sorted(models, key=lambda model: model.rank)
    top = list(dict.fromkeys(model.path for model in ranked))[:_MOST_MODELS]
    regions = REGIONS.read(study)
    drawn = [
        _Modelled(**vars(replace(model, point=region.point)), time_s=region.time_s)
        for model in models
        if model.path in top
        for region in regions
        if region.path == model.path and _is_of(region, model)
    ]
    wholes = wholes_of(study, regions).values()
    label = "Time" if any(whole.timers_nest for whole in wholes) else "Exclusive time"
    label += " per step (s)" if _are_steps(wholes) else " (s)"
    with style.paper_style():
        style.save(_models(study, top, drawn, label), study.file("figures/models"))
    _MODELLED.write(study, drawn)


def _is_of(region: RegionRow, model: ModelRow) -> bool:
    return all(text in ("", region.point[name]) for name, text in model.point.items())


def short_names(chosen: Iterable[str], width: int = 44) -> dict[str, str]:
    """Each region's own name, after as many of its ancestors' as tell it from the others."""
    names = {path: [_cut(name, width) for name in paths.split(path)] for path in chosen}
    short = {}
    for number, (path, steps) in enumerate(names.items(), start=1):
        twins = [other for key, other in names.items() if key != path and other[-1] == steps[-1]]
        apart = [name for name in steps[:-1] if all(name not in twin for twin in twins)]
        telling = f" in {apart[-1]}" if apart else f" ({number})"
        short[path] = steps[-1] + (telling if twins else "")
    return short


def _cut(name: str, width: int) -> str:
    name = name.removeprefix("autograd::engine::evaluate_function: ").removeprefix("void ")
    return name if len(name) <= width else f"{name[: width - 1]}…"


def _by_series(study: Outline, rows: list[R]) -> tuple[list[tuple[str, list[R]]], str]:
    """As many as get a panel, and what to say of the rest."""
    series = labels.by_series(study, rows)
    shown = [(labels.series_label(study, key), rows) for key, rows in series.items()][:_MOST_PANELS]
    left_out = f"The first {len(shown)} of {len(series)} series"
    return shown, left_out if len(shown) < len(series) else ""


def _layers(
    regions: list[RegionRow], wholes: dict[Point, Whole], timed: dict[Point, float]
) -> list[_Layer]:
    """Means over ranks, since the largest times of several regions do not add up."""
    points: dict[Point, dict[str, float]] = defaultdict(dict)
    for region in regions:
        points[region.point][region.path] = region.mean_time_s
    shares: dict[str, float] = {}
    for times in points.values():
        total = sum(times.values()) or 1
        shares |= {p: max(time / total, shares.get(p, 0)) for p, time in times.items() if time > 0}
    timers_nest = any(whole.timers_nest for whole in wholes.values())
    top = heapq.nlargest(_MOST_STACKED, shares, key=shares.__getitem__)
    layers = []
    for point, times in points.items():
        whole, stack = wholes[point], {path: times.get(path, 0) for path in top}
        if not timers_nest:
            stack[""] = max(whole.regions_s - sum(stack.values()), 0)
        layers += [
            _Layer(
                point=point,
                path=path,
                mean_time_s=time,
                run_time_s=whole.run_time_s,
                timed_step_s=timed.get(point) if whole.is_a_step else None,
            )
            for path, time in stack.items()
        ]
    return layers


def _stacks(study: Outline, rows: list[_Layer], wholes: Collection[Whole]) -> Figure:
    series, left_out = _by_series(study, rows)
    figure, panels = style.panels(study, len(series), "No profile was read", sharey=True)
    names = short_names(dict.fromkeys(r.path for r in rows if r.path))
    unit, size = unit_for(max((whole.regions_s for whole in wholes), default=0))
    timers_nest, per_step = any(whole.timers_nest for whole in wholes), _are_steps(wholes)
    entries: dict[str, Any] = {}
    for axes, (title, members) in zip(panels, series, strict=True):
        points = {row.point.scaled: row for row in members}
        floor, xs = np.zeros(len(points)), np.arange(len(points))
        drawn_paths = dict.fromkeys(row.path for row in members)
        for index, path in enumerate(drawn_paths):
            times = [row.mean_time_s / size for row in members if row.path == path]
            look = style.bar(index) if path else {"color": "0.85", "linewidth": 0.4}
            if timers_nest:  # a stack would count the same time again and again
                width = 0.8 / len(drawn_paths)
                beside = xs - 0.4 + (index + 0.5) * width
                entries[names[path]] = axes.bar(beside, times, width, **look)
                continue
            drawn = axes.bar(xs, times, 0.7, floor, **look)
            if path or max(times) > 1e-9 * floor.max():
                entries[names.get(path, "All other regions")] = drawn
            floor = floor + times
        if any(whole.overlaps or whole.has_gaps for whole in wholes):
            label = "Duration of a profiled step" if per_step else "Duration of the profile"
            durations = [row.run_time_s / size for row in points.values()]
            (entries[label],) = axes.plot(xs, durations, **_DURATION)
        entries |= mark_timed_steps(axes, [row.timed_step_s for row in points.values()], size)
        axes.set(title=textwrap.fill(title, 34), xlabel=study.x_label)
        axis.name_points(axes, [study.shown_value(study.scale, point) for point in points])
        axes.use_sticky_edges = False
        axes.grid(visible=False, axis="x")
        axis.plain_ticks(axes.yaxis)
    if panels:
        panels[0].set_ylim(0, None)
    label = f"Exclusive time ({unit}), mean of ranks"
    if per_step:
        label = f"Exclusive time per profiled step\n({unit}), mean of ranks"
    style.label_left(panels, f"Time ({unit})" if timers_nest else label)
    captions = [text for text, holds in _CAPTIONS.items() if any(map(holds, wholes))]
    entries = entries if timers_nest else dict(reversed(entries.items()))
    style.legend_below(figure, entries, "\n".join([*captions, left_out]))
    return figure


def _are_steps(wholes: Collection[Whole]) -> bool:
    return bool(wholes) and all(whole.is_a_step for whole in wholes)


def mark_timed_steps(axes: Axes, steps_s: list[float | None], unit_s: float) -> dict[str, Any]:
    """Beside bars of profiled steps, which the profiler slows. Gives the legend's entry."""
    if not any(steps_s):
        return {}
    heights = [seconds / unit_s if seconds else np.nan for seconds in steps_s]
    (drawn,) = axes.plot(range(len(heights)), heights, **_TIMED)
    return {"Duration of a step without the profiler": drawn}


def _breakdown(study: Outline, rows: list[BreakdownRow]) -> Figure:
    series, left_out = _by_series(study, [row for row in rows if row.load_balance is not None])
    figure, panels = style.panels(
        study, len(series), "No profile tells the ranks apart", sharey=True
    )
    entries, highest = {}, 1.0
    for axes, (title, members) in zip(panels, series, strict=True):
        points = [row.point.scaled for row in members]
        xs: list[Any] = list(map(float, points)) if study.kind.is_numeric else points
        for index, (label, factor) in enumerate(_FACTORS.items()):
            if factor(members[0]) is not None:
                look = style.curve(index)
                if label == _PRODUCT:
                    look["color"] = "0.1"
                if not study.kind.is_numeric:
                    look["linestyle"] = "none"
                heights = marks.heights(map(factor, members))
                entries[label] = axes.plot(xs, heights, **look)[0]
                highest = max(highest, *heights)
        if study.kind.is_numeric:
            axis.scale_x(axes, xs)
        else:
            axis.name_points(axes, [study.shown_value(study.scale, point) for point in points])
        axes.axhline(1, **style.IDEAL_LINE)
        axes.set(title=textwrap.fill(title, 34), xlabel=study.x_label)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if panels:
        panels[0].set_ylim(0, 1.08 * highest)
    style.label_left(panels, "Factors of efficiency")
    style.legend_below(figure, entries, left_out)
    return figure


def _models(study: Outline, top: list[str], rows: list[_Modelled], y_label: str) -> Figure:
    figure, panels = style.panels(study, len(top), "No profile was read")
    order, entries = list(labels.by_series(study, rows)), {}
    for axes, (path, name) in zip(panels, short_names(top, 30).items(), strict=True):
        series = labels.by_series(study, [row for row in rows if row.path == path])
        reach: set[float] = set()
        for key, members in series.items():
            model, look = members[0], style.curve(order.index(key))
            xs = [row.point.size for row in members]
            point = {name: float(model.point[name]) for name in study.modelled[1:]}
            times = [row.time_s for row in members]
            target = model.target if model.holds_onward else xs[-1]
            drawn = plot_model(axes, model.formula, study.scale, point, (xs, times), target, look)
            entries[labels.series_label(study, key) or "Measured"] = drawn
            reach |= {*xs, target}
        doubts = sorted({members[0].status for members in series.values()} - {"ok"})
        texts = {members[0].formula for members in series.values()}
        formula = formulas.rounded(texts.pop() or "") if len(texts) == 1 else ""
        about = textwrap.wrap(formula, 36)
        if doubts:
            about.append(f"({', '.join(doubts).replace('_', ' ')})")
        axes.set_title("\n".join([*textwrap.wrap(name, 34), *about]), fontsize=7.5)
        axis.scale_x(axes, sorted(reach), most_ticks=5)
        axes.set_xlabel(study.x_label)
        scale_times(axes)
    style.label_left(panels, y_label)
    caption = "Lines: the models, dotted beyond the measurements"
    style.legend_below(figure, entries, caption if any(row.formula for row in rows) else "")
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
