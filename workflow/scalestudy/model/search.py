"""Extra-P's search for c0 + c1 * p^i * log2(p)^j, for many series at once.

Extra-P fits each term with each point left out in turn, and keeps the one that predicts those
points best (Calotoiu et al., SC 2013). Least squares is linear in the measurements, so for series
that share their points all those fits are one matrix product.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import scipy  # which loads its slow parts only when they are used
from numpy.typing import NDArray

Array = NDArray[np.float64]
Term = tuple[Fraction, int]  # the exponents of p and of log2(p)

# Those of Extra-P 4.2, in its order, which breaks ties.
TERMS: list[Term] = [
    (Fraction(power), int(log_power))
    for power, log_power in (
        term.split(":")
        for term in """
        0:1 0:2 1/4:0 1/3:0 1/4:1 1/3:1 1/4:2 1/3:2 1/2:0 1/2:1 1/2:2 2/3:0 3/4:0 2/3:1 3/4:1 4/5:0
        2/3:2 3/4:2 1:0 1:1 1:2 5/4:0 5/4:1 4/3:0 4/3:1 3/2:0 3/2:1 3/2:2 5/3:0 7/4:0 2:0 2:1 2:2
        9/4:0 7/3:0 5/2:0 5/2:1 5/2:2 8/3:0 11/4:0 3:0 3:1
        """.split()  # noqa: SIM905
    )
]
CONSTANT: Term = (Fraction(0), 0)
# Below this share of the measurements, Extra-P takes a constant for 0 and ignores a term.
_NEGLIGIBLE = 0.0005
_CELLS_AT_ONCE = 200_000  # stays in the cache


@dataclass(frozen=True)
class Fits:
    """By series."""

    terms: list[Term]
    constants: Array
    coefficients: Array

    def at(self, points: Array) -> Array:
        """Series by points."""
        values = {term: basis([term], points)[0] for term in set(self.terms)}
        chosen = np.array([values[term] for term in self.terms])
        return np.asarray(self.constants[:, None] + self.coefficients[:, None] * chosen)


def basis(terms: Sequence[Term], points: Array) -> Array:
    return np.array([points ** float(power) * np.log2(points) ** log for power, log in terms])


def usable(terms: Sequence[Term], points: Array) -> list[Term]:
    return [term for term in terms if not term[1] or points.min() >= 1]


def fit(points: Array, series: Array) -> Fits:
    """`series` has a row a series and a column a point."""
    terms, count = usable(TERMS, points), len(points)
    values = basis(terms, points)
    design = np.stack([np.ones_like(values), values], axis=-1)
    # The cut-off is that of numpy.linalg.lstsq, which Extra-P calls.
    whole = np.linalg.pinv(design, np.finfo(float).eps * count)
    held_out = np.zeros((2, len(terms), count, count))
    for point in range(count):
        others = np.arange(count) != point
        solver = np.linalg.pinv(design[:, others], np.finfo(float).eps * max(count - 1, 2))
        held_out[:, :, point, others] = solver.transpose(1, 0, 2)

    step = max(_CELLS_AT_ONCE // values.size, 1)
    parts = [
        _choose(values, whole, held_out, series[first : first + step].T)
        for first in range(0, len(series), step)
    ]
    choices, constants, coefficients = map(np.concatenate, zip(*parts, strict=True))
    candidates = [CONSTANT, *terms]
    return Fits([candidates[choice] for choice in choices], constants, coefficients)


def _choose(
    values: Array, whole: Array, held_out: Array, measured: Array
) -> tuple[NDArray[np.intp], Array, Array]:
    """`measured` has a column a series. Choice 0 is the constant."""
    constants, slopes = (held_out.reshape(-1, len(measured)) @ measured).reshape(
        2, *values.shape, -1
    )
    lowest, second = np.sort(measured, axis=0)[:2]
    least_of_others = np.abs(np.where(measured == lowest, second, lowest))
    constants[np.abs(constants) < _NEGLIGIBLE * np.where(least_of_others, least_of_others, 1)] = 0
    errors = smape(constants + slopes * values[:, :, None], measured, axis=1)

    constant, coefficient = (whole @ measured).transpose(1, 0, 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        contribution = np.abs(coefficient) * np.abs(values[:, :, None] / measured).max(axis=1)
    errors[(coefficient == 0) | (contribution < _NEGLIGIBLE) | ~np.isfinite(errors)] = np.inf
    mean = measured.mean(axis=0)
    choice = np.vstack([smape(mean, measured, axis=0), errors]).argmin(axis=0)
    chosen = choice - 1, np.arange(len(choice))
    return (
        choice,
        np.where(choice, constant[chosen], mean),
        np.where(choice, coefficient[chosen], 0),
    )


def smape(predicted: Array, measured: Array, axis: int) -> Array:
    """The symmetric mean absolute error, from 0 to 2."""
    sizes = np.abs(predicted) + np.abs(measured)
    errors: Array = 2 * np.abs(predicted - measured) / np.maximum(sizes, np.finfo(float).tiny)
    return np.asarray(errors.mean(axis=axis))


def fit_non_negative(points: Array, series: Array) -> Fits:
    """For series whose model would go below zero."""
    terms, constants, slopes, errors = _fit_every_term(points, series)
    chosen = errors.argmin(axis=0), np.arange(len(series))
    return Fits([terms[choice] for choice in chosen[0]], constants[chosen], slopes[chosen])


def consensus(points: Array, series: Array, target: Array) -> Array:
    """The median at `target` of the terms that an F test at 5% cannot tell from the best."""
    terms, constants, slopes, errors = _fit_every_term(points, series)
    freedom = len(points) - 2
    plausible = errors <= errors.min(axis=0) * (1 + scipy.special.fdtri(1, freedom, 0.95) / freedom)
    predicted = np.sort(np.where(plausible, constants + slopes * basis(terms, target), np.inf), 0)
    return np.asarray(predicted[plausible.sum(axis=0) // 2, np.arange(len(series))])


def _fit_every_term(points: Array, series: Array) -> tuple[list[Term], Array, Array, Array]:
    """Constants, slopes and squared errors, terms by series. None is negative, so terms may fall.

    Errors are relative, since it is noise in the largest times that drives a constant below zero.
    """
    falling = [(Fraction(power), 0) for power in ("-1/2", "-1", "-2")]
    terms = [CONSTANT, *usable(TERMS, points), *falling]
    values, weights = basis(terms, points), 1 / floored(series) ** 2
    total, mean = weights.sum(axis=1), (weights * series).sum(axis=1) / weights.sum(axis=1)
    of_term, of_square = values @ weights.T / total, values**2 @ weights.T / total
    of_product = values @ (weights * series).T / total
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = (of_product - of_term * mean) / (of_square - of_term**2)
    slopes[0] = 0
    slopes = np.nan_to_num(slopes, posinf=0).clip(min=0)
    constants = mean - slopes * of_term
    slopes = np.where(constants < 0, of_product / of_square, slopes)
    constants = constants.clip(min=0)
    errors = [
        (weights * (constant[:, None] + slope[:, None] * value - series) ** 2).sum(axis=1)
        for constant, slope, value in zip(constants, slopes, values, strict=True)
    ]
    return terms, constants, slopes, np.array(errors)


def floored(series: Array) -> Array:
    """With half a series' least positive time in place of its zeros."""
    least = np.where(series > 0, series, np.inf).min(axis=1, keepdims=True)
    return np.where(series > 0, series, np.where(np.isfinite(least), least / 2, 1))
