"""Studies whose laws are known. Nothing here comes from the package."""

import csv
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

SHAPES = [
    *("near_ideal", "serial_part", "growing_cost", "cliff"),
    *("plateau", "peak", "dip", "superlinear"),
]
LEAST_EFFICIENCY = 0.7
RUNS = 1000  # of the baseline's problem; its throughput counts the same
Function = Callable[[float], float]


@dataclass(frozen=True)
class Law:
    shape: str
    efficiency: Function  # against one resource
    serial: float | None = None


def plant(shape: str, sizes: list[int], is_weak: bool, random: Random) -> Law:
    """Each loses or gains enough to matter within `sizes`, which double."""
    first, last, inner = sizes[0], sizes[-1], random.choice(sizes[1:-2])

    def costing(term: Function, low: float, high: float) -> tuple[Function, float]:
        """With the coefficient that leaves an efficiency between `low` and `high` at the end."""
        wanted = 1 / random.uniform(low, high)
        room = term(last) - wanted * term(first)
        factor = (wanted - 1) / room if room > 0 else 1
        return lambda p: 1 / (1 + factor * term(p)), factor

    if shape == "near_ideal":
        return Law(shape, costing(lambda p: p - 1, 0.94, 1)[0])
    if shape == "serial_part" and is_weak:
        serial = random.uniform(0.3, 0.7) if first == 1 else random.uniform(0.65, 0.85)
        return Law(shape, lambda p: (serial + (1 - serial) * p) / p, serial)
    if shape == "serial_part":
        return Law(shape, *costing(lambda p: p - 1, 0.15, 0.65))
    if shape == "growing_cost":
        terms: list[Function] = [math.log2, lambda p: p**0.7 - 1, lambda p: p - 1]
        if not is_weak:
            terms = [lambda p: p * math.log2(p), lambda p: p**1.5 - p, lambda p: p * (p - 1)]
        return Law(shape, costing(random.choice([*terms, lambda p: p**0.5 - 1]), 0.35, 0.65)[0])
    if shape == "peak":
        top, contention = inner * random.uniform(0.9, 1.3), random.uniform(0, 0.02)
        coherency = (1 - contention) / top**2
        return Law(shape, lambda p: 1 / (1 + (contention + coherency * p) * (p - 1)))
    if shape == "plateau":
        knee = inner * random.choice([1, 1, random.uniform(1, 2)])
        return Law(shape, lambda p: min(1, knee / p))
    if shape == "superlinear":
        gain = random.uniform(1.3, 2)
        if random.random() < 0.5:
            return Law(shape, lambda p: gain if p > inner else 1)
        return Law(shape, lambda p: gain ** math.log(min(p, last) / first, last / first))
    slight, depth = costing(lambda p: p - 1, 0.9, 1)[0], random.uniform(0.35, 0.7)
    if shape == "cliff":
        edge = random.choice(sizes[1:-1])
        return Law(shape, lambda p: slight(p) * (depth if p > edge else 1))
    end = inner * random.choice([1, 2])
    return Law(shape, lambda p: slight(p) * (depth if inner <= p <= end else 1))


@dataclass(frozen=True)
class Study:
    sizes: list[int]
    is_weak: bool
    is_rate: bool
    laws: dict[str, Law]  # by the series' name, which is empty if there is but one
    levels: dict[str, float]  # the baseline's problems that one resource solves in a second
    has_listed_sizes: bool  # else every whole number is a candidate
    deadline_s: int | None

    @property
    def doublings(self) -> list[int]:
        return [*self.sizes, 2 * self.sizes[-1], 4 * self.sizes[-1]]

    def speed(self, name: str, size: float) -> float:
        return self.levels[name] * size * self.laws[name].efficiency(size)

    def speedup(self, name: str, size: float) -> float:
        return self.speed(name, size) / self.speed(name, self.sizes[0])

    def efficiency(self, name: str, size: float) -> float:
        return self.speedup(name, size) * self.sizes[0] / size

    def value(self, name: str, size: float) -> float:
        if self.is_rate:
            return self.speed(name, size)
        return (size / self.sizes[0] if self.is_weak else 1) / self.speed(name, size)

    def seconds(self, name: str, size: float) -> float:
        return RUNS / self.speed(name, size)

    def best(self, sizes: list[float]) -> tuple[str, float] | None:
        every = [(name, size) for name in self.laws for size in sizes]
        if self.deadline_s:
            in_time = [own for own in every if self.seconds(*own) <= self.deadline_s]
            return min(
                in_time, key=lambda o: (round(o[1] * self.seconds(*o), 6), o[1]), default=None
            )
        efficient = [own for own in every if self.efficiency(*own) >= LEAST_EFFICIENCY]
        return min(efficient, key=lambda own: (-round(self.speed(*own), 9), own[1]))

    def write(self, file: Path, noise: float, random: Random) -> dict[str, Any]:
        """The table, with three repetitions if there is noise. Gives the study's config."""
        rows = [
            (name, size, self.value(name, size) * random.lognormvariate(0, noise))
            for name in self.laws
            for size in self.sizes
            for _ in range(3 if noise else 1)
        ]
        with file.open("w", newline="") as out:
            csv.writer(out).writerows([("code", "cores", "y"), *rows])
        asked: dict[str, Any] = {"work": RUNS}
        asked |= {"sizes": self.doublings} if self.has_listed_sizes else {}
        asked |= {"deadline": f"{self.deadline_s}s"} if self.deadline_s else {}
        kind, unit = ("throughput", "jobs/s") if self.is_rate else ("time", "s")
        return {
            "table": str(file),
            "scale": "cores",
            "scaling": "weak" if self.is_weak else "strong",
            "series": ["code"] if len(self.laws) > 1 else [],
            "metric": {"kind": kind, "unit": unit, "column": "y"},
            "predict": [2 * self.sizes[-1]],
            "forecast": asked,
        }


def studies(count: int, seed: int) -> list[Study]:
    """Each shape in turn, strong and weak, as times and as rates."""
    random, found = Random(seed), []
    for number in range(count):
        first = random.choice([1, 1, 1, 2, 4])
        sizes = [first * 2**power for power in range(random.randint(5, 8))]
        is_weak, is_rate = bool(number // 8 % 2), bool(number // 16 % 2)
        shapes = {"": SHAPES[number % 8]}
        if random.random() < 0.3:
            others = random.choices(SHAPES, k=random.randint(1, 2))
            shapes = dict(zip(("alpha", "beta", "gamma"), [shapes[""], *others], strict=False))
        laws = {name: plant(shape, sizes, is_weak, random) for name, shape in shapes.items()}
        levels = {name: 0.01 * 3 ** random.random() for name in laws}
        study = Study(sizes, is_weak, is_rate, laws, levels, random.random() < 0.6, None)
        if random.random() < 0.3:
            seconds = study.seconds(next(iter(laws)), random.choice(sizes))
            study = replace(study, deadline_s=round(seconds * random.uniform(0.8, 1.6)))
        found.append(study)
    return found
