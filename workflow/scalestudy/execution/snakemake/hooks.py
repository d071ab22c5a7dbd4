"""What we do before and after Snakemake's jobs."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from scalestudy import store
from scalestudy.execution import (
    checkouts,
    derivations,
    freshness,
    problems,
    repositories,
    resubmission,
    slurm,
    steps,
    summary,
    workfiles,
)
from scalestudy.execution.planning import Prepared
from scalestudy.execution.progress.runs import Runs
from scalestudy.execution.slurm import executor
from scalestudy.execution.slurm.accounting import keep_accounting
from scalestudy.execution.snakemake import logger, markers, neighbours, patches
from scalestudy.execution.snakemake.passes import Pass
from scalestudy.execution.snakemake.terminal import fail, on_ctrl_c, plain_errors, say
from scalestudy.execution.survey import Survey, take_survey
from scalestudy.measure import mpi_observer
from scalestudy.measure.failure import RunFailedError
from scalestudy.measure.provenance import git_commit
from scalestudy.model import layout
from scalestudy.model.errors import InputError
from scalestudy.plan.runs import Job
from scalestudy.store.records import Spec
from scalestudy.store.states import failure_of_build, why_in_vain


def _is_worth_submitting(spec: Spec) -> bool:
    return not (why_in_vain(spec.smaller) or failure_of_build(spec.build))


class Hooks:
    def __init__(
        self,
        workflow: Any,
        prepared: Prepared,
        outdated_files: set[Path],
        this_pass: Pass,
        handler: logger.Handler,
    ) -> None:
        self._handler, self._display = handler, handler.display
        self._outdated_files, self._pass = outdated_files, this_pass
        self._workflow, self._survey = workflow, prepared.survey
        self._outlines = list(prepared.survey.plan.studies.values())
        self._warnings = prepared.warnings  # said again at the end, having scrolled away
        self._run_ids: list[str] = []
        self._has_started = False
        self._problem: str | None = None

    def is_continued(self) -> bool:
        return self._pass.handover.is_continued

    def goes_on(self) -> bool:
        return self._pass.handover.is_due

    @plain_errors()
    def start(self) -> None:
        """Called under Snakemake's lock and never in a dry run: specs are frozen here."""
        self._has_started = True
        on_ctrl_c(self._display.interrupt)
        plan, site, scheduler = self._survey.plan, self._survey.site, self._workflow.scheduler
        say([*self._note_what_is_read(), *self._pass.begin()])
        made = derivations.of_all(self._outlines)
        markers.bring_back_from_the_future(
            [*workfiles.DUE.rglob("*"), *(path for one in made for path in one.outputs)]
        )
        if self._workflow.touch:
            return
        jobs = list(self._workflow.dag.needrun_jobs())
        neighbours.check_inputs_stay(jobs, [plan.studies[name] for name in self._studies()], plan)
        if site.can_measure and site.system.cluster:
            executor.take_over(scheduler._executor, self._display.note_pending)
            patches.pace_only_submissions(scheduler)
            patches.submit_only_if(scheduler, lambda i: _is_worth_submitting(plan.jobs[i].spec))
        else:
            patches.keep_runs_alone(scheduler)
        patches.log_each_end(scheduler)
        patches.restart_only_if(scheduler, self._goes_again)
        self._run_ids = [job.wildcards.run for job in jobs if patches.is_run(job)]
        if site.can_measure and any(self._workflow.dag.checkpoint_jobs):
            self._run_ids = self._survey.to_measure  # a checkpoint may yet ask for any of them
        checkouts.make_for(plan.jobs[run_id] for run_id in self._run_ids)
        if site.can_measure and (plan.jobs or any(study.choices for study in self._outlines)):
            store.write(layout.SYSTEM, repositories.to_store(site.system))
        commit = git_commit(Path.cwd()) if self._run_ids else None
        for run_id in self._run_ids:
            folder = store.RunFolder(run_id)
            if run_id in self._survey.again and folder.record.exists():
                store.set_aside(run_id)
            if not folder.record.exists():
                store.write(folder.spec, replace(self._survey.job(run_id).spec, git_commit=commit))
        self._prepare_builds([plan.jobs[run_id] for run_id in self._run_ids])
        self._display.open(Runs(self._survey))

    def _prepare_builds(self, jobs: list[Job]) -> None:
        for build_id, build in {job.build.run_id: job.build for job in jobs if job.build}.items():
            if not (folder := store.BuildFolder(build_id)).done.exists():
                store.write(folder.spec, build)
        if any(job.spec.observes_mpi and job.spec.cluster for job in jobs):
            # Compute nodes may have no compiler. If this has none, a run tries after its setup.
            with suppress(RunFailedError):
                for standard in (3, 4):
                    mpi_observer.compiled(Path.cwd(), standard)

    def _note_what_is_read(self) -> list[str]:
        found = neighbours.about_unmade_files(
            self._workflow.dag, self._survey.plan.studies, self._outdated_files
        )
        self._warnings += found
        return found

    def _goes_again(self, run_id: str) -> bool:
        survey, error_of_job = self._survey, self._handler.errors.pop(run_id, "its job failed")
        try:
            job = resubmission.after_failure(run_id, survey.plan.jobs, survey.site)
        except (InputError, OSError) as error:  # the next invocation looks again
            self._display.run_ended(run_id, str(error))
            return False
        if job is None:
            self._pass.failed_jobs.add(run_id)
            self._display.run_ended(run_id, error_of_job)
            return False
        if job.spec.request == survey.job(run_id).spec.request:
            self._display.run_goes_again(run_id, "was suspended, and goes again")
        else:
            limits = summary.limits(job.spec.request)
            self._display.run_goes_again(run_id, f"ran out, and goes again with {limits}")
        survey.again[run_id] = job
        return True

    @plain_errors()
    def succeed(self) -> None:
        if self._workflow.touch:  # which has made nothing
            return
        self._display.close()
        if self._hands_over(has_failed=False):
            return
        studies, asked_for = self._studies(), self._asked_for()
        outdated = freshness.outdated(derivations.of_all(self._outlines))
        # What they are made from has changed since their jobs ran.
        overtaken = [name for name in outdated if name in asked_for]
        derivations.make_again(overtaken, self._outlines)
        left = [one for name, one in outdated.items() if name not in asked_for]
        removed = self._clear_away(left)
        old_files = {path for one in left for path in one.outputs}
        survey = self._look_again().without(old_files)
        kept = [path for path in old_files & self._files_in_view() if path.exists()]
        lines = [*summary.closing_lines(survey, studies), *summary.about_outdated(removed, kept)]
        lines += self._warnings
        say([*lines, summary.REPORT_LINE] if derivations.REPORT in asked_for else lines)
        self._problem = problems.problem(survey, studies)
        if overtaken and not all(map(neighbours.is_ours, self._workflow.dag.jobs)):
            self._problem = self._problem or (
                "The tables changed while this ran, so your own rules may have read outdated "
                "ones. Run this again."
            )

    def _clear_away(self, outdated: list[freshness.Derivation]) -> list[Path]:
        """Beside a new table, one from other numbers would pass for as new."""
        files = {path for one in freshness.superseded(outdated) for path in one.outputs}
        studies = [self._survey.plan.studies[name] for name in self._studies()]
        removed = freshness.remove(files & self._files_in_view())
        return removed + derivations.remove_leftovers(studies)

    def _files_in_view(self) -> set[Path]:
        """Those of the studies that were asked about, and the report."""
        studies = [self._survey.plan.studies[name] for name in self._studies()]
        return {*steps.outputs_of(studies), layout.REPORT} if studies else set()

    @plain_errors()
    def salvage(self) -> None:
        """Snakemake analyses nothing behind a job that Slurm refused or killed, so we do."""
        self._display.close()
        survey = self._look_again()
        # After Ctrl-C the plugin still submits the jobs that it had begun to.
        if stragglers := [survey.in_queue[i] for i in self._run_ids if i in survey.in_queue]:
            slurm.cancel(stragglers)
            survey = self._look_again()
        if self._run_ids:
            keep_accounting(self._run_ids, wait=True)
            if self._hands_over(has_failed=True):
                return
            derivations.make_all(self._outlines)
            derivations.remove_leftovers(self._outlines)
            lines = [*summary.closing_lines(survey, self._studies()), summary.REPORT_LINE]
            if left := len(survey.to_measure):
                lines.append(f"The same command makes the runs that are left: {left}")
            say(lines)
        if not self._display.is_interrupted:
            for log in self._workflow.logger_manager.get_logfile()[-1:]:
                say([f"Not every job was completed. Snakemake's log: {os.path.relpath(log)}"])

    def _hands_over(self, *, has_failed: bool) -> bool:
        may_go_on = self._pass.is_a_round() and not self._display.is_interrupted
        return may_go_on and self._pass.hand_over(self._look_again(), has_failed=has_failed)

    def end(self) -> None:
        """After the user's own hook, so that a failed run does not keep it from being called."""
        if self._workflow.dryrun:
            say(self._note_what_is_read())
        elif not self._has_started:  # there was nothing to do
            self._note_what_is_read()
            self.succeed()
        if self._problem:
            fail(self._problem)

    def _look_again(self) -> Survey:
        return take_survey(self._survey.plan, self._survey.site)

    def _asked_for(self) -> set[str]:
        """The derivations that the jobs stand for, known by their markers."""
        inputs = (Path(file) for job in self._workflow.dag.jobs for file in job.input)
        markers = (path for path in inputs if path.is_relative_to(workfiles.DUE))
        return {str(path.relative_to(workfiles.DUE)) for path in markers}

    def _studies(self) -> list[str]:
        asked_for = neighbours.studies_of(self._workflow.dag)
        return [name for name in self._survey.plan.studies if name in asked_for]
