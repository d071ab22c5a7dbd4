"""What we change in Snakemake, for want of a supported way. Each is made on one object.

tests/execution/test_patches.py fails, by the name of the method, when Snakemake changes one.
"""

import sys
from collections.abc import Callable
from typing import Any, Protocol

from snakemake_interface_common.exceptions import WorkflowError


class Hooks(Protocol):
    def start(self) -> None: ...
    def succeed(self) -> None: ...
    def salvage(self) -> None: ...
    def end(self) -> None: ...
    def is_continued(self) -> bool: ...
    def goes_on(self) -> bool: ...


def around_execution(workflow: Any, before: Callable[[], None], after: Callable[[], None]) -> None:
    """Snakemake's other modes, such as --lint or --summary, do not come here."""
    execute = workflow.execute

    def execute_between(*arguments: Any, **options: Any) -> Any:
        before()
        try:
            return execute(*arguments, **options)
        finally:
            after()

    workflow.execute = execute_between


def add_hooks(workflow: Any, ours: Hooks) -> None:
    """A workflow has one hook of each kind, which the Snakefile may set after it has loaded us.

    Nor has it any for a dry run, or for when there is nothing to do; `end` is called then too.
    Over the rounds of a budget, the user's hooks are called once: in the first pass or the last.
    """
    execute = workflow.execute

    def execute_with_hooks(*arguments: Any, **options: Any) -> Any:
        start = _unless(ours.is_continued, workflow._onstart)
        success = _unless(ours.goes_on, workflow._onsuccess)
        error = _unless(ours.goes_on, workflow._onerror)
        workflow._onstart = _both(ours.start, start)
        workflow._onsuccess = _both(ours.succeed, success)
        workflow._onerror = _both(ours.salvage, error, even_if_ours_fails=True)
        try:
            outcome = execute(*arguments, **options)
        except WorkflowError:
            if ours.goes_on():
                return None
            raise
        ours.end()
        return outcome

    workflow.execute = execute_with_hooks


def _unless(is_skipped: Callable[[], bool], hook: Callable[[Any], None]) -> Callable[[Any], None]:
    return lambda log: None if is_skipped() else hook(log)


def _both(
    ours: Callable[[], None], theirs: Callable[[Any], None], *, even_if_ours_fails: bool = False
) -> Callable[[Any], None]:
    def hook(log: Any) -> None:
        try:
            ours()
        except BaseException:
            if even_if_ours_fails:
                theirs(log)
            raise
        theirs(log)

    return hook


def stop_at_rule_if(workflow: Any, rule: str, is_wanted: Callable[[], bool]) -> None:
    """As --until does, but decided when the jobs that the targets need are known."""
    build = workflow._build_dag

    def build_and_cut() -> None:
        build()
        if is_wanted():
            workflow.dag.untilrules, workflow.dag.untilfiles = {rule}, set()
            workflow.dag.set_until_jobs()

    workflow._build_dag = build_and_cut


def is_run(job: Any) -> bool:
    return not job.is_group() and bool(job.rule.name == "measure")


def restart_only_if(scheduler: Any, goes_again: Callable[[str], bool]) -> None:
    """Snakemake's own `retries` would also repeat a crash, or a job that the user has cancelled."""
    handle_error = scheduler._handle_error

    def decide(job: Any, *arguments: Any, **options: Any) -> None:
        if is_run(job):
            job.rule.restart_times = job.attempt if goes_again(job.wildcards.run) else 0
        handle_error(job, *arguments, **options)

    scheduler._handle_error = decide


def log_each_end(scheduler: Any) -> None:
    """Also under --quiet, which still keeps it off the terminal. We follow the jobs by it."""
    scheduler.print_progress = True


def pace_only_submissions(scheduler: Any) -> None:
    """Snakemake's `max-jobs-per-timespan` would also hold up every table and figure."""
    select = scheduler.job_selector

    def select_local_freely(jobs: set[Any]) -> list[Any]:
        limiter, selected = scheduler.job_rate_limiter, []
        local = {job for job in jobs if job.is_local}
        groups = filter(None, [jobs - local, local])
        for group in sorted(groups, key=lambda group: -max(job.priority for job in group)):
            scheduler.job_rate_limiter = None if group is local else limiter
            scheduler.resources["_job_count"] = sys.maxsize  # as it must be without a limiter
            selected += select(group)
        scheduler.job_rate_limiter = limiter
        return selected

    scheduler.job_selector = select_local_freely


def submit_only_if(scheduler: Any, is_worth_it: Callable[[str], bool]) -> None:
    """A rule is local or not for all its jobs. A run in vain ends here, and is not queued."""
    run = scheduler.run

    def run_some_here(jobs: list[Any], executor: Any = None) -> None:
        here = [job for job in jobs if is_run(job) and not is_worth_it(job.wildcards.run)]
        if here:
            run(here, executor=scheduler._local_executor)
        if others := [job for job in jobs if job not in here]:
            run(others, executor=executor)

    scheduler.run = run_some_here


def keep_runs_alone(scheduler: Any) -> None:
    """A local run claims all cores, but `--max-threads` and `--set-threads` cut that down."""
    select = scheduler.job_selector

    def select_one_run_or_none(jobs: set[Any]) -> Any:
        if any(map(is_run, scheduler.running)):
            return []
        if is_run(first := max(jobs, key=lambda job: job.priority)):
            return [] if scheduler.running else select({first})
        return select({job for job in jobs if not is_run(job)})

    scheduler.job_selector = select_one_run_or_none
