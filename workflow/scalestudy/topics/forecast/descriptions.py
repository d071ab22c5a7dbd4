"""A fitted law in words."""

import math
from fractions import Fraction

from scalestudy.model import formulas
from scalestudy.model.outline import Outline
from scalestudy.model.search import CONSTANT
from scalestudy.render import labels
from scalestudy.render.labels import percent, rough
from scalestudy.topics.forecast.laws import Curve
from scalestudy.topics.forecast.series import Measurements

_FALLS = "as fitted, this law has the speed fall at every size"


def describe(law: str, curve: Curve, series: Measurements) -> str:
    """Only the law that the account has settled on says what the program does."""
    study, serial = series.study, curve.serial_fraction or 0
    contention, coherency = curve.contention or 0, curve.coherency or 0
    if law == study.kind.serial_law and series.account.reading.serial_fraction:
        return _as_settled(serial, series)
    match law:
        case "amdahl" if serial > 1.001:
            return _FALLS
        case "amdahl":
            return f"cost rises in a straight line, with a slope of {serial:.2g}"
        case "gustafson":
            return f"speedup rises in a straight line, with a slope of {1 - serial:.2g}"
        case "plateau":
            return "the speed stays as it is"
        case "usl" if contention > 1.001 or math.isinf(coherency):
            return _FALLS
        case "usl":
            return f"contention {percent(contention)}, coherency {coherency:.2g}"
        case "extrap":
            return _formula(curve, study)
        case "recent_power":
            power = -curve.power if study.metric.is_rate else curve.power
            return (
                f"over the last doubling, {study.metric.kind} went with {study.scale}^{power:.2f}"
            )
        case _ if study.kind.scales_resources:
            return "cost follows the straight line through the last doubling"
    return "the straight line through the last doubling"


def _as_settled(serial: float, series: Measurements) -> str:
    study, limit = series.study, series.account.limit
    if not study.kind.divides_work:
        return f"{percent(serial)} of a run's time is serial"
    text = f"{percent(serial)} of the work is serial"
    if limit is None:
        return text
    over = {max(float(series.sizes[0]), 1): limit.value, 1: 1 / serial}
    caps = [f"{rough(over[size])} over {labels.sizes(study, size)}" for size in sorted(over)]
    return f"{text}, so speedup stays below {', and below '.join(caps)}"


def _formula(curve: Curve, study: Outline) -> str:
    divided = Fraction(study.kind.cost_power(study.metric))
    terms = ((curve.constant, CONSTANT), (curve.coefficient, curve.term))
    text = formulas.write(
        (factor, formulas.suffix({study.scale: (power - divided, logs)}))
        for factor, (power, logs) in terms
    )
    return f"{'1 / throughput' if study.metric.is_rate else 'time'} = {formulas.rounded(text)}"
