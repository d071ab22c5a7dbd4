"""usage.csv and attempts.csv: our samples joined to Slurm's accounting."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from scalestudy import store
from scalestudy.model.outline import Outline, PlannedRun
from scalestudy.model.values import as_texts
from scalestudy.store.records import Record, Spec
from scalestudy.store.samples import read_accounting
from scalestudy.store.states import ending_of, read_run
from scalestudy.store.tables import (
    ATTEMPTS_TABLE,
    POINT_USAGE_TABLE,
    TIMELINE_TABLE,
    USAGE_TABLE,
    Row,
)
from scalestudy.topics.usage import sampled, timeline

_MOST_TIMELINES = 6


def write(study: Outline) -> None:
    by_run = {run.run_id: attempts_of(study, run) for run in study.runs}
    timed = [by_run[run.run_id][-1] for run in study.runs if not run.is_profiled]
    made = [row for rows in by_run.values() for row in rows if row.cells.get("attempt")]
    study.write(USAGE_TABLE, timed)
    study.write(ATTEMPTS_TABLE, made)
    points = _by_point([row for row in timed if row.cells["status"] == "ok"])
    study.write(POINT_USAGE_TABLE, map(_mean, points))
    study.write(TIMELINE_TABLE, _timelines(study, points))


def attempts_of(study: Outline, run: PlannedRun) -> list[Row]:
    """The last is the one that stands, even if it is yet to be made."""
    folders = [*store.earlier_attempts(run.run_id), store.RunFolder(run.run_id)]
    common = {"run_id": run.run_id, "repetition": run.repetition}
    cells = [common | _attempt(folder, number) for number, folder in enumerate(folders, 1)]
    cells[-1]["status"] = read_run(run, study.metric).status
    if run.is_excluded:
        cells[-1] = common | {"status": "skipped"}
    return [Row(as_texts(run.parameters), own) for own in cells]


def _attempt(folder: store.RunFolder, number: int) -> dict[str, Any]:
    try:
        record, spec = store.read(folder.record, Record), store.read(folder.spec, Spec)
    except (store.DamagedFileError, FileNotFoundError):
        return {}
    shape, request = spec.shape, spec.request
    cells = {
        "attempt": number,
        "status": ending_of(record, folder)[0],
        "slurm_job_id": record.slurm_job_id,
        "wall_time_s": record.wall_time_s,
        "requested_node_memory_bytes": request.mem_mib and request.mem_mib * 2**20,
        "requested_time_s": request.time_s,
    } | sampled.summary(record, spec, folder)
    if spec.cluster is None and record.ranks:
        hours = max(rank.end_s - rank.start_s for rank in record.ranks) / 3600
        cells |= {"core_hours": shape.cores_per_node * hours, "gpu_hours": shape.gpus * hours}
    if job := read_accounting(folder):
        cells |= {
            "slurm_state": job.state,
            "slurm_exit_code": job.exit_code,
            "slurm_elapsed_s": job.elapsed_s,
            "slurm_cpu_efficiency": job.cpu_efficiency,
            "slurm_peak_memory_bytes": job.peak_memory_bytes,
            "slurm_memory_efficiency": job.memory_efficiency,
            "core_hours": job.core_hours,
            # Slurm accounts for GPUs only where the site has told it to.
            "gpu_hours": job.gpu_hours or (job.elapsed_s and shape.gpus * job.elapsed_s / 3600),
        }
        if job.out_of_memory and record.status == "ok":
            cells["notes"] = "ended well, but Slurm killed one of its processes for memory"
        if job.requested_memory_bytes:  # the site's default, or an exclusive job's whole node
            cells["requested_node_memory_bytes"] = job.requested_memory_bytes // shape.nodes
    return cells


def _by_point(rows: list[Row]) -> list[list[Row]]:
    points = defaultdict(list)
    for row in rows:
        points[tuple(row.parameters.values())].append(row)
    return list(points.values())


def _mean(rows: list[Row]) -> Row:
    """Peaks and limits are the largest."""
    cells = {}
    for name in POINT_USAGE_TABLE.columns:
        if known := [row.cells[name] for row in rows if row.cells.get(name) is not None]:
            is_share = name.endswith(("efficiency", "utilization"))
            cells[name] = statistics.fmean(known) if is_share else max(known)
    if "cpu_efficiency" in cells:
        cells["used_cores"] = cells["cpu_efficiency"] * cells["cores"]
    return Row(rows[0].parameters, cells)


def _timelines(study: Outline, points: list[list[Row]]) -> Iterator[Row]:
    """A run of every point, or where they are many, of each series' last."""
    runs = [rows[0] for rows in points]
    if len(runs) > _MOST_TIMELINES:
        runs = list({study.series_of(row.parameters): row for row in runs}.values())
    for run in itertools.islice(runs, _MOST_TIMELINES):
        yield from (Row(run.parameters, cells) for cells in timeline.of_run(run.cells["run_id"]))
