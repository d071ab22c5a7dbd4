"""scaling.csv: each measured point's value, speedup and efficiency."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate, Series
from scalestudy.store.staleness import stale_runs
from scalestudy.topics.runs.rows import RUNS, RunRow
from scalestudy.topics.scaling import intervals
from scalestudy.topics.scaling.rows import SCALING, ScalingRow
from scalestudy.topics.scaling.suspects import suspects

_OVERLOADED = "overloaded, so its latency grows with the length of the run"


@dataclass(frozen=True)
class _Repetitions:
    """The runs of one point that count."""

    runs: list[RunRow]
    is_rate: bool

    @cached_property
    def _values(self) -> list[float]:
        return [run.value for run in self.runs if run.value is not None]

    @cached_property
    def average(self) -> Estimate:
        return (intervals.harmonic_mean if self.is_rate else intervals.mean)(self._values)

    @property
    def times(self) -> list[float]:
        """Of a rate, the time for a unit of work, so that one formula serves both."""
        return [1 / value for value in self._values] if self.is_rate else self._values


def analyse(study: Outline) -> None:
    SCALING.write(study, scaling_rows(study, RUNS.read(study)))


def scaling_rows(study: Outline, runs: list[RunRow]) -> list[ScalingRow]:
    series: dict[Series, dict[str, list[RunRow]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run.status == "ok":
            series[run.point.series][run.point.scaled].append(run)
    # Every series of a comparison takes the values in one order, whatever the order of its rows.
    counted = (run.point.scaled for run in runs if not study.exclusion(run.point))
    order = list(filter(None, dict.fromkeys(counted)))
    if study.kind.is_numeric:
        order.sort(key=float)
    position = {scaled: index for index, scaled in enumerate(order)}
    rows: list[ScalingRow] = []
    stale = stale_runs(study)
    for runs_at in series.values():
        in_order = sorted(runs_at, key=position.__getitem__)
        points = {x: _Repetitions(runs_at[x], study.metric.is_rate) for x in in_order}
        baseline = in_order[0] if study.kind.is_numeric else order[0]
        measured = list(points.values())
        odd = _from_before_a_change(measured, stale) or _suspects(study, measured)
        rows += _series_rows(study, measured, points.get(baseline), odd)
    return rows


def _series_rows(
    study: Outline, points: list[_Repetitions], baseline: _Repetitions | None, odd: dict[int, str]
) -> Iterator[ScalingRow]:
    for index, measured in enumerate(points):
        runs = measured.runs
        is_overloaded = not study.metric.is_rate and any(run.is_overloaded for run in runs)
        row = ScalingRow(
            point=runs[0].point,
            repetitions=len(runs),
            value=measured.average,
            unit=study.metric.unit,
            suspect=_OVERLOADED if is_overloaded else odd.get(index),
            oversubscribed=any(run.is_oversubscribed for run in runs) or None,
        )
        is_compared = study.kind.has_speedup
        yield _compared(study, row, measured, baseline) if is_compared and baseline else row


def _compared(
    study: Outline, row: ScalingRow, measured: _Repetitions, baseline: _Repetitions
) -> ScalingRow:
    kind, first = study.kind, baseline.runs[0].point
    speedup = intervals.ratio_of_means(baseline.times, measured.times)
    if measured is baseline:  # the same runs above and below the line
        speedup = Estimate(1.0, 1.0, 1.0) if row.repetitions > 1 else Estimate(1.0)
    row = replace(row, baseline=first.scaled, baseline_value=baseline.average.value)
    if not kind.scales_resources:
        return replace(row, speedup=speedup)
    ideal = kind.ideal(row.point.size, first.size)
    more_work = kind.work(row.point.size, study.metric) / kind.work(first.size, study.metric)
    speedup = speedup.times(more_work)
    # Karp and Flatt, CACM 33(5), 1990
    karp_flatt = (1 / speedup.value - 1 / ideal) / (1 - 1 / ideal) if ideal > 1 else None
    efficiency = speedup.times(1 / ideal)
    return replace(row, speedup=speedup, ideal=ideal, efficiency=efficiency, karp_flatt=karp_flatt)


def _from_before_a_change(
    points: list[_Repetitions], stale: dict[str, list[str]]
) -> dict[int, str]:
    """In a series that is stale only in part, that explains more than the curve's shape can."""
    if all(run.run_id in stale for measured in points for run in measured.runs):
        return {}
    found = {}
    for index, measured in enumerate(points):
        names = dict.fromkeys(name for run in measured.runs for name in stale.get(run.run_id, []))
        if names:
            found[index] = f"stale: measured before {', '.join(names)} changed"
    return found


def _suspects(study: Outline, points: list[_Repetitions]) -> dict[int, str]:
    if not study.kind.is_numeric:
        return {}
    sizes = [measured.runs[0].point.size for measured in points]
    speeds = [
        study.kind.work(size, study.metric) / statistics.fmean(measured.times)
        for size, measured in zip(sizes, points, strict=True)
    ]
    return suspects(sizes, speeds, of_resources=study.kind.scales_resources)
