"""How every figure looks and is laid out, and how it is saved."""

import math
import re
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text

from scalestudy.model.outline import Outline
from scalestudy.render import chart, chart_reading, memos, pdf_fonts, png, tracing

# Within the columns of IEEE's and ACM's templates, so that a figure is never scaled down.
COLUMN_INCHES = {1: 3.3, 2: 7.0}
IDEAL_LINE: dict[str, Any] = {"color": "0.35", "linestyle": "--", "linewidth": 0.9, "zorder": 1}
# Seaborn's palette for the colour-blind, with the most distinct first and grey last.
_COLOURS = (
    *("#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc"),
    *("#56b4e9", "#ca9161", "#ece133", "#fbafe4", "#949494"),
)
_MARKERS = "os^DvP<X>*dp"
_HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "----", "++", "oo", "||||", "**", "//", "\\\\")
MOST_SERIES = 20  # as many as have a look of their own
NOTHING_MEASURED = "No point has been measured"
_MOST_IN_A_COLUMN = 6
_MOST_PANELS_IN_A_COLUMN = 3  # more would be taller than a page
_MOST_LEGEND_COLUMNS = 5
_LEGEND_LETTERS_AN_INCH = 15.5
# Seaborn's "whitegrid" for a paper. Importing it for these would add a second to each job.
_THEME: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), "0.15"),
    **dict.fromkeys(("axes.grid", "axes.axisbelow", "patch.force_edgecolor"), True),
    **dict.fromkeys(("xtick.bottom", "ytick.left"), False),
    **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 1.0),
    **dict.fromkeys(("xtick.minor.width", "ytick.minor.width"), 0.8),
    **dict.fromkeys(("grid.linewidth", "patch.linewidth"), 0.8),
    **dict.fromkeys(("lines.markersize", "xtick.major.size", "ytick.major.size"), 4.8),
    **dict.fromkeys(("xtick.minor.size", "ytick.minor.size"), 3.2),
    "axes.edgecolor": "0.8",
    "lines.linewidth": 1.2,
    "lines.solid_capstyle": "round",
    "patch.edgecolor": "white",
}
_SETTINGS: dict[Any, Any] = {
    "font.sans-serif": ["DejaVu Sans"],  # ships with matplotlib, so every machine draws alike
    "text.parse_math": False,  # users' $ and _ stay text
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.hashsalt": "scalestudy",
    "grid.color": "0.9",
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.35,
    **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize"), 8),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), 7),
    **dict.fromkeys(("legend.fontsize", "legend.title_fontsize"), 7),
    "figure.titlesize": 9,
}
_NO_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_DPI = 300


@contextmanager
def paper_style() -> Iterator[None]:
    with matplotlib.rc_context(), memos.of_texts(), memos.of_glyphs():
        matplotlib.rcdefaults()  # a user's matplotlibrc would make each machine draw its own
        matplotlib.rcParams.update(_THEME | _SETTINGS)
        yield


def colour(index: int) -> Any:
    return to_rgb(_COLOURS[index % len(_COLOURS)])


