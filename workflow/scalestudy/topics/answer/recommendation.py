"""What to ask for, what that costs, and how sure it is."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted, show_seconds
from scalestudy.model.resource_names import resource_named
from scalestudy.model.rows import Series
from scalestudy.render import labels
from scalestudy.render.labels import percent, rough
from scalestudy.topics.answer import shortfalls
from scalestudy.topics.answer.statements import about, sentence
from scalestudy.topics.answer.tables import Tables
from scalestudy.topics.estimates.rows import is_sparse
from scalestudy.topics.forecast import options, work
from scalestudy.topics.forecast.rows import OptionRow
from scalestudy.topics.forecast.sentences import costs, ends, with_notes
from scalestudy.topics.usage.requests import request_rows
from scalestudy.topics.usage.rows import ATTEMPTS

_AS_CHEAP = 0.03
_PER_NODE = "If not every size can be had, set forecast.per_node or forecast.sizes."
_MEASURE_FIRST = "Measure a choice that rests on an estimate once, before you commit many hours."


@dataclass
class Recommendation:
    use: list[str] = field(default_factory=list)
    sure: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    is_unmet: bool = False


def recommendation(tables: Tables, *, with_requests: bool) -> Recommendation:
    found, study = Recommendation(), tables.study
    groups, shown = tables.groups, tables.shown
    if tables.is_sparse:
        groups, shown = tables.estimated_groups, tables.estimates_shown
    for shared, keys in groups.items():
        rows = [row for key in keys for row in tables.options[key]]
        known = tables.estimates if tables.is_sparse else tables.points
        has_choice = sum(len(known[key]) for key in keys) > 1
        if keys[0] not in shown or not (rows and (has_choice or study.forecast.deadline_s)):
            continue
        if chosen := tables.recommended.get(keys[0]):
            _add_choice(found, tables, chosen, [row for row in rows if row.value])
            can_run = with_requests and not tables.obstacle(chosen)
            found.use += _request(study, chosen) if can_run else []
            found.use += shortfalls.passed_over(tables, keys, chosen)
        elif any(map(tables.is_misread, keys)):
            found.use.append(about(study, shared, "no size can be chosen by these speedups"))
        elif (best := options.recommend(study, rows)) and tables.is_unreadable(best.point.series):
            place = labels.place(study, best.point)
            found.use.append(f"It is too early to choose; the means alone would point to {place}.")
        else:
            found.use.append(about(study, shared, shortfalls.nearest(study, rows)))
            found.use += shortfalls.passed_over(tables, keys, None)
            found.next_steps += [about(study, shared, t) for t in shortfalls.way_on(tables, rows)]
            found.is_unmet = True
    found.next_steps += _about_the_freedom(tables, groups)
    return found


def _add_choice(
    found: Recommendation, tables: Tables, chosen: OptionRow, rows: list[OptionRow]
) -> None:
    study, key = tables.study, chosen.point.series
    place = labels.place(study, chosen.point)
    found.use.append(f"Ask for {place}{_resources(study, chosen)}: {_reason(study, chosen, rows)}.")
    if obstacle := tables.obstacle(chosen):
        found.use.append(f"That needs another machine or partition: {obstacle.rstrip('.')}.")
        found.is_unmet = True
    found.use.append(about(study, key, _gives(tables, chosen)))
    found.use += _better_but_inefficient(study, chosen, rows)
    found.use += _as_cheap(study, rows)
    found.sure += _how_sure(study, chosen, rows)
    if chosen.basis == "forecast" and tables.is_sparse:
        found.next_steps += [_MEASURE_FIRST] if _MEASURE_FIRST not in found.next_steps else []
    elif chosen.basis == "forecast" and not obstacle:
        found.next_steps.append(f"Measure {place} once before you commit many hours to it.")
        is_free = not (study.is_run_here or study.forecast.sizes or chosen.nodes)
        if is_free and _PER_NODE not in found.next_steps:
            found.next_steps.append(_PER_NODE)


def _about_the_freedom(tables: Tables, groups: dict[Series, list[Series]]) -> Iterator[str]:
    study = tables.study
    has_chosen = any(len(keys) > 1 and keys[0] in tables.recommended for keys in groups.values())
    if has_chosen and study.forecast.choose is None:
        names = labels.listed(options.chosen_parameters(study, [*tables.points, *tables.estimates]))
        yield f"If you are not free to choose {names}, set forecast.choose."


def _as_cheap(study: Outline, rows: list[OptionRow]) -> Iterator[str]:
    """Near ideal scaling, which size is the cheapest is an accident."""
    cost, own = options.expense(study, rows)[1], next(row for row in rows if row.recommended)
    sizes = [
        row.point.size
        for row in rows
        if (deadline := study.forecast.deadline_s)
        and (row.basis, row.point.series) == ("measured", own.point.series)
        and row is not own
        and options.seconds(row) <= deadline
        and cost(row) <= (1 + _AS_CHEAP) * cost(own)
    ]
    if sizes:
        at = labels.sizes(study, *(sizes if len(sizes) <= 4 else [sizes[0], sizes[-1]]))
        text = f"the deadline is also met at {at}, for at most {percent(_AS_CHEAP)} more"
        yield about(study, own.point.series, text)


def _resources(study: Outline, row: OptionRow) -> str:
    counts = {"node": row.nodes, "core": row.cores, "GPU": row.gpus}
    own = resource_named(study.scale)
    known = [counted(n, noun) for noun, n in counts.items() if n and f"{noun.lower()}s" != own]
    return f" ({', '.join(known)})" if known else ""


def _reason(study: Outline, chosen: OptionRow, rows: list[OptionRow]) -> str:
    if deadline := study.forecast.deadline_s:
        text = f"it is the cheapest choice that meets the deadline of {show_seconds(deadline)}"
        is_wasteful = options.efficiency(chosen) < study.forecast.efficiency - 0.005
        return f"{text}, which counts for more than efficiency" if is_wasteful else text
    keeps = f"keeps {percent(study.forecast.efficiency)} efficiency"
    text = f"it is the fastest choice that {keeps}"
    if study.kind.grows_work and not study.metric.is_rate:
        text = f"no other choice that {keeps} does more work in a given time"
    own = [row.point.size for row in rows if row.point.series == chosen.point.series]
    return f"{text}; no larger size was considered" if chosen.point.size == max(own) else text


def _gives(tables: Tables, row: OptionRow) -> str:
    study = tables.study
    assert row.value and row.efficiency
    verb = "is" if row.basis == "measured" else "is expected to be"
    efficiency = f"{percent(row.efficiency.value)} efficiency"
    if tables.is_sparse:
        first = tables.estimates[row.point.series][0]
        verb = "was measured at" if row.basis == "measured" else "is estimated at"
        if row.point.size != first.point.size:
            is_measured = row.basis == "measured" and first.is_measured
            efficiency = efficiency if is_measured else f"an estimated {efficiency}"
            efficiency += f" against {labels.scaled(study, first.point)}"
    text = (
        f"the {study.metric.kind} at {labels.scaled(study, row.point)} {verb} "
        f"{rough(row.value.value)} {row.unit}, at {efficiency}"
    )
    if row.time_s or study.forecast.work or study.forecast.runs:
        text += (
            f"; {costs(work.of_a_proposal(study), row, tables.work_baselines[row.point.series])}"
        )
    return text


def _better_but_inefficient(study: Outline, chosen: OptionRow, rows: list[OptionRow]) -> list[str]:
    """Efficiency is against a series' own baseline, so it can rule out a better series."""
    cost, own = options.expense(study, rows)[1], next(row for row in rows if row.recommended)
    better = [
        row
        for row in rows
        if row.basis == "measured"
        and options.speed(study, row) > 1.05 * options.speed(study, own)
        and cost(row) <= cost(own)
    ]
    best = options.least(better, lambda row: 1 / options.speed(study, row))
    if study.forecast.deadline_s or not (best and best.efficiency):
        return []
    return [
        f"Consider {labels.place(study, best.point)} too: it is faster and costs no more, and is "
        f"passed over only for its efficiency of {percent(best.efficiency.value)}."
    ]


