"""Two values of a parameter, set against each other at every point."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Literal

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate, Point, Series
from scalestudy.topics.comparison import noise, sides, verdicts
from scalestudy.topics.comparison.sides import Question, Side
from scalestudy.topics.comparison.verdicts import Judged, ScalingVerdict, Verdict, judge
from scalestudy.topics.runs.rows import RunRow

# How far a point could be compared. `fails` is a regression. `missing` and `one_run` leave the
# verdict open. At an `only_new` or `neither` point there is nothing that could have been lost.
State = Literal["compared", "fails", "missing", "one_run", "only_new", "neither"]
# How seldom luck may give the new side so many more failures or outliers than the old.
_BY_CHANCE = 0.05
_BY_CHANCE_TO_PASS = 0.15  # it does not pass by leaving out three slow runs against none


@dataclass(frozen=True, kw_only=True)
class ComparedPoint:
    point: Point  # without the parameter that is compared
    old: Side
    new: Side
    state: State
    shares_runs: bool = False
    counted: noise.Pair  # the logarithms of its times, less the outliers
    speed: Judged | None = None
    # Its ratio over that of its curve's smallest count: the old efficiency over the new one.
    scaling: Judged | None = None
    baseline: Point | None = None

    @property
    def verdict(self) -> Verdict | None:
        if self.state in ("only_new", "neither"):
            return None
        if self.state == "fails":
            return "slower"
        return self.speed.verdict if self.speed else "undecided"

    @property
    def difference(self) -> noise.Difference | None:
        return self.speed.difference if self.speed else None

    @property
    def old_value(self) -> float | None:
        return self.old.value_of(self.counted[0])

    @property
    def new_value(self) -> float | None:
        return self.new.value_of(self.counted[1])

    def outliers(self, index: int) -> list[tuple[RunRow, float]]:
        """Of the old side (0) or the new (1), each with its time over that of the others."""
        side, kept = (self.old, self.new)[index], self.counted[index]
        return [
            (run, math.exp(log - sum(kept) / len(kept)))
            for run, log in zip(side.ok, side.logs, strict=True)
            if log > max(kept)
        ]


@dataclass(frozen=True)
class Outcome:
    study: Outline
    asked: Question
    threshold: float
    points: list[ComparedPoint]

    @property
    def verdict(self) -> Verdict:
        return verdicts.overall(filter(None, (point.verdict for point in self.points)))

    @property
    def scaling(self) -> ScalingVerdict:
        found = [point.scaling.verdict for point in self.points if point.scaling]
        if any(point.state in ("fails", "missing", "one_run") for point in self.points):
            found.append("undecided")
        return verdicts.OF_SCALING[verdicts.overall(found)]

    @property
    def changed(self) -> list[ComparedPoint]:
        """The points whose speed or scaling has changed, that with the largest change first."""

        def change(point: ComparedPoint) -> float:
            judged = filter(None, (point.speed, point.scaling))
            shown = (own for own in judged if own.verdict in ("slower", "faster"))
            return max((abs(math.log(own.ratio.value)) for own in shown), default=0)

        return sorted(filter(change, self.points), key=change, reverse=True)

    @property
    def has_counts(self) -> bool:
        return sides.has_counts(self.study, self.asked.name)

    @property
    def curves(self) -> dict[Series, list[ComparedPoint]]:
        curves = defaultdict(list)
        for point in self.points:
            curves[point.point.series].append(point)
        return curves

    def in_state(self, *states: State) -> list[ComparedPoint]:
        return [point for point in self.points if point.state in states]


def compare(
    study: Outline,
    runs: Sequence[RunRow],
    asked: Question,
    threshold: float = verdicts.THRESHOLD,
    comparisons: int = 1,
) -> Outcome:
    """`comparisons` is the number of such questions that share the chance of a false alarm."""
    points = [_unjudged(study, p, *both) for p, both in sides.paired(study, runs, asked).items()]
    outcome = Outcome(study, asked, threshold, _with_speeds(points, threshold, comparisons))
    if not outcome.has_counts:
        return outcome
    return replace(outcome, points=_with_scaling(outcome, comparisons))


def _unjudged(study: Outline, point: Point, old: Side, new: Side) -> ComparedPoint:
    ids = [{run.run_id for run in side.ok} for side in (old, new)]
    shares_runs = study.is_run_here and bool(ids[0]) and ids[0] == ids[1]
    state = "compared" if shares_runs else _state(old, new)
    speed = None
    if shares_runs:
        speed = Judged(Estimate(1.0, 1.0, 1.0), 1.0, "same", noise.Difference(0, 0, 1))
    elif old.ok and new.ok:
        speed = Judged(
            Estimate(math.exp(sum(new.logs) / len(new.ok) - sum(old.logs) / len(old.ok)))
        )
    return ComparedPoint(
        point=point,
        old=old,
        new=new,
        state=state,
        shares_runs=shares_runs,
        counted=(old.logs, new.logs),
        speed=speed,
    )


def _state(old: Side, new: Side) -> State:
    if old.ok and new.failed and _fails_more(old, new):
        return "fails"
    if old.ok and new.ok:
        return "compared" if min(len(old.ok), len(new.ok)) > 1 else "one_run"
    if old.ok or old.open or (not old.failed and (new.failed or new.open)):
        return "missing"
    return "only_new" if new.ok else "neither"


def _fails_more(old: Side, new: Side) -> bool:
    """Where both fail now and then, by Fisher's exact test."""
    if not (old.failed and (new.ok or new.open)):
        return True
    failed, runs = len(old.failed) + len(new.failed), len(new.ok) + len(new.failed)
    worked = len(old.ok) + len(new.ok)
    ways = (comb(failed, k) * comb(worked, runs - k) for k in range(len(new.failed), runs + 1))
    return sum(ways) / comb(failed + worked, runs) < _BY_CHANCE


def _with_speeds(
    points: list[ComparedPoint], threshold: float, comparisons: int
) -> list[ComparedPoint]:
    tested = [point for point in points if point.state == "compared" and not point.shares_runs]
    if not tested:
        return points
    tick = noise.last_digit([value for p in tested for value in (*p.old.values, *p.new.values)])
    ticks = [tick / min(*p.old.values, *p.new.values) for p in tested]
    tests = len(tested) * comparisons

    def judged_at(by_chance: float) -> dict[Point, ComparedPoint]:
        pairs = noise.without_outliers([point.counted for point in tested], by_chance)
        found = noise.differences(pairs, ticks)
        return {
            point.point: replace(point, counted=pair, speed=judge(difference, threshold, tests))
            for point, pair, difference in zip(tested, pairs, found, strict=True)
        }

    judged = judged_at(_BY_CHANCE)
    if all(point.verdict != "slower" for point in judged.values()):
        judged = judged_at(_BY_CHANCE_TO_PASS)
    return [judged.get(point.point, point) for point in points]


def _with_scaling(outcome: Outcome, comparisons: int) -> list[ComparedPoint]:
    changes = {}
    for curve in outcome.curves.values():
        known = [(own.point, own.difference) for own in curve if own.difference]
        for point, difference in known[1:]:
            baseline, there = known[0]
            changes[point] = baseline, difference.minus(there)
    points = []
    for compared in outcome.points:
        if compared.point in changes:
            baseline, change = changes[compared.point]
            scaling = judge(change, outcome.threshold, len(changes) * comparisons)
            compared = replace(compared, scaling=scaling, baseline=baseline)
        points.append(compared)
    return points
