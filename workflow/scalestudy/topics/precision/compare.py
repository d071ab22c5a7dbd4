"""precision.csv: each precision's speedup over fp32, beside what it did to the loss."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from scalestudy.model.outline import Outline
from scalestudy.topics.precision.rows import PRECISION, PrecisionRow
from scalestudy.topics.runs.rows import RUNS, RunRow
from scalestudy.topics.scaling.points import scaling_rows


def compare(study: Outline) -> None:
    PRECISION.write(study, precision_rows(study, RUNS.read(study)))


def precision_rows(study: Outline, runs: list[RunRow]) -> Iterator[PrecisionRow]:
    view = study.by_precision
    runs = [replace(run, point=view.point(run.point)) for run in runs]
    runs.sort(key=lambda run: run.point.scaled != "fp32")
    repetitions = defaultdict(list)
    for run in runs:
        if run.status == "ok":
            repetitions[run.point.series, run.point.scaled].append(run)
    for row in scaling_rows(view, runs):
        counted = repetitions[row.point.series, row.point.scaled]
        loss = _mean(counted, "final_loss")
        baseline = _mean(repetitions[row.point.series, row.baseline or ""], "final_loss")
        dtypes = dict.fromkeys(run.reported.get("matmul_dtype") for run in counted)
        yield PrecisionRow(
            point=row.point,
            repetitions=row.repetitions,
            value=row.value,
            unit=row.unit,
            baseline=row.baseline,
            baseline_value=row.baseline_value,
            speedup=row.speedup,
            final_loss=loss,
            loss_change=(loss - baseline) / abs(baseline)
            if baseline and loss is not None
            else None,
            matmul_dtype="; ".join(filter(None, dtypes)) or None,
            final_loss_scale=_mean(counted, "final_loss_scale"),
            skipped_steps=_mean(counted, "skipped_steps"),
            peak_gpu_memory_bytes=_mean(counted, "peak_gpu_memory_bytes"),
        )


def _mean(runs: list[RunRow], name: str) -> float | None:
    """Unknown unless every run has reported it as a number."""
    numbers = [number for run in runs if (number := run.reported_number(name)) is not None]
    if not runs or len(numbers) < len(runs):
        return None
    return statistics.mean(numbers) if all(map(math.isfinite, numbers)) else math.nan
