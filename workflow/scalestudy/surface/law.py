"""The trend: time as a sum of power laws, fitted under priors that know the kind of scaling.

Times add up, so no straight line on a log scale follows them: the term that was negligible in
small runs takes over in large ones. No term is negative, and so neither is the sum.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import least_squares

from scalestudy.model.search import Array
from scalestudy.surface.points import Points

Normal = tuple[float, float]  # a prior's mean and standard deviation

# Of a more hopeful form, which thus wins only if the runs speak for it.
_LOG_ODDS = -np.log(3)


@dataclass(frozen=True)
class Term:
    count_power: Normal  # of the scaled parameter
    other_power: Normal  # of each other parameter
    level: Normal = (-2, 2)  # the log of its share of the time, amid the measured points
    is_collective: bool = False  # it has the log of the count as a factor
    is_network: bool = False  # it counts only across nodes


@dataclass(frozen=True)
class Form:
    """A sum that may describe the times, with the work as its first term; and its prior odds."""

    terms: list[Term]
    log_odds: float = 0


def forms(points: Points, ideal_power: float | None, growth: float) -> list[Form]:
    def of_count(power: float, floor: float) -> list[Term]:
        work = Term((power, 0.15), (1, 1), level=(0, 2))
        serial_part = Term((floor, 0.3), (0.7, 0.7))
        start_up = Term((floor, 0.1), (0, 0.1))
        communication = Term((floor + growth, 0.3), (0, 0.3), is_collective=True)
        return [work, serial_part, start_up, communication]

    if ideal_power is None:
        found = [Form([Term((1, 1), (1, 1), level=(0, 2)), Term((0, 0.3), (0, 0.3))])]
    else:
        found = [Form(of_count(ideal_power, 0))]
    if ideal_power:
        # In the inverse of a rate under weak scaling, all terms fall with the count.
        found.append(Form(of_count(ideal_power, ideal_power), _LOG_ODDS))
    if points.spans_nodes.all() or not points.spans_nodes.any():
        return found
    # The network may add a time of its own, or only slow all terms by one factor.
    added = [Form([*f.terms, replace(f.terms[1], is_network=True)], f.log_odds) for f in found]
    return added + [Form(form.terms, form.log_odds + _LOG_ODDS) for form in found]


@dataclass(frozen=True)
class Law:
    """Its arrays have a row a term: the level, then a power for each parameter."""

    terms: list[Term]
    centre: Array
    prior_means: Array
    prior_deviations: Array
    scores: Array  # flat: how many prior deviations each coefficient lies from its prior mean

    @classmethod
    def expected(cls, points: Points, log_times: Array, form: Form) -> "Law":
        others = points.values.shape[1] - 1
        rows = [[t.level, t.count_power, *[t.other_power] * others] for t in form.terms]
        means, deviations = np.moveaxis(np.array(rows, float), -1, 0)
        means[:, 0] += log_times.mean()
        return cls(form.terms, points.logs.mean(axis=0), means, deviations, np.zeros(means.size))

    def at(self, points: Points) -> tuple[Array, Array, Array]:
        """Log times; their derivatives by the scores; and the share that is not the work."""
        scores, logs = self.scores.reshape(self.prior_means.shape), points.logs
        design = np.column_stack([np.ones(len(points)), logs - self.centre])
        parts = design @ (self.prior_means + self.prior_deviations * scores).T
        for term, part in zip(self.terms, parts.T, strict=True):
            if term.is_collective:
                part += np.log(np.maximum(logs[:, 0], 1e-30) / max(self.centre[0], np.log(2)))
            if term.is_network:
                part[~points.spans_nodes] = -np.inf
        log_times = np.logaddexp.reduce(parts, axis=1)
        shares = np.exp(parts - log_times[:, None])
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
