"""Findings from what the runs were given and what they used."""

import statistics
from collections import defaultdict

from scalestudy.model.quantities import counted, show_bytes
from scalestudy.store import reports
from scalestudy.store.records import OVERLOADED, Rank, Record
from scalestudy.topics.findings.evidence import Evidence, Finding, typical
from scalestudy.topics.usage.sampled import working_affinities

_LEAST_WINDOW_S = 1  # below that, start-up decides
_LEAST_WORK_S = 0.25
_IDLE_CORES, _IDLE_GPU = 0.6, 0.3
_LEAST_WASTE_MIB = 512


def _has_worked(rank: Rank) -> bool:
    """While MPI starts, it binds a rank to each CPU in turn, to see what that is."""
    return rank.use is not None and rank.use.cpu_s >= _LEAST_WORK_S


def _reachable_cores(record: Record) -> int | None:
    """On its worst node: the CPUs that any working thread was allowed."""
    by_node: dict[str | None, set[int]] = defaultdict(set)
    told = [report for report in record.reports if report.affinity]
    if len(told) >= len(record.ranks) and told:  # the meter saw every thread, at the right time
        for report in told:
            by_node[report.host] |= reports.cpus_in(report.affinity)
    elif all(map(working_affinities, record.ranks)) and all(map(_has_worked, record.ranks)):
        for rank in record.ranks:
            by_node[rank.node] |= reports.cpus_in(working_affinities(rank))
    return min(map(len, by_node.values()), default=None)


def cpu_binding(at: Evidence) -> Finding | None:
    if at.spec is None:
        return None
    shape, found = at.spec.shape, list(filter(None, map(_reachable_cores, at.records)))
    given = shape.fewest_cores_of_a_node
    if found and (reachable := statistics.median_high(found)) < given:
        lists = next((run.affinity for run in at.usage if run.affinity), "?")[:80]
        return Finding(
            1 - reachable / given,
            f"its threads were confined to {reachable} of the {given} cores that it "
            f"asked for on a node (CPUs by rank: {lists})",
            "Unset OMP_PROC_BIND, OMP_PLACES and KMP_AFFINITY, or give each process CPUs of its "
            "own, as launch: each does",
        )
    return _took_more(at) or _small_pool(at)


def _took_more(at: Evidence) -> Finding | None:
    assert at.spec
    asked = at.spec.shape.cores
    busy, each = (at.cpu_efficiency or 0) * asked, at.spec.cores_per_rank
    could = any(len(rank.cpus) > each for record in at.records for rank in record.ranks)
    if not (could and busy > max(1.2 * asked, asked + 0.4) and _is_long_enough(at)):
        return None
    return Finding(
        1 - asked / busy,
        f"it asked for {counted(asked, 'core')} and kept {busy:.1f} busy, as Slurm did not "
        "bind it to them",
        "Size the program's pools by {threads}, or set exclusive: true, under which it is bound",
    )


def _small_pool(at: Evidence) -> Finding | None:
    assert at.spec
    told = (rank.omp_num_threads for record in at.records for rank in record.ranks)
    shape, variable = at.spec.shape, next(told, None) or ""
    is_idle = (at.cpu_efficiency or 1) < 0.75
    pools = {
        "the intra-op pool": (at.reported("intra_op_threads"), shape.threads),
        "OMP_NUM_THREADS": (
            int(variable) if variable.isdecimal() and is_idle else None,
            shape.threads,
        ),
    }
    if at.spec.launch == "once":  # one pool then starts every replica's operators
        pools["the inter-op pool"] = (
            at.reported("inter_op_threads"),
            shape.replicas,
        )
    for name, (size, wanted) in pools.items():
        if size and size < wanted:
            evidence = f"{name} had {counted(size, 'thread')} where {wanted} could work"
            return Finding(1 - size / wanted, evidence, f"Raise it to {wanted}, or ask for less")
    return None


def waits_for_cores(at: Evidence) -> float:
    """The share of their time that runnable threads had no core."""
    cores, runnable = at.cores, at.runnable_threads
    return max(1 - cores / runnable, 0) if cores and runnable else 0


