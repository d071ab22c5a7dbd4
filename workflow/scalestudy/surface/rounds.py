"""The next round of runs within a budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from scalestudy.model.search import Array
from scalestudy.surface.points import Indices
from scalestudy.surface.regression import Points, Runs, Surface

Stop = Literal["precise", "spent", "complete", "too_small"]


@dataclass(frozen=True)
class Grid:
    candidates: Points
    ideal_power: float | None
    measured: Runs
    lasted: Runs | None
    rates: Array
    runs_left: Indices
    first_run_factor: float = 1


@dataclass(frozen=True)
class Choice:
    grid: int
    candidate: int
    seconds: float | None
    most_seconds: float | None


@dataclass(frozen=True)
class Round:
    choices: list[Choice]
    stop: Stop | None = None
    needed_hours: float | None = None


def precision(grids: Sequence[Grid]) -> float | None:
    widths = []
    for grid in grids:
        if not len(grid.measured):
            return None
        surface = Surface(grid.measured, grid.ideal_power)
        if not surface.is_determined(grid.candidates).all():
            return None
        band = surface.at(grid.candidates)
        widths.append((band.high - band.low) / (2 * band.middle))
    return float(np.concatenate(widths).mean())


def next_round(
    grids: Sequence[Grid],
    *,
    budget: float,
    spent: float,
    within: float | None,
    seed: int,
    rounds_left: int | None = None,
) -> Round:
    if not any(grid.runs_left.any() for grid in grids):
        return Round([], "complete")
    reached, left = precision(grids), budget - spent
    if within is not None and reached is not None and reached <= within:
        return Round([], "precise")
    firsts, offers = [], []
    for number, grid in enumerate(grids):
        lasted, open_ = grid.measured if grid.lasted is None else grid.lasted, grid.runs_left > 0
        if not open_.any():
            continue
        if not len(lasted):
            sizes = np.where(open_, grid.candidates.logs.sum(axis=1), np.inf)
            firsts.append(Choice(number, int(sizes.argmin()), None, None))
            continue
        band = Surface(lasted, grid.ideal_power).at(grid.candidates)
        is_new = grid.candidates.find_in(grid.measured.points) < 0
        most = 1.3 * band.high
        hours = most * grid.rates * np.where(is_new, grid.first_run_factor, 1)
        for i in np.flatnonzero(open_):
            choice = Choice(number, int(i), float(band.middle[i]), float(most[i]))
            offers.append((not is_new[i], float(hours[i]), choice))
    if firsts and left > 0:
        return Round(firsts)
    offers.sort(key=lambda offer: offer[:2])
    allowance, choices = min(left, 0.2 * budget + 2 * spent), []
    for _, cost, choice in offers:
        if cost <= (allowance if choices else left) and len(choices) < 100:
            choices.append(choice)
            allowance -= cost
    if reached is None and not choices:
        return Round([], "too_small", spent + sum(offer[1] for offer in offers[:5]))
    if not choices or (reached is not None and left < 0.05 * budget):
        return Round([], "spent")
    return Round(choices)
