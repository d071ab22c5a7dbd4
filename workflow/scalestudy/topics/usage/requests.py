"""requests.csv: the memory, time and cores to ask for, at each point and each size of `predict`."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from scalestudy import store
from scalestudy.model.outline import Outline, Target
from scalestudy.model.shape import Shape
from scalestudy.model.values import as_texts
from scalestudy.store.records import Spec
from scalestudy.store.tables import ATTEMPTS_TABLE, REQUESTS_TABLE, Row
from scalestudy.topics.forecast.blend import CHECKED_REACH, MIN_POINTS, TOO_FAR, Blend

_MEMORY_MARGIN = 1.15
_TIME_MARGIN = 1.5
# What else is in a job: Snakemake, our supervisor, and an agent a rank.
_JOB_MIB, _RANK_MIB, _JOB_S = 300, 25, 30
_SPARE_CORE = 0.2  # a core that is less busy than this is not needed


@dataclass(frozen=True)
class Need:
    shape: Shape
    ranks_per_node: int
    node_bytes: float
    seconds: float
    busy_cores: float | None = None  # of a rank


def write(study: Outline) -> None:
    attempts = study.read(ATTEMPTS_TABLE)
    study.write(REQUESTS_TABLE, request_rows(study, attempts))


def request_rows(study: Outline, attempts: list[Row]) -> Iterator[Row]:
    points = defaultdict(list)
    for row in {row.cells["run_id"]: row for row in attempts}.values():
        if row.cells.get("attempt") and store.RunFolder(row.cells["run_id"]).record.exists():
            points[tuple(row.parameters.values())].append(row)
    series: dict[tuple[str, ...], dict[str, Need]] = defaultdict(dict)
    short: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for rows in points.values():
        point = rows[0].parameters
        if ran_out := {"out_of_memory", "timeout"} & {row.cells["status"] for row in rows}:
            limits = " and ".join(
                "time (or max_time)" if s == "timeout" else "mem (or max_mem)"
                for s in sorted(ran_out)
            )
            short[study.series_of(point)].append(point[study.scale])
            yield Row(point, {"notes": f"a run ran out, so its need is unknown; raise {limits}"})
        elif need := _measured([row for row in rows if row.cells["status"] == "ok"]):
            series[study.series_of(point)][point[study.scale]] = need
            yield Row(point, _cells(need) | {"basis": "measured"})
    for target in study.targets:
        point = as_texts(target.parameters)
        key, size = study.series_of(point), point[study.scale]
        if size in series[key] or size in short[key]:
            continue
        if below := [own for own in short[key] if float(own) < float(size)]:
            yield Row(point, {"notes": f"no model: a run at {study.scale}={below[0]} ran out"})
        else:
            yield Row(
                point, _modelled(study, target, {float(x): n for x, n in series[key].items()})
            )


def _measured(rows: list[Row]) -> Need | None:
    """The most that any run took, the profiled one too: they share the request."""

    def largest(name: str) -> float:
        return max((float(row.cells.get(name) or 0) for row in rows), default=0)

    if not rows or any(row.cells.get("notes") for row in rows):
        return None
    if not any(row.cells.get("cpu_efficiency") is not None for row in rows):
        return None  # made before runs were sampled
    spec = store.read(store.RunFolder(rows[0].cells["run_id"]).spec, Spec)
    return Need(
        spec.shape,
        1 if spec.launch == "once" else spec.shape.replicas_per_node,
        largest("peak_node_memory_bytes"),
        max(largest("wall_time_s"), largest("slurm_elapsed_s") - _JOB_S),  # with `setup`
        # Threads that had to wait for a core would have kept one busy. A server may well idle.
        None
        if spec.load
        else max(largest("busy_cores"), largest("runnable_threads") / spec.rank_count),
    )


def _modelled(study: Outline, target: Target, known: dict[float, Need]) -> dict[str, Any]:
    """From the upper ends of the forecasts of a rank's memory and of the wall time."""
    size, sizes = float(as_texts(target.parameters)[study.scale]), np.array(sorted(known))
    if len(known) < MIN_POINTS:
        return {"notes": f"no model: it needs {MIN_POINTS} measured points, and has {len(known)}"}
    if size < sizes[0] or target.shape is None:
        return {"notes": f"no model: {target.obstacle or 'below the smallest measured point'}"}
    needs, at = [known[own] for own in sizes], np.array([size])
    memories = np.array([max(need.node_bytes / need.ranks_per_node, 2**20) for need in needs])
    # Less than any rank has had is not worth the risk: a part of it does not shrink.
    rank_bytes = max(Blend("size", sizes, memories).at(at).high[0], memories.min())
    times = np.array([need.seconds for need in needs])
    # Start-up and waiting may grow in any way, so time too is modelled as against a size.
    seconds = Blend("size", sizes, times).at(at).high[0]
    if study.scaling == "strong":
        seconds = Blend("strong", sizes, times * sizes).at(at).high[0] / size
    ranks = 1 if target.launch == "once" else target.shape.replicas_per_node
    cells = _cells(Need(target.shape, ranks, rank_bytes * ranks, seconds))
    notes = [f"could not run there: {target.obstacle}"] * bool(target.obstacle)
    notes += [TOO_FAR] * bool(size > CHECKED_REACH * sizes[-1])
    return cells | {"basis": "modelled", "notes": "; ".join(notes)}


def _cells(need: Need) -> dict[str, Any]:
    shape = need.shape
    needed_mib = need.node_bytes / 2**20 * _MEMORY_MARGIN
    mem_mib = _rounded_up(needed_mib + _JOB_MIB + _RANK_MIB * need.ranks_per_node)
    threads = shape.threads
    if need.busy_cores is not None and not shape.shared_cores:
        of_a_replica = need.busy_cores * need.ranks_per_node / shape.replicas_per_node
        threads = min(threads, max(math.ceil(of_a_replica - _SPARE_CORE), 1))
    # Bursts too short to see may have used the cores that are cut, and then take longer.
    seconds = need.seconds * (2 if 1 < threads < shape.threads else 1)
    minutes = _rounded_up((seconds * _TIME_MARGIN + _JOB_S) / 60)
    fewer = f"  # and threads: {threads}, as the other cores were idle" * (threads < shape.threads)
    options = {
        "nodes": shape.nodes,
        "ntasks-per-node": shape.replicas_per_node,
        "cpus-per-task": threads,
        "gpus-per-node": shape.gpus_per_node,
        "mem": f"{mem_mib}M",
        "time": f"{minutes // 60}:{minutes % 60:02}:00",
    }
    return {
        "mem_mib": mem_mib,
        "time_s": minutes * 60,
        "cpus_per_task": threads,
        "peak_node_memory_bytes": round(need.node_bytes) or None,
        "wall_time_s": need.seconds,
        "config": f"resources: {{mem: {mem_mib}M, time: {minutes}m}}{fewer}",
        "sbatch": "#SBATCH "
        + " ".join(f"--{name}={value}" for name, value in options.items() if value),
    }


def _rounded_up(amount: float) -> int:
    """To two digits."""
    unit = 10 ** max(len(str(math.ceil(amount))) - 2, 0)
    return int(math.ceil(amount / unit) * unit)
