"""Why a point has no estimate, or why to doubt the one that it has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import ConvexHull

from scalestudy.model.rows import Point, Series
from scalestudy.model.status import FAILURES
from scalestudy.render import labels
from scalestudy.surface.points import Mask, Points, directions, fewest_points, lies_among
from scalestudy.topics.estimates.rows import PAST_A_FAILURE
from scalestudy.topics.estimates.space import Group, Space
from scalestudy.topics.runs.rows import RunRow

ONLY_NUMBERS = "only a parameter whose values are all numbers above zero can take a new one"
_SLACK = 1e-6  # on the log scale
_MOST_HULL_DIRECTIONS = 5  # past that a hull has too many faces, and the ranges alone are asked


class Notes:
    """Of one group, whose finished runs are at `measured`."""

    def __init__(self, space: Space, group: Group, measured: Points) -> None:
        self._space, self._study, self._group = space, space.study, group
        self._measured = Points(np.unique(measured.values, axis=0))
        runs = [run for run in space.runs if space.group_of(run.point) == group]
        self._failed = {space.key_of(run.point): run for run in runs if run.status in FAILURES}
        self._sizes: dict[Series, set[float]] = defaultdict(set)  # that were measured
        for run in (run for run in runs if run.status == "ok"):
            self._sizes[run.point.series].add(run.point.size)
        self._limits: dict[Series, list[RunRow]] = defaultdict(list)
        for run in self._failed.values():
            is_ours = run.run_id in space.study.cut_off
            if not is_ours and run.point.size not in self._sizes[run.point.series]:
                self._limits[run.point.series].append(run)
        self._oversubscribed = {
            space.key_of(run.point) for run in runs if run.status == "ok" and run.is_oversubscribed
        }

    def no_runs(self, point: Point) -> str:
        if failure := self.failure(point):
            return failure
        space, pairs = self._space, list(zip(self._space.labels, self._group, strict=True))
        for name, text in pairs:
            if text not in (known := space.values_of(name)) and known:
                return f'no estimate: {name} is never "{text}", and {ONLY_NUMBERS}'
        named = labels.listed([f"{name} = {text}" for name, text in pairs])
        return "no estimate: nothing has been measured" + (f" with {named}" if named else "")

    def failure(self, point: Point) -> str | None:
        if (run := self._failed.get(self._space.key_of(point))) is None:
            return None
        if run.run_id in self._study.cut_off:
            return "no estimate: its run was stopped so as to keep the budget"
        return f"no estimate: its run ended as {run.status}"

    def undetermined(self, point: Point) -> str:
        names, known = self._space.numeric, self._measured.logs
        logs = self._space.located([point]).logs
        if len(known) < (needed := fewest_points(self._measured)):
            return f"no estimate: the model needs {needed} measured points, and has {len(known)}"
        if lies_among(logs, known)[0]:
            return "no estimate: the measured points do not determine the model there"
        never = [
            name
            for column, name in enumerate(names)
            if not lies_among(logs[:, [column]], known[:, [column]])[0]
        ]
        if never:
            return f"no estimate: {labels.listed(never)} never varied in the measurements"
        varied = [name for at, name in enumerate(names) if len(directions(known[:, [at]]))]
        return (
            f"no estimate: {labels.listed(varied)} varied only in step with each other, "
            "so their effects cannot be told apart"
        )

    def of_a_measurement(self, point: Point) -> tuple[str, ...]:
        return ("was oversubscribed",) if self._space.key_of(point) in self._oversubscribed else ()

    def cautions(
        self, points: Sequence[Point], located: Points, passes_a_node: Mask
    ) -> Iterator[tuple[str, ...]]:
        logs, known = located.logs, self._measured.logs
        is_beyond = (logs < known.min(axis=0) - _SLACK) | (logs > known.max(axis=0) + _SLACK)
        is_outside = self._outside_the_hull(located)
        for at, point in enumerate(points):
            notes = []
            if names := [
                n for n, out in zip(self._space.numeric, is_beyond[at], strict=True) if out
            ]:
                notes.append(f"is an extrapolation in {labels.listed(names)}")
            elif is_outside[at]:
                notes.append("is an extrapolation from the measured combinations")
            if passes_a_node[at]:
                notes.append("crosses a node boundary that no measurement crossed")
            if failed := next(
                (r for r in self._limits[point.series] if self._bars(r, point)), None
            ):
                where = labels.sizes(self._study, failed.point.size)
                notes.append(f"{PAST_A_FAILURE}: at {where} a run ended as {failed.status}")
            if obstacle := self._space.obstacles.get(point):
                notes.append(f"could not run there: {obstacle.rstrip('.').replace('; ', ', ')}")
            if self._study.exclude and self._study.exclusion(point):
                notes.append("is at an excluded point")
            if self._oversubscribed:
                notes.append("rests on oversubscribed runs")
            yield tuple(notes)

    def _bars(self, failed: RunRow, point: Point) -> bool:
        """Whether the point lies on the side of a failure where nothing of its series has run."""
        at, sizes = failed.point.size, self._sizes[point.series]
        is_smaller = point.size < at
        if sizes:
            return not any((size < at) == is_smaller for size in sizes)
        # A problem that is shared out lacks memory and time on fewer resources.
        return is_smaller == (self._study.kind.divides_work and failed.status != "failed")

    def _outside_the_hull(self, located: Points) -> Mask:
        """A corner of the grid is no interpolation, even if each of its values was measured."""
        axes = directions(self._measured.logs)
        if not 2 <= len(axes) <= _MOST_HULL_DIRECTIONS:
            return np.zeros(len(located), bool)
        faces = ConvexHull(self._measured.logs @ axes.T, qhull_options="QJ").equations
        places, is_outside = located.logs @ axes.T, np.zeros(len(located), bool)
        for face in faces:
            is_outside |= places @ face[:-1] + face[-1] > _SLACK
        return is_outside