def _how_sure(study: Outline, chosen: OptionRow, rows: list[OptionRow]) -> Iterator[str]:
    place, is_measured = labels.place(study, chosen.point), chosen.basis == "measured"
    unmeasured, level = "a forecast", 95 if is_measured else 90
    if is_sparse(study):
        unmeasured, level = "an estimate", 90
    text = f"the choice of {place} rests on {'a measurement' if is_measured else unmeasured}"
    name, interval = "efficiency", ends(chosen.efficiency, percent)
    if study.forecast.deadline_s:
        name, interval = "time", ends(chosen.time_s, show_seconds)
    if interval:
        text += f", and the {level}% interval of its {name} is {interval}"
    if chosen.time_s and (chosen.time_s.high or 0) > (study.forecast.deadline_s or float("inf")):
        text += ", so it may miss the deadline"
    yield sentence(with_notes(text, chosen.notes))
    measured = options.recommend(study, [row for row in rows if row.basis == "measured"])
    if measured and not is_measured and not is_sparse(study):
        yield f"Of the measured choices alone, it would be {labels.place(study, measured.point)}."


def _request(study: Outline, chosen: OptionRow) -> list[str]:
    """requests.csv has only the measured sizes and those of `predict`."""
    placed = (*study.candidates, *study.choices)
    targets = [own for own in placed if study.point(own.parameters) == chosen.point][:1]
    attempts = [row for row in ATTEMPTS.read(study) if row.point.series == chosen.point.series]
    for row in request_rows(replace(study, targets=targets), attempts) if attempts else ():
        if row.point == chosen.point and row.config:
            place = labels.place(study, chosen.point)
            return [f"For one run of {place}, request `{row.config}`."]
    return []
