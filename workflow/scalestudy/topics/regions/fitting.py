"""Models of times that were measured at the same points: fitted, judged and written down."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np
from numpy.typing import NDArray

from scalestudy.model import formulas, search
from scalestudy.model.search import CONSTANT, Array, Fits, Term
from scalestudy.topics.regions import verdicts
from scalestudy.topics.regions.rows import Verdict


@dataclass(frozen=True)
class Model:
    status: Verdict
    formula: str | None = None
    method: str | None = None
    error: float | None = None
    predicted_s: float | None = None


def _lines_along(points: Array, parameter: int) -> NDArray[np.intp]:
    """A number for each point, shared by those that differ only in the parameter."""
    others = points.copy()
    others[:, parameter] = 0
    return np.unique(others, axis=0, return_inverse=True)[1]


@dataclass(frozen=True)
class Problem:
    names: Sequence[str]  # the scaled parameter comes first
    target: Array  # a value for each
    is_strong: bool
    modeler: str

    def models(self, points: Array, series: Array) -> list[Model]:
        """`points` has a row a point, and `series` a row a series."""
        if min(len(set(values)) for values in points.T) < verdicts.MIN_POINTS:
            return [Model("too_few_points")] * len(series)
        # Extra-P's terms all grow, so under strong scaling it gets the cost, p * T.
        costs = series * points[:, 0] ** self.is_strong
        at = np.vstack([points, self.target])
        fit = self._in_one if len(self.names) == 1 else self._in_several
        texts, methods, fitted = fit(at, costs)
        fitted = fitted / at[:, 0] ** self.is_strong
        errors = search.smape(fitted[:, :-1], series, axis=1)
        lines = [_lines_along(points, parameter) for parameter in range(len(self.names))]
        noisy = [
            verdicts.is_noise(fitted[:, :-1], series, own, 1 + self.is_strong) for own in lines
        ]
        statuses = np.select(
            [np.any(noisy, axis=0), errors > verdicts.POOR_FIT], ["noise", "poor_fit"], "ok"
        )
        level = series[:, lines[0] == lines[0].max()].mean(
            axis=1
        )  # with the others at their largest
        predicted = np.where(noisy[0], level, fitted[:, -1]).clip(min=0)
        if len(self.names) == 1:
            # A slight rise can be fitted by p^3 as well as by log2(p), and would then rank first.
            others = (
                search.consensus(points[:, 0], costs, self.target) / at[-1, 0] ** self.is_strong
            )
            too_steep = predicted > verdicts.TOO_STEEP * others
            predicted = np.where(too_steep, others, predicted)
            statuses = np.where(too_steep & (statuses == "ok"), "uncertain", statuses)
        columns = statuses.tolist(), texts, methods, errors.tolist(), predicted.tolist()
        return [
            Model(*cells) if cells[1] else Model("negative") for cells in zip(*columns, strict=True)
        ]

    def _in_one(self, at: Array, costs: Array) -> tuple[list[str], list[str], Array]:
        points = at[:-1, 0]
        fits = self._search()(points, costs)
        traces = 1e-12 * costs.max(axis=1)  # what rounding leaves of a constant that is really 0
        fits.constants[np.abs(fits.constants) < traces] = 0
        negative = (fits.coefficients < 0) | (fits.at(at[:, 0]).min(axis=1) < 0)
        if negative.any():
            mended = search.fit_non_negative(points, costs[negative])
            fits.constants[negative], fits.coefficients[negative] = (
                mended.constants,
                mended.coefficients,
            )
            for index, term in zip(np.flatnonzero(negative), mended.terms, strict=True):
                fits.terms[index] = term
            fits.constants[np.abs(fits.constants) < traces] = 0
        suffix = cache(lambda term: self._suffix({0: term}))
        texts = [
            formulas.write([(constant, suffix(CONSTANT)), (coefficient, suffix(term))])
            for term, constant, coefficient in zip(
                fits.terms, fits.constants, fits.coefficients, strict=True
            )
        ]
        methods = np.where(negative, "non_negative", "extrap").tolist()
        return texts, methods, fits.at(at[:, 0])

    def _search(self) -> Callable[[Array, Array], Fits]:
        if self.modeler == "fast":
            return search.fit
        from scalestudy.topics.regions import extrap_bridge  # takes seconds

        return extrap_bridge.fit

    def _in_several(self, at: Array, costs: Array) -> tuple[list[str], list[str], Array]:
        from scalestudy.topics.regions.extrap_bridge import fit_several

        texts, fitted = [], []
        for values in costs:
            terms = fit_several(at[:-1], values, fast=self.modeler == "fast")
            parts = [
                coefficient
                * np.prod([search.basis([t], at[:, i])[0] for i, t in factors.items()], axis=0)
                for coefficient, factors in terms
            ]
            fitted.append(sum(parts, np.zeros(len(at))))
            text = formulas.write(
                (coefficient, self._suffix(factors)) for coefficient, factors in terms
            )
            texts.append(text if fitted[-1].min() >= -1e-12 * values.max() else "")
        return texts, ["extrap"] * len(texts), np.array(fitted)

    def _suffix(self, factors: dict[int, Term]) -> str:
        power, log_power = factors.get(0, CONSTANT)
        of_time = factors | {0: (power - Fraction(self.is_strong), log_power)}
        return formulas.suffix({self.names[index]: of_time[index] for index in sorted(of_time)})
