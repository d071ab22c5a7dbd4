"""The shape of a series' curve, as far as its points can tell. The rules: docs/answer.md."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads its slow parts only when they are used

from scalestudy.model.rows import Estimate
from scalestudy.model.scaling import Kind
from scalestudy.model.search import Array
from scalestudy.topics.forecast.explanations import LEAST_CLIFF, Explainer, Explanation
from scalestudy.topics.forecast.noise import Z_90, Noise
from scalestudy.topics.forecast.rows import CurveShape, Doubt

# Ratios, as logarithms.
_NEAR_IDEAL = -math.log(0.9) + 1e-9
_SUPERLINEAR = math.log(1.1)
_DIP = math.log(1.15)
_SLOWER = math.log(1.05)
_TOO_NOISY = math.log(1.25)  # the 90% margin of an efficiency
_LEAST_RECOVERY = 0.08  # of efficiency itself: from 4% to 9% is no end of a dip
_FOLLOWS = 0.05  # how far points may lie from a law that is said to describe them
_SURE = 0.8  # the probability that a shape needs to be named


@dataclass(frozen=True)
class Reading:
    """Points are given by their index."""

    shape: CurveShape
    # The last point before a cliff, the first of a plateau, a peak, or the worst of a dip.
    at: int = 0
    law: Explanation | None = None  # if one follows the points that are in no dip
    serial_fraction: Estimate | None = None
    cliff: Explanation | None = None  # also under another shape; its `at` is a point of all
    dips: tuple[int, ...] = ()
    gaps: tuple[int, ...] = ()  # the points after which efficiency changes abruptly
    doubt: Doubt | None = None  # why it cannot be told
    rivals: tuple[CurveShape, ...] = ()


def read_shape(
    kind: Kind, sizes: Array, costs: Array, noise: Noise, node_size: float | None = None
) -> Reading:
    if len(sizes) < 2:
        return Reading("cannot_tell", doubt="few_points")
    # Rounded, so that neither the unit nor a rate in place of a time can tip a decision.
    losses = np.log(costs / costs[0]).round(11)
    dips = _dips(losses, noise)
    kept = [index for index in range(len(sizes)) if index not in dips]
    found = _without_dips(kind, sizes[kept], losses[kept], noise.of_points(kept), node_size)
    cliff = found.cliff and replace(found.cliff, at=kept[found.cliff.at])
    if cliff and cliff.at - 1 in dips:  # where it falls is hidden by the dip
        cliff = None
    if np.argmax(losses) in dips or (found.shape == "cliff" and not cliff):
        found = Reading("dip", max(dips, key=lambda point: losses[point]))
    else:
        found = replace(found, at=kept[found.at])
    gaps = {*_abrupt_changes(sizes, losses, noise), *([cliff.at - 1] if cliff else [])}
    gaps |= {point for point in range(len(sizes) - 1) if (point in dips) != (point + 1 in dips)}
    return replace(found, cliff=cliff, dips=dips, gaps=tuple(sorted(gaps)))


def _abrupt_changes(sizes: Array, losses: Array, noise: Noise) -> Iterator[int]:
    """Far steeper than on both sides, as no smooth curve is."""
    changes = abs(np.diff(losses))
    slopes = changes / np.diff(np.log(sizes))
    for point in range(1, len(changes) - 1):
        is_clear = changes[point] > LEAST_CLIFF + noise.margin(point, point + 1, Z_90)
        if is_clear and slopes[point] > 2.5 * max(slopes[point - 1], slopes[point + 1]):
            yield point


def _dips(losses: Array, noise: Noise) -> tuple[int, ...]:
    """The points that are clearly less efficient than both a smaller and a larger one."""

    def is_below(point: int, other: int) -> bool:
        is_felt = math.exp(-losses[other]) - math.exp(-losses[point]) > _LEAST_RECOVERY
        return is_felt and losses[point] - losses[other] > max(_DIP, noise.margin(point, other))

    return tuple(
        point
        for point in range(1, len(losses) - 1)
        if is_below(point, int(np.argmin(losses[:point])))
        and is_below(point, point + 1 + int(np.argmin(losses[point + 1 :])))
    )


def _without_dips(
    kind: Kind, sizes: Array, losses: Array, noise: Noise, node_size: float | None
) -> Reading:
    best, worst, last = int(np.argmin(losses)), int(np.argmax(losses)), len(sizes) - 1
    if -losses[best] > max(_SUPERLINEAR, noise.margin(0, best, 3)) and losses[last] <= _NEAR_IDEAL:
        return Reading("superlinear", best)
    is_noisy = noise.margin(0, last, Z_90) > _TOO_NOISY
    if is_noisy and losses[last] <= noise.margin(0, last):
        return Reading("cannot_tell", doubt="noise")
    if losses[worst] <= _NEAR_IDEAL:
        return Reading("near_ideal")
    found = Reading("cannot_tell", doubt="few_points")
    if len(sizes) > 2:
        found = _by_evidence(kind, sizes, losses, noise, node_size)
    return _as_measured(found, sizes, np.log(sizes) - losses, noise)


def _as_measured(fitted: Reading, sizes: Array, speeds: Array, noise: Noise) -> Reading:
    """A fall or a level stretch that was measured outranks what any law suggests."""

    def falls(start: int, end: int) -> bool:
        top = start + int(np.argmax(speeds[start : end + 1]))
        return bool(speeds[top] - speeds[end] > max(_SLOWER, noise.margin(top, end)))

    last, top = len(sizes) - 1, int(np.argmax(speeds))
    stretches = [(0, last)]
    if fitted.shape == "cliff":  # whose own fall is no peak
        stretches = [(0, fitted.at), (fitted.at + 1, last)]
    if any(falls(*stretch) for stretch in stretches) and falls(0, last):
        law = fitted.law if fitted.shape == "growing_cost" else None
        return Reading("peak", top, law, cliff=fitted.cliff)
    knee = int(np.argmax(speeds >= speeds[top] - _SLOWER))
    is_level = speeds[knee:].min() >= speeds[top] - _SLOWER and sizes[last] >= 4 * sizes[knee]
    if is_level and last - knee >= 2 and fitted.shape in ("growing_cost", "cannot_tell"):
        return Reading("plateau", knee)
    return fitted


def _by_evidence(
    kind: Kind, sizes: Array, losses: Array, noise: Noise, node_size: float | None
) -> Reading:
    explanations = Explainer(kind, sizes, np.exp(losses), noise).explanations(node_size)
    explanations.sort(key=lambda explanation: -explanation.log_evidence)
    by_shape, odds = defaultdict(list), defaultdict[CurveShape, float](float)
    for explanation in (own for own in explanations if own.misfit < math.inf):
        first, last = explanation.cost(sizes[[0, -1]])
        shape = "near_ideal" if math.log(last / first) <= _NEAR_IDEAL else explanation.shape
        by_shape[shape].append(explanation)
        odds[shape] += math.exp(explanation.log_evidence - explanations[0].log_evidence)
    shape, *others = sorted(odds, key=lambda name: -odds[name])
    # With one point past it, a cliff looks like the start of a plateau.
    last_step = next((own for own in by_shape["cliff"] if own.at == len(sizes) - 1), None)
    if odds[shape] < _SURE * sum(odds.values()):
        rivals = (shape, others[0])
        cliff = last_step if "cliff" in rivals else None
        return Reading("cannot_tell", cliff=cliff, doubt="rivals", rivals=rivals)
    best = by_shape[shape][0]
    allowed = math.hypot(_FOLLOWS, float(np.sqrt(np.mean(noise.errors**2))))
    law = best if best.misfit <= allowed else None
    if shape == "cliff" and math.log(best.step) < losses.max() / 3:  # the lesser of its troubles
        if kind.divides_work:  # the rest may well be a serial part
            rivals = ("serial_part", "growing_cost")
            return Reading("cannot_tell", cliff=best, doubt="rivals", rivals=rivals)
        return Reading("growing_cost", cliff=best)
    if shape == "cliff":
        return Reading(shape, best.at - 1, law, cliff=best)
    if shape == "plateau" and best.at == len(sizes) - 2 and last_step:
        return Reading(shape, best.at, law, cliff=last_step, rivals=(shape, "cliff"))
    if shape == "near_ideal":
        return Reading(shape)
    if shape != "serial_part":
        return Reading(shape, best.at, law)
    # Where a slight growth beside it fits better, the serial part is still what is sized.
    serial = next(own for own in explanations if own.serial_fraction is not None)
    if serial.misfit > allowed:
        return Reading("cannot_tell", doubt="rivals", rivals=("serial_part", "growing_cost"))
    return Reading(shape, 0, serial, _serial_fraction(kind, sizes, serial, noise))


def _serial_fraction(kind: Kind, sizes: Array, law: Explanation, noise: Noise) -> Estimate:
    """With a 90% interval: the fractions whose curves lie within the scatter of the best one."""
    fraction, counts = law.serial_fraction or 0, sizes / min(sizes[0], 1)
    freedom = len(sizes) - 2
    scatter = max(law.misfit * math.sqrt(len(sizes) / freedom), float(noise.errors.mean()))
    margin = scatter * float(scipy.special.stdtrit(freedom + noise.freedom, 0.95))
    odds = fraction / max(1 - fraction, 1e-6) * np.exp(np.linspace(-8, 8, 3201))
    others = (odds / (1 + odds))[:, None]

    def log_costs(serial: Array | float) -> Array:
        if kind.divides_work:
            return np.asarray(np.log(1 + serial * (counts - 1)))
        return np.asarray(-np.log(1 - serial + serial / counts))

    distances = (log_costs(others) - log_costs(fraction)).std(axis=1) * math.sqrt(len(sizes))
    near = [fraction, *others[distances <= margin, 0]]
    return Estimate(fraction, float(min(near)), float(max(near)))
