"""Forecasts of published scaling tables, beside Extra-P; and the choice of their constants."""

import csv
import itertools
import math
import os
import statistics
import time
from collections import defaultdict
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from scalestudy.model.scaling import KINDS, WEAK, Scaling
from scalestudy.model.search import Array
from scalestudy.topics.forecast.account import Account
from scalestudy.topics.forecast.blend import CONSTANTS, Constants
from scalestudy.topics.forecast.noise import Noise
from scalestudy.topics.regions import extrap_bridge

GRID = [
    Constants(*values)
    for values in itertools.product(
        (0.08, 0.12, 0.16, 0.2, 0.24), (0.02, 0.04, 0.08), (0.25, 0.5, 0.75, 1)
    )
]


@dataclass(frozen=True)
class Case:
    """A table's smallest points, and the rest held back."""

    table: str
    family: str
    account: Account
    sizes: Array
    costs: Array
    known: int

    @property
    def is_efficient(self) -> bool:
        return bool(self.costs[0] / self.costs[self.known - 1] > 0.9)

    def error(self, predicted: Array) -> float:
        measured = self.costs[self.known :]
        return float(np.mean(2 * abs(predicted - measured) / (abs(predicted) + measured)))

    def peer_error(self) -> float:
        fits = extrap_bridge.fit(self.sizes[: self.known], self.costs[None, : self.known])
        return self.error(fits.at(self.sizes[self.known :])[0])

    def score(self, constants: Constants) -> tuple[float, float, float]:
        """Error, coverage and width."""
        costs, measured = (
            self.account.at(self.sizes[self.known :], constants),
            self.costs[self.known :],
        )
        inside = (costs.low <= measured) & (measured <= costs.high)
        return self.error(costs.middle), inside.mean(), float(np.median(costs.high / costs.low))


def read_cases(folder: Path) -> tuple[list[Case], list[Case]]:
    """One a table; and one for every split of it, with what lies up to 8 times beyond."""
    with (folder / "forecast_sources.csv").open() as file:
        families = {row["table"]: row["source"].partition(":")[0] for row in csv.DictReader(file)}
    tables: dict[tuple[str, Scaling], list[tuple[float, float]]] = defaultdict(list)
    with (folder / "forecast.csv").open() as file:
        for row in csv.DictReader(file):
            size, value, is_weak = (
                float(row["count"]),
                float(row["value"]),
                row["scaling"] == "weak",
            )
            cost = size / value if row["kind"] == "throughput" else value * (1 if is_weak else size)
            tables[row["table"], "weak" if is_weak else "strong"].append((size, cost))
    standard, splits = [], []
    for (name, scaling), points in tables.items():
        sizes, costs = np.array(sorted(points)).T
        for known in range(3, len(sizes)):
            account = Account(KINDS[scaling], sizes[:known], costs[:known], Noise(np.zeros(known)))
            near = sizes <= 8 * sizes[known - 1]
            splits.append(Case(name, families[name], account, sizes[near], costs[near], known))
            if known == max(4, math.ceil(0.6 * len(sizes))):
                standard.append(Case(name, families[name], account, sizes, costs, known))
    return standard, splits


def choose(scores: Array, cases: list[Case], left_out: str | None = None) -> Constants:
    """The narrowest intervals that cover 90%, each table counting alike."""
    counts = {case.table: sum(other.table == case.table for other in cases) for case in cases}
    weights = [(case.family != left_out) / counts[case.table] for case in cases]
    coverage = np.average(scores[..., 1], axis=1, weights=weights)
    width = np.average(np.log(scores[..., 2]), axis=1, weights=weights)
    return GRID[min(range(len(GRID)), key=lambda i: (max(0.9 - coverage[i], 0), width[i]))]


def figures(cases: list[Case], constants: dict[str, Constants]) -> dict[str, float]:
    error, coverage, width = np.array([case.score(constants[case.family]) for case in cases]).T
    peer = statistics.median(case.peer_error() for case in cases)
    return {
        "error": np.median(error),
        "Extra-P's error": peer,
        "ratio": np.median(error) / peer,
        "coverage": coverage.mean(),
        "width": np.median(width),
        "width where efficient": np.median(width[[case.is_efficient for case in cases]]),
    }


def speed() -> float:
    sizes, random = 2.0 ** np.arange(6), np.random.default_rng(0)
    start = time.process_time()
    for serial in random.uniform(0, 0.2, 1000):
        costs = (1 + serial * (sizes - 1)) * random.lognormal(0, 0.03, len(sizes))
        Account(WEAK, sizes, costs, Noise(np.zeros(len(sizes)))).at(np.array([64.0, 128.0]))
    return time.process_time() - start


def main() -> None:
    standard, splits = read_cases(Path(os.environ["SCALESTUDY_PUBLIC_DATA"], "tables"))
    scores = np.array([[case.score(constants) for case in splits] for constants in GRID])
    families = {case.family for case in standard}
    print(f"{len(standard)} tables in {len(families)} families; {len(splits)} splits")
    print(f"Shipped: {astuple(CONSTANTS)}; chosen on all: {astuple(choose(scores, splits))}")
    choices = {
        "shipped constants": dict.fromkeys(families, CONSTANTS),
        "each family left out": {family: choose(scores, splits, family) for family in families},
    }
    for name, cases in {
        "Standard split": standard,
        "Every split from 4 points": [case for case in splits if case.known > 3],
        "From 3 points": [case for case in splits if case.known == 3],
    }.items():
        for choice, constants in choices.items():
            found = figures(cases, constants)
            print(f"{name}, {choice}:", ", ".join(f"{k} {v:.3f}" for k, v in found.items()))
    print(f"1,000 series of 6 points: {speed():.1f} s")


if __name__ == "__main__":
    main()
