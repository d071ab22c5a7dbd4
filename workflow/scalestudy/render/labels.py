"""Series in their order, and the words for them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from scalestudy.model.outline import Outline
from scalestudy.model.values import as_text, normal
from scalestudy.store.tables import Row

Series = dict[tuple[str, ...], list[Row]]


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:.4g}"


def by_series(study: Outline, rows: Iterable[Row]) -> Series:
    series: Series = defaultdict(list)
    for row in rows:
        series[study.series_of(row.parameters)].append(row)
    places = {normal(as_text(value)): place for place, value in enumerate(study.plot.order)}

    def place(key: tuple[str, ...]) -> list[int]:
        return sorted(places.get(normal(text), len(places)) for text in key)

    if study.scaling == "compare":
        for own in series.values():
            own.sort(key=lambda row: place((row.parameters[study.scale],)))
    return {key: series[key] for key in sorted(series, key=place)}


def series_label(study: Outline, key: tuple[str, ...]) -> str:
    return point_label(study, dict(zip(study.series, key, strict=True)))


def point_label(study: Outline, point: Mapping[str, str]) -> str:
    def label(name: str, value: str) -> str:
        shown = study.shown_value(name, value)
        # A word explains itself; a number needs its parameter's name.
        is_word = shown != value or (value[:1].isalpha() and value not in ("true", "false"))
        return shown if is_word else f"{study.shown_name(name)} = {value}"

    return ", ".join(label(name, value) for name, value in point.items())


def swept(study: Outline, row: Row) -> str:
    return point_label(study, {name: row.parameters[name] for name in study.swept})
