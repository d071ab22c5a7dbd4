"""Forecasts, costs and decisions in words. These do not name the series."""

from collections.abc import Callable

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_seconds
from scalestudy.model.rows import Estimate
from scalestudy.render import labels
from scalestudy.render.labels import percent, rough
from scalestudy.topics.forecast import work
from scalestudy.topics.forecast.rows import DecisionRow, ForecastRow


def ends(estimate: Estimate | None, show: Callable[[float], str] = rough) -> str:
    """Empty if it has no interval, or one too narrow to show."""
    if estimate is None or estimate.low is None or estimate.high is None:
        return ""
    low, high = show(estimate.low), show(estimate.high)
    return "" if low == high else f"{low} to {high}"


def with_notes(sentence: str, notes: str | None) -> str:
    return f"{sentence}; this {notes.replace('; ', ', and ')}" if notes else sentence


def costs(study: Outline, row: ForecastRow, baseline: float) -> str:
    """What the work takes there."""
    if row.time_s is None:
        return f'the work has no time, since "{study.metric.unit}" names no known unit of time'
    text = f"{work.named(study, baseline)} takes {show_seconds(row.time_s.value)}"
    if hours := [f"{rough(count)} {unit}" for unit, count in work.hours(row).items()]:
        text += f" and {hours[0]}" + (f" ({'; '.join(hours[1:])})" if hours[1:] else "")
    for per, rate in study.forecast.price.items():
        unit = per.replace("_", "-").replace("gpu", "GPU")
        if row.price is None:
            return f"{text}; its price is unknown, since its {unit}s cannot be counted"
        text += f", which cost {rough(row.price)} at {rate:g} a {unit}"
    return text


def forecast(study: Outline, row: ForecastRow, baseline: float) -> str:
    at = f"at {labels.scaled(study, row.point)}"
    if row.value is None:
        return f"{at} there is {row.notes}"
    text = f"{at}, expect {rough(row.value.value)} {row.unit}"
    if interval := ends(row.value):
        text += f" (90% interval of that {study.metric.kind}: {interval})"
    if row.speedup and row.efficiency:
        text += (
            f", speedup {rough(row.speedup.value)} and efficiency {percent(row.efficiency.value)}"
        )
    if study.forecast.work or study.forecast.runs:
        text += f"; {costs(study, row, baseline)}"
    return with_notes(text, row.notes)


def decision(study: Outline, row: DecisionRow) -> str:
    at, considered = labels.scaled(study, row.point), "of the sizes considered"
    best = "one that does the most work in a given time" if study.kind.grows_work else "fastest"
    text = f"{considered}, the {best} is {at}"
    if row.goal == "efficient":
        wanted = percent(study.forecast.efficiency)
        text = f"{considered}, the largest that keeps {wanted} efficiency is {at}"
    text += ", the last of them" if row.is_open else ""
    text += f" ({row.basis}; speedup {rough(row.speedup)})"
    if row.scale_low != row.scale_high:
        sizes = labels.sizes(study, row.scale_low, row.scale_high)
        text += f"; within the intervals, that size may lie between {sizes}"
    return f"{text}; note: {row.notes}" if row.notes else text
