"""The precision figure of a study, from its precision.csv."""

import math

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate
from scalestudy.render import marks, style
from scalestudy.topics.precision.rows import PRECISION, PrecisionRow
from scalestudy.topics.runs.captions import about_absent_points


def draw(study: Outline) -> None:
    view = study.by_precision
    rows = PRECISION.read(view)
    with style.paper_style():
        style.save(make_figure(view, rows), study.file("figures/precision"))
    PRECISION.write_file(study.figure("precision", "csv"), study.parameters, rows)


def _loss_change(row: PrecisionRow) -> Estimate | None:
    return None if row.loss_change is None else Estimate(row.loss_change)


def make_figure(study: Outline, rows: list[PrecisionRow]) -> Figure:
    if not rows:
        return style.panels(study, 0, style.NOTHING_MEASURED)[0]
    figure, (speed, loss) = style.panels(study, 2)
    series, cut = marks.first(marks.drawn_series(study, rows))
    baseline = next(filter(None, (row.baseline for row in rows)), "the baseline")
    baseline = study.shown_value("precision", baseline)
    speed.set(xlabel=study.x_label, ylabel=f"Speedup over {baseline}")
    loss.set(xlabel=study.x_label, ylabel=f"Final loss against {baseline}")
    bars = marks.bars(speed, series, lambda row: row.speedup, is_speedup=True)
    changes = marks.bars(loss, series, _loss_change)
    for handles, drawn in zip(changes, series, strict=True):
        for bar, row in zip(handles, drawn.rows, strict=True):
            if math.isnan(bar.get_height()):
                why = " diverged" if math.isnan(row.final_loss or 0) else " unknown"
                middle = bar.get_x() + bar.get_width() / 2  # with no height, it has no centre
                loss.text(middle, 0, why, rotation=90, ha="center", va="bottom")
    # On an axis that fitted them, rounding errors would look like a loss of accuracy.
    low, high = loss.get_ylim()
    loss.set(xlim=speed.get_xlim(), ylim=(min(low, -0.01), max(high, 0.01)))
    loss.axhline(0, **style.IDEAL_LINE)
    loss.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y * 100:+.3g}%" if y else "0"))
    entries = marks.legend_entries(study, series, bars, with_baselines=True)
    error_bars = marks.about_error_bars((r.repetitions for r in rows), (r.speedup for r in rows))
    style.legend_below(figure, entries, error_bars + about_absent_points(study) + cut)
    return figure
