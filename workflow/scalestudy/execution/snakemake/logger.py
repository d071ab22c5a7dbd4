"""Our handler of Snakemake's log. It takes the place of the one that writes to the terminal.

The file in .snakemake/log/ has a handler of its own, and keeps all. A logger plugin would have
to be named on the command line, or in a profile that older study folders lack.
"""

import logging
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
from scalestudy.execution.snakemake.neighbours import is_our_rule
from scalestudy.measure.failure import last_lines

STEP_RULES = {*steps.STEPS, derivations.REPORT, "pack"}
_WORTH_SAYING = (NOTHING_TO_BE_DONE_MSG, "Waiting at most", "Will exit after")
_SAID_BY_US = ("Exiting because a job execution failed", "At least one job did not complete")


class Handler(LogHandlerBase):
    writes_to_stream, writes_to_file = True, False
    has_filter = has_formatter = True
    needs_rulegraph = False

    def __init__(self, workflow: Any) -> None:
        settings, self._logger = workflow.output_settings, workflow.logger_manager.logger
        super().__init__(settings, None)
        self._workflow = workflow
        # With --verbose or --logger, Snakemake's own output stays, and ours goes beside it.
        theirs = (h for h in self._logger.handlers if h.name == "DefaultStreamHandler")
        self._replaced = None if settings.verbose or settings.debug_dag else next(theirs, None)
        is_quiet = bool({Quietness.PROGRESS, Quietness.ALL} & set(settings.quiet or ()))
        self.display = Display(is_quiet=is_quiet, may_draw=self._replaced is not None)
        self._jobs: dict[int, Any] = {}  # under way, by Snakemake's number
        self.errors: dict[str, str] = {}  # by run id: why its job failed, in the executor's words

    def take_over(self) -> None:
        if self._replaced:
            self._logger.removeHandler(self._replaced)
        self._logger.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if not self._follow(record.__dict__) and self._is_worth_saying(record):
                assert self._replaced
                self.display.say([self._replaced.format(record)])
        except Exception:  # as in any handler: the study goes on
            self.handleError(record)

    def _follow(self, fields: dict[str, Any]) -> bool:
        """Gives whether all has been said of it."""
        event, number = fields.get("event"), fields.get("jobid", fields.get("job_id", -1))
        if event == LogEvent.JOB_INFO:
            self._begin(number, fields)
        elif "slurm_job" in fields and (run_id := self._run_id(number)):
            self.display.run_submitted(run_id, fields["slurm_job"])
        elif event == LogEvent.JOB_FINISHED:
            self.display.job_ended(number)
            if run_id := self._run_id(number):
                self.display.run_ended(run_id)
            self._jobs.pop(number, None)
        elif event == LogEvent.JOB_ERROR:
            return self._fail(number, fields)
        return "slurm_job" in fields or event in (LogEvent.JOB_INFO, LogEvent.JOB_FINISHED)

    def _run_id(self, number: int) -> str | None:
        job = self._jobs.get(number)
        return job["wildcards"]["run"] if job and job["rule_name"] == "measure" else None

    def _is_ours(self, fields: dict[str, Any]) -> bool:
        return is_our_rule(self._workflow.get_rule(fields["rule_name"]))

    def _begin(self, number: int, fields: dict[str, Any]) -> None:
        rule, is_here = fields["rule_name"], fields["local"]
        if not self._is_ours(fields):
            self.display.job_began(number, None, is_the_users=is_here)
            if self._replaced:
                wildcards = (f"{name}={value}" for name, value in fields["wildcards"].items())
                self.display.tell(
                    fields["rule_msg"] or " ".join(["Running rule", rule, *wildcards])
                )
            return
        self._jobs[number] = fields
        is_wordy = rule in ("all", "build_environment")  # a date, and all that pip says
        self.display.job_began(number, None if is_wordy else Path(fields["log"][0]))
        if rule == "measure" and is_here:
            self.display.run_began(fields["wildcards"]["run"])
        elif rule in STEP_RULES:
            self.display.step_began()
        elif rule == "build_environment":
            self.display.say([fields["rule_msg"]])
        elif rule == "build_variant":
            self.display.tell(wording.building(fields["wildcards"]["build"]))

    def _fail(self, number: int, fields: dict[str, Any]) -> bool:
        self.display.job_ended(number)
        run_id, job = self._run_id(number), self._jobs.pop(number, None)
        if run_id:  # the hooks say what became of it, once that is known
            reason = (fields["rule_msg"] or "").partition("For further error")[0].strip()
            logs = ", ".join(log for log in fields["log"] if Path(log).exists())
            self.errors[run_id] = (reason or "its job failed") + (f" (log: {logs})" if logs else "")
        elif job and not self.display.is_interrupted:
            log = Path(job["log"][0])
            tail = (
                wording.quoted(last_lines(log)) if job["rule_name"] == "build_environment" else []
            )
            self.display.say([f"The step {job['rule_name']} failed; its log is {log}", *tail])
        return self._is_ours(fields) or self.display.is_interrupted

    def _is_worth_saying(self, record: logging.LogRecord) -> bool:
        if not (self._replaced and self._replaced.filter(record)):
            return False
        text, event = str(record.msg), getattr(record, "event", None)
        if text.startswith("Terminating processes on user request"):
            self.display.say(["Interrupted. The runs that are under way are being cancelled."])
        if record.levelno >= logging.WARNING:
            is_our_shell = "CalledProcessError" in text and str(Path(RULES).parent) in text
            is_of_ctrl_c = self.display.is_interrupted and event == LogEvent.ERROR
            return not (is_our_shell or is_of_ctrl_c or any(part in text for part in _SAID_BY_US))
        return (
            event == LogEvent.SHELLCMD or text.startswith(_WORTH_SAYING) or not _is_routine(record)
        )


def _is_routine(record: logging.LogRecord) -> bool:
    """Unlike what the user's rules log, and the making of their environments, which takes long."""
    folders = Path(record.pathname).parent.parts
    is_theirs = any(name == "snakemake" or name.startswith("snakemake_") for name in folders[-3:])
    return is_theirs and record.pathname.endswith(".py") and folders[-1] != "deployment"
