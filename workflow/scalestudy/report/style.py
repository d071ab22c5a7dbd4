"""How every figure looks, and how it is saved."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import seaborn
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

SIZE_INCHES = (4.6, 3.2)
WIDE_INCHES = (7.0, 2.9)
IDEAL_LINE: dict[str, Any] = {"color": "0.35", "linestyle": "--", "linewidth": 1, "zorder": 1}
_MARKERS = "os^DvP<X>*d"
_SETTINGS = {
    "font.sans-serif": ["DejaVu Sans"],  # ships with matplotlib, so every machine draws alike
    "text.parse_math": False,  # users' $ and _ stay text
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.hashsalt": "scalestudy",
    "grid.color": "0.9",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
}
_NO_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@contextmanager
def paper_style() -> Iterator[None]:
    theme = seaborn.axes_style("whitegrid") | seaborn.plotting_context("paper") | _SETTINGS
    with matplotlib.rc_context(theme):
        yield


def colour(index: int) -> Any:
    palette = seaborn.color_palette("colorblind")
    return palette[index % len(palette)]


def curve(index: int) -> dict[str, Any]:
    """After the palette's ten colours, the line changes."""
    return {
        "color": colour(index),
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4.5,
        "linestyle": ("-", ":", "-.")[index // 10 % 3],
    }


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:.4g}"


def plain_ticks(axis: Axis, positions: Sequence[float] | None = None) -> None:
    if positions is not None:
        axis.set_major_locator(FixedLocator(positions))
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_locator(NullLocator())


def legend_below(
    figure: Figure, drawn: list[Any], labels: list[str], title: str, columns: int = 1
) -> None:
    """Outside the layout, so that many entries do not squeeze the plot."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (0.06, 0), "borderaxespad": 0}
    figure.legend(drawn, labels, title=title, alignment="left", ncols=columns, **place)


def save(figure: Figure, stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    for kind, metadata in _NO_DATE.items():
        figure.savefig(f"{stem}.{kind}", dpi=220, bbox_inches="tight", metadata=metadata)
