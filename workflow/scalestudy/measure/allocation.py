"""The Slurm job that a run finds itself in."""

import contextlib
import os
import subprocess

import psutil

from scalestudy.measure.failure import RunFailedError


def restore_job_variables() -> None:
    """Snakemake strips nearly all SLURM_* variables; its own process in the job still has them.

    Without them a program's own srun or mpirun sees a job of another shape.
    """
    job_id = os.environ.get("SLURM_JOB_ID")
    if job_id is None:
        raise RunFailedError("was planned for Slurm, but started outside a job")
    for ancestor in psutil.Process().parents():
        with contextlib.suppress(psutil.Error):
            variables = ancestor.environ()
            if variables.get("SLURM_JOB_ID") == job_id and "SLURM_JOB_NODELIST" in variables:
                prefixes = ("SLURM_", "SRUN_")
                os.environ.update({k: v for k, v in variables.items() if k.startswith(prefixes)})
                break
    if "SLURM_CPUS_PER_TASK" in os.environ:  # srun 22.05 does not inherit it
        os.environ["SRUN_CPUS_PER_TASK"] = os.environ["SLURM_CPUS_PER_TASK"]


def is_ending(job_id: str) -> bool:
    """Whether Slurm is taking the job away: a time limit, scancel, a lost node or a requeue."""
    query = ["squeue", "--noheader", "--format=%T", f"--jobs={job_id}"]
    # Users set these to filter their own queries.
    unfiltered = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
    try:
        state = subprocess.check_output(query, text=True, timeout=20, env=unfiltered)
    except (OSError, subprocess.SubprocessError):
        return False
    return state.strip() != "RUNNING"
