"""A Gaussian process of log time about a law. All that we ask of scikit-learn is here.

The law is linearised about its best fit (Laplace's approximation), which makes the uncertainty of
its coefficients one more part of the covariance.
"""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Hyperparameter, Kernel
from threadpoolctl import ThreadpoolController

from scalestudy.model.search import Array
from scalestudy.surface.kernels import Constants, Sites, departures, known_part, node_step, surprise
from scalestudy.surface.law import Form, Law, forms
from scalestudy.surface.means import Means
from scalestudy.surface.points import Points

MOST_POINTS = 1000
_MOST_POINTS_FOR_VARIANCES = 120
_ROWS_AT_ONCE = 128  # stays in the cache
_JITTER = 1e-6  # no time is known to better than 0.1%
# Of the logs of the variances: how far each may be from its guess, and how far all together.
_OWN_SPREAD, _SHARED_SPREAD = 2.0, 1.5

_THREADS = ThreadpoolController()
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def in_one_thread(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """The last digits of BLAS depend on its threads, and results must be the same to the byte."""

    @wraps(function)
    def limited(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        with _THREADS.limit(limits=1, user_api="blas"):
            return function(*arguments, **named)

    return limited


class _Sum(Kernel):  # type: ignore[misc]
    """A known matrix, plus others with a variance each. It serves the measured points only."""

    def __init__(self, known: Array, parts: Array, variances: Array) -> None:
        self.known, self.parts, self.variances = known, parts, variances

    @property
    def hyperparameters(self) -> list[Any]:
        return [Hyperparameter("variances", "numeric", (1e-12, 100), self.parts.shape[-1])]

    def __call__(self, X: Array, Y: None = None, eval_gradient: bool = False) -> Any:
        matrix = self.known + self.parts @ self.variances
        return (matrix, self.parts * self.variances) if eval_gradient else matrix

    def diag(self, X: Array) -> Array:
        return np.diag(self(X))

    def is_stationary(self) -> bool:
        return False


def _most_probable(guess: Array, covariance: Array) -> Callable[..., tuple[Array, float]]:
    """An optimizer that adds a prior, since a few points cannot settle so many variances alone."""
    precision = np.linalg.inv(covariance)

    def optimize(misfit: Callable[..., Any], start: Array, bounds: Any) -> tuple[Array, float]:
        def with_prior(logs: Array) -> tuple[float, Array]:
            (value, gradient), pull = misfit(logs), precision @ (logs - guess)
            return value + pull @ (logs - guess) / 2, gradient + pull

        best = minimize(with_prior, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-4)
        return best.x, best.fun

    return optimize


class Process:
    def __init__(self, means: Means, form: Form, constants: Constants) -> None:
        self._length = constants.length
        self._law = Law.expected(means.points, means.log_times, form)
        self.means = means
        count = self._parts()[1].shape[-1] - 1
        # The last variance is a factor on the noise, which is as sure as the repetitions make it.
        self._variances = np.append(np.full(count, constants.departure**2), 1)
        spread = np.zeros((count + 1, count + 1))
        spread[:-1, :-1] = _OWN_SPREAD**2 * np.eye(count) + _SHARED_SPREAD**2
        spread[-1, -1] = 2 / means.degrees_of_freedom
        optimizer = _most_probable(np.log(self._variances), spread)
        for _ in range(2):
            self._fit(optimizer)
        self._evidence = form.log_odds + self._regressor.log_marginal_likelihood_value_

    @classmethod
    @in_one_thread
    def likeliest(cls, means: Means, ideal_power: float | None, constants: Constants) -> "Process":
        few = means.at_most(_MOST_POINTS_FOR_VARIANCES)
        fits = [
            cls(few, form, constants) for form in forms(few.points, ideal_power, constants.growth)
        ]
        best = max(fits, key=lambda fit: fit._evidence)
        best.means = means.at_most(MOST_POINTS)
        best._fit(None)
        return best

    def _fit(self, optimizer: Callable[..., Any] | None) -> None:
        """The law under the present variances; then, with an optimizer, the variances."""
        sites, parts = self._parts()
        covariance = parts @ self._variances + node_step(sites[:, None], sites)
        covariance += _JITTER * np.eye(len(covariance))
        self._law = self._law.fitted(self.means.points, self.means.log_times, covariance)

        sites, parts = self._parts()
        kernel = _Sum(known_part(sites[:, None], sites), parts, self._variances)
        self._regressor = GaussianProcessRegressor(kernel, alpha=_JITTER, optimizer=optimizer)
        # It warns of a variance at a bound, which is as good as any beyond.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self._regressor.fit(sites.logs, self.means.log_times - sites.trend)
        self._measured, self._variances = sites, self._regressor.kernel_.variances

    def _parts(self) -> tuple[Sites, Array]:
        sites = self.sites(self.means.points)
        noise = np.diag(self.means.variances() / self.means.counts)
        return sites, np.stack([*departures(sites[:, None], sites, self._length), noise], axis=-1)

    def sites(self, points: Points) -> Sites:
        return Sites.of(points, self._law, self.means.points)

    def _prior(self, first: Sites, second: Sites) -> Array:
        total = known_part(first, second)
        parts = departures(first, second, self._length)
        for variance, part in zip(self._variances[:-1], parts, strict=True):
            total += variance * part
        return total

    def _explain(self, sites: Sites) -> tuple[Array, Array]:
        """The mean, and for each site a row whose products are the covariance that is explained."""
        cross = np.empty((len(sites.trend), len(self._measured.trend)))
        for start in range(0, len(cross), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            cross[rows] = self._prior(sites[rows][:, None], self._measured)
        explained = solve_triangular(self._regressor.L_, cross.T, lower=True).T
        return sites.trend + cross @ self._regressor.alpha_, explained

    @in_one_thread
    def at(self, points: Points) -> tuple[Array, Array]:
        """The mean and the variance of the log of each point's true time."""
        sites = self.sites(points)
        mean, explained = self._explain(sites)
        variance = np.maximum(self._prior(sites, sites) - (explained**2).sum(axis=1), 0)
        return mean, variance + surprise(sites, sites) + _JITTER

    @in_one_thread
    def jointly(self, points: Points) -> tuple[Array, Array]:
        """The mean, and the covariance of all pairs."""
        sites = self.sites(points)
        mean, explained = self._explain(sites)
        covariance = self._prior(sites[:, None], sites) - explained @ explained.T
        return mean, covariance + surprise(sites[:, None], sites) + _JITTER * np.eye(len(mean))

    @in_one_thread
    def covariance(self, first: Points, second: Points) -> Array:
        """Row by row."""
        one, other = self.sites(first), self.sites(second)
        explained: Array = (self._explain(one)[1] * self._explain(other)[1]).sum(axis=1)
        return self._prior(one, other) - explained + surprise(one, other)

    @in_one_thread
    def noise(self, points: Points, log_times: Array) -> Array:
        """The variance of the log of a single run."""
        row = points.find_in(self.means.points)
        near = self.means.variance_near(log_times)
        return np.asarray(
            self._variances[-1] * np.where(row < 0, near, self.means.variances()[row])
        )
