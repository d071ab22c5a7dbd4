"""The precision figure of a study, from its precision.csv."""

import math

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from scalestudy.model.outline import Outline
from scalestudy.render import marks, style
from scalestudy.store.tables import PRECISION_TABLE, Row


def draw(study: Outline) -> None:
    rows = study.read(PRECISION_TABLE)
    data = study.figure("precision", "csv")
    with style.paper_style():
        style.save(make_figure(study.by_precision, rows), data.with_suffix(""))
    PRECISION_TABLE.write(data, study.parameters, rows)


def make_figure(study: Outline, rows: list[Row]) -> Figure:
    if not rows:
        return style.panels(study, 0, style.NOTHING_MEASURED)[0]
    figure, (speed, loss) = style.panels(study, 2)
    series, cut = marks.first(marks.drawn_series(study, rows))
    baseline = next(filter(None, (row.cells["baseline"] for row in rows)), "the baseline")
    baseline = study.shown_value("precision", baseline)
    speed.set(xlabel=study.x_label, ylabel=f"Speedup over {baseline}")
    loss.set(xlabel=study.x_label, ylabel=f"Final loss against {baseline}")
    bars = marks.bars(speed, series, "speedup")
    changes = marks.bars(loss, series, "loss_change")
    for drawn, own in zip(changes, series, strict=True):
        for bar, row in zip(drawn, own.rows, strict=True):
            if math.isnan(bar.get_height()):
                why = " diverged" if row.cells["final_loss"] == "nan" else " unknown"
                loss.text(bar.get_center()[0], 0, why, rotation=90, ha="center", va="bottom")
    # On an axis that fitted them, rounding errors would look like a loss of accuracy.
    low, high = loss.get_ylim()
    loss.set(xlim=speed.get_xlim(), ylim=(min(low, -0.01), max(high, 0.01)))
    loss.axhline(0, **style.IDEAL_LINE)
    loss.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y * 100:+.3g}%" if y else "0"))
    entries = marks.legend_entries(study, series, bars, "speedup")
    caption = marks.about_error_bars(rows, "speedup") + marks.about_absent_points(study) + cut
    style.legend_below(figure, entries, caption)
    return figure
