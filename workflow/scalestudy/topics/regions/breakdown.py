"""breakdown.csv: where a point's efficiency went, in the factors of the POP methodology.

See Wagner, Mohr, Giménez and Labarta, "A Structured Approach to Performance Analysis", 2019.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from scalestudy.model.outline import Outline
from scalestudy.store.tables import BREAKDOWN_TABLE, PROFILES_TABLE, Row

_TIMES = (
    "run_time_s",
    "mean_useful_s",
    "largest_useful_s",
    "whole_steps",
    "kernel_s",
    "gpu_busy_s",
    "exposed_communication_s",
    "tensor_core_s",
)


def break_down(study: Outline) -> None:
    profiles = study.read(PROFILES_TABLE)
    study.write(BREAKDOWN_TABLE, _rows(study, profiles))


def _rows(study: Outline, profiles: list[Row]) -> Iterator[Row]:
    points = defaultdict(list)
    for row in profiles:
        if row.cells["status"] == "ok":
            points[study.series_of(row.parameters), row.parameters[study.scale]].append(row)
    baselines: dict[tuple[str, ...], float] = {}
    for (series, scale), rows in points.items():
        times = {
            name: statistics.fmean(float(row.cells[name]) for row in rows)
            for name in _TIMES
            if all(row.cells[name] for row in rows)
        }
        cells = _gpu_cells(times) if times.get("kernel_s") else {}
        if useful := times.get("mean_useful_s"):
            cells["load_balance"] = useful / times["largest_useful_s"]
            cells["communication_efficiency"] = times["largest_useful_s"] / times["run_time_s"]
            if study.scaling in ("weak", "strong"):
                # What ideal scaling would keep the same.
                cost = useful * (float(scale) if study.scaling == "strong" else 1)
                cells["computation_scaling"] = baselines.setdefault(series, cost) / cost
                cells["efficiency"] = useful / times["run_time_s"] * cells["computation_scaling"]
        yield Row(rows[0].parameters, cells | {"run_time_s": times["run_time_s"]})


def _gpu_cells(times: dict[str, float]) -> dict[str, float]:
    steps = times.get("whole_steps", 1)
    return {
        "gpu_busy_s": times["gpu_busy_s"] / steps,
        "exposed_communication_s": times["exposed_communication_s"] / steps,
        "tensor_core_share": times["tensor_core_s"] / times["kernel_s"],
    }
