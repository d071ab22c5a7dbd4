"""Our own submitting and watching, in the running executor of snakemake-executor-plugin-slurm.

The plugin still words the call of sbatch. Left to make it, it loses a job whose id comes with a
banner, drops its thread's errors, and waits for ever for a job that is preempted or forgotten.
tests/execution/test_patches.py fails when it changes what is replaced here.
"""

import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as upstream
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from scalestudy.execution import slurm
from scalestudy.execution.slurm import submission, watch
from scalestudy.execution.snakemake.patches import is_run
from scalestudy.model.quantities import show_seconds

_LONGEST_PAUSE_S = 180
_SILENCE_S = 600  # of the controller, between two warnings


def keep_the_way_to_slurm() -> None:
    """Before the executor is made, which inside a job would delete SLURM_CONF with the rest."""
    upstream.delete_slurm_environment = submission.leave_own_job


def take_over(executor: Any, note_pending: Callable[[set[str]], None]) -> None:
    ours = _Executor(executor, note_pending)
    executor.run_job, executor.check_active_jobs = ours.run_job, ours.check_active_jobs
    executor._job_submission_executor = ThreadPoolExecutor(1)  # which keeps the planned order
    # It would guess an account and name the default partition, which some sites refuse.
    executor._fallback_account_arg = executor._fallback_partition = ""
    query = upstream.query_job_status

    # For the jobs that stay with it: it takes "CANCELLED by 1000" for a job that is running.
    async def query_plain_states(command: str, logger: Any) -> tuple[dict[str, str] | None, Any]:
        states, seconds = await query(command, logger)
        return states and {job: state.partition(" ")[0] for job, state in states.items()}, seconds

    upstream.query_job_status = query_plain_states


class _Executor:
    def __init__(self, plugin: Any, note_pending: Callable[[set[str]], None]) -> None:
        self._note_pending = note_pending
        self._plugin, self._settings = plugin, plugin.workflow.executor_settings
        self._check_theirs = plugin.check_active_jobs
        self._cluster = slurm.cluster_name()
        self._watch = watch.Watch(plugin.logger.warning)
        self._submitted: set[str] = set()
        self._heard_at = time.monotonic()

    def run_job(self, job: Any) -> None:
        plugin = self._plugin
        try:
            plugin._report_job_submission_threadsafe(self._submit(job))
        except Exception as error:  # which its thread would drop
            plugin._report_job_error_threadsafe(SubmittedJobInfo(job), f"{error}\n")

    def _submit(self, job: Any) -> SubmittedJobInfo:
        plugin, wildcards = self._plugin, upstream.get_job_wildcards(job)
        kind = f"group_{job.name}" if job.is_group() else f"rule_{job.name}"
        logs = plugin.slurm_logdir / kind / wildcards
        logs.mkdir(parents=True, exist_ok=True)
        comment = f"rule_{job.name}" + (f"_wildcards_{wildcards}" if wildcards else "")
        if not is_run(job):  # whose options were checked with the plan
            upstream.validate_slurm_extra(job)
        parameters = {
            "run_uuid": plugin.run_uuid,
            "slurm_logfile": logs / "%j.log",
            "comment_str": comment,
            "account": next(plugin.get_account_arg(job)),
            "partition": plugin.get_partition_arg(job),
            "workdir": plugin.workflow.workdir_init,
        }
        call = upstream.get_submit_command(job, parameters, self._settings, plugin._failed_nodes)
        call += upstream.set_gres_string(job)
        if self._settings.pass_command_as_script:
            script = Path(plugin.get_jobscript(job))
            script.write_text(f"#!/bin/sh\n{plugin.format_job_exec(job)}\n")
            last = str(script)
        else:
            last = f"--wrap={plugin.format_job_exec(job)}"
        command = ["/bin/sh", "-c", f'exec {call} "$1"', "sh", last]
        try:
            answer = submission.submit(command, plugin.run_uuid, comment, self._submitted)
        except slurm.SlurmError as error:
            raise slurm.SlurmError(f"{error}\n    The call was: {call}") from None
        job_id, _, cluster = answer.partition(";")
        self._submitted.add(job_id)
        is_elsewhere = cluster not in ("", self._cluster)
        if is_elsewhere:
            plugin._submitted_job_clusters.add(cluster)
        log = logs / f"{job_id}.log"
        plugin.logger.info(
            f"Job {job.jobid} has been submitted with SLURM jobid {job_id} (log: {log}).",
            extra={"jobid": job.jobid, "slurm_job": job_id},
        )
        return SubmittedJobInfo(job, job_id, {"slurm_logfile": log, "is_watched": not is_elsewhere})

    async def check_active_jobs(self, active: list[Any]) -> AsyncIterator[Any]:
        """Yields those that have not ended. Job arrays and other clusters stay with the plugin."""
        plugin, first_pause_s = self._plugin, self._settings.init_seconds_before_status_checks
        if theirs := [info for info in active if not info.aux.get("is_watched")]:
            async for info in self._check_theirs(theirs):
                yield info
        ours = {info.external_jobid: info for info in active if info.aux.get("is_watched")}
        ended = self._ended(list(ours)) if ours else {}
        for job_id, info in ours.items():
            if job_id in ended:
                self._report(info, ended[job_id])
            else:
                yield info
        longer_s = min(1.25 * plugin.next_seconds_between_status_checks, _LONGEST_PAUSE_S)
        is_quiet = active and not ended
        plugin.next_seconds_between_status_checks = longer_s if is_quiet else first_pause_s

    def _ended(self, job_ids: list[str]) -> dict[str, str]:
        try:
            ended = self._watch.ended(job_ids)
            self._note_pending(self._watch.pending)
        except slurm.SlurmError as error:  # jobs outlive their controller's restart
            if time.monotonic() - self._heard_at < _SILENCE_S:
                return {}
            self._plugin.logger.warning(f"No news for {show_seconds(_SILENCE_S)}: {error}")
            ended = {}
        self._heard_at = time.monotonic()
        return ended

    def _report(self, info: Any, state: str) -> None:
        log, job = info.aux["slurm_logfile"], info.job
        # A run's marker is made last, and only if its job has succeeded.
        has_left_its_marker = is_run(job) and all(Path(file).exists() for file in job.output)
        if state == "COMPLETED" or (state == watch.GONE and has_left_its_marker):
            self._plugin.report_job_success(info)
            if not self._settings.keep_successful_logs:
                log.unlink(missing_ok=True)
        else:
            ending = "is no longer known to Slurm" if state == watch.GONE else f"ended as {state}"
            message = f"Slurm job {info.external_jobid} {ending}. "
            self._plugin.report_job_error(info, msg=message, aux_logs=[str(log)])
