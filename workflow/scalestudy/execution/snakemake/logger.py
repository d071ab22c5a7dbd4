"""Our handler of Snakemake's log. It takes the place of the one that writes to the terminal.

The file in .snakemake/log/ has a handler of its own, and keeps all. A logger plugin would have
to be named on the command line, or in a profile that older study folders lack.
"""

import logging
import re
from pathlib import Path
from typing import Any

from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.settings.enums import Quietness
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from scalestudy import RULES
from scalestudy.execution import derivations, steps
from scalestudy.execution.progress import wording
from scalestudy.execution.progress.display import Display
from scalestudy.execution.snakemake.neighbours import is_ours, studies_of
from scalestudy.execution.snakemake.patches import is_run
from scalestudy.measure.failure import last_lines

_STEP_RULES = {*steps.STEPS, derivations.REPORT, "pack"}
_INSTALLING = "build_environment"
_WORTH_SAYING = (NOTHING_TO_BE_DONE_MSG, "Waiting at most", "Will exit after")
_JOB_ERRORS = (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR)
_NO_NEWS = (
    "Exiting because a job execution failed",
    "At least one job did not complete",
    "should work reliably for status queries",
)


class Handler(LogHandlerBase):
    writes_to_stream, writes_to_file = True, False
    has_filter = has_formatter = True
    needs_rulegraph = False

    def __init__(self, workflow: Any) -> None:
        settings, self._logger = workflow.output_settings, workflow.logger_manager.logger
        super().__init__(settings, None)
        self._workflow = workflow
        # Ours goes beside the output of --verbose, or of a --logger that writes to the terminal.
        theirs = (one for one in self._logger.handlers if one.name == "DefaultStreamHandler")
        self._replaced = None if settings.verbose or settings.debug_dag else next(theirs, None)
        is_quiet = bool({Quietness.PROGRESS, Quietness.ALL} & set(settings.quiet or ()))
        self.display = Display(is_quiet=is_quiet, may_draw=self._replaced is not None)
        self._jobs: dict[int, Any] = {}  # under way, by Snakemake's number
        self._knows_the_jobs = False
        self._shell_endings: dict[int, str] = {}  # by thread
        self.errors: dict[str, str] = {}  # by run id: why its job failed, in the executor's words

    def take_over(self) -> None:
        if self._replaced:
            self._logger.removeHandler(self._replaced)
        self._logger.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if not self._follow(record) and self._replaced and self._is_worth_saying(record):
                self.display.say([self._replaced.format(record)])
        except Exception:  # as in any handler: the study goes on
            self.handleError(record)

    def _follow(self, record: Any) -> bool:
        """Gives whether all has been said of it."""
        event = getattr(record, "event", None)
        if event == LogEvent.JOB_STARTED:  # the Slurm plugin logs no JOB_INFO
            self._begin_all(set(record.jobs))
        elif event == LogEvent.JOB_FINISHED:
            self.display.job_ended(record.job_id)
            if job := self._jobs.pop(record.job_id, None):
                self._knows_the_jobs &= not job.is_checkpoint
                if is_run(job):
                    self.display.run_ended(job.wildcards.run)
        elif event == LogEvent.JOB_ERROR:
            self.display.job_ended(record.jobid)
            if (job := self._jobs.pop(record.jobid, None)) and _is_ours(job):
                self._fail(job, record)
                return True
        elif hasattr(record, "slurm_job"):
            if (job := self._jobs.get(record.jobid)) and is_run(job):
                self.display.run_launched(job.wildcards.run, record.slurm_job)
            elif self._replaced:
                self.display.tell(record.msg)
            return True
        elif "CalledProcessError" in str(record.msg) and str(Path(RULES).parent) in record.msg:
            # The same thread logs the job's error next.
            endings = re.findall(r"returned non-zero exit status \d+|died with <.*?>", record.msg)
            self._shell_endings[record.thread] = "".join(endings[-1:])
            return True
        elif str(record.msg).startswith("Terminating processes on user request"):
            self.display.say(["Interrupted. Whatever is under way is being cancelled."])
        return False

    def _begin_all(self, numbers: set[Any]) -> None:
        if not self._knows_the_jobs:
            self._knows_the_jobs, dag = True, self._workflow.dag
            jobs = list(filter(is_ours, dag.needrun_jobs()))
            self.display.expect(
                {job.wildcards.run for job in jobs if is_run(job)},
                studies_of(dag),
                steps=sum(job.rule.name in _STEP_RULES for job in jobs),
            )
        running = {
            job: started
            for started in list(self._workflow.scheduler.running)
            for job in (started.jobs if started.is_group() else [started])
        }
        # One whose output was missing has logged no end.
        for number in self._jobs.keys() - {job.jobid for job in running}:
            self.display.job_ended(number)
            del self._jobs[number]
        for job, started in running.items():
            if started.jobid in numbers:
                self._begin(job, is_here=started.is_local)

    def _begin(self, job: Any, *, is_here: bool) -> None:
        self._jobs[job.jobid], rule = job, job.rule.name
        if not _is_ours(job):
            self.display.job_began(job.jobid, None, may_write=is_here)
            named = " ".join([rule, *(f"{name}={value}" for name, value in job.wildcards.items())])
            if self._replaced:
                self.display.tell(job.message or f"Running rule {named}")
            return
        is_wordy = rule in ("all", _INSTALLING)  # a date, and all that pip says
        self.display.job_began(job.jobid, None if is_wordy else Path(job.log[0]))
        if is_run(job) and is_here:
            self.display.run_launched(job.wildcards.run)
        elif rule in _STEP_RULES:
            self.display.step_began()
        elif rule == _INSTALLING:
            self.display.say([job.message])
        elif rule == "build_variant":
            self.display.tell(wording.building(job.wildcards.build))

    def _fail(self, job: Any, record: Any) -> None:
        reason = (record.rule_msg or "").partition("For further error")[0].strip()
        reason = reason or f"its job {self._shell_endings.pop(record.thread, '') or 'failed'}"
        if logs := [log for log in map(Path, record.log) if last_lines(log)]:
            reason += f" (log: {', '.join(map(str, logs))})"
        if is_run(job):  # the hooks say what became of it, once that is known
            self.errors[job.wildcards.run] = reason
        elif not self.display.is_interrupted:
            tail = last_lines(logs[0]) if logs and job.rule.name == _INSTALLING else []
            self.display.say([*wording.quoted(tail), f"The step {job.rule.name} failed: {reason}"])

    def _is_worth_saying(self, record: logging.LogRecord) -> bool:
        text, event = str(record.msg), getattr(record, "event", None)
        if not (self._replaced and self._replaced.filter(record)):
            return False
        if record.levelno < logging.WARNING:
            is_asked_for = event == LogEvent.SHELLCMD
            return is_asked_for or text.startswith(_WORTH_SAYING) or not _is_routine(record)
        is_of_a_job = event in _JOB_ERRORS or "CalledProcessError" in text
        is_of_ctrl_c = self.display.is_interrupted and is_of_a_job
        return not (is_of_ctrl_c or any(part in text for part in _NO_NEWS))


def _is_ours(job: Any) -> bool:
    """In a clone, a rule of the user's may lie among ours. All of ours have a log."""
    return is_ours(job) and bool(job.log)


def _is_routine(record: logging.LogRecord) -> bool:
    """Unlike what the user's rules log, and the making of their environments, which takes long."""
    folders = Path(record.pathname).parent.parts
    is_theirs = any(name == "snakemake" or name.startswith("snakemake_") for name in folders[-3:])
    return is_theirs and record.pathname.endswith(".py") and folders[-1] != "deployment"
