"""What to ask for, what that costs, and how sure it is."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted, show_seconds
from scalestudy.model.resource_names import resource_named
from scalestudy.render import labels
from scalestudy.render.labels import percent, rough
from scalestudy.topics.answer.statements import about, sentence
from scalestudy.topics.answer.tables import Tables
from scalestudy.topics.forecast import options, work
from scalestudy.topics.forecast.rows import OptionRow
from scalestudy.topics.forecast.sentences import costs, ends, with_notes
from scalestudy.topics.usage.requests import request_rows
from scalestudy.topics.usage.rows import ATTEMPTS

_PER_NODE = "If not every size can be had, set forecast.per_node or forecast.sizes."


@dataclass
class Recommendation:
    use: list[str] = field(default_factory=list)
    sure: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    is_unmet: bool = False


def recommendation(tables: Tables, *, with_requests: bool) -> Recommendation:
    found = Recommendation()
    for shared, keys in tables.groups.items():
        rows = [row for key in keys for row in tables.options[key]]
        has_choice = sum(len(tables.points[key]) for key in keys) > 1
        if keys[0] not in tables.shown or not (rows and has_choice):
            continue
        if chosen := tables.recommended.get(keys[0]):
            _add_choice(found, tables, chosen, [row for row in rows if row.value])
            found.use += _request(tables.study, chosen) if with_requests else []
        else:
            found.use.append(about(tables.study, shared, _nearest(tables.study, rows)))
            found.is_unmet = True
    return found


def _add_choice(
    found: Recommendation, tables: Tables, chosen: OptionRow, rows: list[OptionRow]
) -> None:
    study, key = tables.study, chosen.point.series
    place = labels.place(study, chosen.point)
    if tables.is_unreadable(key):
        found.use.append(f"It is too early to choose; the means alone would point to {place}.")
        return
    found.use.append(f"Ask for {place}{_resources(study, chosen)}: {_reason(study, chosen, rows)}.")
    found.use.append(about(study, key, _gives(tables, chosen)))
    found.use += _better_but_inefficient(study, chosen, rows)
    found.sure += _how_sure(study, chosen, rows)
    if chosen.basis == "forecast":
        found.next_steps.append(f"Measure {place} once before you commit many hours to it.")
        is_free = not (study.is_run_here or study.forecast.sizes or chosen.nodes)
        if is_free and _PER_NODE not in found.next_steps:
            found.next_steps.append(_PER_NODE)


def _resources(study: Outline, row: OptionRow) -> str:
    counts = {"node": row.nodes, "core": row.cores, "GPU": row.gpus}
    own = resource_named(study.scale)
    known = [counted(n, noun) for noun, n in counts.items() if n and f"{noun.lower()}s" != own]
    return f" ({', '.join(known)})" if known else ""


def _reason(study: Outline, chosen: OptionRow, rows: list[OptionRow]) -> str:
    if deadline := study.forecast.deadline_s:
        return f"it is the cheapest choice that meets the deadline of {show_seconds(deadline)}"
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
    text = (
        f"the {study.metric.kind} at {labels.scaled(study, row.point)} {verb} "
        f"{rough(row.value.value)} {row.unit}, at {percent(row.efficiency.value)} efficiency"
    )
    if row.time_s or study.forecast.work or study.forecast.runs:
        text += f"; {costs(work.of_a_proposal(study), row, tables.baseline(row.point.series))}"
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
    text = f"the choice of {place} rests on a {'measurement' if is_measured else 'forecast'}"
    name, interval = "efficiency", ends(chosen.efficiency, percent)
    if study.forecast.deadline_s:
        name, interval = "time", ends(chosen.time_s, show_seconds)
    if interval:
        text += f", and the {95 if is_measured else 90}% interval of its {name} is {interval}"
    if chosen.time_s and (chosen.time_s.high or 0) > (study.forecast.deadline_s or float("inf")):
        text += ", so it may miss the deadline"
    yield sentence(with_notes(text, chosen.notes))
    measured = options.recommend(study, [row for row in rows if row.basis == "measured"])
    if measured and not is_measured:
        yield f"Of the measured choices alone, it would be {labels.place(study, measured.point)}."


def _nearest(study: Outline, rows: list[OptionRow]) -> str:
    if not (known := [row for row in rows if row.value]):
        at = labels.scaled(study, rows[0].point)
        return f"none of forecast.sizes can be judged; at {at} there is {rows[0].notes}"
    if deadline := study.forecast.deadline_s:
        row = options.least(known, options.seconds)
        assert row
        wanted = f"meets the deadline of {show_seconds(deadline)}"
        verb, figure = "take", show_seconds(options.seconds(row))
    else:
        row = options.least(known, lambda row: 1 / options.efficiency(row))
        assert row
        wanted = f"keeps {percent(study.forecast.efficiency)} efficiency"
        verb, figure = "reach", percent(options.efficiency(row))
    does = f"was measured to {verb}" if row.basis == "measured" else f"is expected to {verb}"
    place = labels.place(study, row.point)
    return f"no choice {wanted}; the nearest is {place}, which {does} {figure}"


def _request(study: Outline, chosen: OptionRow) -> list[str]:
    """requests.csv has only the measured sizes and those of `predict`."""
    targets = [own for own in study.candidates if study.point(own.parameters) == chosen.point]
    attempts = [row for row in ATTEMPTS.read(study) if row.point.series == chosen.point.series]
    for row in request_rows(replace(study, targets=targets), attempts) if attempts else ():
        if row.point == chosen.point and row.config:
            place = labels.place(study, chosen.point)
            return [f"For one run of {place}, request `{row.config}`."]
    return []
