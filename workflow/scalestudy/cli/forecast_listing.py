"""What `scalestudy predict` reads and prints."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from scalestudy.model.errors import InputError, suggest
from scalestudy.model.outline import Outline
from scalestudy.model.rows import Row, Series
from scalestudy.model.values import label, normal
from scalestudy.render.labels import capitalised
from scalestudy.topics.forecast import sentences
from scalestudy.topics.forecast.forecasts import Forecasts
from scalestudy.topics.forecast.rows import FORECAST, CurveRow, DecisionRow, ForecastRow, LawRow
from scalestudy.topics.runs.collect import run_rows
from scalestudy.topics.scaling.points import scaling_rows

R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class Question:
    sizes: list[float]
    series: dict[str, set[str]]


def question(study: Outline, arguments: Sequence[str]) -> Question:
    if not study.kind.laws:
        raise InputError(
            f"{study.name} has scaling: {study.scaling}, which has no model to forecast from"
        )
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
    points: list[ForecastRow]
    laws: list[LawRow]
    decisions: list[DecisionRow]
    curves: list[CurveRow]
    baselines: dict[Series, float]


def answer(study: Outline, asked: Question) -> Answer:
    if study.profiles and not study.file("profiles.csv").exists():
        raise InputError(
            f"the profiles of {study.name} have not been read yet; run snakemake first"
        )
    runs = run_rows(study)
    for name, texts in asked.series.items():
        known = {normal(run.point[name]) for run in runs}
        for text in sorted(texts - known):
            raise InputError(f"{study.name} has no series {name}={text}; {suggest(text, known)}")
    points = (run.point for run in runs)
    wanted = {
        p.series for p in points if all(normal(p[n]) in own for n, own in asked.series.items())
    }
    forecasts = Forecasts(study, runs, scaling_rows(study, runs), wanted)
    return Answer(
        list(forecasts.points()),
        list(forecasts.laws()),
        list(forecasts.decisions()),
        list(forecasts.curves()),
        forecasts.work_baselines,
    )


def _of(series: set[Series], rows: Iterable[R]) -> list[R]:
    return [row for row in rows if row.point.series in series]


def as_json(found: Answer) -> list[dict[str, Any]]:
    objects = []
    for row in found.points:
        cells = FORECAST.cells(row)
        plain = {name: _plain(cells[name]) for name in (*FORECAST.columns, *FORECAST.further)}
        objects.append({"parameters": dict(row.point)} | plain)
    return objects


def _plain(cell: Any) -> Any:
    """Without NumPy's types."""
    return float(cell) if isinstance(cell, float) else cell


def as_text(study: Outline, found: Answer) -> Iterator[str]:
    for key in dict.fromkeys(row.point.series for row in found.points):
        yield f"\n{label(study.point_at(key)) or study.name}"
        baseline, curves = found.baselines.get(key, 1), _of({key}, found.curves)
        texts = [sentences.forecast(study, row, baseline) for row in _of({key}, found.points)]
        texts += [curve.description for curve in curves]
        if not any(curve.is_unreadable for curve in curves):
            texts += [sentences.decision(study, row) for row in _of({key}, found.decisions)]
        yield from (f"  {capitalised(text)}." for text in texts)
        for law in _of({key}, found.laws):
            about = f"weight {law.weight:.0%}"
            if law.held_back_error is not None:
                about += f", off by {law.held_back_error:.1%} on the held-back point"
            yield f"    {law.law}: {law.description} ({about})"
