"""One series of scaling.csv with its account, in the metric's own terms."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate, Point, Series
from scalestudy.model.search import Array
from scalestudy.model.status import FAILURES
from scalestudy.model.values import as_text
from scalestudy.render import labels
from scalestudy.store.staleness import stale_runs
from scalestudy.topics.estimates.rows import is_sparse
from scalestudy.topics.forecast.account import Account
from scalestudy.topics.forecast.allocation import Allocation
from scalestudy.topics.forecast.blend import MIN_POINTS
from scalestudy.topics.forecast.noise import Noise, half_width
from scalestudy.topics.forecast.rows import UNREADABLE, Doubt
from scalestudy.topics.forecast.units import mismatched_scaling, misreading
from scalestudy.topics.runs.rows import RunRow
from scalestudy.topics.scaling.rows import ScalingRow

_WIDEST = 4  # a speedup whose interval spans more than this factor carries no shape


@dataclass(frozen=True)
class Measurements:
    """Of one series."""

    study: Outline
    key: Series
    rows: list[ScalingRow]  # by rising size
    runs: list[RunRow]  # also those that do not count
    mixes_old_and_new: bool = False
    starts_late: bool = False  # in a study with estimates, whose baseline may be a smaller size

    @cached_property
    def sizes(self) -> Array:
        return np.array([row.point.size for row in self.rows])

    @cached_property
    def row_at(self) -> dict[float, ScalingRow]:
        return {row.point.size: row for row in self.rows}

    @cached_property
    def failures(self) -> dict[float, str]:
        """A status, by size."""
        failed = (run for run in self.runs if run.status in FAILURES and run.point.scaled)
        return {run.point.size: run.status for run in failed}

    @cached_property
    def allocation(self) -> Allocation:
        return Allocation(self.study, [run for run in self.runs if run.status == "ok"])

    @cached_property
    def account(self) -> Account:
        values = np.array([row.value.value for row in self.rows], float)
        times = 1 / values if self.study.metric.is_rate else values
        return Account(
            self.study.kind,
            self.sizes,
            times * self._cost_of_a_second(self.sizes),
            Noise.of(self.rows),
            math.hypot(*map(half_width, self.rows[-2:])) / math.sqrt(2),
            self.allocation.node_size,
            self._doubt(),
        )

    @cached_property
    def misreading(self) -> tuple[str, str] | None:
        speedups = [row.speedup.value for row in self.rows if row.speedup]
        if len(speedups) < 2:
            return None
        runs = [run for run in self.runs if run.status == "ok"]
        return mismatched_scaling(self.study, runs) or misreading(self.study, max(speedups))

    @property
    def is_unreadable(self) -> bool:
        return self.doubt in UNREADABLE

    @property
    def doubt(self) -> Doubt | None:
        """Two runs give a wide interval. Where a model pools the noise, that is no fault."""
        doubt = self.account.reading.doubt
        return "few_points" if doubt == "noise" and is_sparse(self.study) else doubt

    def _doubt(self) -> Doubt | None:
        if self.mixes_old_and_new:
            return "stale"
        if self.misreading:
            return "unit"
        if self.allocation.is_a_split:
            return "same_cores"
        efficiency = self.rows[-1].efficiency if self.rows else None
        low, high = (efficiency.low or 1, efficiency.high or 1) if efficiency else (1, 1)
        return "noise" if high > _WIDEST * low and high > 1 else None

    def value(self, size: float, cost: Estimate) -> Estimate:
        time = cost.times(1 / size ** self.study.kind.cost_power(self.study.metric))
        return time.inverted() if self.study.metric.is_rate else time

    def _cost_of_a_second(self, sizes: Array) -> Array:
        return sizes ** self.study.kind.cost_power(self.study.metric)

    def point_at(self, size: float) -> Point:
        """Derived parameters are known only where they were planned, or do not change."""
        if size in self.row_at:
            return self.row_at[size].point
        return self.study.point({**self._fixed, **self.study.point_at(self.key, size)})

    @cached_property
    def _fixed(self) -> dict[str, str]:
        first = self.rows[0].point.items() if self.rows else ()
        return {name: text for name, text in first if all(r.point[name] == text for r in self.rows)}

    def obstacle(self, size: float) -> str | None:
        """Why there is no forecast."""
        if len(self.rows) < MIN_POINTS:
            return f"no forecast: it needs {MIN_POINTS} measured points, and has {len(self.rows)}"
        if size < self.sizes[0]:
            return f"no forecast below the smallest measured point, {self.sizes[0]:g}"
        if gap := self.account.gap_around(size):
            return (
                f"no forecast between {labels.sizes(self.study, *gap)}, where efficiency changes "
                "abruptly: measure it"
            )
        return None


def series_in(
    study: Outline, runs: list[RunRow], scaling: list[ScalingRow]
) -> dict[Series, Measurements]:
    """Also those that were planned and have no point yet."""
    rows, of_series, stale = defaultdict(list), defaultdict(list), stale_runs(study)
    for row in scaling:
        rows[row.point.series].append(row)
    for planned in study.runs:
        rows.setdefault(study.point(planned.parameters).series, [])
    for run in runs:
        of_series[run.point.series].append(run)
    sizes = [row.point.size for row in scaling]
    sizes += [float(as_text(size)) for size in study.grid.get(study.scale, [])]
    smallest = min(sizes, default=0) if study.has_estimates else math.inf
    return {
        key: Measurements(
            study,
            key,
            members,
            of_series[key],
            len({run.run_id in stale for run in of_series[key] if run.status == "ok"}) > 1,
            starts_late=bool(members) and members[0].point.size > smallest,
        )
        for key, members in rows.items()
    }
