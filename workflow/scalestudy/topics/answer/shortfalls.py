"""Where no choice meets what was asked: the nearest, what was passed over, and the way on."""

from collections.abc import Iterator, Sequence

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_seconds
from scalestudy.model.rows import Series
from scalestudy.render import labels
from scalestudy.render.labels import percent
from scalestudy.topics.answer.statements import about
from scalestudy.topics.answer.tables import Tables
from scalestudy.topics.estimates.rows import is_sparse
from scalestudy.topics.forecast import options
from scalestudy.topics.forecast.blend import MIN_POINTS
from scalestudy.topics.forecast.rows import OptionRow


def nearest(study: Outline, rows: Sequence[OptionRow]) -> str:
    if not (known := [row for row in rows if row.value]):
        return "none of forecast.sizes can be judged"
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
    # An efficiency may be against an estimate.
    is_measured = row.basis == "measured" and (deadline or not is_sparse(study))
    does = f"was measured to {verb}" if is_measured else f"is expected to {verb}"
    place = labels.place(study, row.point)
    choice = "no choice" if len(known) == len(rows) else "no choice that can be judged"
    return f"{choice} {wanted}; the nearest is {place}, which {does} {figure}"


def passed_over(tables: Tables, keys: Sequence[Series], chosen: OptionRow | None) -> Iterator[str]:
    """Sizes that were listed or measured, yet could not be chosen."""
    study, key = tables.study, keys[0]
    if unjudged := [row for row in tables.options[key] if not row.value]:
        at = labels.scaled(study, unjudged[0].point)
        yield about(study, key, f"at {at} there is {unjudged[0].notes}")
    if tables.is_sparse:  # where every candidate is offered
        return
    offered = {row.point.size for row in tables.options[key]}
    left_out = [
        size
        for size in (row.point.size for row in tables.points[key])
        if size not in offered and not (chosen and size < chosen.point.size)
    ]
    if left_out and not study.forecast.sizes and not (chosen and study.forecast.deadline_s):
        at = labels.sizes(study, *left_out[:4])
        yield about(study, key, f"only whole nodes are offered, which leaves out {at}")


def way_on(tables: Tables, rows: Sequence[OptionRow]) -> Iterator[str]:
    study, known = tables.study, [row for row in rows if row.value]
    if not (deadline := study.forecast.deadline_s):
        yield from ["lower forecast.efficiency, or list other sizes"] if known else ()
        return
    if not (fastest := options.least(known, options.seconds)):
        return
    key = fastest.point.series
    largest = max(row.point.size for row in known if row.point.series == key)
    at, floor = labels.sizes(study, largest), _floor(tables, fastest)
    if floor and floor > deadline:
        name = labels.series_name(study, key) or "it"
        yield (
            "allow more time or ask for less work: by its serial part, "
            f"{name} takes at least {show_seconds(floor)} at any size"
        )
    elif fastest.point.size < largest:
        yield "allow more time, or ask for less work"
    elif study.forecast.sizes:
        yield "add larger sizes to forecast.sizes, or allow more time"
    elif tables.is_sparse:
        yield f"nothing past {at} was considered; add larger candidates, or allow more time"
    elif len(tables.points[key]) < MIN_POINTS:
        yield f"nothing past {at} was considered; measure larger sizes, or allow more time"
    else:
        further = (
            "list a larger size in forecast.sizes"
            if study.is_run_here
            else "add a larger size to predict"
        )
        yield f"nothing past {at} was considered; {further}, or allow more time"


def _floor(tables: Tables, row: OptionRow) -> float | None:
    """The time at the upper end of Amdahl's cap."""
    curve = tables.curves.get(row.point.series)
    if tables.is_sparse:  # whose speedups have another baseline than the cap
        return None
    if not (curve and curve.speedup_limit and curve.speedup_limit.high and row.speedup):
        return None
    return options.seconds(row) * row.speedup.value / curve.speedup_limit.high
