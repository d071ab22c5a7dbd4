"""Which runs are set against each other, and how each side of a point stands."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from scalestudy.model.errors import InputError, suggest
from scalestudy.model.outline import REVISION, Outline
from scalestudy.model.quantities import some_of
from scalestudy.model.rows import Point
from scalestudy.model.status import FAILURES, INTERRUPTIONS
from scalestudy.model.values import is_a_number, normal
from scalestudy.topics.runs.rows import RunRow

_SHORTEST_HASH = 4  # as in git


@dataclass(frozen=True)
class Question:
    name: str  # of the parameter
    old: str
    new: str


@dataclass(frozen=True)
class Side:
    """The runs of one point with one of the two values."""

    runs: list[RunRow]
    is_rate: bool

    @cached_property
    def ok(self) -> list[RunRow]:
        return [run for run in self.runs if run.status == "ok" and run.value]

    @cached_property
    def values(self) -> list[float]:
        return [run.value for run in self.ok if run.value]

    @property
    def logs(self) -> list[float]:
        """Of times; of a rate, the time for a unit of work."""
        return [-math.log(value) if self.is_rate else math.log(value) for value in self.values]

    def value_of(self, logs: Sequence[float]) -> float | None:
        """Their geometric mean, in the metric's unit."""
        if not logs:
            return None
        return float(f"{math.exp(sum(logs) / len(logs) * (-1 if self.is_rate else 1)):.14g}")

    @property
    def failed(self) -> list[RunRow]:
        return [run for run in self.runs if run.status in FAILURES]

    @property
    def open(self) -> list[RunRow]:
        return [run for run in self.runs if run.status in ("pending", "running", *INTERRUPTIONS)]


def values_of(runs: Sequence[RunRow], name: str) -> list[str]:
    return list(filter(None, dict.fromkeys(run.point.get(name, "") for run in runs)))


def question(study: Outline, runs: Sequence[RunRow], old: str, new: str) -> Question:
    """From two arguments NAME=VALUE."""
    (name, _, before), (other, _, after) = old.partition("="), new.partition("=")
    for argument, text in ((old, before), (new, after)):
        if not text:
            raise InputError(f'"{argument}" should be NAME=VALUE, such as {study.swept[0]}=...')
    if name != other:
        raise InputError(f'"{name}" and "{other}" differ; compare two values of one parameter')
    if name not in study.swept:
        advice = suggest(name, study.swept)
        advice += ", or list that column under series" if study.table else ""
        raise InputError(f'"{name}" is not swept in {study.name}; {advice}')
    known = values_of(runs, name)
    asked = Question(name, *(_spelt(study, name, text, known) for text in (before, after)))
    is_by_hash = before != after and name == REVISION and study.revisions
    if asked.old == asked.new and not is_by_hash:
        raise InputError(f"both sides are {name}={asked.old}; name two different values")
    return asked


def _spelt(study: Outline, name: str, text: str, known: list[str]) -> str:
    """As the study's tables have it."""
    if text in known:
        return text
    if name == REVISION and len(text) >= _SHORTEST_HASH:
        commits = {r.commit: r.name for r in study.revisions if r.commit.startswith(text.lower())}
        if len(commits) == 1:
            return next(iter(commits.values()))
    if len(alike := [value for value in known if _is_alike(text, value)]) == 1:
        return alike[0]
    if name == REVISION and study.revisions:  # a name that is nearly the same is another commit
        raise InputError(
            f'{study.name} has no {name} "{text}"; choose from {some_of(known, 12)}, or list it '
            "under parameters, which brings back any runs that it has"
        )
    raise InputError(f'{study.name} has no {name} "{text}"; {suggest(text, known)}')


def _is_alike(one: str, other: str) -> bool:
    if normal(one) == normal(other) or {one.lower(), other} in ({"true"}, {"false"}):
        return True
    may_be_versions = all(re.fullmatch(r"\d+\.\d+", text) for text in (one, other))
    are_numbers = is_a_number(one) and is_a_number(other)
    return are_numbers and not may_be_versions and float(one) == float(other)


def rest_of(study: Outline, point: Point, name: str) -> Point:
    """What the two sides of a point share."""
    return study.point({other: point.get(other, "") for other in study.swept if other != name})


def has_counts(study: Outline, name: str) -> bool:
    """Whether the two sides are curves."""
    return study.kind.is_numeric and name != study.scale


def paired(
    study: Outline, runs: Sequence[RunRow], asked: Question
) -> dict[Point, tuple[Side, Side]]:
    """Curve by curve, each from its smallest count. A point excluded on either side is left out."""
    found: dict[Point, tuple[list[RunRow], list[RunRow]]] = defaultdict(lambda: ([], []))
    for run in runs:
        for side, value in enumerate((asked.old, asked.new)):
            if run.point.get(asked.name) == value and run.point.scaled:
                found[rest_of(study, run.point, asked.name)][side].append(_fair(study, run))
    points = [
        point
        for point, (old, new) in found.items()
        if not any(study.exclusion({**point, asked.name: v}) for v in (asked.old, asked.new))
        and not any(s and all(study.exclusion(run.point) for run in s) for s in (old, new))
    ]
    curves = {key: at for at, key in enumerate(dict.fromkeys(point.series for point in points))}
    is_numeric, is_rate = has_counts(study, asked.name), study.metric.is_rate
    points.sort(key=lambda point: (curves[point.series], point.size if is_numeric else 0))
    return {p: (Side(found[p][0], is_rate), Side(found[p][1], is_rate)) for p in points}


def _fair(study: Outline, run: RunRow) -> RunRow:
    """A profile that cannot be read, or a run that a budget stopped, is no fault of the program."""
    if run.status in FAILURES and (study.profiles or run.run_id in study.cut_off):
        return replace(run, status="cancelled")
    return run
