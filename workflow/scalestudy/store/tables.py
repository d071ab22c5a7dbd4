"""The result tables: their columns, and how they are written and read back."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scalestudy.model.values import as_text
from scalestudy.store import write_bytes

# Text that a spreadsheet would run as a formula gets a leading apostrophe. Negative numbers and
# plain options such as -O2 can run nothing, and stay as programs expect to read them.
_FORMULA = re.compile(r"'*(?:[=+@\t\r]|-(?![\w.=-]*\Z))")


@dataclass(frozen=True)
class Row:
    parameters: Mapping[str, str]
    cells: Mapping[str, Any]  # a missing cell or None is unknown


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]  # keep their names; a parameter of the same name becomes param.NAME
    extras: tuple[str, ...] = ()  # give way to a parameter, as result.NAME
    file: str = ""  # in a study's folder

    def _headers(self, parameters: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
        of_parameters = {n: f"param.{n}" if n in self.columns else n for n in parameters}
        of_extras = {n: f"result.{n}" if n in parameters else n for n in self.extras}
        return of_parameters, {name: name for name in self.columns} | of_extras

    def write(self, path: Path, parameters: Sequence[str], rows: Iterable[Row]) -> None:
        of_parameters, of_cells = self._headers(parameters)
        with io.StringIO(newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(map(_cell, [*of_parameters.values(), *of_cells.values()]))
            for row in rows:
                values = [*map(row.parameters.get, parameters), *map(row.cells.get, of_cells)]
                writer.writerow(map(_cell, values))
            write_bytes(path, file.getvalue().encode())

    def parameters_in(self, path: Path) -> list[str]:
        with path.open(newline="", encoding="utf-8") as file:
            header = next(csv.reader(file))
        return [name.removeprefix("param.") for name in header[: header.index(self.columns[0])]]

    def read(self, path: Path, parameters: Sequence[str]) -> list[Row]:
        """Every cell as text, or as None where it is empty."""
        of_parameters, of_cells = self._headers(parameters)
        with path.open(newline="", encoding="utf-8") as file:
            return [
                Row(
                    {name: _text(line[_cell(header)]) for name, header in of_parameters.items()},
                    {
                        name: _text(line.get(header, "")) or None
                        for name, header in of_cells.items()
                    },
                )
                for line in csv.DictReader(file)
            ]


def _cell(value: Any) -> str:
    if isinstance(value, float):  # most cells, and no formula
        return repr(float(value))
    text = "" if value is None else as_text(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def with_interval(column: str) -> tuple[str, str, str]:
    """Its name, and those of its interval's ends. A unit stays last."""
    is_time = column.endswith("_s") and not column.endswith("_per_s")
    stem, unit = (column[:-2], "_s") if is_time else (column, "")
    return column, f"{stem}_low{unit}", f"{stem}_high{unit}"


