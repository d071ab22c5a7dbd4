"""What was measured, series by series."""

from collections.abc import Iterator

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.model.rows import Series
from scalestudy.render import labels
from scalestudy.render.labels import percent, rough
from scalestudy.topics.answer.statements import about
from scalestudy.topics.answer.tables import Tables
from scalestudy.topics.forecast.sentences import ends
from scalestudy.topics.scaling.rows import ScalingRow


def amount(row: ScalingRow) -> str:
    return f"{rough(row.value.value)} {row.unit}"


def results(tables: Tables) -> Iterator[str]:
    """Of a study whose scaled parameter is a number."""
    study = tables.study
    for key in tables.shown:
        yield about(study, key, _largest(tables, key))
        if best := _best_if_earlier(tables, key):
            at = labels.scaled(study, best.point)
            yield about(study, key, f"its best is at {at}: {amount(best)}{_speedup(study, best)}")
    if more := len(tables.points) - len(tables.shown):
        yield f"scaling.csv has {more} more series."


def _largest(tables: Tables, key: Series) -> str:
    study, first, last = tables.study, tables.points[key][0], tables.points[key][-1]
    what = "time of a step" if study.attach and not study.metric.is_rate else study.metric.kind
    at, has = labels.scaled(study, last.point), f"the {what} is {amount(last)}"
    if first is last:
        return f"{has} at {at}, the only measured size"
    text = f"{has} at {at}, the largest measured size, against {amount(first)} at "
    text += labels.scaled(study, first.point)
    if tables.is_misread(key):
        return text
    more_work = study.kind.work(last.point.size, study.metric) / study.kind.work(
        first.point.size, study.metric
    )
    if more_work > 1:
        text += f"; for {rough(more_work)} times the work, that is"
        return text + _speedup(study, last).removeprefix(",")
    if last.speedup and (last.speedup.high or last.speedup.value) < 0.995:
        text += ", so it got slower"
    return text + _speedup(study, last).replace(",", ":", 1)


def _speedup(study: Outline, row: ScalingRow) -> str:
    if not (row.speedup and row.efficiency) or row.is_baseline:
        return ""
    text = f", speedup {two_places(row.speedup.value)}"
    if interval := ends(row.speedup, two_places):
        text += f" (95% interval of that speedup: {interval})"
    return f"{text} and efficiency {percent(row.efficiency.value)}"


def two_places(speedup: float) -> str:
    return f"{speedup:,.2f}" if 0.1 <= speedup < 1000 else rough(speedup)


def _best_if_earlier(tables: Tables, key: Series) -> ScalingRow | None:
    curve = tables.curves.get(key)
    if curve is None or curve.shape != "peak":
        return None
    best = next(row for row in tables.points[key] if row.point.size == curve.scale_at)
    return None if best.is_baseline else best


def about_repetitions(tables: Tables) -> Iterator[str]:
    rows = [row for rows in tables.points.values() for row in rows]
    if (once := sum(row.repetitions == 1 for row in rows)) == len(rows):
        yield "Each point was measured once, so how much its runs vary is unknown."
    elif once:
        yield f"{counted(once, 'point')} of {len(rows)} had one run, and so no interval."
    else:
        runs = " to ".join(
            map(str, sorted({f(row.repetitions for row in rows) for f in (min, max)}))
        )
        width = max((row.value.high or 0) / row.value.value - 1 for row in rows)
        reach = f"{percent(round(width, 9))} above" if width < 1 else "over twice"
        yield (
            f"Each point is the mean of {runs} runs; the widest 95% interval of a point's "
            f"{tables.study.metric.kind} reaches {reach} that mean."
        )
