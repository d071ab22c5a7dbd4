"""What `scalestudy predict` reads and prints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from scalestudy.model.errors import InputError, suggest
from scalestudy.model.outline import Outline
from scalestudy.model.values import label, normal
from scalestudy.store.tables import FORECAST_TABLE, Row
from scalestudy.topics.forecast import sentences
from scalestudy.topics.forecast.tables import Forecasts
from scalestudy.topics.runs.collect import run_rows
from scalestudy.topics.scaling.points import scaling_rows


@dataclass(frozen=True)
class Question:
    sizes: list[float]
    series: dict[str, set[str]]


def question(study: Outline, arguments: Sequence[str]) -> Question:
    if study.scaling == "compare":
        raise InputError(f"{study.name} has scaling: compare, which has no model to forecast from")
    sizes, series = [], dict[str, set[str]]()
    for argument in arguments:
        name, _, text = argument.partition("=")
        if not text:
            raise InputError(f'"{argument}" should be NAME=VALUE, such as {study.scale}=64')
        if name == study.scale:
            sizes += [_size(name, part) for part in text.split(",")]
        elif name in study.series:
            series.setdefault(name, set()).add(normal(text))
        else:
            known = [study.scale, *study.series]
            raise InputError(f'"{name}" is not swept in {study.name}; {suggest(name, known)}')
    if not (sizes := sizes or study.predict):
        raise InputError(f"say at what size, such as {study.scale}=64")
    return Question(sizes, series)


def _size(name: str, text: str) -> float:
    try:
        if 0 < float(text) <= 1e15 and not text.startswith("00"):  # 1,000 is no list
            return float(text)
    except ValueError:
        pass
    raise InputError(f'{name}: "{text}" is not a plain number above zero, up to 1e15')


@dataclass(frozen=True)
class Answer:
    points: list[Row]
    laws: list[Row]
    decisions: list[Row]


def answer(study: Outline, asked: Question) -> Answer:
    if study.profiles and not study.file("profiles.csv").exists():
        raise InputError(
            f"the profiles of {study.name} have not been read yet; run snakemake first"
        )
    runs = run_rows(study)
    for name, texts in asked.series.items():
        known = {normal(run.parameters[name]) for run in runs}
        for text in sorted(texts - known):
            raise InputError(f"{study.name} has no series {name}={text}; {suggest(text, known)}")
    runs = [
        r for r in runs if all(normal(r.parameters[n]) in own for n, own in asked.series.items())
    ]
    wanted = {study.series_of(run.parameters) for run in runs}
    forecasts = Forecasts(study, runs, scaling_rows(study, runs))
    return Answer(
        *(
            [row for row in rows if study.series_of(row.parameters) in wanted]
            for rows in (forecasts.points(), forecasts.laws(), forecasts.decisions())
        )
    )


def as_json(found: Answer) -> list[dict[str, Any]]:
    names = FORECAST_TABLE.columns + FORECAST_TABLE.extras
    return [
        {"parameters": row.parameters} | {name: _plain(row.cells.get(name)) for name in names}
        for row in found.points
    ]


def _plain(cell: Any) -> Any:
    return float(cell) if isinstance(cell, float) else cell or None


def as_text(study: Outline, found: Answer) -> Iterator[str]:
    def of(key: tuple[str, ...], rows: list[Row]) -> list[Row]:
        return [row for row in rows if study.series_of(row.parameters) == key]

    for key in dict.fromkeys(study.series_of(row.parameters) for row in found.points):
        yield f"\n{label(dict(zip(study.series, key, strict=True))) or study.name}"
        yield from (f"  {sentences.forecast(study, row)}" for row in of(key, found.points))
        yield from (f"  {sentences.decision(study, row)}" for row in of(key, found.decisions))
        for row in of(key, found.laws):
            error = row.cells["held_back_error"]
            missed = "" if error is None else f", off by {error:.1%} on the held-back point"
            about = f"weight {row.cells['weight']:.0%}{missed}"
            yield f"    {row.cells['law']}: {row.cells['description']} ({about})"
