"""The figure of a step's parts, stacked. Means over the ranks add up to their mean step."""

import textwrap
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Point, Row
from scalestudy.render import axis, labels, style
from scalestudy.store.tables import Table
from scalestudy.topics.regions.figures import mark_timed_steps
from scalestudy.topics.regions.timed_steps import timed_steps
from scalestudy.topics.training.rows import (
    HEADINGS,
    STEPS,
    UNDIVIDED,
    StepRow,
    mean_parts,
    unknown_parts,
)

_MOST_PANELS = 12


@dataclass(frozen=True, kw_only=True)
class _Part(Row):
    part: str
    mean_time_s: float
    timed_step_s: float | None


_PARTS = Table("figures/steps.csv", _Part)


def draw(study: Outline) -> None:
    rows, timed = STEPS.read(study), timed_steps(study)
    points: dict[Point, list[StepRow]] = {}
    for row in rows:
        points.setdefault(row.point, []).append(row)
    parts = [
        _Part(point=point, part=name, mean_time_s=seconds, timed_step_s=timed.get(point))
        for point, ranks in points.items()
        for name, seconds in mean_parts(ranks).items()
    ]
    caption = "\n".join(
        f"{what} at {'; '.join(where)}"
        for name, what in UNDIVIDED.items()
        if (where := [labels.swept(study, p) for p in points if name in unknown_parts(points[p])])
    )
    with style.paper_style():
        style.save(_stacks(study, parts, caption), study.file("figures/steps"))
    _PARTS.write(study, parts)


def _stacks(study: Outline, rows: list[_Part], caption: str) -> Figure:
    series = labels.by_series(study, rows)
    shown = list(series.items())[:_MOST_PANELS]
    figure, panels = style.panels(study, len(shown), "No step was traced", sharey=True)
    entries = {}
    for axes, (key, members) in zip(panels, shown, strict=True):
        points = {row.point.scaled: row.timed_step_s for row in members}
        floor = np.zeros(len(points))
        for index, (name, heading) in enumerate(HEADINGS.items()):
            times = [1000 * row.mean_time_s for row in members if row.part == name]
            look = {"color": "0.85", "linewidth": 0.4} if name == "other_s" else style.bar(index)
            entries[heading] = axes.bar(range(len(points)), times, 0.7, floor, **look)
            floor = floor + times
        entries |= mark_timed_steps(axes, list(points.values()), 1e-3)
        axes.set(title=textwrap.fill(labels.series_label(study, key), 34), xlabel=study.x_label)
        axis.name_points(axes, [study.shown_value(study.scale, point) for point in points])
        axes.use_sticky_edges = False
        axes.grid(visible=False, axis="x")
        axis.plain_ticks(axes.yaxis)
    if panels:
        panels[0].set_ylim(0, None)
    style.label_left(panels, "Profiled step (ms), mean of ranks")
    if len(shown) < len(series):
        caption += f"\nThe first {len(shown)} of {len(series)} series"
    style.legend_below(figure, dict(reversed(entries.items())), caption)
    return figure
