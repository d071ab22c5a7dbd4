"""What `scalestudy predict` reads and prints."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from scalestudy.model.errors import InputError, suggest
from scalestudy.model.outline import Outline
from scalestudy.model.rows import Row, Series
from scalestudy.model.values import Scalar, is_a_number, label, normal
from scalestudy.model.values import as_text as value_as_text
from scalestudy.render.labels import capitalised
from scalestudy.topics.estimates.rows import is_sparse
from scalestudy.topics.forecast import sentences
from scalestudy.topics.forecast.forecasts import Forecasts
from scalestudy.topics.forecast.joint import Joint
from scalestudy.topics.forecast.rows import FORECAST, CurveRow, DecisionRow, ForecastRow, LawRow
from scalestudy.topics.runs.collect import run_rows
from scalestudy.topics.runs.rows import RunRow
from scalestudy.topics.scaling.points import scaling_rows

R = TypeVar("R", bound=Row)
Predict = list[float | dict[str, Scalar]]


@dataclass(frozen=True)
class Question:
    sizes: list[float]
    series: dict[str, set[str]]
    has_named_sizes: bool = True  # and not those of the config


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
    if not (sizes or study.predict or study.predict_points or (study.has_estimates and series)):
        raise InputError(f"say at what size, such as {study.scale}=64")
    return Question(sizes or study.predict, series, bool(sizes))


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
    study: Outline  # as it was asked
    baselines: dict[Series, float]


def answer(study: Outline, asked: Question, planned: Callable[[Predict], Outline]) -> Answer:
    """`planned` gives the study with that `predict`, so that new points are checked and placed."""
    if study.profiles and not study.file("profiles.csv").exists():
        raise InputError(
            f"the profiles of {study.name} have not been read yet; run snakemake first"
        )
    runs = run_rows(study)
    known = {name: _known(study, runs, name) for name in asked.series}
    picked = {
        name: [own for text in sorted(texts) for own in _values(study, name, text, known[name])]
        for name, texts in asked.series.items()
    }
    is_new = any(normal(text) not in known[name] for name in picked for text in picked[name])
    entries = _entries(study, asked, picked)
    own_entries = [] if asked.has_named_sizes else study.predict_points

    def from_own_points() -> Answer:
        sized = planned([*asked.sizes, *own_entries])
        return _answer(sized, runs, picked, is_joint=study.has_estimates)

    def from_all_points() -> Answer:
        """The laws of a series have no part in it."""
        return replace(_answer(planned(entries), runs, picked, is_joint=True), laws=[])

    if is_new or not (asked.sizes or own_entries):
        return from_all_points()
    if not any(_are_sizes(known[name]) for name in picked):
        return from_own_points()
    # A study with estimates must give the number of its tables.
    ways = [from_own_points, from_all_points]
    first, second = reversed(ways) if study.has_estimates and asked.has_named_sizes else ways
    found = first()
    if any(row.value for row in found.points):
        return found
    other = second()
    return other if any(row.value for row in other.points) else found


def _known(study: Outline, runs: list[RunRow], name: str) -> set[str]:
    texts = [*(run.point[name] for run in runs), *map(value_as_text, study.grid.get(name, []))]
    return set(map(normal, filter(None, texts)))


def _are_sizes(texts: Iterable[str]) -> bool:
    return all(is_a_number(text) and float(text) > 0 for text in texts)


def _values(study: Outline, name: str, text: str, known: set[str]) -> list[str]:
    """Numbers may be new, or several; a known one is spelt as the study does."""
    if text in known:
        return [text]
    if not (known and _are_sizes(known) and _are_sizes(text.split(","))):
        raise InputError(f"{study.name} has no series {name}={text}; {suggest(text, known)}")
    spelt = {float(own): own for own in sorted(known)}
    sizes = [_size(name, part) for part in text.split(",")]
    return [spelt.get(size, f"{size:.15g}") for size in sizes]


def _entries(study: Outline, asked: Question, picked: dict[str, list[str]]) -> Predict:
    def typed(text: str) -> Scalar:
        return text if not is_a_number(text) else int(text) if text.isdecimal() else float(text)

    lists = {name: list(map(typed, texts)) for name, texts in picked.items()}
    if asked.sizes:
        lists[study.scale] = [typed(f"{size:.15g}") for size in asked.sizes]
    return [dict(zip(lists, own, strict=True)) for own in itertools.product(*lists.values())]


def _answer(
    study: Outline, runs: list[RunRow], picked: dict[str, list[str]], *, is_joint: bool
) -> Answer:
    scaling, points = scaling_rows(study, runs), [run.point for run in runs]
    joint = Joint(study, scaling)
    if is_joint:
        from scalestudy.topics.estimates.table import Estimates  # only now is a model fitted

        estimates = Estimates(study, runs)
        joint = Joint(study, scaling, estimates.candidates, estimates.predicted())
        points += [row.point for row in joint.predicted]
    wanted = {p.series for p in points if all(normal(p[n]) in own for n, own in picked.items())}
    forecasts = Forecasts(study, runs, scaling, wanted, joint)
    return Answer(
        list(forecasts.points()),
        list(forecasts.laws()),
        list(forecasts.decisions()),
        list(forecasts.curves()),
        study,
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


def as_text(found: Answer) -> Iterator[str]:
    study = found.study
    for key in dict.fromkeys(row.point.series for row in found.points):
        yield f"\n{label(study.point_at(key)) or study.name}"
        baseline, curves = found.baselines.get(key, 1), _of({key}, found.curves)
        texts = [sentences.forecast(study, row, baseline) for row in _of({key}, found.points)]
        texts += [
            curve.description
            for curve in curves
            if curve.shape != "cannot_tell" or curve.is_unreadable or not is_sparse(study)
        ]
        if not any(curve.is_unreadable for curve in curves):
            texts += [sentences.decision(study, row) for row in _of({key}, found.decisions)]
        yield from (f"  {capitalised(text)}." for text in texts)
        for law in _of({key}, found.laws):
            about = f"weight {law.weight:.0%}"
            if law.held_back_error is not None:
                about += f", off by {law.held_back_error:.1%} on the held-back point"
            yield f"    {law.law}: {law.description} ({about})"
