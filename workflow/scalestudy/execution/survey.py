"""The plan beside what is on disk and in the queue: what is done, and what is to do."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from scalestudy.execution.lost_runs import record_lost_runs
from scalestudy.execution.resubmission import going_again
from scalestudy.execution.slurm import plugin
from scalestudy.execution.slurm.accounting import keep_accounting
from scalestudy.execution.systems import Site
from scalestudy.model.outline import Outline
from scalestudy.model.status import INTERRUPTIONS
from scalestudy.plan.planner import Plan
from scalestudy.plan.runs import Job
from scalestudy.store.outputs import keep_newly_named
from scalestudy.store.states import RunState, read_run


@dataclass(frozen=True)
class Survey:
    plan: Plan
    site: Site
    states: dict[str, list[RunState]]  # by study
    in_queue: dict[str, str]  # run id: Slurm job id
    again: dict[str, Job]  # the next attempts of runs that were interrupted, or may have more

    def job(self, run_id: str) -> Job:
        return self.again.get(run_id) or self.plan.jobs[run_id]

    @property
    def to_measure(self) -> list[str]:
        """In the order of running. A job that an earlier invocation left is not submitted twice."""
        open_ids = {
            state.run.run_id
            for states in self.states.values()
            for state in states
            if state.status == "pending"
        } | self.again.keys()
        return [i for i in self.plan.jobs if i in open_ids and i not in self.in_queue]

    def without(self, files: set[Path]) -> "Survey":
        """As if the studies did not have these, so that nothing quotes them."""
        studies = {
            name: msgspec.structs.replace(
                study, outputs=[file for file in study.outputs if study.file(file) not in files]
            )
            for name, study in self.plan.studies.items()
        }
        return replace(self, plan=msgspec.structs.replace(self.plan, studies=studies))

    def is_under_way(self, state: RunState) -> bool:
        return state.status == "running" or (state.run.run_id in self.in_queue and not state.record)


def take_survey(plan: Plan, site: Site) -> Survey:
    # The queue first: a job that ends in between is then seen in one place or in both.
    is_reachable = bool(plan.jobs) and site.slurm_is_reachable
    in_queue = plugin.runs_in_queue() if is_reachable else {}
    record_lost_runs(plan.jobs, site)
    if is_reachable:
        keep_accounting(plan.jobs, wait=False)
    states = {name: _states(study) for name, study in plan.studies.items()}
    ended = {
        state.run.run_id: state.status
        for own in states.values()
        for state in own
        if state.status in (*INTERRUPTIONS, "timeout", "out_of_memory")
    }
    again = {
        run_id: job
        for run_id in ended.keys() & plan.jobs.keys()
        if (job := going_again(plan.jobs[run_id], ended[run_id]))
    }
    return Survey(plan, site, states, in_queue, again)


def _states(study: Outline) -> list[RunState]:
    for run in study.runs:
        keep_newly_named(run.run_id, run.given, study.metric)
    return [read_run(run, study.metric) for run in study.runs]
