"""The trend: time as a sum of power laws, fitted under priors that know the kind of scaling.

Times add up, so no straight line on a log scale follows them: the term that was negligible in
small runs takes over in large ones. Every term is positive, and so is the sum.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import least_squares

from scalestudy.model.search import Array
from scalestudy.surface.points import Points

Normal = tuple[float, float]  # a mean and a standard deviation
Term = tuple[
    Normal, Normal, Normal
]  # its level, its power of the count, and of any other parameter

# The log of a term over the whole time, amid the measured points. Either may be far off.
_MAIN: Normal = (0, 2)
_MINOR: Normal = (-2, 2)
# On a simpler or more hopeful form, which thus wins only if the runs speak for it.
_LOG_ODDS = -np.log(3)


@dataclass(frozen=True)
class Form:
    """A sum that may describe the times, and its prior odds."""

    terms: list[Term]
    log_odds: float = 0
    has_network: bool = False  # its last term counts only across nodes


def forms(points: Points, ideal_power: float | None, growth: float) -> list[Form]:
    def of_count(power: float, floor: float) -> list[Term]:
        work = _MAIN, (power, 0.15), (1, 1)
        serial_part = _MINOR, (floor, 0.3), (0.7, 0.7)
        overhead = _MINOR, (floor + growth, 0.3), (0, 0.3)
        return [work, serial_part, overhead]

    if ideal_power is None:
        found = [Form([(_MAIN, (1, 1), (1, 1)), (_MINOR, (0, 0.3), (0, 0.3))])]
    else:
        found = [Form(of_count(ideal_power, 0))]
    if ideal_power:
        # In the inverse of a rate under weak scaling, all terms fall with the count.
        found.append(Form(of_count(ideal_power, ideal_power), _LOG_ODDS))
    if points.spans_nodes.all() or not points.spans_nodes.any():
        return found
    # The network may add a time of its own, or only slow all terms by one factor.
    added = [Form([*form.terms, form.terms[1]], form.log_odds, True) for form in found]
    return added + [Form(form.terms, form.log_odds + _LOG_ODDS) for form in found]


@dataclass(frozen=True)
class Law:
    """Its arrays have a row a term: the level, then a power for each parameter."""

    centre: Array
    prior_means: Array
    prior_deviations: Array
    has_network: bool
    scores: Array  # flat: how many prior deviations each coefficient lies from its prior mean

    @classmethod
    def expected(cls, points: Points, log_times: Array, form: Form) -> "Law":
        others = points.values.shape[1] - 1
        priors = np.array(
            [[level, own, *[other] * others] for level, own, other in form.terms], float
        )
        means, deviations = priors[..., 0], priors[..., 1]
        means[:, 0] += log_times.mean()
        return cls(
            points.logs.mean(axis=0), means, deviations, form.has_network, np.zeros(means.size)
        )

    def at(self, points: Points) -> tuple[Array, Array, Array]:
        """Log times; their derivatives by the scores; and the share that is not the main term."""
        scores = self.scores.reshape(self.prior_means.shape)
        design = np.column_stack([np.ones(len(points)), points.logs - self.centre])
        terms = design @ (self.prior_means + self.prior_deviations * scores).T
        if self.has_network:
            terms[~points.spans_nodes, -1] = -np.inf
        log_times = np.logaddexp.reduce(terms, axis=1)
        shares = np.exp(terms - log_times[:, None])
        slopes = shares[:, :, None] * design[:, None, :] * self.prior_deviations
        return log_times, slopes.reshape(len(points), scores.size), 1 - shares[:, 0]

    def fitted(self, points: Points, log_times: Array, covariance: Array) -> "Law":
        """The most probable law, if the times depart from it with that covariance."""
        whiten = solve_triangular(np.linalg.cholesky(covariance), np.eye(len(points)), lower=True)

        def misfit(scores: Array) -> Array:
            trend = replace(self, scores=scores).at(points)[0]
            return np.concatenate([whiten @ (trend - log_times), scores])

        def jacobian(scores: Array) -> Array:
            slopes = replace(self, scores=scores).at(points)[1]
            return np.vstack([whiten @ slopes, np.eye(len(scores))])

        best = least_squares(misfit, self.scores, jacobian, ftol=1e-4, max_nfev=60)
        return replace(self, scores=best.x)
