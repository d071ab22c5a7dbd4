"""All that we know of snakemake-executor-plugin-slurm 2.6, quirks included."""

import logging
import math
import re
import shlex
from pathlib import Path
from typing import Any

from scalestudy.execution import slurm
from scalestudy.model.errors import InputError
from scalestudy.model.shape import Request
from scalestudy.store.records import Spec

_LOGS = Path(".snakemake/slurm_logs/rule_measure")
_COMMENT = re.compile(r"rule_measure_wildcards_(\S+)")


def resources(spec: Spec) -> dict[str, int | str | None]:
    """A job of exactly the run's shape. None or 0 leaves an option to the site's default."""
    shape, request = spec.shape, spec.request
    # Oversubscribed, the job holds each node's cores as one task, and srun overcommits them.
    # So does a server's, which has a core more for its load.
    is_one_task = shape.shared_cores or shape.spare_cores
    tasks_per_node = 1 if is_one_task else shape.replicas_per_node
    cores = shape.cores_per_node + shape.spare_cores
    options = [f"--ntasks-per-node={tasks_per_node}", "--threads-per-core=1"]
    if shape.gpus:
        # Not the `gres` resource: that refuses a type with a hyphen, and turns `tasks` into
        # --ntasks-per-gpu.
        gpu_type = f"{request.gpu_type}:" if request.gpu_type else ""
        options.append(f"--gpus-per-node={gpu_type}{shape.gpus_per_node}")
    if request.exclusive:
        options.append("--exclusive")
    return {
        # Present, so the job is not wrapped in `srun -n1`; empty, since a one-task MPI job is
        # refused. Every run, the baseline too, is thereby launched by our own srun.
        "mpi": "",
        "nodes": shape.nodes,
        "tasks": tasks_per_node * shape.nodes,
        "cpus_per_task": cores // tasks_per_node,  # `threads:` is capped silently
        "mem_mb": request.mem_mib or 0,  # handed to --mem as it is, which reads mebibytes
        "runtime": math.ceil((request.time_s or 0) / 60),
        "slurm_account": request.account,
        "slurm_partition": request.partition,
        "qos": request.qos,
        "constraint": request.constraint,
        "slurm_extra": shlex.join([*options, *request.sbatch]),
    }


def runs_in_queue() -> dict[str, str]:
    """The job of each run of this folder that has not ended."""
    comments = ((_COMMENT.fullmatch(comment), job_id) for job_id, comment in slurm.live_jobs())
    return {match[1]: job_id for match, job_id in comments if match}


def log_of(run_id: str, job_id: str) -> Path:
    return _LOGS / run_id / f"{job_id}.log"


def last_job_of(run_id: str) -> str | None:
    """The plugin keeps the log of a job that has failed."""
    logs = [log for log in (_LOGS / run_id).glob("*.log") if log.stem.isdigit()]
    return max(logs, key=lambda log: log.stat().st_mtime).stem if logs else None


def adjust(settings: Any, *, has_accounting: bool) -> None:
    """Mend the running plugin, whichever profile started it."""
    import snakemake_executor_plugin_slurm as upstream

    if not has_accounting:  # it would ask sacct for ever
        settings.status_command = "squeue"
    query = upstream.query_job_status

    # It takes sacct's "CANCELLED by 1000" for a job that is still running.
    async def query_plain_states(command: str, logger: Any) -> tuple[dict[str, str] | None, Any]:
        states, seconds = await query(command, logger)
        return states and {job: state.partition(" ")[0] for job, state in states.items()}, seconds

    upstream.query_job_status = query_plain_states


def check_requests(requests: list[Request]) -> None:
    """The plugin makes these checks in a thread that drops their errors, and then hangs."""
    from snakemake_executor_plugin_slurm.accounts import test_account
    from snakemake_executor_plugin_slurm.validation import get_forbidden_slurm_options
    from snakemake_interface_common.exceptions import WorkflowError

    for options in {request.sbatch for request in requests}:
        for pattern, what in get_forbidden_slurm_options().items():
            if found := re.search(pattern, f"{shlex.join(options)} "):
                raise InputError(
                    f"cluster.sbatch: {found[0].strip(' =')} sets the {what}, which is "
                    "set for you; use parameters and resources instead"
                )
    for account in {request.account for request in requests if request.account}:
        try:
            test_account(account, logging.getLogger(__name__))
        except WorkflowError as error:
            raise InputError(f"cluster.account: {error}") from None
