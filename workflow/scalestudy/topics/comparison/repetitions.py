"""How many repetitions would probably decide an undecided comparison."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, stdtrit

from scalestudy.topics.comparison.outcome import Outcome
from scalestudy.topics.comparison.verdicts import FALSE_ALARM, FALSE_SAME

_TRIED = (*range(3, 11), 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 150, 200)
MOST = _TRIED[-1]
FIRST_GUESS = 5  # where single runs say nothing of the noise
_PROBABLY = 0.75
_DRAWS = 2000
_AT_THE_THRESHOLD = 0.1  # within this share of it, for a loss that is well measured

Array = NDArray[np.float64]


def to_decide(outcome: Outcome) -> int | None:
    """For each side of each point, with the runs so far. None if MOST would probably not do.

    It draws true ratios that fit the runs so far, adds runs to those, and judges each draw.
    """
    tested = [(point, point.difference) for point in outcome.points if point.difference]
    values, errors, freedoms = np.array([(d.value, d.error, d.freedom) for _, d in tested]).T
    runs = np.array([list(map(len, point.counted)) for point, _ in tested])
    least = min(len(side.ok) for point, _ in tested for side in (point.old, point.new))
    random, shape = np.random.default_rng(0), (_DRAWS, len(tested))
    truths = _plausible(values, errors, random)
    # Most changes to a program leave its speed alone, so that gets weight if it fits the runs.
    if chdtrc(len(values), ((values / np.maximum(errors, 1e-10)) ** 2).sum()) > 0.05:
        truths[: _DRAWS // 2] = 0
    luck, limit = random.standard_normal(shape), math.log1p(outcome.threshold)
    worst = tested[int(values.argmax())][1]
    if (
        abs(worst.value - limit) < _AT_THE_THRESHOLD * limit
        and worst.margin(FALSE_ALARM) < limit / 2
    ):
        return None
    for count in (count for count in _TRIED if count > least):
        then = np.maximum(runs, count)
        kept = (1 / then).sum(axis=1) / (1 / runs).sum(axis=1)  # the share of the runs so far
        estimates = kept * values + (1 - kept) * truths + luck * errors * np.sqrt(kept * (1 - kept))
        error = errors * np.sqrt(kept)
        freedom = freedoms * (then.sum(axis=1) - 2) / np.maximum(runs.sum(axis=1) - 2, 1)
        margin = error * stdtrit(freedom, 1 - FALSE_ALARM / len(tested))
        is_slower = (estimates > np.maximum(margin, limit)).any(axis=1)
        is_safe = (estimates + error * stdtrit(freedom, 1 - FALSE_SAME) <= limit).all(axis=1)
        if (is_slower | is_safe).mean() >= _PROBABLY:
            return count
    return None


def _plausible(values: Array, errors: Array, random: np.random.Generator) -> Array:
    """The worst of many ratios looks worse than it is, so each is drawn towards their mean.

    That is by as much as noise explains their spread: the random effects of DerSimonian and Laird,
    Controlled Clinical Trials 7(3), 1986.
    """
    variances = np.maximum(errors**2, 1e-20)
    weights = 1 / variances
    spread = 0.0
    if len(values) > 1:
        squares = (weights * (values - np.average(values, weights=weights)) ** 2).sum()
        scale = weights.sum() - (weights**2).sum() / weights.sum()
        spread = max((squares - len(values) + 1) / scale, 0) if scale > 0 else 0
    weights = 1 / (variances + spread)
    mean = random.normal(np.average(values, weights=weights), weights.sum() ** -0.5, (_DRAWS, 1))
    own = spread * weights
    scatter = random.standard_normal((_DRAWS, len(values))) * np.sqrt(own * variances)
    return np.asarray(own * values + (1 - own) * mean + scatter)
