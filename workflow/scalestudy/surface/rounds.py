"""The next round of runs within a budget.

Each call plans all the hours that are left, and lets a part of that plan go ahead. It keeps no
state: how large a part follows from the share of the budget that is spent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from scalestudy.surface.design import SHARE_WITHIN, Pick, plan
from scalestudy.surface.grid import Grid, Survey
from scalestudy.surface.kernels import CONSTANTS, Constants
from scalestudy.surface.release import MOST_RUNS, ROOM, ROOM_IF_ALONE, Release, essential, further

__all__ = ["Choice", "Grid", "Round", "Stop", "next_round", "precision"]

Stop = Literal["precise", "spent", "complete", "too_small"]

_ROUNDS_PLANNED = 3
# A round may cost this share of the budget at most, plus that multiple of what is spent.
_FIRST_SHARE, _GROWTH = 0.1, 4
_LAST_ROUNDS = 4  # which may take all that is left
# No round is worth its wait for less than this share of the budget, or of the errors.
_LEAST_LEFT, _LEAST_GAIN = 0.04, 0.02
_MARGIN = 0.9  # aim below the precision that is asked for, so as not to creep up on it


@dataclass(frozen=True)
class Choice:
    """One run. Its times are unknown before any run of its grid."""

    grid: int
    candidate: int
    seconds: float | None
    most_seconds: float | None  # its time limit, which about one run in a hundred would pass


@dataclass(frozen=True)
class Round:
    choices: list[Choice]
    stop: Stop | None = None
    needed_hours: float | None = None  # a budget that would probably do, if this is too small


def precision(grids: Sequence[Grid]) -> float | None:
    """The relative half-width of the 90% interval that nine in ten candidates keep within."""
    return _precision([Survey(grid, CONSTANTS) for grid in grids])


def _precision(surveys: Sequence[Survey]) -> float | None:
    if not all(survey.is_determined for survey in surveys):
        return None
    widths = [survey.half_widths() for survey in surveys if survey.matters.any()]
    return float(np.quantile(np.concatenate(widths), SHARE_WITHIN)) if widths else None


def _is_precise(surveys: Sequence[Survey], within: float | None) -> bool:
    if within is None or any(len(survey.known) < survey.points_for_trust for survey in surveys):
        return False
    reached = _precision(surveys)
    return reached is not None and reached <= within


def next_round(
    grids: Sequence[Grid],
    *,
    budget: float,
    spent: float,
    within: float | None,
    seed: int,
    rounds_left: int | None = None,
    constants: Constants = CONSTANTS,
) -> Round:
    """Its runs cannot pass the budget as long as each ends by its `most_seconds`."""
    everything = [Survey(grid, constants) for grid in grids]
    left = (budget - spent) * (1 - 1e-9)  # so that no rounding passes the budget
    numbers = [number for number, survey in enumerate(everything) if survey.is_open.any()]
    surveys = [everything[number] for number in numbers]
    if not surveys:
        return Round([], "complete")
    if not all(survey.is_started for survey in surveys):
        firsts = [
            Choice(number, int(survey.order[survey.smallest()]), None, None)
            for number, survey in zip(numbers, surveys, strict=True)
            if not survey.is_started
        ]
        return Round(firsts) if left > 0 else Round([], "too_small")

    missing = [Pick(n, i) for n, survey in enumerate(surveys) for i in survey.missing()]
    crossings = [Pick(n, i) for n, survey in enumerate(surveys) for i in survey.across_a_node()]
    essentials = missing + [pick for pick in crossings if pick not in missing]
    chosen = essential(surveys, essentials, left)
    if missing:
        hoped = [surveys[pick.survey].hours_with_luck(pick.candidate) for pick in missing]
        if not chosen or sum(hoped) + (ROOM_IF_ALONE - 1) * min(hoped) > left:
            expected = sum(surveys[pick.survey].hours(pick.candidate, True)[0] for pick in missing)
            return Round([], "too_small", spent + ROOM * expected)
    if not chosen and _is_precise(everything, within):
        return Round([], "precise")
    if rounds_left == 0 or (not chosen and left < _LEAST_LEFT * budget):
        return Round([], "spent")

    if len(chosen) >= len(missing):
        picks = _plan(surveys, [run.pick for run in chosen], left, within, seed, rounds_left)
        allowance = _FIRST_SHARE * left if missing else _FIRST_SHARE * budget + _GROWTH * spent
        if allowance >= left or (rounds_left is not None and rounds_left <= _LAST_ROUNDS):
            # The expensive runs go now, while there is room for them to take longer than expected.
            allowance = left
            picks.sort(key=lambda pick: -surveys[pick.survey].hours(pick.candidate, False)[1])
        added = further(surveys, chosen, picks, allowance, left)
        is_dribble = spent > budget / 2 and sum(run.pick.gain for run in added) < _LEAST_GAIN
        if not chosen and (not added or is_dribble):
            return Round([], "spent")
        chosen += added

    chosen.sort(key=lambda run: surveys[run.pick.survey].hours(run.pick.candidate, False)[0])
    return Round([_choice(surveys, numbers, run) for run in chosen])


def _plan(
    surveys: Sequence[Survey],
    settled: Sequence[Pick],
    left: float,
    within: float | None,
    seed: int,
    rounds_left: int | None,
) -> list[Pick]:
    most_runs = MOST_RUNS * min(_ROUNDS_PLANNED, rounds_left or _ROUNDS_PLANNED)
    planned = partial(plan, surveys, settled, left=left, seed=seed)
    if within is not None:
        # If one round can reach the precision, it should do so as cheaply as it can.
        picks, is_reached = planned(MOST_RUNS, least_cost=left * 1e-12, within=_MARGIN * within)
        if is_reached and (picks or settled):
            return picks
    # A place in a round is scarce too, so no run counts as cheaper than its share of the hours.
    return planned(most_runs, least_cost=left / most_runs, within=None)[0]


def _choice(surveys: Sequence[Survey], numbers: Sequence[int], run: Release) -> Choice:
    survey, candidate = surveys[run.pick.survey], run.pick.candidate
    seconds = float(survey.durations[0][candidate])
    return Choice(numbers[run.pick.survey], int(survey.order[candidate]), seconds, run.most_seconds)
