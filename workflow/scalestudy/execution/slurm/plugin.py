"""What a run's job is to snakemake-executor-plugin-slurm 2.6. executor.py mends the plugin."""

import logging
import math
import re
import shlex
from pathlib import Path

from scalestudy.execution import slurm
from scalestudy.execution.slurm import watch
from scalestudy.model import job_options
from scalestudy.model.errors import InputError
from scalestudy.model.shape import Request
from scalestudy.store.records import Spec

_LOGS = Path(".snakemake/slurm_logs/rule_measure")
_COMMENT = re.compile(r"rule_measure_wildcards_(\S+)")


def resources(spec: Spec) -> dict[str, int | str | None]:
    """A job of exactly the run's shape. None or 0 leaves an option to the site's default."""
    shape, request = spec.shape, spec.request
    tasks_per_node, cores = job_options.tasks_of(shape)
    # The GPUs are among these. The `gres` resource refuses a type with a hyphen, and turns `tasks`
    # into --ntasks-per-gpu.
    options = [f"--ntasks-per-node={tasks_per_node}", *job_options.further_options(shape, request)]
    if spec.grant:  # a second start would spend its time limit twice
        options.append("--no-requeue")
    return {
        # Present, so the job is not wrapped in `srun -n1`; empty, since a one-task MPI job is
        # refused. Every run, the baseline too, is thereby launched by our own srun.
        "mpi": "",
        "nodes": shape.nodes,
        "tasks": tasks_per_node * shape.nodes,
        "cpus_per_task": cores,  # `threads:` is capped silently
        "mem_mb": request.mem_mib or 0,  # handed to --mem as it is, which reads mebibytes
        "runtime": math.ceil((request.time_s or 0) / 60),
        "slurm_account": request.account,
        "slurm_partition": request.partition,
        "qos": request.qos,
        "constraint": request.constraint,
        "slurm_extra": shlex.join(options),
    }


def runs_in_queue() -> dict[str, str]:
    """The job of each run of this folder that has not ended."""
    return {
        match[1]: job_id
        for job_id, state, comment in slurm.jobs_of_this_folder()
        if state not in (*watch.ENDED, *watch.CLEANING_UP)
        and (match := _COMMENT.fullmatch(comment))
    }


def log_of(run_id: str, job_id: str) -> Path:
    return _LOGS / run_id / f"{job_id}.log"


def last_job_of(run_id: str) -> str | None:
    """The plugin keeps the log of a job that has failed."""
    logs = [log for log in (_LOGS / run_id).glob("*.log") if log.stem.isdigit()]
    return max(logs, key=lambda log: log.stat().st_mtime).stem if logs else None


def check_requests(requests: list[Request]) -> None:
    """Once, and before any job is queued."""
    from snakemake_executor_plugin_slurm.accounts import test_account
    from snakemake_executor_plugin_slurm.validation import get_forbidden_slurm_options
    from snakemake_interface_common.exceptions import WorkflowError

    for options in {request.sbatch for request in requests}:
        for pattern, what in get_forbidden_slurm_options().items():
            found = re.search(pattern, f"{shlex.join(options)} ")
            if found and not found[0].startswith(("--gres", "--gpus")):
                raise InputError(
                    f"cluster.sbatch: {found[0].strip(' =')} sets the {what}, which is "
                    "set for you; use parameters and resources instead"
                )
    for account in {request.account for request in requests if request.account}:
        try:
            test_account(account, logging.getLogger(__name__))
        except WorkflowError as error:
            raise InputError(f"cluster.account: {error}") from None
