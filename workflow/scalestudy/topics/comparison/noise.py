"""From the repetitions of two sides to each point's difference and its standard error.

All is on the logarithm of time, where a difference is a ratio and noise is a share.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy  # which loads its slow parts only when they are used
from scipy.special import bdtrc, digamma, stdtrit, zeta

Logs = Sequence[float]
Pair = tuple[Logs, Logs]  # a point's runs, old and new; at least two of each

_OUTLIER = 4.5  # standard deviations
_LEAST_OUTLIER = math.log(1.1)
_ALIKE = 2.5  # standard deviations
_MEDIAN_GAP = 0.954  # between two normal draws, in standard deviations
_LEAST_VARIANCE = 1e-20


@dataclass(frozen=True)
class Difference:
    value: float
    error: float
    freedom: float

    def margin(self, chance: float) -> float:
        """How far the truth lies to one given side of the value, with no more than that chance."""
        return self.error * float(stdtrit(self.freedom, 1 - chance))

    def minus(self, other: "Difference") -> "Difference":
        """With Welch and Satterthwaite's degrees of freedom."""
        if not (error := math.hypot(self.error, other.error)):
            return Difference(self.value - other.value, 0, self.freedom)
        freedom = 1 / sum((part.error / error) ** 4 / part.freedom for part in (self, other))
        return Difference(self.value - other.value, error, freedom)


def _squares(logs: Logs) -> float:
    mean = statistics.fmean(logs)
    return sum((log - mean) ** 2 for log in logs)


def _freedom(pair: Pair) -> int:
    return len(pair[0]) + len(pair[1]) - 2


def _variance(pair: Pair) -> float:
    return (_squares(pair[0]) + _squares(pair[1])) / _freedom(pair)


def without_outliers(pairs: Sequence[Pair], by_chance: float) -> list[Pair]:
    """Less the few slow runs that something else on the machine has caused.

    Those of the new side stay if its code may be the cause: if it has clearly more of them than
    the old side, or at one point over a fifth of its runs. Those of the old side stay if they are
    like the new side's runs, since then the old code may well take that long. `by_chance` is how
    seldom luck alone may give the new side so many more.
    """
    gaps = (abs(a - b) for pair in pairs for logs in pair for a, b in combinations(logs[:20], 2))
    typical = statistics.median(gaps) / _MEDIAN_GAP
    olds = [_trimmed(old, new, typical, (len(old) - 1) // 2) for old, new in pairs]
    news = [_trimmed(new, old, typical, max(len(new) // 5, len(new) > 2)) for old, new in pairs]
    old_runs, new_runs = (sum(map(len, side)) for side in zip(*pairs, strict=True))
    of_old, of_new = old_runs - sum(map(len, olds)), new_runs - sum(map(len, news))
    if of_new and bdtrc(of_new - 1, of_old + of_new, new_runs / (old_runs + new_runs)) < by_chance:
        news = [new for _, new in pairs]
    near = _ALIKE * typical
    return [
        (_with_those_like(old, kept, new, near), new)
        for (old, _), kept, new in zip(pairs, olds, news, strict=True)
    ]


def _with_those_like(logs: Logs, kept: Logs, others: Logs, near: float) -> Logs:
    alike = (log for log in logs if any(abs(log - other) <= near for other in others))
    slowest = max([*kept, *alike])
    return [log for log in logs if log <= slowest]


def _trimmed(logs: Logs, other_side: Logs, typical: float, most: int) -> Logs:
    """An outlier stands out from the study's noise and from its own point's."""
    ordered = sorted(logs)
    # The other side may have an outlier too, which must not hide this one.
    others = sorted(other_side)[:-1] if len(other_side) > 3 else other_side
    for count in range(len(logs) - most, len(logs)):
        rest = ordered[:count]
        deviation = max(typical, math.sqrt(_variance((rest, others))))
        if ordered[count] - statistics.fmean(rest) > max(_OUTLIER * deviation, _LEAST_OUTLIER):
            return rest
    return logs


def differences(pairs: Sequence[Pair], ticks: Sequence[float]) -> list[Difference]:
    """New less old. `ticks` has the last digit of each point's values, as a share of them."""
    means = [statistics.fmean(new) - statistics.fmean(old) for old, new in pairs]
    freedoms, variances = list(map(_freedom, pairs)), list(map(_variance, pairs))
    if max(variances) < _LEAST_VARIANCE:  # constants, which are taken at their word
        return [Difference(mean, 0, own) for mean, own in zip(means, freedoms, strict=True)]
    # A coarse timer hides noise up to that of its rounding.
    variances = [
        max(variance, tick**2 / 12, _LEAST_VARIANCE)
        for variance, tick in zip(variances, ticks, strict=True)
    ]
    typical, weight = _prior(variances, freedoms)
    found = []
    for pair, mean, variance, own, tick in zip(
        pairs, means, variances, freedoms, ticks, strict=True
    ):
        borrowed = min(weight, sum(freedoms) - own)
        moderated = (borrowed * typical + own * variance) / (borrowed + own)
        squared = moderated * sum(1 / len(logs) for logs in pair)
        # Quiet points must not vouch for a noisy one, nor a quiet side for the other.
        welch = sum(_squares(logs) / (len(logs) - 1) / len(logs) for logs in pair)
        # Where every run is rounded alike, repeating does not lessen that error.
        rounding = sum(tick**2 / 12 for logs in pair if min(logs) == max(logs))
        found.append(Difference(mean, math.sqrt(max(squared, welch, rounding)), own + borrowed))
    return found


def _prior(variances: Sequence[float], freedoms: Sequence[int]) -> tuple[float, float]:
    """The points' typical variance, and how many degrees of freedom it is worth to each.

    That is the fewer, the more their variances differ: the moderated t-test of Smyth, Statistical
    Applications in Genetics and Molecular Biology 3(1), 2004.
    """
    if len(variances) < 2:
        return variances[0], 0
    halves = np.array(freedoms) / 2
    logs = np.log(variances) - digamma(halves) + np.log(halves)
    excess = float(logs.var(ddof=1) - zeta(2, halves).mean())  # zeta(2, x) is trigamma
    if excess < 1e-4:
        return float(np.average(variances, weights=freedoms)), math.inf
    half = scipy.optimize.brentq(lambda x: zeta(2, x) - excess, 1e-3, 1e5, rtol=1e-6)
    return math.exp(logs.mean() + digamma(half) - math.log(half)), 2 * half


def last_digit(values: Sequence[float]) -> float:
    """The value of the last decimal place that any of them uses: 0.01 for 2.5 and 3.25."""
    for decimals in range(10):
        if all(round(value, decimals) == value for value in values):
            return 10.0**-decimals
    return 0
