"""Forecasts of published scaling tables, beside Extra-P; and the choice of their constants."""

import csv
import itertools
import math
import os
import time
from collections import defaultdict
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from scalestudy.model.scaling import KINDS, WEAK, Scaling
from scalestudy.model.search import Array
from scalestudy.topics.forecast.account import Account
from scalestudy.topics.forecast.blend import CONSTANTS, Constants
from scalestudy.topics.forecast.noise import Noise
from scalestudy.topics.regions import extrap_bridge

DEVELOPMENT = "forecast"  # the tables with which the method and its constants were chosen
FILES = (DEVELOPMENT, "more_forecasts")
RESAMPLES = 10_000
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
    file: str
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

    @cached_property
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


def read_families(path: Path) -> dict[str, str]:
    """The source repository of each table."""
    with path.open() as file:
        return {row["table"]: row["source"].partition(":")[0] for row in csv.DictReader(file)}


def read_costs(path: Path) -> dict[tuple[str, Scaling], list[tuple[float, float]]]:
    """The sizes and costs of each table."""
    tables: dict[tuple[str, Scaling], list[tuple[float, float]]] = defaultdict(list)
    with path.open() as file:
        for row in csv.DictReader(file):
            size, value, is_weak = (
                float(row["count"]),
                float(row["value"]),
                row["scaling"] == "weak",
            )
            cost = size / value if row["kind"] == "throughput" else value * (1 if is_weak else size)
            tables[row["table"], "weak" if is_weak else "strong"].append((size, cost))
    return tables


def read_cases(folder: Path) -> tuple[list[Case], list[Case]]:
    """One a table; and one for every split of it, with what lies up to 8 times beyond."""
    standard, splits = [], []
    for file in FILES:
        families = read_families(folder / f"{file}_sources.csv")
        for (name, scaling), points in read_costs(folder / f"{file}.csv").items():
            sizes, costs = np.array(sorted(points)).T
            origin = name, families[name], file
            for known in range(3, len(sizes)):
                noise = Noise(np.zeros(known))
                account = Account(KINDS[scaling], sizes[:known], costs[:known], noise)
                near = sizes <= 8 * sizes[known - 1]
                splits.append(Case(*origin, account, sizes[near], costs[near], known))
                if known == max(4, math.ceil(0.6 * len(sizes))):
                    standard.append(Case(*origin, account, sizes, costs, known))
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
    peer = np.array([case.peer_error for case in cases])
    return {
        "error": np.median(error),
        "Extra-P's error": np.median(peer),
        "ratio": np.median(error) / np.median(peer),
        "ratio of means": error.mean() / peer.mean(),
        "share won": float(np.mean(error < peer)),
        "coverage": coverage.mean(),
        "width": np.median(width),
        "width where efficient": np.median(width[[case.is_efficient for case in cases]]),
    }


def bootstrap(cases: list[Case], constants: dict[str, Constants]) -> dict[str, Array]:
    """90% intervals. Whole families are drawn, since the tables of one resemble each other."""
    error, coverage, _ = np.array([case.score(constants[case.family]) for case in cases]).T
    peer = np.array([case.peer_error for case in cases])
    families = np.array([case.family for case in cases])
    members = [np.flatnonzero(families == family) for family in np.unique(families)]
    draws = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
    samples = [np.concatenate([members[family] for family in draw]) for draw in draws]
    found = {
        "ratio": [np.median(error[drawn]) / np.median(peer[drawn]) for drawn in samples],
        "ratio of means": [error[drawn].mean() / peer[drawn].mean() for drawn in samples],
        "coverage": [coverage[drawn].mean() for drawn in samples],
    }
    return {name: np.percentile(values, [5, 95]) for name, values in found.items()}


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
    development = [case for case in splits if case.file == DEVELOPMENT]
    development_scores = scores[:, [case.file == DEVELOPMENT for case in splits]]
    families = {case.family for case in standard}
    print(f"{len(standard)} tables in {len(families)} families; {len(splits)} splits")
    print(
        f"Shipped: {astuple(CONSTANTS)};",
        f"chosen on the development tables: {astuple(choose(development_scores, development))};",
        f"on all: {astuple(choose(scores, splits))}",
    )
    left_out = {family: choose(development_scores, development, family) for family in families}
    choices = {
        "shipped constants": dict.fromkeys(families, CONSTANTS),
        "chosen on the other development families": left_out,
        "chosen on all other families": {
            family: choose(scores, splits, family) for family in families
        },
    }
    for name, cases in {
        "Standard split": standard,
        "Standard split, new tables": [case for case in standard if case.file != DEVELOPMENT],
        "Every split from 4 points": [case for case in splits if case.known > 3],
        "From 3 points": [case for case in splits if case.known == 3],
    }.items():
        print(name)
        for choice, constants in choices.items():
            found = figures(cases, constants)
            print(f"  {choice}:", ", ".join(f"{k} {v:.3f}" for k, v in found.items()))
    print("Standard split, chosen on the other development families: 90% intervals")
    for name, (low, high) in bootstrap(standard, left_out).items():
        print(f"  {name} {low:.3f} to {high:.3f}")
    print(f"1,000 series of 6 points: {speed():.1f} s")


if __name__ == "__main__":
    main()
