"""Snakemake's insides: how it was called, its hooks and its scheduler."""

import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from msgspec.structs import replace
from snakemake.cli import parse_args
from snakemake.scheduling.job_scheduler import JobScheduler

from scalestudy import store
from scalestudy.execution import lock, problems, resubmission, slurm, stages, summary
from scalestudy.execution.planning import Prepared, prepare
from scalestudy.execution.slurm import plugin
from scalestudy.execution.slurm.accounting import keep_accounting
from scalestudy.execution.snakemake.wiring import PlannedWiring, Wiring
from scalestudy.execution.survey import Survey, take_survey
from scalestudy.measure.provenance import git_commit
from scalestudy.model import layout
from scalestudy.model.errors import InputError


def connect(workflow: Any, configfile: Path) -> Wiring:
    if not workflow.is_main_process:
        return Wiring()
    arguments = _arguments()
    settings = workflow.config_settings
    with _plain_errors():
        if not arguments.dryrun:
            lock.take(unlock=arguments.unlock)
        prepared = prepare(
            settings.configfiles,
            settings.config,
            through_slurm=arguments.executor == "slurm",
            cores=arguments.cores or arguments.jobs,
            default=configfile,
        )
        wiring = PlannedWiring(prepared, workflow.resource_settings.cores or 1)
    # Snakemake would pass --configfile on to the jobs, which fail if it is half edited by then.
    settings.configfiles = []
    _say([*summary.about_site(prepared.survey.site), *prepared.warnings])
    hooks = _Hooks(workflow, prepared)
    workflow.onstart(hooks.start)
    workflow.onsuccess(hooks.succeed)
    workflow.onerror(hooks.salvage)
    return wiring


def _arguments() -> Any:
    """The executor is not set until after the Snakefile is read, nor at all in a dry run.

    The profile cannot tell us through `config:` either: the user's own --config replaces that.
    """
    with contextlib.redirect_stderr(io.StringIO()):
        arguments = parse_args(sys.argv[1:])[1]
    if arguments.executor not in (None, "local", "slurm", "dryrun", "touch"):
        _fail(f"scalestudy runs locally or through Slurm, not {arguments.executor}")
    if arguments.no_hooks:
        _fail("scalestudy freezes each run's spec in a hook; leave out --no-hooks")
    return arguments


def _say(lines: list[str]) -> None:
    if lines:
        print("\n".join(lines), file=sys.stderr, flush=True)


def _fail(message: str) -> NoReturn:
    # Snakemake would bury a WorkflowError's message under our stack.
    raise SystemExit(message)


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        _fail(str(error))


def _restart_only_if(goes_again: Callable[[str], bool]) -> None:
    """Snakemake's own `retries` would also repeat a crash, or a job that the user has cancelled."""
    handle_error = JobScheduler._handle_error

    def decide(scheduler: Any, job: Any, *arguments: Any, **options: Any) -> None:
        if job.rule.name == "measure":
            job.rule.restart_times = job.attempt if goes_again(job.wildcards.run) else 0
        handle_error(scheduler, job, *arguments, **options)

    JobScheduler._handle_error = decide


def _pace_only_submissions() -> None:
    """Snakemake's `max-jobs-per-timespan` would also hold up every table and figure."""
    select = JobScheduler.job_selector

    def select_local_freely(scheduler: Any, jobs: set[Any]) -> list[Any]:
        limiter, selected = scheduler.job_rate_limiter, []
        local = {job for job in jobs if job.is_local}
        groups = filter(None, [jobs - local, local])
        for group in sorted(groups, key=lambda own: -max(job.priority for job in own)):
            scheduler.job_rate_limiter = None if group is local else limiter
            scheduler.resources["_job_count"] = sys.maxsize  # as it must be without a limiter
            selected += select(scheduler, group)
        scheduler.job_rate_limiter = limiter
        return selected

    JobScheduler.job_selector = select_local_freely


class _Hooks:
    def __init__(self, workflow: Any, prepared: Prepared) -> None:
        self._workflow, self._survey = workflow, prepared.survey
        self._warnings = prepared.warnings  # said again at the end, having scrolled away
        self._run_ids: list[str] = []

    @_plain_errors()
    def start(self, _log: Any) -> None:
        """Called under Snakemake's lock and never in a dry run: specs are frozen here."""
        plan, site = self._survey.plan, self._survey.site
        if self._workflow.touch:
            return
        if site.can_measure and site.system.cluster:
            settings = self._workflow.executor_settings
            plugin.adjust(settings, has_accounting=slurm.has_accounting())
            _pace_only_submissions()
        jobs = self._workflow.dag.needrun_jobs()
        self._run_ids = [job.wildcards.run for job in jobs if job.rule.name == "measure"]
        if site.can_measure and plan.jobs:
            store.write(layout.SYSTEM, site.system)
        commit = git_commit(Path.cwd()) if self._run_ids else None
        for run_id in self._run_ids:
            folder = store.RunFolder(run_id)
            if run_id in self._survey.again and folder.record.exists():
                store.set_aside(run_id)
            if not folder.record.exists():
                store.write(folder.spec, replace(self._survey.job(run_id).spec, git_commit=commit))
        _restart_only_if(self._give_more)

    def _give_more(self, run_id: str) -> bool:
        survey = self._survey
        try:
            larger = resubmission.after_failure(run_id, survey.plan.jobs, survey.site)
        except (InputError, OSError) as error:  # the next invocation looks again
            _say([f"{run_id}: {error}"])
            return False
        if larger:
            survey.again[run_id] = larger
            _say([f"{run_id} ran out, and goes again with {summary.limits(larger.spec.request)}"])
        return larger is not None

    @_plain_errors()
    def succeed(self, _log: Any) -> None:
        survey, studies = self._look_again(), self._studies()
        has_report = any(job.rule.name == "write_report" for job in self._workflow.dag.jobs)
        _say(
            [
                *summary.closing_lines(survey, studies),
                *self._warnings,
                *[summary.REPORT_LINE] * has_report,
            ]
        )
        if (problem := problems.problem(survey, studies)) and not self._workflow.touch:
            _fail(problem)

    @_plain_errors()
    def salvage(self, _log: Any) -> None:
        """Snakemake analyses nothing behind a job that Slurm refused or killed, so we do."""
        survey = self._look_again()
        # After Ctrl-C the plugin still submits the jobs that it had begun to.
        if stragglers := [survey.in_queue[i] for i in self._run_ids if i in survey.in_queue]:
            slurm.cancel(stragglers)
            survey = self._look_again()
        if self._run_ids:
            keep_accounting(self._run_ids, wait=True)
            stages.run_all(list(survey.plan.studies.values()))
            lines = [*summary.closing_lines(survey, self._studies()), summary.REPORT_LINE]
            if left := len(survey.to_measure):
                lines.append(f"The same command makes the runs that are left: {left}")
            _say(lines)

    def _look_again(self) -> Survey:
        return take_survey(self._survey.plan, self._survey.site)

    def _studies(self) -> list[str]:
        asked_for = {job.wildcards.get("study") for job in self._workflow.dag.jobs}
        return [name for name in self._survey.plan.studies if name in asked_for]
