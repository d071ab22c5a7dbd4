"""How far the points of a series may be off, judged by all its repetitions together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which loads its slow parts only when they are used

from scalestudy.model.search import Array
from scalestudy.topics.scaling.rows import ScalingRow

# A point's own scatter rests on few runs, so the series' counts as this many more.
_BORROWED_RUNS = 6
Z_90 = 1.645  # the standard errors on each side of a 90% interval
_CLEAR = 2.5  # standard errors; many pairs of points are compared


@dataclass(frozen=True)
class Noise:
    errors: Array  # of the logarithms of the points' means; 0 where no point was repeated
    freedom: int = 0

    @staticmethod
    def of(rows: Sequence[ScalingRow]) -> "Noise":
        runs = np.array([row.repetitions for row in rows])
        if not (freedom := int((runs - 1).sum())):
            return Noise(np.zeros(len(rows)))
        variances = np.array([_standard_error(row) ** 2 for row in rows]) * runs
        pooled = variances @ (runs - 1) / freedom
        shrunk = (_BORROWED_RUNS * pooled + (runs - 1) * variances) / (_BORROWED_RUNS + runs - 1)
        return Noise(np.sqrt(shrunk / runs), freedom)

    def of_points(self, kept: Sequence[int]) -> "Noise":
        return Noise(self.errors[list(kept)], self.freedom)

    def margin(self, one: int, other: int, errors: float = _CLEAR) -> float:
        """The log ratio of two points that noise may explain, widened as Student's t demands."""
        if not self.freedom:
            return 0
        factor = float(scipy.special.stdtrit(self.freedom, scipy.special.ndtr(errors)))
        return factor * math.hypot(self.errors[one], self.errors[other])


def half_width(row: ScalingRow) -> float:
    """Of a point's own 90% interval, on the logarithm."""
    return _standard_error(row) and _standard_error(row) * float(
        scipy.special.stdtrit(row.repetitions - 1, 0.95)
    )


def _standard_error(row: ScalingRow) -> float:
    """Of the logarithm, from the 95% interval."""
    if row.value.low is None or row.value.high is None:
        return 0
    half_width = math.log(row.value.high / row.value.low) / 2
    return half_width / float(scipy.special.stdtrit(row.repetitions - 1, 0.975))
