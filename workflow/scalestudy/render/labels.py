"""Series in their order, and the words for them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Point, Row, Series
from scalestudy.model.values import as_text, normal

R = TypeVar("R", bound=Row)


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:.4g}"


def rough(value: float) -> str:
    """Three digits, which is more than a forecast knows."""
    return number(float(f"{value:.3g}"))


def by_series(study: Outline, rows: Iterable[R]) -> dict[Series, list[R]]:
    series = defaultdict(list)
    for row in rows:
        series[row.point.series].append(row)
    places = {normal(as_text(value)): place for place, value in enumerate(study.plot.order)}

    def place(values: Iterable[str]) -> list[int]:
        return sorted(places.get(normal(text), len(places)) for text in values)

    if not study.kind.is_numeric:
        for members in series.values():
            members.sort(key=lambda row: place([row.point.scaled]))
    return {key: series[key] for key in sorted(series, key=place)}


def in_order(study: Outline, rows: Iterable[R]) -> list[R]:
    return [row for members in by_series(study, rows).values() for row in members]


def series_label(study: Outline, key: Series) -> str:
    return point_label(study, study.point_at(key))


def point_label(study: Outline, point: Mapping[str, str]) -> str:
    def label(name: str, value: str) -> str:
        shown = study.shown_value(name, value)
        # A word explains itself; a number needs its parameter's name.
        is_word = shown != value or (value[:1].isalpha() and value not in ("true", "false"))
        return shown if is_word else f"{study.shown_name(name)} = {value}"

    return ", ".join(label(name, value) for name, value in point.items())


def swept(study: Outline, point: Point) -> str:
    return point_label(study, {name: point[name] for name in study.swept})
