"""The balance of a budget, in words."""

from collections.abc import Iterator

from scalestudy.model.budget import MOST_ROUNDS
from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.render import labels
from scalestudy.topics.budget.rows import BudgetRow


def spent(row: BudgetRow) -> str:
    budget = f"{row.budget:,.7g} {row.unit}"
    if not row.runs:
        return f"Nothing has been spent of the budget of {budget}."
    return (
        f"{labels.capitalised(counted(row.runs, 'run'))} spent {labels.rough(row.spent)} of the "
        f"budget of {budget}; {row.measured:,} of {counted(row.candidates, 'point')} "
        f"{'is' if row.measured == 1 else 'are'} measured."
    )


def sentences(study: Outline, row: BudgetRow, *, may_end: bool = True) -> Iterator[str]:
    assert study.budget
    yield spent(row)
    if (grid := row.full_grid) and grid.low and grid.high:
        profile = " and a profile" if study.budget.is_profiled else ""
        yield (
            f"The full grid, with {counted(study.budget.repetitions, 'run')}{profile} of every "
            f"point, would cost an estimated {labels.rough(grid.value)} {row.unit} "
            f"({labels.rough(grid.low)} to {labels.rough(grid.high)})."
        )
    if row.precision is not None:
        yield (
            "At nine points in ten, the model's 90% interval reaches no more than about "
            f"{labels.percent(row.precision)} to either side."
        )
    yield from filter(None, [why_it_ended(study, row)] if may_end else [])
    yield from (f"Note that {note}." for note in row.notes)


def why_it_ended(study: Outline, row: BudgetRow) -> str | None:
    assert study.budget
    within = study.budget.within
    asked = within and f"the {labels.percent(within)} that was asked for"
    short = f", before the precision reached {asked}" if asked else ""
    match row.state:
        case "precise":
            return f"That is within {asked}, so no more is spent."
        case "spent" | "too_small" if row.spent > row.budget:
            return f"More than the budget has been spent, so the study has ended{short}."
        case "spent" if row.rounds == MOST_ROUNDS:
            return f"The study has ended with the last of its {MOST_ROUNDS} rounds{short}."
        case "spent":
            return (
                "Another round would tell little, or its time limits would not fit into what is "
                f"left, so the study has ended{short}."
            )
        case "complete":
            return (
                "Every point that can be run has all the repetitions that it may have, so the "
                f"study has ended{short}."
            )
        case "too_small":
            return too_small(row)
        case "stuck":
            cause = "its first runs gave no measurement" if row.runs else "no point can be run"
            return f"No more is spent, since {cause}."
    return None


def too_small(row: BudgetRow) -> str:
    if not (row.runs or row.measured):
        return "The budget is too small for a first run, so none was made."
    if not row.measured:
        return (
            "The budget is too small: the smallest point did not end within its share of it, "
            "so no more is spent."
        )
    needed = f", which needs about {labels.rough(row.needed)} {row.unit}" if row.needed else ""
    return f"The budget is too small for a model of all points{needed}, so no more is spent."


def next_step(study: Outline, row: BudgetRow) -> str | None:
    assert study.budget
    key = f"budget.{study.budget.unit}"
    if row.state == "open" and study.is_run_here:
        return "The budget allows more runs: run snakemake to make them."
    if row.state == "open":
        return "The budget allows more runs: `scalestudy suggest` names them."
    if row.state == "too_small":
        return f"Raise {key}, or list smaller points; the runs that were made are kept."
    if study.budget.within and row.state == "complete" and study.is_run_here:
        return "For a better precision, raise repetitions."
    if study.budget.within and row.state == "spent":
        return f"For a better precision, raise {key}; the study then goes on."
    return None
