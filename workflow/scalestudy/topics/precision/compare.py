"""precision.csv: each precision's speedup over fp32, beside what it did to the loss."""

import math
import statistics
from collections import defaultdict
from typing import Any

from scalestudy.model.outline import Outline
from scalestudy.store.tables import PRECISION_TABLE, Row, runs_table
from scalestudy.topics.scaling.points import scaling_rows

_NUMBERS = ("final_loss", "final_loss_scale", "skipped_steps", "peak_gpu_memory_bytes")


def compare(study: Outline) -> None:
    runs = study.read(runs_table(f"reported.{name}" for name in (*_NUMBERS, "matmul_dtype")))
    study.write(PRECISION_TABLE, precision_rows(study, runs))


def precision_rows(study: Outline, runs: list[Row]) -> list[Row]:
    view = study.by_precision
    runs = sorted(runs, key=lambda run: run.parameters["precision"] != "fp32")

    def point(row: Row, precision: str | None = None) -> tuple[str, ...]:
        others = (row.parameters[name] for name in view.series)
        return (precision or row.parameters["precision"], *others)

    repetitions = defaultdict(list)
    for run in runs:
        if run.cells["status"] == "ok":
            repetitions[point(run)].append(run)
    reported = {key: _over_repetitions(own) for key, own in repetitions.items()}
    rows = []
    for row in scaling_rows(view, runs):
        cells = {**row.cells, **reported[point(row)]}
        baseline = reported.get(point(row, row.cells.get("baseline", "")), {}).get("final_loss")
        if "baseline" in cells and baseline and cells["final_loss"] is not None:
            cells["loss_change"] = (cells["final_loss"] - baseline) / abs(baseline)
        rows.append(Row(row.parameters, {name: _spelt(cell) for name, cell in cells.items()}))
    return rows


def _over_repetitions(runs: list[Row]) -> dict[str, Any]:
    dtypes = dict.fromkeys(run.cells["reported.matmul_dtype"] for run in runs)
    cells: dict[str, Any] = {"matmul_dtype": "; ".join(filter(None, dtypes))}
    for name in _NUMBERS:
        try:
            numbers = [float(run.cells[f"reported.{name}"]) for run in runs]
        except (TypeError, ValueError):  # not reported, or not as a number
            cells[name] = None
        else:
            finite = all(map(math.isfinite, numbers))
            cells[name] = statistics.mean(numbers) if finite else math.nan
    return cells


def _spelt(cell: Any) -> Any:
    """A loss that diverged is known, so it is not left empty."""
    return "nan" if isinstance(cell, float) and math.isnan(cell) else cell
