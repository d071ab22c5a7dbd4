"""The count of one study's runs in this invocation, what they have cost, and the time left."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from scalestudy.model.cost import Cost
from scalestudy.model.outline import Outline, PlannedRun
from scalestudy.model.rows import Point


@dataclass(frozen=True)
class TimeLeft:
    seconds: float  # if the runs go one after another
    longest_s: float  # of any one of them
    is_rough: bool  # some points have not been timed yet

    def __add__(self, other: "TimeLeft") -> "TimeLeft":
        longest_s = max(self.longest_s, other.longest_s)
        return TimeLeft(self.seconds + other.seconds, longest_s, self.is_rough or other.is_rough)


class Tally:
    def __init__(self, study: Outline) -> None:
        self.study, self.runs = study, dict[str, PlannedRun]()
        self.uses_gpus = any(run.shape and run.shape.gpus for run in study.runs)
        self.hours = 0.0  # of the attempts that have ended
        self.done, self.failed = set[str](), set[str]()
        self._points: dict[str, Point] = {}
        self._open = Counter[Point]()
        self._times: dict[Point, list[float]] = defaultdict(list)
        self._work: list[float] = []  # seconds × resources, of the runs that ended well
        self._expected: dict[Point, float | None] | None = None

    def add(self, run_id: str, run: PlannedRun) -> None:
        if run_id not in self.runs:
            self.runs[run_id], self._points[run_id] = run, self.study.point(run.parameters)
            self._open[self._points[run_id]] += 1
            self._expected = None

    def is_open(self, run_id: str) -> bool:
        return run_id in self.runs and run_id not in self.done and run_id not in self.failed

    def end(self, run_id: str, *, has_failed: bool) -> None:
        self.reopen(run_id)
        (self.failed if has_failed else self.done).add(run_id)
        self._open[self._points[run_id]] -= 1

    def reopen(self, run_id: str) -> None:
        if not self.is_open(run_id):
            self.done.discard(run_id)
            self.failed.discard(run_id)
            self._open[self._points[run_id]] += 1
        self._expected = None

    def spend(self, cost: Cost) -> None:
        self.hours += self.hours_of(cost)

    def hours_of(self, cost: Cost) -> float:
        return (cost.gpu_hours if self.uses_gpus else cost.core_hours) or 0

    def learn(self, run: PlannedRun, seconds: float) -> None:
        """From a run that ended well, in this invocation or an earlier one."""
        point = self.study.point(run.parameters)
        self._times[point].append(seconds)
        self._work.append(seconds * self._sharers(point))
        self._expected = None

    def time_left(self, elapsed_s: Mapping[str, float]) -> TimeLeft | None:
        """`elapsed_s` has the runs under way. None until a run has shown how long one takes."""
        if self._expected is None:
            work = fmean(self._work) if self._work else None
            self._expected = {
                point: fmean(times)
                if (times := self._times.get(point))
                else work and work / self._sharers(point)
                for point in +self._open
            }
        waiting, parts = self._open.copy(), []
        for run_id in filter(self.is_open, elapsed_s):
            waiting[point := self._points[run_id]] -= 1
            parts.append((point, 1, elapsed_s[run_id]))
        parts += [(point, count, 0) for point, count in (+waiting).items()]
        left = TimeLeft(0, 0, is_rough=False)
        for point, count, spent_s in parts:
            expected_s = self._expected[point]
            # A run that takes far longer than its like may take any time.
            if expected_s is None or spent_s > 1.5 * expected_s + 2:
                return None
            each_s = max(expected_s - spent_s, 0)
            left += TimeLeft(count * each_s, each_s, is_rough=not self._times.get(point))
        return left

    def _sharers(self, point: Point) -> float:
        """A point that has no time yet is taken to scale ideally."""
        return point.size if self.study.kind.divides_work else 1
