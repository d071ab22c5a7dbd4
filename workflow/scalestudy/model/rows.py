"""What the rows of all tables are made of. Each topic declares its own in its rows.py."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated

Series = tuple[str, ...]  # the values that a series' points share, in the order of Outline.series
Size = Annotated[float, ".15g"]  # a value of the scaled parameter, written as 64 and not as 64.0


class Point(Mapping[str, str]):
    """One combination of parameters, as text by name. Outline.point makes it."""

    def __init__(self, parameters: Mapping[str, str], series: Series, scaled: str) -> None:
        self._parameters = parameters
        self.series = series
        self.scaled = scaled  # the scaled parameter's value; empty in a row about a whole series

    @property
    def size(self) -> float:
        return float(self.scaled)

    def __getitem__(self, name: str) -> str:
        return self._parameters[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __hash__(self) -> int:
        return hash(frozenset(self._parameters.items()))

    def __eq__(self, other: object) -> bool:
        return self._parameters == (other._parameters if isinstance(other, Point) else other)

    def __repr__(self) -> str:
        return f"Point({self._parameters})"


@dataclass(frozen=True)
class Estimate:
    """A value, with the ends of its interval where it has one."""

    value: float
    low: float | None = None
    high: float | None = None

    def times(self, factor: float) -> "Estimate":
        if self.low is None or self.high is None:
            return Estimate(self.value * factor)
        return Estimate(self.value * factor, self.low * factor, self.high * factor)

    def inverted(self) -> "Estimate":
        if self.low is None or self.high is None:
            return Estimate(1 / self.value)
        return Estimate(1 / self.value, 1 / self.high, 1 / self.low)


@dataclass(frozen=True, kw_only=True)
class Row:
    """Its fields are its table's columns. None is unknown."""

    point: Point


@dataclass(frozen=True, kw_only=True)
class Compared(Row):
    """A point's repetitions taken together, and set against its series' baseline."""

    repetitions: int
    value: Estimate
    unit: str
    baseline: str | None = None  # as Point.scaled
    baseline_value: float | None = None
    speedup: Estimate | None = None

    @property
    def is_baseline(self) -> bool:
        return self.baseline == self.point.scaled
