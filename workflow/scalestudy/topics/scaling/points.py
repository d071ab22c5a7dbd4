"""scaling.csv: each measured point's value, speedup and efficiency."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from scalestudy.model.outline import Outline, is_excluded
from scalestudy.store.records import OVERLOADED, OVERSUBSCRIBED, SHARED_GPUS
from scalestudy.store.tables import RUNS_TABLE, SCALING_TABLE, Row
from scalestudy.topics.scaling import intervals
from scalestudy.topics.scaling.intervals import Estimate
from scalestudy.topics.scaling.suspects import suspects


def analyse(study: Outline) -> None:
    runs = study.read(RUNS_TABLE)
    study.write(SCALING_TABLE, scaling_rows(study, runs))


def scaling_rows(study: Outline, runs: list[Row]) -> list[Row]:
    series: dict[tuple[str, ...], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run.cells["status"] == "ok":
            series[study.series_of(run.parameters)][run.parameters[study.scale]].append(run)
    # Every series of a comparison takes the values in one order, whatever the order of its rows.
    counted = (run for run in runs if not is_excluded(run))
    order = list(filter(None, dict.fromkeys(run.parameters[study.scale] for run in counted)))
    if study.scaling != "compare":
        order.sort(key=float)
    position = {x: index for index, x in enumerate(order)}
    rows: list[Row] = []
    for points in series.values():
        in_order = {x: points[x] for x in sorted(points, key=position.__getitem__)}
        baseline = order[0] if study.scaling == "compare" else next(iter(in_order))
        rows += _series_rows(study, in_order, baseline)
    return rows


def _series_rows(study: Outline, points: dict[str, list[Row]], baseline: str) -> Iterator[Row]:
    is_rate = study.metric.kind == "throughput"
    values = {x: [float(run.cells["value"]) for run in runs] for x, runs in points.items()}
    averages = {
        x: (intervals.harmonic_mean if is_rate else intervals.mean)(values[x]) for x in values
    }
    # Time a unit of work, so that one formula serves times and rates.
    costs = {x: [1 / value if is_rate else value for value in values[x]] for x in values}
    odd = _suspects(study, {x: statistics.fmean(costs[x]) for x in costs})
    for index, (x, runs) in enumerate(points.items()):
        cells: dict[str, Any] = {"repetitions": len(runs), "unit": study.metric.unit}
        cells["suspect"] = odd.get(index)
        if study.metric.kind == "time" and any(
            OVERLOADED in (r.cells.get("notes") or "") for r in runs
        ):
            cells["suspect"] = "overloaded, so its latency grows with the length of the run"
        if any(map(is_oversubscribed, runs)):
            cells["oversubscribed"] = True
        cells |= averages[x].cells("value")
        if study.scaling != "size" and baseline in points:
            speedup = intervals.ratio_of_means(costs[baseline], costs[x])
            if x == baseline:  # the same runs above and below the line
                speedup = Estimate(1.0, 1.0, 1.0) if len(runs) > 1 else Estimate(1.0)
            if study.scaling != "compare":
                ideal = float(x) / float(baseline)
                if study.scaling == "weak" and not is_rate:
                    speedup = speedup.times(ideal)
                cells |= {"ideal": ideal} | speedup.times(1 / ideal).cells("efficiency")
                if ideal > 1:  # Karp and Flatt, CACM 33(5), 1990
                    cells["karp_flatt"] = (1 / speedup.value - 1 / ideal) / (1 - 1 / ideal)
            cells |= {"baseline": baseline, "baseline_value": averages[baseline].value}
            cells |= speedup.cells("speedup")
        yield Row(runs[0].parameters, cells)


def is_oversubscribed(run: Row) -> bool:
    notes = (run.cells.get("notes") or "").split("; ")
    return OVERSUBSCRIBED in notes or SHARED_GPUS in notes


def _suspects(study: Outline, times: dict[str, float]) -> dict[int, str]:
    if study.scaling == "compare":
        return {}
    grows = study.scaling == "weak" and study.metric.kind == "time"
    speeds = [(float(x) if grows else 1) / time for x, time in times.items()]
    return suspects(list(map(float, times)), speeds, of_resources=study.scaling != "size")
