"""A plan in which the studies with a budget have the runs that it allows now, and no others."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from scalestudy import store
from scalestudy.execution.survey import Survey
from scalestudy.model.outline import Outline, PlannedRun
from scalestudy.model.values import label
from scalestudy.plan.runs import Job
from scalestudy.store.charges import attempts_of
from scalestudy.store.states import read_run

if TYPE_CHECKING:
    from scalestudy.execution.grants import Allowance

Allowances = Mapping[str, Sequence["Allowance"]]  # by study
_NOT_AGAIN = "it is made again only if the budget allows it"


def budgeted(survey: Survey) -> list[Outline]:
    return [study for study in survey.plan.studies.values() if study.budget and study.is_run_here]


def _unlimited(survey: Survey) -> set[str]:
    """A study without a budget makes these in any case, also where it shares them."""
    studies = survey.plan.studies.values()
    return {run.run_id for study in studies if not study.budget for run in study.runs}


def with_budgets(survey: Survey) -> Survey:
    """Each outline learns which runs its budget has cut off, and who else pays for its runs."""
    studies, unlimited = dict(survey.plan.studies), _unlimited(survey)
    for study in budgeted(survey):
        assert study.budget
        budget = replace(
            study.budget,
            other_studies=tuple(own.name for own in budgeted(survey) if own is not study),
            unlimited_runs=tuple(run.run_id for run in study.runs if run.run_id in unlimited),
        )
        ended = [s.run.run_id for s in survey.states[study.name] if s.status == "timeout"]
        cut_off = [i for i in ended if any(a.was_cut_off for a in attempts_of(study, i)[-1:])]
        studies[study.name] = replace(study, budget=budget, cut_off=cut_off)
    return dataclasses.replace(survey, plan=replace(survey.plan, studies=studies))


def allowances(survey: Survey, *, may_begin_a_round: bool) -> Allowances:
    """A round begins only when the one before it has ended."""
    found, open_ids = {}, set(survey.to_measure)
    for study in budgeted(survey):
        states = survey.states[study.name]
        if may_begin_a_round or any(state.run.run_id in open_ids for state in states):
            from scalestudy.execution.grants import Granter  # scikit-learn takes a second

            granter = Granter(study, survey)
            found[study.name] = granter.unfinished()
            is_waiting = found[study.name] or any(map(survey.is_under_way, states))
            if may_begin_a_round and not is_waiting:
                found[study.name] = granter.next_round()
    return found


def beyond_the_budget(survey: Survey, run_ids: set[str]) -> set[str]:
    """Those that could not be made again if they were set aside."""
    beyond, allowed = set[str](), _unlimited(survey)
    for study in budgeted(survey):
        if own := run_ids & {run.run_id for run in study.runs}:
            from scalestudy.execution.grants import Granter

            beyond |= own
            allowed |= Granter(study, survey).could_repeat(own)
    return beyond - allowed


def allowing(survey: Survey, allowed: Allowances) -> Survey:
    """Open runs get their limits, and those that have no allowance are not made."""
    plan, open_ids = survey.plan, set(survey.to_measure)
    studies, jobs, again = dict(plan.studies), dict(plan.jobs), dict(survey.again)
    states, granted = dict(survey.states), dict[str, Job]()
    unlimited = _unlimited(survey)
    for study in budgeted(survey):
        by_run = {(label(a.parameters), a.repetition): a for a in allowed.get(study.name, [])}
        runs: list[PlannedRun] = []
        for run in study.runs:
            allowance = by_run.get((label(run.parameters), run.repetition))
            if allowance and run.run_id not in unlimited:
                job = _limited(survey.job(run.run_id), allowance)
                granted[run.run_id] = min(job, granted.get(run.run_id, job), key=_time_limit)
            elif run.run_id in open_ids - unlimited or _was_never_made(run, survey):
                if _has_a_record(run):  # whose cost counts
                    runs.append(replace(run, skipped=run.skipped or _NOT_AGAIN, is_excluded=True))
                continue
            runs.append(run)
        cut_off = [run_id for run_id in study.cut_off if run_id not in granted]
        studies[study.name] = replace(study, runs=runs, cut_off=cut_off)
        known = {state.run.run_id: state for state in survey.states[study.name]}
        states[study.name] = [
            known[run.run_id] if known[run.run_id].run is run else read_run(run, study.metric)
            for run in runs
        ]
    limited = {run.run_id for study in budgeted(survey) for run in study.runs} - unlimited
    for run_id in (limited & open_ids) - granted.keys():
        del jobs[run_id]
        again.pop(run_id, None)
    again |= {i: job for i, job in granted.items() if store.RunFolder(i).record.exists()}
    plan = replace(plan, studies=studies, jobs=jobs | granted)
    return dataclasses.replace(survey, plan=plan, states=states, again=again)


def _limited(job: Job, allowance: "Allowance") -> Job:
    request = replace(job.spec.request, time_s=allowance.time_s, max_time_s=None)
    return replace(job, spec=replace(job.spec, request=request, grant=allowance.grant))


def _time_limit(job: Job) -> float:
    return job.spec.request.time_s or 0


def _has_a_record(run: PlannedRun) -> bool:
    return any(folder.record.exists() for folder in store.attempts(run.run_id))


def _was_never_made(run: PlannedRun, survey: Survey) -> bool:
    """Nor will it be: a pack has no trace of it, so the tables must have none either."""
    folder = store.RunFolder(run.run_id)
    is_coming = run.run_id in (*survey.in_queue, *survey.to_measure) or folder.claim.exists()
    return not is_coming and not _has_a_record(run)
