"""The speedup, efficiency and metric figures of a study, from its scaling.csv."""

import itertools
import math
from collections import defaultdict
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, PercentFormatter

from scalestudy.report import style
from scalestudy.study.outline import FIGURES, StudyPlan
from scalestudy.study.tables import SCALING_TABLE, Row, Table

Series = dict[tuple[str, ...], list[Row]]
Entry = tuple[Any, str]  # of the legend: what was drawn, and its label

_COLUMN = {"speedup": "speedup", "efficiency": "efficiency", "metric": "value"}
_MOST_TICKS = 10


def draw(study: StudyPlan) -> None:
    rows = SCALING_TABLE.read(study.scaling_csv, study.parameters)
    for name in FIGURES[study.scaling]:
        column = _COLUMN[name]
        with style.paper_style():
            style.save(make_figure(study, rows, name), study.figure(name, "csv").with_suffix(""))
        context = ("unit",) if name == "metric" else ("ideal", "baseline", "baseline_value", "unit")
        drawn = Table(("repetitions", column, f"{column}_low", f"{column}_high", *context))
        drawn.write(study.figure(name, "csv"), study.parameters, rows)


def make_figure(study: StudyPlan, rows: list[Row], name: str) -> Figure:
    figure = Figure(figsize=style.SIZE_INCHES, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=study.x_label, ylabel=_y_label(study, name), title=study.title or "")
    if not rows:
        axes.text(0.5, 0.5, "No point has been measured", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return figure
    series = series_of(study, rows)
    if study.scaling == "compare":
        entries = bars(axes, study, series, _COLUMN[name])
    else:
        entries = _curves(axes, study, series, name)
    add_legend(figure, entries, rows, _COLUMN[name])
    return figure


def series_of(study: StudyPlan, rows: list[Row]) -> Series:
    series: Series = defaultdict(list)
    for row in rows:
        series[study.series_of(row.parameters)].append(row)
    return series


def add_legend(figure: Figure, entries: list[Entry], rows: list[Row], column: str) -> None:
    labelled = [entry for entry in entries if entry[1]]
    drawn, labels = [entry[0] for entry in labelled], [entry[1] for entry in labelled]
    style.legend_below(figure, drawn, labels, _about_error_bars(rows, column))


def _y_label(study: StudyPlan, name: str) -> str:
    if name == "metric":
        return f"{study.metric.kind.capitalize()} ({study.metric.unit})"
    if study.scaling == "compare":
        return "Speedup"
    return f"{name.capitalize()} ({study.scaling} scaling)"


def _about_error_bars(rows: list[Row], column: str) -> str:
    counts = sorted({int(row.cells["repetitions"]) for row in rows})
    runs = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    runs += " run a point" if counts == [1] else " runs a point"
    if any(row.cells[f"{column}_low"] for row in rows):
        return f"Error bars: 95% intervals, {runs}"
    return f"No intervals: {runs}"


def series_label(study: StudyPlan, key: tuple[str, ...]) -> str:
    # A word explains itself; a number needs its parameter's name.
    parts = [
        value
        if value[:1].isalpha() and value not in ("true", "false")
        else f"{parameter} = {value}"
        for parameter, value in zip(study.series, key, strict=True)
    ]
    return ", ".join(parts)


def _label(study: StudyPlan, key: tuple[str, ...], rows: list[Row], column: str) -> str:
    if column == "value":
        return series_label(study, key)
    cells = rows[0].cells
    if cells["baseline"] is None:
        return (
            f"{series_label(study, key) or study.name} (no speedup: its baseline was not measured)"
        )
    value = f"{style.number(float(cells['baseline_value']))} {cells['unit']}"
    baseline = f"{value} at {study.x_label} = {cells['baseline']}"
    return f"{series_label(study, key) or study.name} (baseline: {baseline})"


def _values(rows: list[Row], column: str) -> tuple[list[float], list[list[float]]]:
    """Heights, and the lengths of the error bars below and above them."""
    middle, low, high = (
        [float(row.cells.get(column + suffix) or "nan") for row in rows]
        for suffix in ("", "_low", "_high")
    )
    below = [abs(m - end) for m, end in zip(middle, low, strict=True)]
    above = [abs(end - m) for m, end in zip(middle, high, strict=True)]
    return middle, [below, above]


def _curves(axes: Axes, study: StudyPlan, series: Series, name: str) -> list[Entry]:
    entries: list[Entry] = []
    drawn: list[float] = []
    positions = {
        key: [float(r.parameters[study.scale]) for r in rows] for key, rows in series.items()
    }
    for index, (key, rows) in enumerate(series.items()):
        heights, errors = _values(rows, _COLUMN[name])
        look = style.curve(index)
        drawn += heights
        curve = axes.errorbar(positions[key], heights, errors, capsize=2.5, elinewidth=0.9, **look)
        entries.append((curve.lines[0], _label(study, key, rows, _COLUMN[name])))
    xs = sorted(set(itertools.chain(*positions.values())))
    if name == "speedup":
        baselines = sorted({own[0] for own in positions.values()})
        for baseline in baselines:
            ends = [baseline, xs[-1]]
            (ideal,) = axes.plot(ends, [end / baseline for end in ends], **style.IDEAL_LINE)
        entries.append((ideal, "Ideal linear scaling"))
        drawn += [1, xs[-1] / baselines[0]]
    elif name == "efficiency":
        entries.append((axes.axhline(1, **style.IDEAL_LINE), "Ideal linear scaling"))
        drawn.append(1)
    # An interval from two noisy runs can span decades, and would flatten the curves.
    limits = axes.dataLim
    limits.intervaly = (max(limits.ymin, min(drawn) / 2), min(limits.ymax, max(drawn) * 2))
    _scale_axes(axes, xs, name)
    return entries


def scale_x(axes: Axes, xs: list[float], most_ticks: int = _MOST_TICKS) -> bool:
    """Whether it became logarithmic."""
    steps = [later - earlier for earlier, later in itertools.pairwise(xs)]
    geometric = len(xs) > 2 and xs[-1] >= 4 * xs[0] and steps[-1] >= 2 * steps[0]
    if geometric:
        axes.set_xscale("log", base=2)
    style.plain_ticks(axes.xaxis, _spaced(xs, geometric, most_ticks))
    return geometric


def _scale_axes(axes: Axes, xs: list[float], name: str) -> None:
    if scale_x(axes, xs) and name != "efficiency":
        # Logarithmic like x, so that linear scaling is a straight line.
        axes.set_yscale("log", base=2)
        low, high = axes.get_ylim()
        if high < 4 * low:
            axes.set_ylim(2 ** math.floor(math.log2(low)), 2 ** math.ceil(math.log2(high)))
        if name == "metric":
            subs = (1, 2, 5) if high < 1000 * low else (1,)
            axes.yaxis.set_major_locator(
                LogLocator(subs=subs if high > 8 * low else (1, 1.5, 2, 3, 5, 7))
            )
    else:
        axes.set_ylim(0, axes.dataLim.ymax * 1.08)
    style.plain_ticks(axes.yaxis)
    if name == "efficiency":
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _spaced(xs: list[float], geometric: bool, most_ticks: int) -> list[float]:
    """The measured positions, less those whose labels would touch."""
    place = math.log2 if geometric else float
    longest = max(len(style.number(x)) for x in xs)
    gap = (place(xs[-1]) - place(xs[0])) * max(1 / 1.5, longest / 4.8) / most_ticks
    kept = xs[:1]
    for x in xs[1:]:
        if place(x) - place(kept[-1]) >= gap:
            kept.append(x)
    return kept


def bars(axes: Axes, study: StudyPlan, series: Series, column: str) -> list[Entry]:
    entries: list[Entry] = []
    fullest_first = sorted(series.values(), key=len, reverse=True)
    groups = list(dict.fromkeys(r.parameters[study.scale] for rows in fullest_first for r in rows))
    width = 0.7 / len(series)
    for index, (key, rows) in enumerate(series.items()):
        shift = (index - (len(series) - 1) / 2) * width
        xs = [groups.index(row.parameters[study.scale]) + shift for row in rows]
        heights, errors = _values(rows, column)
        drawn = axes.bar(xs, heights, width, color=style.colour(index))
        axes.errorbar(xs, heights, errors, fmt="none", ecolor="0.15", capsize=2.5, elinewidth=0.9)
        entries.append((drawn, _label(study, key, rows, column)))
    if column == "speedup":
        axes.axhline(1, **style.IDEAL_LINE)
    crowded = max(map(len, groups)) * len(groups) > 45
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
    axes.set_xticks(range(len(groups)), groups, **slant)
    axes.grid(visible=False, axis="x")
    style.plain_ticks(axes.yaxis)
    return entries
