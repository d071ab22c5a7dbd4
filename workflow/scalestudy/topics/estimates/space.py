"""A study's points as its models see them: the candidates, their coordinates and their costs."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from scalestudy import store
from scalestudy.config.estimates import MOST_CANDIDATES
from scalestudy.model.cost import Cost
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Outline
from scalestudy.model.resource_names import resource_named
from scalestudy.model.rows import Point
from scalestudy.model.values import as_text, is_a_number, normal
from scalestudy.store.records import Spec
from scalestudy.surface.points import Points, Runs
from scalestudy.topics.forecast.allocation import Allocation
from scalestudy.topics.runs.rows import RunRow

Group = tuple[str, ...]  # the values of the swept parameters that are not modelled; a model each
Key = tuple[str | float, ...]  # one for all spellings of a point


class Space:
    def __init__(self, study: Outline, runs: Sequence[RunRow]) -> None:
        self.study = study
        self.runs = [run for run in runs if run.point.scaled and not study.exclusion(run.point)]
        self.counted = [run for run in self.runs if run.status == "ok" and run.value]
        self._allocations: dict[tuple[str, ...], Allocation] = {}
        self._values: dict[str, list[str]] = {}

    @cached_property
    def numeric(self) -> list[str]:
        """The parameters that are modelled together, the scaled one first."""

        def are_sizes(name: str) -> bool:
            if self.study.is_a_label(name):
                return False
            texts = {*self.values_of(name), *(run.point[name] for run in self.runs)}
            return all(is_a_number(text) and 0 < float(text) < math.inf for text in texts)

        return [self.study.scale, *filter(are_sizes, self.study.series)]

    @cached_property
    def labels(self) -> list[str]:
        return [name for name in self.study.series if name not in self.numeric]

    @property
    def ideal_power(self) -> float | None:
        """With ideal scaling, the time goes with this power of the scaled parameter."""
        kind = self.study.kind
        return -kind.cost_power(self.study.metric) if kind.scales_resources else None

    def values_of(self, name: str) -> list[str]:
        """As the config lists them, or else as they were measured."""
        if name not in self._values:
            self._values[name] = self._values_of(name)
        return self._values[name]

    def _values_of(self, name: str) -> list[str]:
        study, measured = self.study, [run.point[name] for run in self.runs]
        if name not in study.grid:
            texts = list(dict.fromkeys(measured))
            return sorted(texts, key=float) if all(map(is_a_number, texts)) else texts
        texts = list(map(as_text, study.grid[name]))
        if study.imported:  # whose readers spell a number in their own way
            spelt = {float(text): text for text in measured if is_a_number(text)}
            texts = [spelt.get(float(t), normal(t)) if is_a_number(t) else t for t in texts]
        return sorted(set(texts), key=float) if name == study.scale else list(dict.fromkeys(texts))

    @cached_property
    def candidates(self) -> list[Point]:
        """Series by series. Excluded points are none; those that cannot be run here are."""
        study = self.study
        if study.is_run_here:
            planned = [own.parameters for own in study.choices]
            planned = planned or [run.parameters for run in study.runs if not run.is_excluded]
            return list(dict.fromkeys(map(study.point, planned)))
        lists = [self.values_of(name) for name in study.swept]
        if (count := math.prod(map(len, lists))) > MOST_CANDIDATES:
            raise InputError(
                f"studies.{study.name}: the measured values combine to {count:,} points, and the "
                f"limit is {MOST_CANDIDATES:,}; list the candidates under parameters"
            )
        named = (dict(zip(study.swept, own, strict=True)) for own in itertools.product(*lists))
        return [study.point(own) for own in named if not study.exclusion(own)]

    def group_of(self, point: Point) -> Group:
        return tuple(point[name] for name in self.labels)

    def key_of(self, point: Point) -> Key:
        return (*self.group_of(point), *(float(point[name]) for name in self.numeric))

    def by_group(self, points: Iterable[Point]) -> dict[Group, list[Point]]:
        groups = defaultdict(list)
        for point in points:
            groups[self.group_of(point)].append(point)
        return dict(groups)

    def located(self, points: Sequence[Point]) -> Points:
        values = np.array([[float(point[name]) for name in self.numeric] for point in points])
        nodes = [self.cost_at(point).nodes or self._nodes_near(point) for point in points]
        return Points(
            values.reshape(len(points), len(self.numeric)),
            None if None in nodes else np.array(nodes, float),
        )

    def _nodes_near(self, point: Point) -> float | None:
        """A point that was not placed must not pass for one that stays on a single node."""
        known = self._known_nodes.get(self._counts_of(point)) or self._known_nodes.get(None)
        if not known:
            return None
        return known[max((size for size in known if size <= point.size), default=min(known))]

    @cached_property
    def _known_nodes(self) -> dict[tuple[str, ...] | None, dict[float, float]]:
        """By the other counts of resources, or None for any; and then by size."""
        known: dict[tuple[str, ...] | None, dict[float, float]] = defaultdict(dict)
        is_planned = self.study.is_run_here
        for point in self.candidates if is_planned else [run.point for run in self.counted]:
            if nodes := self.cost_at(point).nodes:
                known[self._counts_of(point)][point.size] = known[None][point.size] = nodes
        return dict(known)

    @cached_property
    def obstacles(self) -> dict[Point, str]:
        """Why a point cannot be run here."""
        study = self.study
        placed = (
            own for own in (*study.targets, *study.candidates, *study.choices) if own.obstacle
        )
        found = {study.point(own.parameters): own.obstacle or "" for own in placed}
        skipped = (run for run in self.runs if run.status == "skipped" and study.is_run_here)
        return found | {
            r.point: r.cause for r in skipped if r.cause and r.run_id not in study.dropped
        }

    def observed(self, group: Group) -> Runs:
        """As `measured`, and with the runs that the budget cut off, where they bound the metric."""
        finished, runs = self.measured(group), self.runs
        stopped = (r for r in runs if r.run_id in self.study.cut_off and r.status != "ok")
        bounds = [
            (run.point, bound)
            for run in stopped
            if self.group_of(run.point) == group and (bound := self._lower_bound(run))
        ]
        if not bounds:
            return finished
        points = [run.point for run in self.counted if self.group_of(run.point) == group]
        return Runs(
            self.located([*points, *(point for point, _ in bounds)]),
            np.array([*finished.times, *(bound for _, bound in bounds)]),
            np.arange(len(points) + len(bounds)) >= len(points),
        )

    def _lower_bound(self, run: RunRow) -> float | None:
        """Only wall time is sure to be at least as long as the run lasted."""
        study, metric = self.study, self.study.metric
        if metric.pattern or metric.meter or metric.is_rate or study.attach or not metric.unit_s:
            return None
        try:
            limit = store.read(store.RunFolder(run.run_id).spec, Spec).request.time_s
        except FileNotFoundError:  # set aside since runs.csv was made
            return None
        # A job's limit also covers its start, which the program's own time leaves out.
        return min(filter(None, [limit, run.wall_time_s]), default=0) / metric.unit_s

    def measured(self, group: Group) -> Runs:
        """The metric as a time: of a rate, the time for a unit of work."""
        runs = [run for run in self.counted if self.group_of(run.point) == group]
        values = np.array([run.value for run in runs], float)
        times = 1 / values if self.study.metric.is_rate else values
        return Runs(self.located([run.point for run in runs]), times)

    def cost_at(self, point: Point) -> Cost:
        study = self.study
        if study.is_run_here:
            return study.cost_at(point)
        # Series that differ in a problem's size alone have the same resources.
        counts = self._counts_of(point)
        if counts not in self._allocations:
            alike = [run for run in self.counted if self._counts_of(run.point) == counts]
            self._allocations[counts] = Allocation(study, alike or self._stand_ins(point))
        return self._allocations[counts].at(point)

    def _counts_of(self, point: Point) -> tuple[str, ...]:
        return tuple(point[name] for name in self._resource_names)

    @cached_property
    def _resource_names(self) -> list[str]:
        return list(filter(resource_named, self.study.series))

    def _stand_ins(self, point: Point) -> list[RunRow]:
        """Where nothing like it was measured, its own parameters tell what it has."""
        row = RunRow(point=point, run_id="", status="ok", unit="")
        sizes = self.values_of(self.study.scale) or [point.scaled]
        points = (self.study.point({**point, self.study.scale: size}) for size in sizes)
        return [replace(row, point=own) for own in points]
