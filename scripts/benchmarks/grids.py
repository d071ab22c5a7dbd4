"""The model in several parameters on published grids, beside Extra-P; and its constants' choice."""

import csv
import itertools
import os
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scalestudy.model.search import Array, basis
from scalestudy.surface.kernels import CONSTANTS, Constants
from scalestudy.surface.points import Band, Indices, Mask, Points, Runs
from scalestudy.surface.regression import Surface
from scalestudy.surface.rounds import Grid, next_round
from scalestudy.topics.regions import extrap_bridge

SHAPES = [
    Constants(*values, stretch=1)
    for values in itertools.product((1, 2, 4), (0.03, 0.06, 0.12), (0, 0.25))
]
STRETCHES = (1, 1.1, 1.2, 1.3, 1.4, 1.5)
SEEDS = range(5)
SHARE, ROUNDS, RUNS_A_POINT = 0.3, 8, 10


@dataclass(frozen=True)
class Published:
    name: str
    family: str
    ideal_power: float
    points: Points
    times: list[Array]  # of each point

    @property
    def truth(self) -> Array:
        return np.array([times.mean() for times in self.times])

    @property
    def replicas(self) -> Array:
        return self.points.values[:, 0]

    def runs(self, is_known: Mask) -> Runs:
        rows = np.repeat(np.arange(len(self.times)), [len(times) for times in self.times])
        return Runs(self.points[rows], np.concatenate(self.times))[is_known[rows]]

    def all_but_largest(self) -> Mask:
        return np.asarray((self.points.values < self.points.values.max(axis=0)).all(axis=1))

    def cheapest(self) -> Mask:
        costs = self.replicas * self.truth
        order = np.argsort(costs, kind="stable")
        return np.isin(np.arange(len(costs)), order[np.cumsum(costs[order]) <= SHARE * costs.sum()])

    def peer(self, is_known: Mask, times: Array) -> Array:
        """Extra-P's times at all points; it models cost under strong scaling."""
        values, factor = self.points.values, self.replicas**-self.ideal_power
        terms = extrap_bridge.fit_several(values[is_known], (times * factor)[is_known], fast=False)
        total = np.zeros(len(values))
        for coefficient, factors in terms:
            parts = [basis([term], values[:, column])[0] for column, term in factors.items()]
            total += coefficient * np.prod(parts, axis=0)
        return np.asarray(total / factor)


def read_grids(folder: Path) -> list[Published]:
    grids = []
    with (folder / "index.csv").open() as index:
        for row in csv.DictReader(index):
            table = np.loadtxt(folder / f"{row['grid']}.csv", delimiter=",", skiprows=1)
            values, point = np.unique(table[:, :-1], axis=0, return_inverse=True)
            times = [table[point == i, -1] for i in range(len(values))]
            power = -1 if row["scaling"] == "strong" else 0
            grids.append(Published(row["grid"], row["source"], power, Points(values), times))
    return grids


def error(predicted: Array, measured: Array) -> float:
    return float(np.mean(2 * abs(predicted - measured) / (abs(predicted) + measured)))


def score(band: Band, truth: Array) -> Array:
    """Error, coverage, width, and the interval score (Gneiting and Raftery, 2007) of the logs."""
    misses = np.log(np.maximum(band.low / truth, truth / band.high).clip(1))
    widths = band.high / band.low
    interval_score = np.mean(np.log(widths) + 2 / 0.1 * misses)
    return np.array(
        [error(band.middle, truth), np.mean(misses == 0), np.median(widths), interval_score]
    )


def forecast(grid: Published, is_known: Mask, constants: Constants) -> Array:
    surface = Surface(grid.runs(is_known), grid.ideal_power, constants)
    return score(surface.at(grid.points[~is_known]), grid.truth[~is_known])


class Chooser:
    """Chooses constants on two splits of each grid, neither of which depends on the planner."""

    def __init__(self, grids: list[Published]) -> None:
        self.grids = grids
        self.scores: dict[Constants, Array] = {}

    def mean(self, constants: Constants, left_out: str | None) -> Array:
        """A row a split. Each family counts alike."""
        if constants not in self.scores:
            self.scores[constants] = np.array(
                [
                    [forecast(grid, split(grid), constants) for grid in self.grids]
                    for split in (Published.all_but_largest, Published.cheapest)
                ]
            )
        families = [grid.family for grid in self.grids]
        weights = [(family != left_out) / families.count(family) for family in families]
        return np.asarray(np.average(self.scores[constants], axis=1, weights=weights))

    def choose(self, left_out: str | None = None) -> Constants:
        """The best interval score; then the narrowest intervals that cover 90% in both splits."""
        best = min(SHAPES, key=lambda shape: self.mean(shape, left_out)[:, 3].mean())
        options = [replace(best, stretch=stretch) for stretch in STRETCHES]
        covering = (one for one in options if self.mean(one, left_out)[:, 1].min() >= 0.9)
        return next(covering, options[-1])


