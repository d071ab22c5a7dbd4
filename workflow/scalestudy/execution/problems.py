"""Why an exit status is not 0."""

from scalestudy.execution.survey import Survey
from scalestudy.model.outline import Outline
from scalestudy.model.status import FAILURES, INTERRUPTIONS
from scalestudy.store.states import RunState
from scalestudy.topics.budget.rows import BudgetRow, read_balance
from scalestudy.topics.budget.sentences import too_small
from scalestudy.topics.regions.rows import PROFILES
from scalestudy.topics.runs.collect import run_rows
from scalestudy.topics.runs.rows import RUNS


def _balance_of(study: Outline) -> BudgetRow:
    """Where budget.csv was not asked for."""
    from scalestudy.topics.budget.balance import balance_of  # scikit-learn takes a second

    return balance_of(study, run_rows(study))


def problem(survey: Survey, studies: list[str], *, while_running: bool = False) -> str | None:
    states = {state.run.run_id: state for name in studies for state in survey.states[name]}
    failed: dict[str, RunState] = {}
    for name in studies:
        statuses = {state.run.run_id: state.status for state in survey.states[name]}
        study = survey.plan.studies[name]
        expected = {*study.too_large_batches(statuses), *study.cut_off}
        failed |= {
            state.run.run_id: state
            for state in survey.states[name]
            if state.status in FAILURES and state.run.run_id not in expected
        }
    if failed:
        advice = ["`scalestudy retry` lets them run again."]
        # No metric can be read from an attached run whose steps were not recorded.
        unobserved = any(
            state.run.run_id in failed and not (state.record and state.record.training)
            for name in studies
            if survey.plan.studies[name].attach
            for state in survey.states[name]
        )
        if all(state.ended_well for state in failed.values()) and not unobserved:
            has_checks = any(survey.plan.studies[name].metric.checks for name in studies)
            what = "metric or check" if has_checks else "metric"
            advice.insert(0, f"They ended well: a corrected {what} is read from their kept output.")
        if all(state.was_measured for state in failed.values()):
            advice.pop()
        return f"{len(failed)} of {len(states)} runs failed. {' '.join(advice)}"
    built = [] if while_running else [survey.plan.studies[name] for name in studies]
    profiles = [row for study in built for row in PROFILES.read(study)]
    if unread := [row.cause for row in profiles if row.status == "failed"]:
        return f"{len(unread)} of the profiles could not be read. The first: {unread[0]}"
    of_logs = (row for study in built if study.logs for row in RUNS.read(study))
    if unread := [f"{row.run_id}: {row.cause}" for row in of_logs if row.status == "failed"]:
        return f"{len(unread)} of the logs gave no measurement. The first is {unread[0]}"
    for study in (study for study in built if study.budget and study.is_run_here):
        if (balance := read_balance(study) or _balance_of(study)).state == "too_small":
            return f"studies.{study.name}: {too_small(balance)}"
    if any(state.status in INTERRUPTIONS for state in states.values()):
        return "Some runs were interrupted. The next invocation that measures runs them again."
    under_way = any(map(survey.is_under_way, states.values()))
    if under_way and survey.site.can_measure and not while_running:
        return (
            "Runs of an earlier invocation are still under way. Run this again when they end. "
            "If one was killed on another host, delete the claim.json in its folder."
        )
    pending = sum(state.status == "pending" for state in states.values())
    if pending and survey.site.can_measure and not while_running:
        return f"{pending} of {len(states)} runs were not measured. Run this again."
    return None
