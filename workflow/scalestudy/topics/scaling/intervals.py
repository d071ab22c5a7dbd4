"""95% intervals for a mean and for a ratio of two means.

Both are Student intervals on the logarithm, by the delta method, so they never reach zero. The
ratio's degrees of freedom are Welch and Satterthwaite's (Welch, Biometrika 34, 1947).
"""

import math
import statistics
from collections.abc import Sequence

import scipy  # which loads its slow parts only when they are used

from scalestudy.model.rows import Estimate


def mean(values: Sequence[float]) -> Estimate:
    return _around(statistics.fmean(values), [values])


def harmonic_mean(rates: Sequence[float]) -> Estimate:
    return _around(statistics.harmonic_mean(rates), [[1 / rate for rate in rates]])


def ratio_of_means(above: Sequence[float], below: Sequence[float]) -> Estimate:
    return _around(statistics.fmean(above) / statistics.fmean(below), [above, below])


def _around(value: float, samples: list[Sequence[float]]) -> Estimate:
    """`value` is a product of the independent samples' means, each to the power 1 or -1."""
    if any(len(sample) < 2 for sample in samples):
        return Estimate(value)
    variances = [_squared_relative_error(sample) for sample in samples]
    total = sum(variances)
    if total == 0:
        return Estimate(value, value, value)
    shares = zip(variances, samples, strict=True)
    freedom = 1 / sum((variance / total) ** 2 / (len(sample) - 1) for variance, sample in shares)
    factor = math.exp(float(scipy.special.stdtrit(freedom, 0.975)) * math.sqrt(total))
    return Estimate(value, value / factor, value * factor)


def _squared_relative_error(sample: Sequence[float]) -> float:
    centre = statistics.fmean(sample)
    return statistics.variance([value / centre for value in sample]) / len(sample)
