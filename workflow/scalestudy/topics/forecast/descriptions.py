"""A fitted law in words."""

import math
from fractions import Fraction

from scalestudy.model import formulas
from scalestudy.model.search import CONSTANT
from scalestudy.topics.forecast.laws import Curve
from scalestudy.topics.forecast.series import Series

_FALLS = "does not fit: throughput falls from the start"


def describe(law: str, curve: Curve, series: Series) -> str:
    scale, of = series.study.scale, curve.parameters
    match law:
        case "amdahl" if of["serial_fraction"] > 1.001:
            return _FALLS
        case "amdahl" if of["serial_fraction"] == 0:
            return "nothing is serial, so speedup has no limit"
        case "amdahl":
            serial = of["serial_fraction"]
            return (
                f"{_percent(serial)} of the work is serial, so speedup stays below "
                f"{1 / serial:.3g} over {scale}={min(series.sizes[0], 1):g}"
            )
        case "gustafson":
            return f"{_percent(of['serial_fraction'])} of a run's time is serial"
        case "usl" if of["contention"] > 1.001 or math.isinf(of["coherency"]):
            return _FALLS
        case "usl":
            peak = f"peaks at {scale}={of['peak']:.3g}" if "peak" in of else "has no peak"
            return (
                f"contention {_percent(of['contention'])}, coherency {of['coherency']:.2g}: "
                f"throughput {peak}"
            )
        case "extrap":
            return _formula(curve, series)
        case "recent_power":
            kind = series.study.metric.kind
            power = of["power"] * (-1 if kind == "throughput" else 1)
            return f"over the last doubling, {kind} went with {scale}^{power:.2f}"
        case _ if series.study.scaling == "size":
            return "the straight line through the last doubling"
    return "Amdahl's law through the last doubling alone"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _formula(curve: Curve, series: Series) -> str:
    study = series.study
    is_rate = study.metric.kind == "throughput"
    divided = study.scaling == "strong" or (study.scaling == "weak" and is_rate)
    text = formulas.write(
        (curve.parameters[name], formulas.suffix({study.scale: (power - Fraction(divided), logs)}))
        for name, (power, logs) in (("constant", CONSTANT), ("coefficient", curve.term or CONSTANT))
    )
    return f"{'1 / throughput' if is_rate else 'time'} = {formulas.rounded(text)}"
