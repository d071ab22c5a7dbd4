"""Which runs of a plan go ahead now, and with what time limits, so that they cannot overspend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scalestudy.surface.design import Pick
from scalestudy.surface.grid import Survey

MOST_RUNS = 100  # in a round, since each is a job
# A first step in some direction may take any time at all. Where the budget has no room for that,
# an essential run still goes ahead if it may take this many times longer than expected.
ROOM, ROOM_IF_ALONE = 4, 2


@dataclass(frozen=True)
class Release:
    pick: Pick
    most_hours: float
    most_seconds: float


def essential(surveys: Sequence[Survey], picks: Sequence[Pick], left: float) -> list[Release]:
    """As many of these first runs as fit, in order."""
    if not picks or left <= 0:
        return []
    expected, most = np.array([surveys[p.survey].hours(p.candidate, True) for p in picks]).T
    least = np.minimum(most, ROOM * expected)
    count = min(int((np.cumsum(least) <= left).sum()), MOST_RUNS)
    if count == 0 and min(most[0], ROOM_IF_ALONE * expected[0]) <= left:
        count, least[0] = 1, 0
    least, most = least[:count], most[:count]
    if most.sum() <= left:
        shares = np.ones(count)
    else:
        # By the root of what each lacks, so that one wild limit does not take it all.
        spare = (left - least.sum()) * np.sqrt(most - least) / np.sqrt(most - least).sum()
        shares = np.divide(least + spare, most, out=np.ones(count), where=least + spare < most)
    return [
        Release(pick, float(share * hours), share * surveys[pick.survey].most(pick.candidate))
        for pick, share, hours in zip(picks, shares.tolist(), most, strict=False)
    ]


def further(
    surveys: Sequence[Survey],
    released: Sequence[Release],
    picks: Sequence[Pick],
    allowance: float,
    left: float,
) -> list[Release]:
    """Those that fit the allowance, after `released`. A lone run need only fit what is left."""
    chosen = list(released)
    begun = {(run.pick.survey, run.pick.candidate) for run in chosen}
    held = sum(run.most_hours for run in chosen)
    allowance = min(held + allowance, left)
    for pick in picks:
        survey, point = surveys[pick.survey], (pick.survey, pick.candidate)
        is_first = survey.counts[pick.candidate] == 0 and point not in begun
        most = survey.hours(pick.candidate, is_first)[1]
        if len(chosen) < MOST_RUNS and held + most <= (allowance if chosen else left):
            chosen.append(Release(pick, most, survey.most(pick.candidate)))
            begun.add(point)
            held += most
    return chosen[len(released) :]