def study(
    grid: Published, constants: Constants, seed: int, most: int
) -> tuple[Indices, Array, list[bool]]:
    """The points and times of the runs that are given; and whether each passed its limit."""
    random, count = np.random.default_rng(seed), len(grid.points)
    budget = float(SHARE * grid.replicas @ grid.truth)
    rows, times, passed = np.zeros(1, np.intp), random.choice(grid.times[0], 1), []
    for _ in range(ROUNDS - 1):  # the first run counts as a round
        runs, left = Runs(grid.points[rows], times), most - np.bincount(rows, minlength=count)
        asked = next_round(
            [Grid(grid.points, grid.ideal_power, runs, None, grid.replicas, left)],
            budget=budget,
            spent=grid.replicas[rows] @ times,
            within=None,
            seed=seed,
            constants=constants,
        )
        if asked.stop:
            break
        for choice in asked.choices:
            taken = random.choice(grid.times[choice.candidate])
            passed.append(bool(taken > choice.most_seconds))
            if grid.replicas[rows] @ times + grid.replicas[choice.candidate] * taken > budget:
                return rows, times, passed
            rows, times = np.append(rows, choice.candidate), np.append(times, taken)
    return rows, times, passed


def under_budget(
    grid: Published, constants: Constants, seed: int, most: int, *, with_peer: bool
) -> dict[str, float]:
    rows, times, passed = study(grid, constants, seed, most)
    counts, truth = np.bincount(rows, minlength=len(grid.points)), grid.truth
    means, is_run = np.bincount(rows, times, len(counts)) / np.maximum(counts, 1), counts > 0
    surface = Surface(Runs(grid.points[rows], times), grid.ideal_power, constants)
    estimates = surface.at(grid.points).middle
    of_estimates, coverage, width, _ = score(surface.at(grid.points[~is_run]), truth[~is_run])
    found = {
        "error": error(np.where(is_run, means, estimates), truth),
        "error where not run": of_estimates,
        "width": width,
        "coverage": coverage,
        "points run": is_run.mean(),
        "spent": grid.replicas[rows] @ times / (SHARE * grid.replicas @ truth),
        "runs past their limit": np.mean(passed),
    }
    if with_peer:
        found["Extra-P's error"] = error(np.where(is_run, means, grid.peer(is_run, means)), truth)
    return found


def budget_figures(
    grids: list[Published], constants: dict[str, Constants], most: int, *, with_peer: bool = False
) -> dict[str, float]:
    """Errors and widths are medians over grids, and the rest means; all are means over seeds."""
    by_seed = defaultdict(list)
    for seed in SEEDS:
        found = [
            under_budget(g, constants[g.family], seed, most, with_peer=with_peer) for g in grids
        ]
        for name in found[0]:
            values = np.array([one[name] for one in found])
            by_seed[name].append(
                np.median(values) if "error" in name or name == "width" else values.mean()
            )
    figures = {name: float(np.mean(values)) for name, values in by_seed.items()}
    return figures | {"best seed": min(by_seed["error"]), "worst seed": max(by_seed["error"])}


def several_figures(grids: list[Published], constants: dict[str, Constants]) -> dict[str, float]:
    flat = [(grid, grid.all_but_largest()) for grid in grids if grid.points.values.shape[1] == 2]
    errors, coverage, width, _ = np.array([forecast(g, k, constants[g.family]) for g, k in flat]).T
    peer = np.array([error(g.peer(k, g.truth)[~k], g.truth[~k]) for g, k in flat])
    return {
        "error": errors.mean(),
        "Extra-P's error": peer.mean(),
        "ratio": errors.mean() / peer.mean(),
        "share won": (errors < peer).mean(),
        "coverage": coverage.mean(),
        "width": np.median(width),
    }


def speed(*sides: int) -> float:
    """A round among 10,000 candidates, after 500 runs, with a precision that is out of reach."""
    values = np.array(list(itertools.product(*(range(1, side + 1) for side in sides))), float)
    counts, random = values[:, 0], np.random.default_rng(0)
    times = 0.5 + values[:, 1:].prod(axis=1) * (0.05 + 0.95 / counts)
    points, rows = Points(values, np.ceil(counts / 8)), random.integers(len(values), size=500)
    runs = Runs(points[rows], times[rows] * random.lognormal(0, 0.03, len(rows)))
    lasted, left = Runs(runs.points, runs.times + 3), np.full(len(values), RUNS_A_POINT)
    spent, start = counts[rows] @ lasted.times, time.process_time()
    grid = Grid(points, -1, runs, lasted, counts, left)
    next_round([grid], budget=3 * spent, spent=spent, within=0.001, seed=0)
    return time.process_time() - start


def show(title: str, figures: dict[str, float]) -> None:
    print(f"{title}:", ", ".join(f"{k} {v:.3f}" for k, v in figures.items()), flush=True)


def main() -> None:
    grids = read_grids(Path(os.environ["SCALESTUDY_PUBLIC_DATA"], "grids"))
    chooser, families = Chooser(grids), sorted({grid.family for grid in grids})
    print(f"{len(grids)} grids in {len(families)} families; {len(SEEDS)} seeds")
    print(f"Shipped: {CONSTANTS}\nChosen on all: {chooser.choose()}")
    shipped = dict.fromkeys(families, CONSTANTS)
    left_out = {family: chooser.choose(family) for family in families}
    for family, constants in left_out.items():
        print(f"Without {family}: {constants}")
    for name, choice in {"shipped constants": shipped, "each family left out": left_out}.items():
        show(f"Several parameters, {name}", several_figures(grids, choice))
        show(f"Under a budget, {name}", budget_figures(grids, choice, RUNS_A_POINT, with_peer=True))
    show("At most 3 runs a point, each family left out", budget_figures(grids, left_out, 3))
    print(f"A round among 10,000 candidates: {max(speed(100, 100), speed(10, 10, 10, 10)):.1f} s")


if __name__ == "__main__":
    main()
