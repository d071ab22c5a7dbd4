"""Findings from what the runs were given and what they used."""

import statistics
from collections import defaultdict

from scalestudy.model.quantities import show_bytes
from scalestudy.store import reports
from scalestudy.store.records import OVERLOADED, Record
from scalestudy.topics.findings.evidence import Finding, Point
from scalestudy.topics.usage.sampled import working_affinities

_LEAST_WINDOW_S = 1  # below that, start-up decides
_IDLE_CORES, _IDLE_GPU = 0.6, 0.3
_LEAST_WASTE_MIB = 512


def _reachable_cores(record: Record) -> int | None:
    """On its worst node: the CPUs that any working thread was allowed."""
    by_node: dict[str | None, set[int]] = defaultdict(set)
    told = [report for report in record.reports if report.affinity]
    if len(told) >= len(record.ranks) and told:  # the meter saw every thread, at the right time
        for report in told:
            by_node[report.host] |= reports.cpus_in(report.affinity)
    elif all(map(working_affinities, record.ranks)):
        for rank in record.ranks:
            by_node[rank.node] |= reports.cpus_in(working_affinities(rank))
    return min(map(len, by_node.values()), default=None)


def cpu_binding(point: Point) -> Finding | None:
    if point.spec is None:
        return None
    shape, found = point.spec.shape, list(filter(None, map(_reachable_cores, point.records)))
    if found and (reachable := statistics.median_high(found)) < shape.cores_per_node:
        lists = next(iter(point.texts("usage", "affinity")), "?")[:80]
        return Finding(
            1 - reachable / shape.cores_per_node,
            f"its threads were confined to {reachable} of the {shape.cores_per_node} cores that it "
            f"asked for on a node (CPUs by rank: {lists})",
            "Unset OMP_PROC_BIND, OMP_PLACES and KMP_AFFINITY, or give each process CPUs of its "
            "own, as launch: each does",
        )
    return _small_pool(point)


def _small_pool(point: Point) -> Finding | None:
    assert point.spec
    told = (rank.omp_num_threads for record in point.records for rank in record.ranks)
    shape, variable = point.spec.shape, next(told, None) or ""
    is_idle = (point.typical("usage", "cpu_efficiency") or 1) < 0.75
    pools = {
        "the intra-op pool": (point.typical("runs", "reported.intra_op_threads"), shape.threads),
        "OMP_NUM_THREADS": (
            int(variable) if variable.isdecimal() and is_idle else None,
            shape.threads,
        ),
    }
    if point.spec.launch == "once":  # one pool then starts every replica's operators
        pools["the inter-op pool"] = (
            point.typical("runs", "reported.inter_op_threads"),
            shape.replicas,
        )
    for name, (size, wanted) in pools.items():
        if size and size < wanted:
            evidence = f"{name} had {size:g} thread{'s' * (size > 1)} where {wanted} could work"
            return Finding(1 - size / wanted, evidence, f"Raise it to {wanted}, or ask for less")
    return None


def waits_for_cores(point: Point) -> float:
    """The share of their time that runnable threads had no core."""
    cores, runnable = (point.typical("usage", name) for name in ("cores", "runnable_threads"))
    return max(1 - cores / runnable, 0) if cores and runnable else 0


def oversubscribed(point: Point) -> Finding | None:
    if point.spec is None:
        return None
    shape, runnable = point.spec.shape, point.typical("usage", "runnable_threads")
    cores, advice = shape.cores_per_node * shape.nodes, "Keep replicas × threads within the cores"
    seen = f"; {runnable:.1f} were runnable on average" if runnable is not None else ""
    if shape.shared_cores:
        evidence = f"{shape.replicas * shape.threads} threads shared {cores} cores{seen}"
        return Finding(waits_for_cores(point), evidence, advice)
    if 0 < shape.gpus < shape.replicas:
        evidence = f"{shape.replicas} replicas shared {shape.gpus} GPUs"
        return Finding(1 - shape.gpus / shape.replicas, evidence, "Give each replica a GPU")
    # Communication libraries keep a thread or two runnable beside the working one.
    if runnable and runnable > 2 * cores + 1 and _is_long_enough(point):
        return Finding(
            waits_for_cores(point),
            f"{runnable:.1f} threads wanted to run on its {cores} core{'s' * (cores > 1)}",
            "Size the program's pools by {threads}: os.cpu_count() counts the whole node",
        )
    return None


def _is_long_enough(point: Point) -> bool:
    seconds = point.typical("usage", "timed_s") or point.typical("usage", "wall_time_s")
    return (seconds or 0) >= _LEAST_WINDOW_S


def idle_resources(point: Point) -> Finding | None:
    # A server under light load is meant to idle.
    if point.spec is None or point.spec.load or not _is_long_enough(point):
        return None
    shape, idlest = point.spec.shape, point.typical("usage", "least_gpu_utilization")
    if idlest is not None and idlest < _IDLE_GPU:
        mean = point.typical("usage", "gpu_utilization") or 0
        return Finding(
            1 - mean,
            f"its GPUs were busy {mean:.0%} of the time, and the idlest {idlest:.0%}",
            "Give them larger batches or chunks, feed them faster, or ask for fewer",
        )
    used, busy = (point.typical("usage", name) for name in ("cpu_efficiency", "busy_cores"))
    own = point.spec.cores_per_rank
    if used is None or busy is None or shape.shared_cores or cpu_binding(point):
        return None
    if (
        used < _IDLE_CORES
        and own > 1
        and max(busy, point.typical("usage", "runnable_threads") or 0) < own - 0.7
    ):
        return Finding(
            1 - used,
            f"a process had {own} cores and never kept more than {busy:.1f} busy; CPU efficiency "
            f"was {used:.0%}",
            "Check that the program is told its thread count, or ask for fewer cores",
        )
    return None


def overloaded(point: Point) -> Finding | None:
    runs = [record.served for record in point.records if record.served]
    asked, failed = sum(run.requests for run in runs), sum(sum(run.faults.values()) for run in runs)
    if any(OVERLOADED in record.notes for record in point.records):
        share = sum(run.requests_per_s * run.seconds for run in runs) / asked
        evidence = f"the server answered only {share:.0%} of the offered rate, so its queue grew"
        return Finding(max(1 - share, 0), evidence, "Give it more replicas, or a lower rate")
    if failed > 0.001 * asked:
        evidence = f"{failed} of {asked} requests failed"
        return Finding(failed / asked, evidence, "See the server's log in the run's folder")
    return None


def memory_overrequest(point: Point) -> Finding | None:
    """Of the neediest point that shares the request, which is the one that it was chosen for."""
    asked, needed = _memory_asked(point), point.typical("requests", "mem_mib")
    if not (asked and needed) or asked < max(2 * needed, needed + _LEAST_WASTE_MIB):
        return None
    sharing = [other for other in point.series if _memory_asked(other) == asked]
    if any((other.typical("requests", "mem_mib") or asked) > needed for other in sharing):
        return None
    peak = show_bytes(point.typical("requests", "peak_node_memory_bytes") or 0)
    evidence = f"it asked for {show_bytes(asked * 2**20)} a node and used {peak}"
    return Finding(
        1 - needed / asked, evidence, f"Ask for mem: {needed:.0f}M, and wait less in the queue"
    )


def _memory_asked(point: Point) -> int | None:
    return (
        None if point.spec is None or point.spec.request.exclusive else point.spec.request.mem_mib
    )
