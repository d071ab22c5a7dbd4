"""The keys of `forecast` and `budget`, checked against the metric, with their defaults."""

from msgspec import convert
from msgspec.structs import replace

from scalestudy.config.models import Study
from scalestudy.model.budget import Budget
from scalestudy.model.errors import InputError
from scalestudy.model.metric import Metric
from scalestudy.model.outline import ForecastSettings
from scalestudy.model.quantities import parse_time


def budget_settings(where: str, study: Study, metric: Metric, seed: int) -> Budget | None:
    if study.budget is None:
        return None
    is_imported = not (study.workload or study.command)
    if is_imported and metric.unit_s is None:
        raise InputError(
            f'{where}.budget: the unit "{metric.unit}" names no time, so what a run costs is not '
            "known; write it with s, ms, min or h"
        )
    if is_imported and metric.is_rate and not study.forecast.work:
        raise InputError(
            f"{where}.budget: a throughput does not say how long a run takes; give its time as "
            f"the metric, or the {metric.counted} of one run as forecast.work"
        )
    ((unit, hours),) = study.budget.amounts.items()
    keys = {"unit": unit, "hours": hours, "within": study.budget.within, "seed": seed}
    return convert(keys | {"repetitions": study.repetitions, "is_profiled": study.profile}, Budget)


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
