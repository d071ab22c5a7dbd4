"""A fitted law in words."""

import math
from fractions import Fraction

from scalestudy.model import formulas
from scalestudy.model.outline import Outline
from scalestudy.model.search import CONSTANT
from scalestudy.topics.forecast.laws import Curve
from scalestudy.topics.forecast.series import Measurements

_FALLS = "does not fit: throughput falls from the start"


def describe(law: str, curve: Curve, series: Measurements) -> str:
    study, serial = series.study, curve.serial_fraction or 0
    contention, coherency = curve.contention or 0, curve.coherency or 0
    match law:
        case "amdahl" if serial > 1.001:
            return _FALLS
        case "amdahl" if serial == 0:
            return "nothing is serial, so speedup has no limit"
        case "amdahl":
            return (
                f"{_percent(serial)} of the work is serial, so speedup stays below "
                f"{1 / serial:.3g} over {study.scale}={min(series.sizes[0], 1):g}"
            )
        case "gustafson":
            return f"{_percent(serial)} of a run's time is serial"
        case "usl" if contention > 1.001 or math.isinf(coherency):
            return _FALLS
        case "usl":
            peak = f"peaks at {study.scale}={curve.peak:.3g}" if curve.peak else "has no peak"
            return (
                f"contention {_percent(contention)}, coherency {coherency:.2g}: throughput {peak}"
            )
        case "extrap":
            return _formula(curve, study)
        case "recent_power":
            power = -curve.power if study.metric.is_rate else curve.power
            return (
                f"over the last doubling, {study.metric.kind} went with {study.scale}^{power:.2f}"
            )
        case _ if study.kind.scales_resources:
            return "Amdahl's law through the last doubling alone"
    return "the straight line through the last doubling"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _formula(curve: Curve, study: Outline) -> str:
    divided = Fraction(study.kind.cost_power(study.metric))
    terms = ((curve.constant, CONSTANT), (curve.coefficient, curve.term))
    text = formulas.write(
        (factor, formulas.suffix({study.scale: (power - divided, logs)}))
        for factor, (power, logs) in terms
    )
    return f"{'1 / throughput' if study.metric.is_rate else 'time'} = {formulas.rounded(text)}"
