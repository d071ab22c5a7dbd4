"""What a set of differences shows, point by point and as a whole."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from scalestudy.model.rows import Estimate
from scalestudy.topics.comparison.noise import Difference

Verdict = Literal["faster", "same", "slower", "undecided"]
ScalingVerdict = Literal["better", "same", "worse", "undecided"]

THRESHOLD = 0.05
FALSE_ALARM = 0.01  # in each direction, over all points together, by Bonferroni's inequality
# For each point. `same` needs all of them to pass, so the whole needs no correction: the
# intersection-union test of Berger, Technometrics 24(4), 1982.
FALSE_SAME = 0.05
OF_SCALING: dict[Verdict, ScalingVerdict] = {
    "faster": "better",
    "same": "same",
    "slower": "worse",
    "undecided": "undecided",
}


@dataclass(frozen=True)
class Judged:
    """The new time over the old one: above 1 is a loss."""

    ratio: Estimate  # its interval holds for all points at once
    at_most: float | None = None  # the one-sided bound that `same` rests on
    verdict: Verdict = "undecided"
    difference: Difference | None = None


def judge(difference: Difference, threshold: float, tests: int) -> Judged:
    """`tests` is the number of differences that share the chance of a false alarm."""
    value, limit = difference.value, math.log1p(threshold) + 1e-12  # 105 over 100 is not beyond 5%
    margin, bound = difference.margin(FALSE_ALARM / tests), value + difference.margin(FALSE_SAME)
    verdict: Verdict = "same" if bound <= limit else "undecided"
    if abs(value) > max(margin, limit):
        verdict = "slower" if value > 0 else "faster"
    ratio, low, high, at_most = (
        math.exp(min(max(log, -700), 700)) for log in (value, value - margin, value + margin, bound)
    )
    return Judged(Estimate(ratio, low, high), at_most, verdict, difference)


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    """A gain hides no loss, and no point at which there may be one."""
    found = set(verdicts)
    in_order: tuple[Verdict, ...] = ("slower", "undecided", "faster", "same")
    return next((verdict for verdict in in_order if verdict in found), "undecided")
