"""The regions that take the most time now and at the target, and the one that loses most."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from scalestudy.model import paths
from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_seconds
from scalestudy.model.rows import Point, Series
from scalestudy.readers.profiles.by_rank import is_communication
from scalestudy.render import labels
from scalestudy.render.labels import percent
from scalestudy.topics.answer.statements import MOST_SERIES, about
from scalestudy.topics.regions.rows import MODELS, PROFILES, REGIONS, ModelRow, RegionRow

_DOUBTS = {
    "poor_fit": "its model fits poorly",
    "uncertain": "other models fit it as well",
    "noise": "it shows no trend beyond noise, so it is taken to stay as it is",
    "absent": "some sizes lack it",
}
_ONLY_WAITING = "; communication grew by more, but it may be waiting for that computing"


class Regions:
    def __init__(self, study: Outline) -> None:
        self._study = study
        self._rows: dict[Series, dict[str, list[RegionRow]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for row in REGIONS.read(study):
            self._rows[row.point.series][row.point.scaled].append(row)
        profiles = [row for row in PROFILES.read(study) if row.status == "ok"]
        self._of_steps = {row.point for row in profiles if row.whole_steps}
        self._are_of_steps = bool(profiles) and all(row.point in self._of_steps for row in profiles)
        # A flat list of timers, as Extra-P's files may be. A trace's threads overlap by nature.
        longest: dict[Point, float] = defaultdict(float)
        self._traced: dict[Point, list[float]] = defaultdict(list)  # run times
        for profile in profiles:
            if profile.kernels is not None:
                self._traced[profile.point].append(profile.run_time_s or 0)
            elif not study.observes_mpi:
                longest[profile.point] = max(longest[profile.point], profile.run_time_s or 0)
        self._overlap = any(
            rows[0].point_total_s > 1.2 * longest.get(rows[0].point, math.inf)
            for points in self._rows.values()
            for rows in points.values()
        )

    def _points(self, key: Series) -> list[list[RegionRow]]:
        points = list(self._rows[key].values())
        if self._study.kind.is_numeric:
            points.sort(key=lambda rows: rows[0].point.size)
        return points

    def largest(self, keys: Sequence[Series]) -> Iterator[str]:
        study = self._study
        if self._overlap:
            yield (
                "The regions' times add up to more than the run time, so some of them hold others "
                "and none can be called the largest; models.csv has the model of each."
            )
            return
        for key in keys:
            points = self._points(key)
            for rows in (
                points[-1:] if study.kind.is_numeric else points[: MOST_SERIES // len(keys)]
            ):
                yield about(study, key, self._now(rows))
        tops = [model for model in MODELS.read(study) if model.rank == 1 and model.is_exclusive]
        for model in tops:
            if any(_covers(model.point.series, key) for key in keys):
                yield about(study, model.point.series, self._then(model))

    def _now(self, rows: list[RegionRow]) -> str:
        top, kept = max(rows, key=lambda row: row.time_s), sum(row.mean_time_s for row in rows)
        # As in models.csv, what was pruned is taken to keep its share.
        total = sum(row.time_s for row in rows) * (top.point_total_s / kept if kept else 1)
        at, share = labels.scaled(self._study, top.point), percent(top.time_s / (total or 1))
        if self._study.observes_mpi:  # the share is as in the answer's part on MPI
            top = max(rows, key=lambda row: row.mean_time_s)
            where = " on the rank that spent longest in it" * (top.time_s > 1.05 * top.mean_time_s)
            return (
                f"the largest region at {at} is {top.path}: {show_seconds(top.time_s)}{where}, "
                f"and {percent(top.mean_time_s / top.point_total_s)} of the average rank's time"
            )
        is_between = self._study.attach and top.path == "ProfilerStep"
        name = "ProfilerStep, the time between operators" if is_between else _name(top.path)
        is_uneven = sum(row.time_s for row in rows) > 1.05 * kept
        return (
            f"the largest region at {at} is {name}: {self._seconds(top.time_s, top.point)}, "
            f"or {share} of all regions' time"
            f"{', taking each region on its slowest rank' * is_uneven}"
        )

    def _seconds(self, seconds: float, point: Point | None = None) -> str:
        is_of_a_step = self._are_of_steps or point in self._of_steps
        return show_seconds(seconds) + " a step" * is_of_a_step

    def _then(self, model: ModelRow) -> str:
        study = self._study
        at = labels.sizes(study, model.target)
        if model.status == "too_few_points":
            return f"it takes profiles at five sizes to say which region will be largest at {at}"
        if others := [study.shown_name(name) for name in study.modelled[1:]]:
            at += f", with the largest {labels.listed(others)},"
        if model.predicted_s is None or model.predicted_share is None:
            return f"the largest region, {_name(model.path)}, has no model to forecast from"
        text = (
            f"the largest region at {at} is expected to be {_name(model.path)}: "
            f"{self._seconds(model.predicted_s)}, or {percent(model.predicted_share)}"
        )
        # Some ranks compute while others wait, so their longest times make no shares.
        if study.observes_mpi and study.regions.ranks == "max":
            text = (
                f"the most that any rank spends in one region at {at} is expected to be "
                f"{show_seconds(model.predicted_s)}, in {model.path}"
            )
        return f"{text}; {_DOUBTS[model.status]}" if model.status in _DOUBTS else text

    def _elapsed(self, row: RegionRow) -> float:
        """A trace's regions add up to more, since its CPU and GPU work side by side."""
        return statistics.fmean(self._traced.get(row.point) or [row.point_total_s])

    def where_time_is_lost(self, key: Series, *, in_computing: bool) -> Iterator[str]:
        """Against ideal scaling from the smallest profiled size.

        Where it is the computing that slowed, time may only have moved between MPI's calls.
        """
        if len(points := self._points(key)) < 2 or self._overlap:
            return
        first, last = points[0], points[-1]
        small, large = first[0].point.size, last[0].point.size
        ideal = small / large if self._study.kind.divides_work else 1
        before = {row.path: row.mean_time_s * ideal for row in first}
        losses = {row.path: row.mean_time_s - before.get(row.path, 0) for row in last}
        greatest = max(losses.values(), default=0)
        if in_computing:
            losses = {p: s for p, s in losses.items() if not is_communication(paths.split(p))}
        lost = self._elapsed(last[0]) - self._elapsed(first[0]) * ideal
        path = max(losses, key=losses.__getitem__, default=None)
        if path and lost > 0.05 * self._elapsed(last[0]) and losses[path] > 0.2 * lost:
            share = "all" if losses[path] >= lost else percent(losses[path] / lost)
            lost_time = "that a step loses" if self._are_of_steps else "that is lost"
            yield (
                f"the profiles put {share} of the time {lost_time} between "
                f"{labels.sizes(self._study, small, large)} in {_name(path)}: "
                f"{show_seconds(losses[path])} more than ideal scaling would take"
                + _ONLY_WAITING
                * (losses[path] < greatest)
            )


def _covers(modelled: Series, key: Series) -> bool:
    return all(text in ("", wanted) for text, wanted in zip(modelled, key, strict=True))


def _name(path: str) -> str:
    """With its parent, since one name is often called from several places."""
    *above, name = (part if len(part) <= 80 else f"{part[:79]}…" for part in paths.split(path))
    return f"{name} (in {above[-1]})" if above else name