RUNS_TABLE = Table(
    ("run_id", "repetition", "status", "value", "unit"),
    (
        "cause",
        "notes",
        "wall_time_s",
        "samples",
        "steps",
        "work",
        "ranks",
        "hosts",
        "affinity",
        "cpu_model",
        "gpu_model",
        "started_at",
        "slurm_job_id",
        "git_commit",
        "software_digest",
    ),
    file="runs.csv",
)
SCALING_TABLE = Table(
    (
        "repetitions",
        "value",
        "value_low",
        "value_high",
        "unit",
        "baseline",
        "speedup",
        "speedup_low",
        "speedup_high",
        "ideal",
        "efficiency",
    ),
    (
        "efficiency_low",
        "efficiency_high",
        "baseline_value",
        "karp_flatt",
        "suspect",
        "oversubscribed",
    ),
    file="scaling.csv",
)
FORECAST_TABLE = Table(
    ("value", "value_low", "value_high", "unit", "speedup", "efficiency"),
    (
        *("speedup_low", "speedup_high", "efficiency_low", "efficiency_high"),
        *("time_s", "time_low_s", "time_high_s", "core_hours", "gpu_hours", "notes"),
    ),
    file="forecast.csv",
)
BAND_TABLE = replace(FORECAST_TABLE, file="figures/forecast-band.csv")
LAWS_TABLE = Table(
    ("law", "description", "held_back_error", "weight"),
    ("serial_fraction", "contention", "coherency", "peak"),
    file="laws.csv",
)
DECISIONS_TABLE = Table(
    (
        "goal",
        "basis",
        "is_open",
        "scale_low",
        "scale_high",
        "value",
        "unit",
        "speedup",
        "efficiency",
    ),
    ("time_s", "core_hours", "gpu_hours", "notes"),
    file="decisions.csv",
)
USAGE_TABLE = Table(
    (
        *("run_id", "repetition", "status"),
        *("peak_memory_bytes", "cpu_efficiency", "gpu_utilization", "slurm_job_id"),
    ),
    (
        *("attempt", "wall_time_s", "timed_s", "startup_s", "cores"),
        *("startup_cpu_efficiency", "whole_cpu_efficiency", "busy_cores", "runnable_threads"),
        *("peak_node_memory_bytes", "peak_rank_memory_bytes", "timed_memory_bytes"),
        *("least_gpu_utilization", "peak_gpu_memory_bytes", "gpu_power_w", "gpu_energy_j"),
        *("affinity", "other_load_cores", "other_load_share"),
        *("requested_node_memory_bytes", "requested_time_s", "core_hours", "gpu_hours"),
        *("slurm_state", "slurm_exit_code", "slurm_elapsed_s", "slurm_cpu_efficiency"),
        *("slurm_peak_memory_bytes", "slurm_memory_efficiency", "notes"),
    ),
    file="usage.csv",
)
ATTEMPTS_TABLE = replace(USAGE_TABLE, file="attempts.csv")
POINT_USAGE_TABLE = Table(
    (
        *("cpu_efficiency", "gpu_utilization", "peak_memory_bytes", "slurm_peak_memory_bytes"),
        *("peak_gpu_memory_bytes", "peak_node_memory_bytes", "requested_node_memory_bytes"),
        *("wall_time_s", "requested_time_s", "cores", "used_cores"),
    ),
    file="figures/usage.csv",
)
TIMELINE_TABLE = Table(
    ("run_id", "time_s", "is_timed", "cpu_cores", "memory_bytes"),
    ("gpu_utilization", "gpu_memory_bytes"),
    file="figures/timeline.csv",
)
REQUESTS_TABLE = Table(
    ("basis", "mem_mib", "time_s", "cpus_per_task", "config", "sbatch"),
    ("peak_node_memory_bytes", "wall_time_s", "notes"),
    file="requests.csv",
)
SETTING_MARKS = ("oversubscribed", "generator_limited", "overloaded")
_ABOUT_A_SETTING = ("peak_memory_bytes", *SETTING_MARKS)
SERVING_TABLE = Table(
    ("repetitions", *with_interval("requests_per_s")),
    (
        *(name for p in (50, 95, 99) for name in with_interval(f"latency_p{p}_s")),
        *("requests", "errors", "server_cores", "generator_cores"),
        *_ABOUT_A_SETTING,
        *with_interval("speedup"),
        "ideal",
    ),
    file="serving.csv",
)
SETTINGS_TABLE = Table(
    ("goal", "rank", "verdict", "behind"),
    ("requests_per_s", "latency_p50_s", "latency_p95_s", "latency_p99_s", *_ABOUT_A_SETTING),
    file="settings.csv",
)
ROOFLINE_TABLE = Table(
    ("ideal_s", "latency_share", "throughput_share", "bound", "flops", "intensity"),
    (
        *("operations", "bytes", "cores", "peak_flops", "bandwidth_bytes_per_s"),
        *("replica_peak_flops", "replica_bandwidth_bytes_per_s", "notes"),
    ),
    file="roofline.csv",
)
FINDINGS_TABLE = Table(
    ("kind", "message"),
    ("rank", "cost", "points"),
    file="findings.csv",
)
PRECISION_TABLE = Table(
    ("repetitions", "value", "unit", "baseline", "speedup", "speedup_low", "speedup_high"),
    (
        "baseline_value",
        "final_loss",
        "loss_change",
        "matmul_dtype",
        "final_loss_scale",
        "skipped_steps",
        "peak_gpu_memory_bytes",
    ),
    file="precision.csv",
)
PROFILES_TABLE = Table(
    ("source", "status"),
    (
        "cause",
        "notes",
        "ranks",
        "run_time_s",
        "mean_useful_s",
        "largest_useful_s",
        "steps",
        "whole_steps",
        "kernels",
        "kernel_s",
        "gpu_busy_s",
        "tensor_core_s",
        "communication_s",
        "exposed_communication_s",
        "host_communication_s",
        "exposed_host_communication_s",
    ),
    file="profiles.csv",
)
REGIONS_TABLE = Table(
    ("path", "time_s", "inclusive_s"),
    ("mean_time_s", "mean_inclusive_s", "point_total_s"),
    file="regions.csv",
)
DRAWN_ONWARD = ("ok", "poor_fit", "absent")  # statuses whose formula holds beyond the measurements
MODELS_TABLE = Table(
    ("path", "metric", "formula", "status"),
    ("rank", "share", "target", "predicted_s", "predicted_share", "error", "modelled", "method"),
    file="models.csv",
)
BREAKDOWN_TABLE = Table(
    ("load_balance", "communication_efficiency", "computation_scaling"),
    ("efficiency", "run_time_s", "gpu_busy_s", "exposed_communication_s", "tensor_core_share"),
    file="breakdown.csv",
)


def runs_table(reported: Iterable[str]) -> Table:
    """With a column for each name that the runs recorded."""
    return replace(RUNS_TABLE, extras=(*RUNS_TABLE.extras, *reported))
