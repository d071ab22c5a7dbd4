"""Both sides' curves, and their ratio below them."""

import tempfile
import textwrap
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from scalestudy import store
from scalestudy.model.outline import REVISION, Outline
from scalestudy.render import axis, labels, marks, style
from scalestudy.topics.comparison import sentences
from scalestudy.topics.comparison.outcome import ComparedPoint, Outcome, compare
from scalestudy.topics.comparison.sides import Question
from scalestudy.topics.runs.rows import RUNS

_MOST_CURVES = 6
_THRESHOLD_BAND: dict[str, Any] = {"color": "0.5", "alpha": 0.18, "linewidth": 0}
FAILURE: dict[str, Any] = {"marker": "x", "color": "0.1", "linestyle": "none", "markersize": 5}
ON_THE_EDGE: dict[str, Any] = FAILURE | {"clip_on": False, "zorder": 4}  # so that it is no value
_OLD: dict[str, Any] = {"linestyle": "--", "markerfacecolor": "white"}


def draw(study: Outline) -> None:
    old, new = study.revisions
    outcome = compare(study, RUNS.read(study), Question(REVISION, old.name, new.name))
    with style.paper_style():
        style.save(make_figure(outcome), study.file("figures/comparison"))


def write(outcome: Outcome, path: Path) -> None:
    """In the one format that its name asks for."""
    with tempfile.TemporaryDirectory() as folder, style.paper_style():
        style.save(make_figure(outcome), Path(folder, "figure"), for_the_report=False)
        store.write_bytes(path, Path(folder, f"figure{path.suffix}").read_bytes())


def make_figure(outcome: Outcome) -> Figure:
    study = outcome.study
    if not any(point.old.ok or point.new.ok for point in outcome.points):
        return style.panels(study, 0, style.NOTHING_MEASURED)[0]
    figure, (above, below) = style.panels(study, 2, stacked=True, sharex=True)
    figure.set_figheight(figure.get_figheight() + 0.5)
    curves, cut = [outcome.points], ""
    if outcome.has_counts:
        changed = {point.point.series for point in (*outcome.changed, *outcome.in_state("fails"))}
        curves = sorted(outcome.curves.values(), key=lambda c: c[0].point.series not in changed)
        if len(curves) > _MOST_CURVES:
            cut = f"\n{_MOST_CURVES} of {len(curves)} series, those that changed first"
    entries: dict[str, Any] = {}
    for index, curve in enumerate(curves[:_MOST_CURVES]):
        entries |= _curve(outcome, curve, above, below, index if len(curves) > 1 else None)
    _axes(outcome, above, below, [p for curve in curves[:_MOST_CURVES] for p in curve])
    entries[f"Within {sentences.threshold(outcome)}"] = Patch(**_THRESHOLD_BAND)
    if outcome.in_state("fails"):
        entries[f"{_labels(outcome)[1]} fails"] = Line2D([], [], **FAILURE)
    caption = "No error bars: too few runs"
    if outcome.in_state("compared"):
        caption = f"Error bars: {sentences.CONFIDENCE} intervals, for all points at once"
    style.legend_below(figure, entries, caption + cut)
    return figure


def _labels(outcome: Outcome) -> list[str]:
    both = zip(("Old", "New"), sentences.names(outcome), strict=True)
    return [f"{side}: {name.strip(chr(34))}" for side, name in both]


def _curve(
    outcome: Outcome, curve: list[ComparedPoint], above: Axes, below: Axes, index: int | None
) -> dict[str, Any]:
    """With one curve the colours tell the sides apart, and with several the curves."""
    xs = [p.point.size if outcome.has_counts else place for place, p in enumerate(curve)]
    unjoined: dict[str, Any] = {} if outcome.has_counts else {"linestyle": "none"}
    old_look = style.curve(index or 0) | _OLD | unjoined
    new_look = style.curve(1 if index is None else index) | unjoined
    (old,) = above.plot(xs, marks.heights(p.old_value for p in curve), zorder=3, **old_look)
    (new,) = above.plot(xs, marks.heights(p.new_value for p in curve), **new_look)
    old.set_label(_labels(outcome)[0])
    new.set_label(_labels(outcome)[1])
    ratios, errors = marks.with_errors(p.speed.ratio if p.speed else None for p in curve)
    below.errorbar(xs, ratios, errors, capsize=2, elinewidth=0.8, **new_look)
    if failed := [x for x, point in zip(xs, curve, strict=True) if point.state == "fails"]:
        below.plot(failed, [1] * len(failed), transform=below.get_xaxis_transform(), **ON_THE_EDGE)
    if index is None:
        return dict(zip(_labels(outcome), (old, new), strict=True))
    grey: dict[str, Any] = {"color": "0.35", "marker": "o", "markersize": 4}
    key = (Line2D([], [], **grey | _OLD), Line2D([], [], **grey))
    shared = {name: text for name, text in curve[0].point.items() if name != outcome.study.scale}
    entries = dict(zip(_labels(outcome), key, strict=True))
    return entries | {labels.point_label(outcome.study, shared): new}


def _axes(outcome: Outcome, above: Axes, below: Axes, points: list[ComparedPoint]) -> None:
    study, limit = outcome.study, 1 + outcome.threshold
    above.set_ylabel(textwrap.fill(study.metric_label, 22))
    ratio = "Old / new throughput" if study.metric.is_rate else "New / old time"
    below.set_ylabel(f"{ratio}\n(above 1 is slower)")
    below.axhspan(1 / limit, limit, **_THRESHOLD_BAND)
    below.axhline(1, **style.IDEAL_LINE)
    axis.keep_near(below, [1, *(p.speed.ratio.value for p in points if p.speed)])
    below.autoscale_view()
    axis.plain_ticks(below.yaxis)
    if outcome.has_counts:
        sizes = sorted({point.point.size for point in points})
        axis.scale_both(above, sizes, "metric")
        below.set_xlabel(study.x_label)
    else:
        axis.from_zero(above)
        axis.name_points(below, [labels.point_label(study, point.point) for point in points])
        above.grid(visible=False, axis="x")
        below.set_xlim(-0.5, len(points) - 0.5)
