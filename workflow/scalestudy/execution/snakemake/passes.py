"""Whether this pass of Snakemake makes a round of a budget, and whether another follows it."""

from typing import Any

from scalestudy import store
from scalestudy.execution import rounds
from scalestudy.execution.planning import Prepared
from scalestudy.execution.snakemake.handover import Handover
from scalestudy.execution.survey import Survey
from scalestudy.model.budget import MOST_ROUNDS
from scalestudy.model.quantities import counted
from scalestudy.model.status import FAILURES
from scalestudy.store.samples import read_accounting
from scalestudy.store.states import RunState

CLOSING_RULE = "close_runs"


class Pass:
    def __init__(self, workflow: Any, prepared: Prepared, handover: Handover) -> None:
        self._workflow, self._prepared, self.handover = workflow, prepared, handover
        survey, open_ids = prepared.survey, set(prepared.survey.to_measure)
        self._open = {
            study.name: [
                state.run.run_id
                for state in survey.states[study.name]
                if state.run.run_id in open_ids or survey.is_under_way(state)
            ]
            for study in rounds.budgeted(survey)
        }
        self.failed_jobs: set[str] = set()  # by run id

    def is_a_round(self) -> bool:
        """Once Snakemake knows which studies the targets need."""
        if self._workflow.dryrun or self._workflow.touch or self._prepared.is_a_smoke_test:
            return False
        return (
            self.handover.may_go_on
            and self._prepared.survey.site.can_measure
            and bool(self._studies())
        )

    def _studies(self) -> list[str]:
        jobs = (job for job in self._workflow.dag.jobs if job.rule.name == CLOSING_RULE)
        return sorted(job.wildcards.study for job in jobs if self._open.get(job.wildcards.study))

    def begin(self) -> list[str]:
        """Gives what to say."""
        survey, lines = self._prepared.survey, []
        for name in self._studies():
            jobs = [survey.job(i) for i in self._open[name] if i in survey.to_measure]
            if grants := [job.spec.grant for job in jobs if job.spec.grant]:
                number = max(1, *(grant.round for grant in grants))
                runs = counted(len(grants), "run")
                lines.append(f"{name}: round {number} of at most {MOST_ROUNDS}, with {runs}")
        return lines

    def hand_over(self, survey: Survey, *, has_failed: bool) -> bool:
        """With the survey of how its jobs have ended. Gives whether another pass follows."""
        if not self.is_a_round() or self._workflow.scheduler._user_kill:
            return False
        states = {state.run.run_id: state for own in survey.states.values() for state in own}
        failed = [states[run_id] for run_id in self.failed_jobs if run_id in states]
        if has_failed and not (failed and all(map(_says_nothing_of_the_others, failed))):
            return False
        made = {
            study.name: [s.run.run_id for s in survey.states[study.name] if s.record]
            for study in rounds.budgeted(survey)
        }
        # Else the next pass would try the same again.
        has_advanced = any(set(self._open[name]) & set(made[name]) for name in self._open)
        self.handover.prepare(self._prepared, made, may_go_on=has_advanced)
        return True


def _says_nothing_of_the_others(state: RunState) -> bool:
    """Unlike a job that the user has cancelled, or that Slurm has refused."""
    if state.status in ("ok", *FAILURES, "node_failed"):
        return True
    job = read_accounting(store.RunFolder(state.run.run_id))
    was_stopped = state.record is not None and state.record.cancelled_for == "stop"
    return was_stopped or (job is not None and job.state == "PREEMPTED")
