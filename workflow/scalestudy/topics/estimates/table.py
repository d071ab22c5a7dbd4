"""estimates.csv, a row a candidate; and the same model's rows for the points of `predict`."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Point
from scalestudy.model.values import Scalar, as_text, is_a_number, normal
from scalestudy.topics.estimates.model import Model
from scalestudy.topics.estimates.rows import ESTIMATES, PREDICTED, EstimateRow, PredictedRow
from scalestudy.topics.estimates.space import Group, Key, Space
from scalestudy.topics.runs.rows import RUNS, RunRow


def write(study: Outline) -> None:
    estimates = Estimates(study, RUNS.read(study))
    ESTIMATES.write(study, estimates.candidates)
    PREDICTED.write(study, estimates.predicted())


class Estimates:
    def __init__(self, study: Outline, runs: Sequence[RunRow]) -> None:
        self._study, self._space = study, Space(study, runs)
        self._models: dict[Group, Model] = {}

    @cached_property
    def candidates(self) -> list[EstimateRow]:
        points = list(map(self._in_full, self._space.candidates))
        values = self._values_at(points)
        return self._with_speedups(values, values)

    def predicted(self) -> list[PredictedRow]:
        """The entries of `predict` that name other parameters, then every series' plain sizes."""
        study, space, unit = self._study, self._space, self._study.metric.unit
        named = dict.fromkeys(p for entry in study.predict_points for p in self._points_of(entry))
        sizes = sorted({*study.predict, *study.forecast.sizes})
        plain = (point for size in sizes for point in self._points_of({study.scale: size}))
        points = list(dict.fromkeys([*named, *plain]))
        faults = {point: fault for point in points if (fault := self._fault(point))}
        usable = [point for point in points if point not in faults]
        # A series that is no candidate's is set against the smallest size that it would have had.
        known = {self._series_of(row.point) for row in self.candidates}
        new = dict.fromkeys(p.series for p in usable if self._series_of(p) not in known)
        counts = list(map(float, space.values_of(study.scale)))
        firsts = (self._in_full(study.point_at(key, size)) for key in new for size in counts)
        baselines = self._values_at([point for point in firsts if not study.exclusion(point)])
        rows = self._with_speedups(self._values_at(usable), [*self.candidates, *baselines])
        rows += [EstimateRow(point=point, unit=unit, notes=(own,)) for point, own in faults.items()]
        return [PredictedRow(**vars(row), is_named=row.point in named) for row in rows]

    def _points_of(self, entry: Mapping[str, Scalar]) -> Iterator[Point]:
        """The swept parameters that it does not name take all their values."""
        study, space = self._study, self._space
        lists = [
            [self._spelt(name, entry[name])] if name in entry else space.values_of(name)
            for name in study.swept
        ]
        for texts in itertools.product(*lists):
            point = study.point(dict(zip(study.swept, texts, strict=True)))
            yield point if self._fault(point) else self._in_full(point)

    def _spelt(self, name: str, value: Scalar) -> str:
        """As the study spells that value, if it has it."""
        text = normal(as_text(value))
        for own in self._space.values_of(name):
            is_size = name in self._space.numeric and is_a_number(text)
            if float(own) == float(text) if is_size else normal(own) == text:
                return own
        return text

    def _fault(self, point: Point) -> str | None:
        for name in self._space.numeric:
            if not (is_a_number(point[name]) and 0 < float(point[name]) <= 1e15):
                return f'no estimate: {name} should be a number above zero, not "{point[name]}"'
        return None

    def _in_full(self, point: Point) -> Point:
        """With the parameters that follow from the swept ones, where they are known."""
        return self._known.get(self._space.key_of(point), point)

    @cached_property
    def _known(self) -> dict[Key, Point]:
        study, space = self._study, self._space
        placed = (study.point(own.parameters) for own in (*study.candidates, *study.targets))
        points = [*placed, *space.candidates, *(run.point for run in space.counted)]
        return {space.key_of(point): point for point in points}

    def _model(self, group: Group) -> Model:
        if group not in self._models:
            self._models[group] = Model(self._space, group)
        return self._models[group]

    def _values_at(self, points: Sequence[Point]) -> list[EstimateRow]:
        groups = self._space.by_group(points).items()
        rows = {row.point: row for key, own in groups for row in self._model(key).values_at(own)}
        return [rows[point] for point in points]

    def _series_of(self, point: Point) -> Key:
        """One for all spellings."""
        space = self._space
        return (*space.group_of(point), *(float(point[name]) for name in space.numeric[1:]))

    def _with_speedups(
        self, rows: Sequence[EstimateRow], candidates: Sequence[EstimateRow]
    ) -> list[EstimateRow]:
        """A series' baseline is its smallest candidate that has a value."""
        if not self._study.kind.scales_resources:
            return list(rows)
        valued = sorted((row for row in candidates if row.value), key=lambda row: -row.point.size)
        baselines = {self._series_of(row.point): row for row in valued}
        pairs = defaultdict(list)
        for row in rows:
            if row.value and (baseline := baselines.get(self._series_of(row.point))):
                pairs[self._space.group_of(row.point)].append((baseline, row))
        found = {row.point: row for key in pairs for row in self._model(key).compared(pairs[key])}
        return [found.get(row.point, row) for row in rows]