def curve(index: int) -> dict[str, Any]:
    """Markers tell curves apart in grey. After the palette's ten colours, the line changes."""
    return {
        "color": colour(index),
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4,
        "linewidth": 1.1,
        "linestyle": ("-", "-.")[index // 10 % 2],
    }


def bar(index: int) -> dict[str, Any]:
    """Hatching tells bars apart in grey."""
    return {"color": colour(index), "hatch": _HATCHES[index % len(_HATCHES)], "linewidth": 0.4}


def panels(
    study: Outline,
    count: int,
    absence: str = "",
    *,
    stacked: bool = False,
    series: int = 0,
    **sharing: Any,
) -> tuple[Figure, list[Axes]]:
    columns = study.plot.columns or (
        1 if (count < 2 or stacked) and series <= _MOST_IN_A_COLUMN else 2
    )
    if count > _MOST_PANELS_IN_A_COLUMN and not stacked:
        columns = 2
    across = 1 if columns == 1 or stacked else min(max(count, 1), 2 if count == 4 else 3)
    down = max(math.ceil(count / across), 1)
    height = 1.2 * down + 0.4 if stacked else 2.0 * down + 0.4 + (columns == 2 and count < 2)
    figure = Figure(figsize=(COLUMN_INCHES[columns], height), layout="constrained")
    FigureCanvasAgg(figure)
    grid = list(figure.subplots(down, across, squeeze=False, **sharing).flat)
    for spare in grid[count:]:
        spare.set_axis_off()
    if not count:
        figure.text(0.5, 0.5, textwrap.fill(absence, 45), ha="center")
    if study.plot.title:
        lines = textwrap.wrap(study.plot.title, int(13.5 * figure.get_figwidth()))
        figure.suptitle("\n".join(lines))
        figure.set_figheight(height + 0.17 * len(lines))
    return figure, grid[:count]


def label_left(grid: list[Axes], label: str) -> None:
    for axes in grid:
        if (place := axes.get_subplotspec()) and place.is_first_col():
            axes.set_ylabel(label)


def legend_below(figure: Figure, entries: Mapping[str, Any], caption: str = "") -> None:
    """Off the data, in as many columns as fit. The figure grows by it, and keeps its width."""
    chart.keep_legend(figure, entries, caption)
    if not entries and not caption:
        return
    letters = int(_LEGEND_LETTERS_AN_INCH * figure.get_figwidth())
    texts = [_wrapped(label, letters - 4) for label in entries]
    title = "\n".join(textwrap.fill(line, letters + 2) for line in caption.strip().splitlines())
    for columns in range(_most_columns(figure, texts), 0, -1):
        options: dict[str, Any] = {"loc": "lower left", "alignment": "left", "ncols": columns}
        legend = figure.legend(list(entries.values()), texts, title=title or None, **options)
        size = [pixels / figure.dpi for pixels in legend.get_window_extent().size]
        if columns == 1 or size[0] < figure.get_figwidth() - 0.1:
            break
        legend.remove()
    legend.set_in_layout(False)
    figure.set_figheight(figure.get_figheight() + size[1] + 0.05)
    share = (size[1] + 0.05) / figure.get_figheight()
    figure.set_layout_engine("constrained", rect=(0, share, 1, 1 - share))


def _most_columns(figure: Figure, texts: list[str]) -> int:
    """More could not fit, and a legend is slow to make."""
    settings = matplotlib.rcParams
    size = FontProperties(size=settings["legend.fontsize"]).get_size_in_points()
    handle = (settings["legend.handlelength"] + settings["legend.handletextpad"]) * size / 72
    probes = (Text(text=text, fontsize=size, figure=figure) for text in texts)
    inches = [probe.get_window_extent().width / figure.dpi + handle for probe in probes]
    for columns in range(min(len(texts), _MOST_LEGEND_COLUMNS), 1, -1):
        if sum(map(max, np.array_split(inches, columns))) < figure.get_figwidth():
            return columns
    return 1


def _wrapped(label: str, letters: int) -> str:
    parts = [label] if len(label) <= letters else re.split(r" (?=\([^(]*$)", label)
    return "\n".join(textwrap.fill(part, letters) for part in parts)


def save(figure: Figure, stem: Path, *, for_the_report: bool = True) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    with memos.of_ticks():
        _lay_out(figure)
        pixels, vectors = tracing.draw(figure, _DPI)
    Path(f"{stem}.png").write_bytes(png.encode(pixels, _DPI))
    with pdf_fonts.reused():
        for kind, metadata in _NO_DATE.items():
            vectors.savefig(f"{stem}.{kind}", dpi=_DPI, metadata=metadata)
    if for_the_report:
        chart_reading.write(figure, stem)


def _lay_out(figure: Figure) -> None:
    """Only once: it is slow, and every format then has the same."""
    if any(axes.get_axes_locator() for axes in figure.axes):  # only a drawing places a colour bar
        figure.draw_without_rendering()
    elif engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # with "none", saving would still draw each format twice
    for axes in figure.axes:  # the solver's last digits vary, and SVG's ids are hashes of them
        axes.set_position(tuple(round(end, 5) for end in axes.get_position().bounds))