def oversubscribed(at: Evidence) -> Finding | None:
    if at.spec is None:
        return None
    shape, runnable = at.spec.shape, at.runnable_threads
    cores, advice = shape.cores, "Keep replicas × threads within the cores"
    seen = f"; {runnable:.1f} were runnable on average" if runnable is not None else ""
    if shape.shared_cores:
        evidence = f"{shape.replicas * shape.threads} threads shared {counted(cores, 'core')}{seen}"
        return Finding(waits_for_cores(at), evidence, advice)
    if 0 < shape.gpus < shape.replicas:
        evidence = f"{shape.replicas} replicas shared {shape.gpus} GPUs"
        return Finding(1 - shape.gpus / shape.replicas, evidence, "Give each replica a GPU")
    # Communication libraries keep a thread or two runnable beside the working one.
    if runnable and runnable > 2 * cores + 1 and _is_long_enough(at):
        return Finding(
            waits_for_cores(at),
            f"{runnable:.1f} threads wanted to run on its {counted(cores, 'core')}",
            "Size the program's pools by {threads}: os.cpu_count() counts the whole node",
        )
    return None


def _is_long_enough(at: Evidence) -> bool:
    seconds = typical(run.timed_s for run in at.usage) or typical(
        run.wall_time_s for run in at.usage
    )
    return (seconds or 0) >= _LEAST_WINDOW_S


def idle_resources(at: Evidence) -> Finding | None:
    # A server under light load is meant to idle.
    if at.spec is None or at.spec.load or not _is_long_enough(at):
        return None
    shape, idlest = at.spec.shape, typical(run.least_gpu_utilization for run in at.usage)
    if idlest is not None and idlest < _IDLE_GPU:
        mean = typical(run.gpu_utilization for run in at.usage) or 0
        return Finding(
            1 - mean,
            f"its GPUs were busy {mean:.0%} of the time, and the idlest {idlest:.0%}",
            "Give them larger batches or chunks, feed them faster, or ask for fewer",
        )
    used, busy = at.cpu_efficiency, typical(run.busy_cores for run in at.usage)
    cores = at.spec.cores_per_rank
    if used is None or busy is None or shape.shared_cores or cpu_binding(at):
        return None
    if used < _IDLE_CORES and cores > 1 and max(busy, at.runnable_threads or 0) < cores - 0.7:
        return Finding(
            1 - used,
            f"a process had {cores} cores and never kept more than {busy:.1f} busy; CPU efficiency "
            f"was {used:.0%}",
            "Check that the program is told its thread count, or ask for fewer cores",
        )
    return None


def overloaded(at: Evidence) -> Finding | None:
    runs = [record.served for record in at.records if record.served]
    asked, failed = sum(run.requests for run in runs), sum(sum(run.faults.values()) for run in runs)
    if any(OVERLOADED in record.notes for record in at.records):
        share = sum(run.requests_per_s * run.seconds for run in runs) / asked
        evidence = f"the server answered only {share:.0%} of the offered rate, so its queue grew"
        return Finding(max(1 - share, 0), evidence, "Give it more replicas, or a lower rate")
    if failed > 0.001 * asked:
        evidence = f"{failed} of {asked} requests failed"
        return Finding(failed / asked, evidence, "See the server's log in the run's folder")
    return None


def memory_overrequest(at: Evidence) -> Finding | None:
    """Of the neediest point that shares the request, which is the one that it was chosen for."""
    asked, needed = _memory_asked(at), at.request.mem_mib if at.request else None
    if not (at.request and asked and needed) or asked < max(2 * needed, needed + _LEAST_WASTE_MIB):
        return None
    sharing = [other.request for other in at.series if _memory_asked(other) == asked]
    if any(not (request and request.mem_mib) or request.mem_mib > needed for request in sharing):
        return None
    peak = show_bytes(at.request.peak_node_memory_bytes or 0)
    evidence = f"it asked for {show_bytes(asked * 2**20)} a node and used {peak}"
    return Finding(
        1 - needed / asked, evidence, f"Ask for mem: {needed}M, and wait less in the queue"
    )


def _memory_asked(at: Evidence) -> int | None:
    if at.spec is None or at.spec.request.exclusive or at.study.whole_nodes_of(at.spec.shape):
        return None
    return at.spec.request.mem_mib
