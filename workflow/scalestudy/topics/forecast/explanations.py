"""The curves that might explain a series' cost, each with the evidence for it.

The evidence is a marginal likelihood, with an Occam factor for each parameter (MacKay, Information
Theory, Inference, and Learning Algorithms, chapter 28). Besides their noise, points may miss a law
by an unknown amount, which is integrated out. So an exact fit counts for much, and a rough one for
little.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads its slow parts only when they are used

from scalestudy.model.scaling import Kind
from scalestudy.model.search import Array
from scalestudy.topics.forecast.noise import Noise
from scalestudy.topics.forecast.rows import CurveShape

Term = Callable[[Array], Array]

_MISFITS = np.geomspace(3e-4, 0.3, 19)  # each as likely as the next
_USUAL_MISFIT = 0.02  # keeps one point that happens to repeat well from deciding a fit
_POWERS = np.union1d(np.arange(0, 3.01, 0.05), [1 / 3, 2 / 3, 4 / 3, 5 / 3]).round(12)
_MOST_SERIAL_WHEN_WEAK = 0.9  # from a large baseline, Gustafson's law can mimic any levelling cost
_MOSTLY = 0.8
LEAST_CLIFF = math.log(1.18)
_MOST_BREAKS = 12  # of a long series, only the likeliest places are tried


@dataclass(frozen=True)
class Explanation:
    shape: CurveShape
    cost: Term
    parameters: int  # besides the level
    prior: float  # those of one shape add up to about 1
    at: int = 0  # the first point past a cliff, or on a plateau
    serial_fraction: float | None = None
    step: float = 1  # what a cliff multiplies the cost by
    log_evidence: float = 0
    misfit: float = 0  # the root mean square of the log errors


class Explainer:
    """Of one series. `costs` are relative to the first."""

    def __init__(self, kind: Kind, sizes: Array, costs: Array, noise: Noise) -> None:
        self._kind, self._sizes, self._costs, self._noise = kind, sizes, costs, noise
        self._weights = 1 / np.hypot(noise.errors, _USUAL_MISFIT)
        self._one = min(sizes[0], 1)

    def explanations(self, node_size: float | None) -> list[Explanation]:
        level = Explanation("near_ideal", self._fit(np.ones_like)[0], 0, 1)
        others = [*self._serial(), *self._growing(), *self._cliffs(node_size), *self._plateaus()]
        return [self._judged(explanation) for explanation in (level, *others)]

    def _judged(self, explanation: Explanation) -> Explanation:
        with np.errstate(all="ignore"):
            misses = np.log(self._costs / explanation.cost(self._sizes))
        if not np.isfinite(misses).all():
            return replace(explanation, log_evidence=-math.inf, misfit=math.inf)
        scatter = np.hypot(self._noise.errors, _MISFITS[:, None])
        precisions = scatter**-2
        centred = misses - (precisions @ misses / precisions.sum(axis=1))[:, None]
        likelihood = -(centred**2 * precisions).sum(axis=1) / 2 - np.log(scatter).sum(axis=1)
        occam = np.log(2 / np.sqrt(precisions.mean(axis=1))).clip(max=0)
        evidence = np.logaddexp.reduce(likelihood + (explanation.parameters + 1) * occam)
        return replace(
            explanation,
            log_evidence=float(evidence) + math.log(explanation.prior),
            misfit=float(misses.std()),
        )

    def _fit(self, *terms: Term, upto: int | None = None) -> tuple[Term, Array]:
        """A sum of the terms with no negative coefficient, by relative errors."""
        coefficients = self._coefficients(terms, self._costs, upto)
        return lambda p: coefficients @ np.array([term(p) for term in terms]), coefficients

    def _coefficients(self, terms: tuple[Term, ...], values: Array, upto: int | None) -> Array:
        design = np.array([term(self._sizes) * self._weights / values for term in terms]).T[:upto]
        scales = np.linalg.norm(design, axis=0)
        scales[scales == 0] = 1
        return np.asarray(
            scipy.optimize.nnls(design / scales, self._weights[:upto], maxiter=100)[0] / scales
        )

    def _serial(self) -> Iterator[Explanation]:
        one = self._one
        if self._kind.divides_work:
            cost, (shared, serial) = self._fit(np.ones_like, lambda p: p / one)
        else:
            terms = (np.ones_like, lambda p: p / one)
            serial, shared = self._coefficients(terms, self._sizes / self._costs, None)

            def cost(p: Array) -> Array:
                return np.asarray(p / (serial + shared * p / one))

        fraction = float(serial / (serial + shared))
        if self._kind.divides_work or fraction <= _MOST_SERIAL_WHEN_WEAK:
            yield Explanation("serial_part", cost, 1, 1, serial_fraction=fraction)

    def _growing(self) -> Iterator[Explanation]:
        """The usual costs of messages: a tree, a surface, and all with all. Then any power."""
        usual = [(0, 1, 0.3), (0.5, 0, 0.1), (1, 0, 0.3), (1, 1, 0.05), (2, 0, 0.05)]
        if self._kind.divides_work:  # the same times, spent by every resource
            usual = [(1, 1, 0.35), (1.5, 0, 0.1), (2, 0, 0.2), (0, 1, 0.05), (0.5, 0, 0.05)]
        powers, logs, priors = np.array(usual).T
        for cost, prior in zip(self._rising(powers, logs), priors, strict=True):
            yield Explanation("growing_cost", cost, 1, prior)
        yield Explanation("growing_cost", self._any_power(), 2, 0.2)
        last = self._sizes[-1]
        beside_a_serial_part: list[Term] = [
            lambda p: p * (p - self._one) / last**2,
            lambda p: p / last * np.log(p / self._one),
        ]
        for term in beside_a_serial_part:
            cost, (_, linear, more) = self._fit(np.ones_like, lambda p: p / last, term)
            is_serial = linear >= _MOSTLY * (linear + more * term(self._sizes)[-1])
            shape: CurveShape = (
                "serial_part" if is_serial and self._kind.divides_work else "growing_cost"
            )
            yield Explanation(shape, cost, 2, 0.2)

    def _any_power(self) -> Term:
        powers, logs = (grid.ravel() for grid in np.meshgrid(_POWERS, [0, 1, 2]))
        is_amdahl = (logs == 0) & (abs(powers - 1) < 0.12) & self._kind.divides_work
        kept = (powers + logs > 0) & ~is_amdahl
        powers, logs = powers[kept], logs[kept]
        best = int(np.argmin(self._lines(powers, logs)[2]))
        return self._rising(powers[[best]], logs[[best]])[0]

    def _basis(self, sizes: Array, powers: Array, logs: Array) -> Array:
        relative, doublings = sizes / self._sizes[-1], np.log2(sizes / self._one)
        return np.asarray(relative ** powers[:, None] * doublings ** logs[:, None])

    def _lines(self, powers: Array, logs: Array) -> tuple[Array, Array, Array]:
        """For each term, the constant, the coefficient and the squared error of its best fit."""
        basis, weights = self._basis(self._sizes, powers, logs), (self._weights / self._costs) ** 2
        weights = weights / weights.sum()
        centres, level = basis @ weights, self._costs @ weights
        centred = basis - centres[:, None]
        slopes = ((centred * self._costs) @ weights / (centred**2 @ weights)).clip(0)
        errors = (level + slopes[:, None] * centred - self._costs) ** 2 @ weights
        return level - slopes * centres, slopes, errors

    def _rising(self, powers: Array, logs: Array) -> list[Term]:
        constants, slopes, _ = self._lines(powers, logs)

        def curve(i: int) -> Term:
            return lambda p: constants[i] + slopes[i] * self._basis(p, powers[[i]], logs[[i]])[0]

        return [curve(i) for i in range(len(powers))]

    def _cliffs(self, node_size: float | None) -> Iterator[Explanation]:
        sizes, rises = self._sizes, np.diff(np.log(self._costs))
        slopes = rises / np.diff(np.log(sizes))
        for at in np.argsort(-rises, kind="stable")[:_MOST_BREAKS] + 1:
            beside = np.concatenate([slopes[max(at - 2, 0) : at - 1], slopes[at : at + 1]])
            if rises[at - 1] < LEAST_CLIFF or slopes[at - 1] < 2 * beside.max():
                continue
            # At either end, a smooth curve has its steepest step too.
            prior = (0.3 if at in (1, len(rises)) else 1) / len(rises)
            if node_size and sizes[at - 1] <= node_size < sizes[at]:
                prior = 3
            steps = [self._scaled_step(int(at), prior), *self._steps(int(at), prior)]
            yield from (step for step in steps if step.step >= math.exp(LEAST_CLIFF))

    def _scaled_step(self, at: int, prior: float) -> Explanation:
        """A rising line, all of which the cliff multiplies. It is linear in 1 / step."""
        edge, last, is_after = self._sizes[at], self._sizes[-1], self._sizes >= self._sizes[at]
        columns = np.array([1 / self._costs, self._sizes / last / self._costs, -1.0 * is_after])
        level, slope, kept = scipy.optimize.nnls(
            (columns * self._weights).T, ~is_after * self._weights
        )[0]
        step = 1 / kept if kept else 1

        def cost(p: Array) -> Array:
            return np.asarray((level + slope * p / last) * np.where(p >= edge, step, 1))

        return Explanation("cliff", cost, 2, prior / 2, at, step=step)

    def _steps(self, at: int, prior: float) -> Iterator[Explanation]:
        edge, last = self._sizes[at], self._sizes[-1]
        trends: list[tuple[Term, ...]] = [
            (),
            (lambda p: np.log(p / self._sizes[0]),),
            (lambda p: p / last, lambda p: np.log(p / edge).clip(0)),
            (lambda p: p / last, lambda p: (p - edge).clip(0) / last),
        ]
        if at > 1:  # many programs pay a little as soon as they communicate at all
            trends.append((lambda p: 1.0 * (p > self._sizes[0]),))
        for trend in trends:
            cost, (_, jump, *_) = self._fit(np.ones_like, lambda p: 1.0 * (p >= edge), *trend)
            after = cost(self._sizes[[at]])[0]
            if after > jump:
                step = after / (after - jump)
                yield Explanation("cliff", cost, 1 + len(trend), prior / 2, at, step=step)

    def _plateaus(self) -> Iterator[Explanation]:
        speeds = np.log(self._sizes / self._costs)
        # Two points or more lie on it. If the first does, Amdahl's law says so: all is serial.
        places = np.arange(int(self._kind.divides_work), len(speeds) - 1)
        knee = np.argmax(speeds >= np.median(speeds[-3:]) - 0.1)
        for at in places[np.argsort(abs(places - knee), kind="stable")[:_MOST_BREAKS]]:
            level = math.exp(speeds[at:].mean())
            rises: list[tuple[Term, ...]] = [(np.ones_like,), (np.ones_like, np.positive)]
            for terms in rises[: max(at, 1)]:
                before = self._fit(*terms, upto=at)[0] if at else np.zeros_like
                # The knee is the first point that is within 5% of the level, or past it.
                is_level = self._sizes / level >= before(self._sizes) / 1.05
                if is_level.sum() >= 2 and not (is_level[0] and self._kind.divides_work):
                    cost, first = _levelling(before, level), int(np.argmax(is_level))
                    yield Explanation("plateau", cost, len(terms), 1 / len(places), first)


def _levelling(before: Term, speed: float) -> Term:
    return lambda p: np.maximum(before(p), p / speed)
