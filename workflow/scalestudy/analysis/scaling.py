"""scaling.csv: each measured point's value, speedup and efficiency."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from scalestudy.analysis import intervals
from scalestudy.analysis.intervals import Estimate
from scalestudy.study.outline import StudyPlan
from scalestudy.study.tables import RUNS_TABLE, SCALING_TABLE, Row


def analyse(study: StudyPlan) -> None:
    runs = RUNS_TABLE.read(study.runs_csv, study.parameters)
    SCALING_TABLE.write(study.scaling_csv, study.parameters, scaling_rows(study, runs))


def scaling_rows(study: StudyPlan, runs: list[Row]) -> list[Row]:
    series: dict[tuple[str, ...], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run.cells["status"] == "ok":
            series[study.series_of(run.parameters)][run.parameters[study.scale]].append(run)
    # Every series of a comparison takes the values in one order, whatever the order of its rows.
    counted = (run for run in runs if not (run.cells.get("cause") or "").startswith("excluded:"))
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


def _series_rows(study: StudyPlan, points: dict[str, list[Row]], baseline: str) -> Iterator[Row]:
    is_rate = study.metric.kind == "throughput"
    values = {x: [float(run.cells["value"]) for run in runs] for x, runs in points.items()}
    averages = {
        x: (intervals.harmonic_mean if is_rate else intervals.mean)(values[x]) for x in values
    }
    # Time a unit of work, so that one formula serves times and rates.
    costs = {x: [1 / value if is_rate else value for value in values[x]] for x in values}
    for x, runs in points.items():
        cells: dict[str, Any] = {"repetitions": len(runs), "unit": study.metric.unit}
        cells |= _columns("value", averages[x])
        if study.scaling != "size" and baseline in points:
            speedup = intervals.ratio_of_means(costs[baseline], costs[x])
            if x == baseline:  # the same runs above and below the line
                speedup = Estimate(1.0, 1.0, 1.0) if len(runs) > 1 else Estimate(1.0)
            if study.scaling != "compare":
                ideal = float(x) / float(baseline)
                if study.scaling == "weak" and not is_rate:
                    speedup = speedup.times(ideal)
                cells |= {"ideal": ideal} | _columns("efficiency", speedup.times(1 / ideal))
            cells |= {"baseline": baseline, "baseline_value": averages[baseline].value}
            cells |= _columns("speedup", speedup)
        yield Row(runs[0].parameters, cells)


def _columns(name: str, estimate: Estimate) -> dict[str, float | None]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
