"""What `scalestudy suggest` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.table import Table

from scalestudy.cli.listings import plain_table
from scalestudy.execution.survey import Survey
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.model.rows import Point
from scalestudy.model.values import Parameters, Value, is_a_number
from scalestudy.render import labels
from scalestudy.topics.budget import sentences
from scalestudy.topics.budget.balance import balance
from scalestudy.topics.budget.choice import Chooser, Suggestion
from scalestudy.topics.budget.rows import BudgetRow
from scalestudy.topics.budget.spending import Spending
from scalestudy.topics.runs.collect import run_rows


@dataclass(frozen=True)
class Suggested:
    study: Outline
    balance: BudgetRow
    runs: list[Suggestion]
    numeric: list[str]  # the parameters whose values are numbers
    under_way: int  # runs, for which the next round waits


def of_studies(studies: Sequence[Outline], survey: Survey, *, named: bool) -> list[Suggested]:
    lacking = [study.name for study in studies if not study.budget]
    if lacking and (named or len(lacking) == len(studies)):
        raise InputError(
            f"studies.{lacking[0]}: has no budget to choose runs for; give it one, such as "
            "budget: {core_hours: 100}"
        )
    return [_of_study(study, survey) for study in studies if study.budget]


def _of_study(study: Outline, survey: Survey) -> Suggested:
    chooser, states = Chooser(Spending(study, run_rows(study))), survey.states[study.name]
    under_way, open_ids = sum(map(survey.is_under_way, states)), set(survey.to_measure)
    # A round that has begun is finished first.
    runs = [
        replace(chooser.suggestion_at(study.point(run.parameters)), is_profiled=run.is_profiled)
        for run in study.runs
        if run.run_id in open_ids
    ]
    if not (runs or under_way):
        runs = list(chooser.with_profiles(chooser.next_round.runs))
    return Suggested(study, balance(chooser), runs, chooser.spending.space.numeric, under_way)


def as_json(found: Sequence[Suggested]) -> list[dict[str, Any]]:
    listed = []
    for own in found:
        planned = {own.study.point(c.parameters): c.parameters for c in own.study.choices}
        for run in own.runs:
            parameters = planned.get(run.point) or _typed(run.point, own)
            listed.append({"study": own.study.name, "parameters": parameters, "hours": run.hours})
    return listed


def _typed(point: Point, own: Suggested) -> Parameters:
    """A table's cells are text. Those of a column of numbers become numbers again."""

    def typed(name: str, text: str) -> Value:
        if not is_a_number(text):
            return text
        number = int(float(text)) if float(text).is_integer() else float(text)
        return number if name in own.numeric or str(number) == text else text

    return {name: typed(name, text) for name, text in point.items()}


def remarks(found: Sequence[Suggested]) -> Iterator[str]:
    """What the JSON cannot say."""
    for own in found:
        notes = (f"Note that {note}." for note in own.balance.notes)
        ended = None if own.runs else _why_none(own)
        yield from (f"{own.study.name}: {text}" for text in (ended, *notes) if text)


def _why_none(own: Suggested) -> str | None:
    if own.under_way:
        return f"The next round waits for {counted(own.under_way, 'run')} under way."
    return sentences.why_it_ended(own.study, own.balance)


def as_text(found: Sequence[Suggested]) -> Iterator[str | Table]:
    for number, own in enumerate(found):
        study, row = own.study, own.balance
        yield "\n" * bool(number) + study.name
        is_waiting = own.runs or own.under_way
        yield from (f"  {text}" for text in sentences.sentences(study, row, may_end=not is_waiting))
        if not own.runs:
            step = _why_none(own) if own.under_way else sentences.next_step(study, row)
            yield from [f"  {step}"] if step else []
            continue
        hours = [run.hours for run in own.runs if run.hours is not None]
        cost = f", for about {labels.rough(sum(hours))} {row.unit}"
        cost = cost if len(hours) == len(own.runs) else "; only a first run can tell the cost"
        yield f"  The next round has {counted(len(own.runs), 'run')}{cost}:"
        yield _table(own)


def _table(own: Suggested) -> Table:
    table = plain_table(*own.study.swept, "runs", f"{own.balance.unit} each", "")
    for run, count in Counter(own.runs).items():
        hours = "unknown" if run.hours is None else labels.rough(run.hours)
        point = (run.point[name] for name in own.study.swept)
        table.add_row(*point, str(count), hours, "profile" * run.is_profiled)
    return table
