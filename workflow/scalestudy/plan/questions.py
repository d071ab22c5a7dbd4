"""The keys of `forecast`, checked against the metric and with their defaults filled in."""

from msgspec import convert
from msgspec.structs import replace

from scalestudy.config.models import Study
from scalestudy.model.errors import InputError
from scalestudy.model.metric import Metric
from scalestudy.model.outline import ForecastSettings
from scalestudy.model.quantities import parse_time


def forecast_settings(where: str, study: Study, metric: Metric) -> ForecastSettings:
    asked = study.forecast
    keys = asked.model_dump(exclude={"deadline", "price"})
    settings = convert(keys | {"sizes": sorted(set(asked.sizes))}, ForecastSettings)
    if asked.runs and metric.is_rate and not metric.counts_runs:
        raise InputError(
            f"{where}.forecast.runs: a throughput in {metric.unit} does not say how long a run "
            f"takes; give forecast.work, as an amount of {metric.counted}"
        )
    if asked.price:
        settings = replace(settings, price=asked.price.model_dump(exclude_none=True))
    if asked.deadline is None:
        return settings
    try:
        deadline_s = parse_time(str(asked.deadline))
    except ValueError as error:
        raise InputError(f"{where}.forecast.deadline: {error}") from None
    if metric.unit_s is None:
        raise InputError(
            f'{where}.forecast.deadline: the unit "{metric.unit}" names no time; '
            "write it with s, ms, min or h, such as ms or words/s"
        )
    if not (asked.work or asked.runs):
        if metric.is_rate:
            raise InputError(
                f"{where}.forecast.deadline: needs forecast.work, the amount of "
                f"{metric.counted} that must be done by then"
            )
        settings = replace(settings, runs=1)
    return replace(settings, deadline_s=deadline_s)
