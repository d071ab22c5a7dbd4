"""Points that look contaminated. They are flagged and still count: a cliff looks the same."""

import math
from collections.abc import Sequence

_FACTOR = 2


def suspects(
    sizes: Sequence[float], speeds: Sequence[float], *, of_resources: bool
) -> dict[int, str]:
    """By index, what is odd about it. `sizes` rise."""
    found: dict[int, str] = {}
    if len(sizes) < 3:
        return found
    xs, ys = [math.log(size) for size in sizes], [math.log(speed) for speed in speeds]
    gaps = {}
    for i in range(1, len(sizes) - 1):
        share = (xs[i] - xs[i - 1]) / (xs[i + 1] - xs[i - 1])
        gap = ys[i] - (ys[i - 1] + share * (ys[i + 1] - ys[i - 1]))
        # Slower than its neighbours allow, in speed and in efficiency. A smooth curve bends the
        # other way, and what else runs on a machine makes nothing faster.
        if gap < -math.log(_FACTOR) * 0.75:
            gaps[i] = gap
    for i, gap in gaps.items():
        if gap <= min(gaps.get(i - 1, 0), gaps.get(i + 1, 0)):
            found[i] = f"{math.exp(-gap):.2g} times slower than its neighbours suggest"
    if of_resources:
        last = len(sizes) - 1
        # Waiting for each other, p workers slow down by little more than p.
        fall = ys[last - 1] - ys[last]
        if (
            fall > max(math.log(_FACTOR), xs[last] - xs[last - 1] + math.log(1.25))
            and last - 1 not in found
        ):
            found[last] = f"{math.exp(fall):.2g} times slower than the point before it"
        surplus = (ys[1] - ys[0]) - (xs[1] - xs[0])
        if surplus > math.log(_FACTOR):
            found[0] = f"the next point is {math.exp(surplus):.2g} times better than linear over it"
    return found
