"""A figure as the report's script draws it, and what a topic adds that its figure does not show.

`chart_reading` fills it from the figure itself, so the page and the paper cannot disagree.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from scalestudy.model.rows import Estimate

Numbers = list[float | None]


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, rename="camel"):
    pass


class Look(_Part, frozen=True, kw_only=True):
    colour: str
    opacity: float = 1
    is_filled: bool = False  # a bar or a band
    hatch: str = ""
    line: str = ""  # this and the marker are in matplotlib's notation
    marker: str = ""
    size: float = 0
    is_hollow: bool = False


class Mark(_Part, frozen=True, kw_only=True):
    kind: Literal["line", "steps", "bars", "band"]
    look: Look
    x: Numbers
    y: Numbers = []
    low: Numbers = []
    high: Numbers = []
    floor: Numbers = []  # on which stacked bars stand
    width: float = 0  # of bars
    has_error_bars: bool = False
    # What pointing at it gives. A flag, such as a ring around a point, has no value of its own.
    gives: Literal["nothing", "name", "value"] = "nothing"
    series: str = ""
    notes: list[str] = []  # one for all points, or one for each
    interval: str = ""  # what low and high are called


class Text(_Part, frozen=True, kw_only=True):
    text: str
    x: float
    y: float
    offset: tuple[float, float]
    align: str
    rotation: float


class Scale(_Part, frozen=True, kw_only=True):
    label: str
    limits: tuple[float, float]
    ticks: list[tuple[float, str]]
    is_log: bool = False
    is_percent: bool = False
    names: list[str] = []  # of the places 0, 1, 2 and so on, if it is no quantity


class Panel(_Part, frozen=True, kw_only=True):
    """Values lie along y. One that `is_sideways` is drawn with x down its left side."""

    title: str
    x: Scale
    y: Scale
    marks: list[Mark]
    texts: list[Text] = []
    is_sideways: bool = False


class Chart(_Part, frozen=True, kw_only=True):
    """With no panels, the figure has marks that only its picture can show, or none at all."""

    most_points: int  # in any one panel
    panels: list[Panel] = []
    is_stacked: bool = False
    legend: list[tuple[str, list[Look]]] = []
    caption: str = ""


@dataclass
class Remarks:
    """On a figure, an axis or a line of matplotlib's."""

    legend: Mapping[str, Any] = field(default_factory=dict)
    caption: str = ""
    names: Sequence[str] = ()
    series: str = ""
    estimates: Sequence[Estimate | None] = ()


def remarks_on(artist: object) -> Remarks:
    found: Remarks = vars(artist).setdefault("_chart_remarks", Remarks())
    return found


def keep_legend(figure: object, entries: Mapping[str, Any], caption: str) -> None:
    """As it is before its lines are broken to fit a column."""
    remarks = remarks_on(figure)
    remarks.legend, remarks.caption = dict(entries), caption


def name_places(axis: object, names: Iterable[str]) -> None:
    """In full, since ticks may be cut or left out."""
    remarks_on(axis).names = list(names)


def name_points(
    line: object, names: Iterable[str], predicted: Iterable[Estimate | None] = (), series: str = ""
) -> None:
    """One name for all, or one for each. `predicted` gives them their 90% intervals."""
    remarks = remarks_on(line)
    remarks.names, remarks.estimates, remarks.series = list(names), list(predicted), series
