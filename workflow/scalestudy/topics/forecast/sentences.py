"""Forecasts and decisions in words, for the terminal and the report."""

from collections.abc import Iterator

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_seconds
from scalestudy.render.labels import number, rough
from scalestudy.topics.forecast.rows import FORECAST, DecisionRow, ForecastRow

_MOST_SERIES = 3


def _ended(sentence: str, notes: str | None) -> str:
    return f"{sentence}; {notes}." if notes else f"{sentence}."


def _work(study: Outline, seconds: float | None, row: ForecastRow | DecisionRow) -> str:
    if not study.forecast.work:
        return ""
    if seconds is None:
        return f'; no time for the work, since "{study.metric.unit}" names no known unit of time'
    hours = {"core-hours": row.core_hours, "GPU-hours": row.gpu_hours}
    takes = [show_seconds(seconds), *(f"{rough(n)} {unit}" for unit, n in hours.items() if n)]
    return f"; work of {number(study.forecast.work)} takes {' and '.join(takes)}"


def forecast(study: Outline, row: ForecastRow) -> str:
    at, value = f"At {study.scale}={row.point.scaled}", row.value
    if value is None or value.low is None or value.high is None:
        return f"{at}, {row.notes}."
    sentence = (
        f"{at}, expect {rough(value.value)} {row.unit} "
        f"(90% interval {rough(value.low)} to {rough(value.high)})"
    )
    if row.speedup and row.efficiency:
        sentence += f": speedup {rough(row.speedup.value)}, efficiency {row.efficiency.value:.0%}"
    return _ended(sentence + _work(study, row.time_s.value if row.time_s else None, row), row.notes)


def decision(study: Outline, row: DecisionRow) -> str:
    at = f"{study.scale}={row.point.scaled}"
    if row.goal == "efficient":
        sentence = f"Efficiency stays at {study.forecast.efficiency:.0%} or more up to {at}"
        sentence += " at least" if row.is_open else ""
    elif row.speedup < 1.05:
        sentence = f"More {study.scale} gain next to nothing; it is fastest at {at}"
    elif row.is_open:
        sentence = f"It is still getting faster at {at}"
    else:
        sentence = f"It is fastest at {at}"
    about = [row.basis, f"speedup {rough(row.speedup)}"]
    if row.scale_low != row.scale_high:
        about.append(f"the interval allows {row.scale_low:.15g} to {row.scale_high:.15g}")
    return _ended(f"{sentence} ({'; '.join(about)}){_work(study, row.time_s, row)}", row.notes)


def summary(study: Outline) -> Iterator[str]:
    furthest = {row.point.series: row for row in FORECAST.read(study)}
    for key, row in list(furthest.items())[:_MOST_SERIES]:
        series = study.label(study.point_at(key))
        yield f"{series}: {forecast(study, row)}" if series else forecast(study, row)
