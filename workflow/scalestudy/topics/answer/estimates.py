"""What the model over all parameters says, worded so that no estimate passes for a measurement."""

from collections.abc import Iterator, Sequence

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.model.rows import Series
from scalestudy.render import labels
from scalestudy.render.labels import percent, rough
from scalestudy.topics.answer.statements import MOST_SERIES, about, sentence
from scalestudy.topics.answer.tables import Tables
from scalestudy.topics.estimates.rows import EstimateRow
from scalestudy.topics.forecast.sentences import ends, forecast, with_notes


def results(tables: Tables) -> Iterator[str]:
    """Of a study that measures only some of its candidates."""
    study, rows = tables.study, tables.joint.candidates
    if not tables.points:
        return
    yield _coverage(rows)
    if lacking := [row for row in rows if not row.value]:
        more = f"; estimates.csv says why for {len(lacking) - 1:,} more" if lacking[1:] else ""
        yield sentence(
            f"at {labels.place(study, lacking[0].point)} there is {lacking[0].notes[0]}{more}"
        )
    for key in tables.estimates_shown:
        yield about(study, key, _largest(tables, key))
        if best := _best_if_earlier(tables, key):
            at = labels.scaled(study, best.point)
            yield about(study, key, f"its best value is at {at}, where it {_is(best)}")
    if more_series := len(tables.estimates) - len(tables.estimates_shown):
        yield f"estimates.csv has {more_series:,} more series."


def _coverage(rows: Sequence[EstimateRow]) -> str:
    measured = sum(row.is_measured for row in rows)
    estimated = sum(bool(row.value) for row in rows) - measured
    text = f"Of {counted(len(rows), 'candidate point')}, {measured:,} "
    text += "is measured" if measured == 1 else "are measured"
    if estimated:
        text += f", and {estimated:,} {'is' if estimated == 1 else 'are'} estimated by a model"
    return f"{text}."


def _is(row: EstimateRow) -> str:
    assert row.value
    amount = f"{rough(row.value.value)} {row.unit}"
    if row.is_measured:
        return f"was measured at {amount}"
    interval = ends(row.value)
    return f"is estimated at {amount}" + (f" (90% interval: {interval})" if interval else "")


def _largest(tables: Tables, key: Series) -> str:
    study, first, last = tables.study, tables.estimates[key][0], tables.estimates[key][-1]
    assert first.value
    what = "time of a step" if study.attach and not study.metric.is_rate else study.metric.kind
    text = f"at {labels.scaled(study, last.point)} the {what} {_is(last)}"
    if first is not last:
        basis = "a measured" if first.is_measured else "an estimated"
        text += f", against {basis} {rough(first.value.value)} {first.unit}"
        text += f" at {labels.scaled(study, first.point)}"
        text += "" if tables.is_misread(key) else _speedup(study, first, last)
    return with_notes(text, "; ".join(last.notes))


def _speedup(study: Outline, first: EstimateRow, last: EstimateRow) -> str:
    if not (last.speedup and last.efficiency):
        return ""
    kind, metric = study.kind, study.metric
    more_work = kind.work(last.point.size, metric) / kind.work(first.point.size, metric)
    text = f"; for {rough(more_work)} times the work, that is " if more_work > 1 else ": "
    text += "speedup" if last.has_measured_speedup else "an estimated speedup of"
    text += f" {rough(last.speedup.value)}"
    if interval := ends(last.speedup):
        text += f" (90% interval of that speedup: {interval})"
    text += f" and efficiency {percent(last.efficiency.value)}"
    return text + (f" ({interval})" if (interval := ends(last.efficiency, percent)) else "")


def _best_if_earlier(tables: Tables, key: Series) -> EstimateRow | None:
    """Only where the intervals tell it from the largest size."""
    speedups = [(row.speedup, row) for row in tables.estimates[key] if row.speedup]
    if len(speedups) < 3 or tables.is_misread(key):
        return None
    best, row = max(speedups, key=lambda pair: pair[0].value)
    last = speedups[-1][0]
    is_clear = (best.low or best.value) > (last.high or last.value)
    return row if is_clear and row is not speedups[0][1] else None


def about_repetitions(tables: Tables) -> Iterator[str]:
    counts = [row.repetitions for rows in tables.points.values() for row in rows]
    if max(counts) == 1:
        yield "No point was run twice, so the intervals rest on the model's estimate of the noise."
    else:
        runs = " to ".join(map(str, sorted({min(counts), max(counts)})))
        yield f"Each measured point has {runs} runs, and the model pools their noise."


def forecasts(tables: Tables) -> Iterator[str]:
    """Those that an entry of `predict` names come first; then the shown series' largest."""
    study, named = tables.study, {row.point for row in tables.joint.predicted if row.is_named}
    every = [row for rows in tables.forecasts.values() for row in rows]
    rows = sorted((row for row in every if row.point in named), key=lambda row: -row.point.size)
    rows = labels.in_order(study, sorted(rows[:MOST_SERIES], key=lambda row: row.point.size))
    shown = tables.estimates_shown if tables.is_sparse else tables.shown
    has_room = len(shown) * len(study.predict) <= MOST_SERIES
    for key in shown:
        plain = [row for row in tables.forecasts[key] if row.point not in named]
        rows += plain if has_room and any(row.value for row in plain) else plain[-1:]
    rows = [row for row in rows if not tables.is_unreadable(row.point.series)]
    for row in rows:
        key = row.point.series
        yield about(study, key, forecast(study, row, tables.work_baselines.get(key, 1)))
    if rows and (more := len(every) - len(rows)):
        yield f"forecast.csv has {counted(more, 'more row')}."
