"""What `scalestudy plan` and `scalestudy status` print."""

import itertools
from collections.abc import Iterator

from rich.table import Table

from scalestudy.execution.summary import counts
from scalestudy.execution.survey import Survey
from scalestudy.model import growth
from scalestudy.model.cost import Cost
from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.store.records import Spec
from scalestudy.store.staleness import what_changed
from scalestudy.store.states import RunState

_MOST_SKIPPED = 6


def plan_listing(survey: Survey) -> Iterator[str | Table]:
    to_measure = survey.to_measure
    for study, states in _studies(survey):
        yield _heading(study, states)
        table = plain_table(
            "point", "to run", "nodes", "replicas", "threads", "GPUs", "time limit", ""
        )
        skipped, open_ids = [], set(to_measure)
        if budget := study.budget:
            yield (
                f"  Its budget is {budget.hours:,.7g} {budget.shown_unit}. Runs are chosen round "
                "by round, so only the next round is known."
            )
            states = [s for s in states if s.run.run_id in open_ids]
            skipped = [
                f"  {study.label(own.parameters)}: skipped: {own.obstacle}"
                for own in study.choices
                if own.obstacle
            ]
        for label, group in itertools.groupby(
            states, key=lambda state: study.label(state.run.parameters)
        ):
            runs = [state.run for state in group]
            if runs[0].skipped:
                skipped.append(f"  {label}: skipped: {runs[0].skipped}")
            elif job := survey.plan.jobs.get(runs[0].run_id):
                shape, limit = job.spec.shape, job.spec.request.time_s
                table.add_row(
                    label,
                    f"{sum(run.run_id in open_ids for run in runs)} of {len(runs)}",
                    *map(str, (shape.nodes, shape.replicas, shape.threads, shape.gpus)),
                    f"{limit:g} s" if limit else "none",
                    "oversubscribed" if shape.shared_cores else "",
                )
        yield from [table] if table.rows else []
        yield from skipped[:_MOST_SKIPPED]
        if len(skipped) > _MOST_SKIPPED:
            where = "estimates.csv" if study.budget else "`scalestudy status`"
            yield f"  and {len(skipped) - _MOST_SKIPPED} more; {where} lists all"
    specs = [survey.job(run_id).spec for run_id in to_measure]
    where = survey.site.system.cluster or "this machine"
    if specs:
        yield f"\n{counted(len(specs), 'run')} to measure on {where}. {_cost(specs, survey)}"
    else:
        yield "\nThere is nothing to measure."


def _cost(specs: list[Spec], survey: Survey) -> str:
    core_hours = gpu_hours = 0.0
    for spec in specs:
        whole_nodes = survey.site.system.whole_nodes(spec.shape, spec.request)
        cost = Cost.of_job(spec.shape, whole_nodes).lasting(growth.most_seconds(spec.request))
        core_hours += cost.core_hours or 0
        gpu_hours += cost.gpu_hours or 0
    if unlimited := sum(spec.request.time_s is None for spec in specs):
        return f"Their core-hours and GPU-hours have no bound: {unlimited} lack resources.time."
    return f"At most {_hours(core_hours)} core-hours and {_hours(gpu_hours)} GPU-hours."


def _hours(count: float) -> str:
    return f"{count:.2g}" if 0 < count < 0.005 else f"{count:,.2f}"


def status_listing(survey: Survey) -> Iterator[str | Table]:
    for study, states in _studies(survey):
        yield _heading(study, states)
        table = plain_table("point", "run", "status", f"value ({study.metric.unit})", "")
        for state in states:
            changed = what_changed(study, state)
            job_id = survey.in_queue.get(state.run.run_id)
            details = [
                state.cause,
                f"stale: {', '.join(changed)} changed" if changed else None,
                f"Slurm job {job_id}" if job_id else None,
                *(state.record.notes if state.record else []),
            ]
            table.add_row(
                study.label(state.run.parameters),
                "profile" if state.run.is_profiled else str(state.run.repetition),
                state.status,
                f"{state.value:.6g}" if state.value else "",
                "; ".join(filter(None, details)),
            )
        yield from [table] if table.rows else []


def _studies(survey: Survey) -> Iterator[tuple[Outline, list[RunState]]]:
    return ((study, survey.states[name]) for name, study in survey.plan.studies.items())


def _heading(study: Outline, states: list[RunState]) -> str:
    return f"\n{study.name}: " + (
        f"read from {study.imported}" if study.imported else counts(states) or "no runs"
    )


def plain_table(*headers: str) -> Table:
    table = Table(box=None, padding=(0, 0, 0, 2))
    for header in headers:
        table.add_column(header, overflow="fold")
    return table
