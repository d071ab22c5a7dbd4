"""The runs of this invocation: which are under way, and what to say when one ends."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from scalestudy import store
from scalestudy.execution.progress import wording
from scalestudy.execution.progress.tally import Tally, TimeLeft
from scalestudy.execution.survey import Survey
from scalestudy.model.cost import Cost
from scalestudy.model.status import FAILURES
from scalestudy.store.charges import attempts_of
from scalestudy.store.states import RunState, read_run

_START_S = 0.4  # of a job, before its run holds anything: docs/benchmarks.md


@dataclass(frozen=True)
class Ending:
    lines: list[str]
    is_a_failure: bool


class Runs:
    def __init__(self, survey: Survey) -> None:
        self._survey, self.is_slurm = survey, bool(survey.site.system.cluster)
        self.ids = set[str]()
        self.tallies: list[Tally] = []
        self.launched: dict[str, str | None] = {}  # Slurm's job by run id, until the run ends
        self._requeued = set[str]()
        self._began: dict[str, float] = {}
        self._ended: dict[str, list[str]] = {}  # its status in each study
        self._quoted: set[tuple[str, str | None]] = set()  # causes, by study

    def expect(self, run_ids: set[str], studies: set[str]) -> None:
        """A checkpoint of the user's may ask for more later."""
        self.ids |= run_ids
        known = {tally.study.name: tally for tally in self.tallies}
        for name, states in self._survey.states.items():
            if studies and name not in studies:
                continue
            runs = [state.run for state in states if state.run.run_id in run_ids]
            if runs and name not in known:
                known[name] = Tally(self._survey.plan.studies[name])
                self.tallies.append(known[name])
                for state in states:
                    self._learn(known[name], state)
            for run in runs:
                known[name].add(run.run_id, run)

    def _learn(self, tally: Tally, state: RunState) -> None:
        if state.status == "ok" and state.record and state.record.held_s:
            tally.learn(state.run, state.record.held_s + _START_S)

    def name_of(self, run_id: str) -> str:
        return next((wording.name_of(t.study, t.runs[run_id]) for t in self._of(run_id)), run_id)

    def note_pending(self, slurm_jobs: set[str]) -> None:
        """A job that Slurm has put back into the queue leaves its claim behind."""
        seen = self._requeued | self._began.keys()
        self._requeued = {run_id for run_id in seen if self.launched.get(run_id) in slurm_jobs}

    def under_way(self) -> dict[str, Cost]:
        """What each has cost so far."""
        now, system = time.monotonic(), self._survey.site.system
        specs = {run_id: self._survey.job(run_id).spec for run_id in self._began}
        return {
            run_id: Cost.of_job(spec.shape, system.whole_nodes(spec.shape, spec.request)).lasting(
                now - self._began[run_id]
            )
            for run_id, spec in specs.items()
        }

    def look_at_jobs(self) -> Iterator[Ending]:
        """Slurm is asked only every few minutes, but a run's folder tells at no cost to it."""
        for run_id, slurm_job in list(self.launched.items()):
            folder = store.RunFolder(run_id)
            if slurm_job and folder.record.exists():
                yield from self.end(run_id)
            elif run_id in self._requeued:
                self._began.pop(run_id, None)
            elif folder.claim.exists():  # which is not made while it waits for the machine
                self._began.setdefault(run_id, time.monotonic())

    def end(self, run_id: str, error: str | None = None) -> Iterator[Ending]:
        """May be called again when Slurm knows more. Only a new status is then said."""
        tallies = self._of(run_id)
        states = [read_run(tally.runs[run_id], tally.study.metric) for tally in tallies]
        statuses: list[str] = [state.status for state in states]
        if not tallies or self._ended.get(run_id) == statuses:
            return
        job_id = self.launched.get(run_id)
        self._settle(run_id)
        self._ended[run_id], said = statuses, set()
        for tally, state in zip(tallies, states, strict=True):
            tally.end(run_id, has_failed=_has_failed(tally, state, error))
            self._learn(tally, state)
        for tally, state in zip(tallies, states, strict=True):
            if (outcome := wording.outcome(tally.study, state, error)) not in said:
                said.add(outcome)
                yield self._ending(tally, state, outcome + (f" (job {job_id})" if job_id else ""))

    def go_again(self, run_id: str) -> None:
        """Once its last attempt has been set aside."""
        self._settle(run_id, attempt=-2)
        self._ended.pop(run_id, None)
        for tally in self._of(run_id):
            tally.reopen(run_id)

    def _settle(self, run_id: str, attempt: int = -1) -> None:
        self.launched.pop(run_id, None)
        seen_s = time.monotonic() - self._began.pop(run_id, math.inf)
        for tally in self._of(run_id) if run_id not in self._ended else []:
            for own in attempts_of(tally.study, run_id)[attempt:][:1]:
                # On this machine a budget is charged for the program alone, without its setup.
                is_longer = not self.is_slurm and seen_s > (own.cost.seconds or 0)
                tally.spend(own.cost.lasting(seen_s) if is_longer else own.cost)

    def _ending(self, tally: Tally, state: RunState, outcome: str) -> Ending:
        ended, total = len(self._ended), len(self.ids)
        name = wording.name_of(tally.study, state.run)
        line = f"[{ended:>{len(str(total))}}/{total}] {name}: {outcome}"
        if state.run.run_id not in tally.failed:
            if not self.is_slurm and ended < total and (left := self._time_left()):
                line += f"; {wording.duration(left)} left"
            return Ending([line], is_a_failure=False)
        cause = tally.study.name, state.cause
        if state.status not in FAILURES or cause in self._quoted:
            return Ending([line], is_a_failure=True)
        self._quoted.add(cause)
        return Ending([line, *wording.last_output(state)], is_a_failure=True)

    def _time_left(self) -> TimeLeft | None:
        """Of all studies, on this machine. None too if they share runs, which would count twice."""
        elapsed_s = {run_id: cost.seconds or 0 for run_id, cost in self.under_way().items()}
        parts = [left for tally in self.tallies if (left := tally.time_left(elapsed_s))]
        shares_runs = sum(len(tally.runs) for tally in self.tallies) > len(self.ids)
        return None if shares_runs or len(parts) < len(self.tallies) else sum(parts[1:], parts[0])

    def _of(self, run_id: str) -> list[Tally]:
        return [tally for tally in self.tallies if run_id in tally.runs]


def _has_failed(tally: Tally, state: RunState, error: str | None) -> bool:
    """Not by ending a sweep of batch sizes, nor at a budget's time limit."""
    study, run = tally.study, state.run
    if state.status in ("pending", "running"):
        return error is not None
    if state.status == "out_of_gpu_memory":
        smaller = (own for own in study.runs if own.run_id in run.smaller)
        statuses = {own.run_id: read_run(own, study.metric).status for own in smaller}
        return run.run_id not in study.too_large_batches(statuses | {run.run_id: state.status})
    if state.status == "timeout":
        return not any(attempt.was_cut_off for attempt in attempts_of(study, run.run_id)[-1:])
    return state.status not in ("ok", "skipped")
