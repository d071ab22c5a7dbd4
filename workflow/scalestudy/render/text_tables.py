"""The result tables as a reader wants them: rounded, with headings, for the report and a paper."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate, Row
from scalestudy.render import labels

R = TypeVar("R", bound=Row)
_INTERVAL = re.compile(r"[\d,.e+-]+ \[.+, .+\]")


@dataclass(frozen=True)
class TextTable:
    headings: list[str]
    rows: list[list[str]]
    is_number: list[bool]
    source: Path | None = None  # the CSV file that it is made from
    is_rounded: bool = False

    def without(self, *headings: str) -> "TextTable":
        kept = [heading not in headings for heading in self.headings]
        rows = [list(compress(row, kept)) for row in self.rows]
        shown, is_number = list(compress(self.headings, kept)), list(compress(self.is_number, kept))
        return replace(self, headings=shown, rows=rows, is_number=is_number)

    def first(self, count: int) -> "TextTable":
        """So many rows, without the columns that are empty in all of them."""
        rows = self.rows[:count]
        empty = (name for at, name in enumerate(self.headings) if not any(r[at] for r in rows))
        return replace(self, rows=rows).without(*empty)

    @property
    def numbers(self) -> list[str]:
        return [cell for row in self.rows for cell in compress(row, self.is_number) if cell]

    @property
    def has_intervals(self) -> bool:
        return any(map(_INTERVAL.match, self.numbers))

    def mentions(self, term: str) -> bool:
        """As a heading, as a cell, or as one of several words that a cell lists."""
        listed = (cell.split(", ") for row in self.rows for cell in row)
        return term in self.headings or any(term in words for words in listed)


def known(number: float | None, show: Callable[[float], str]) -> str:
    return "" if number is None else show(number)


def share(number: float | None) -> str:
    return known(number, "{:.0%}".format)


def ranged(estimate: Estimate | None, digits: int) -> str:
    """The ends have as many decimals as the value."""
    if estimate is None:
        return ""
    numbers = [n for n in (estimate.value, estimate.low, estimate.high) if n is not None]
    decimals = digits - 1 - math.floor(math.log10(estimate.value))
    form = f",.{max(decimals, 0)}f" if -9 < decimals < 9 else f".{digits - 1}e"
    middle, *ends = (format(round(n, decimals) or n, form) for n in numbers)
    return f"{middle} [{', '.join(ends)}]" if len(set(numbers)) > 1 else middle


def make(
    study: Outline,
    rows: Iterable[R],
    columns: dict[str, Callable[[R], str | None]],
    *,
    source: str | None = None,
    is_rounded: bool = True,
) -> TextTable:
    """The swept parameters come first. A column that is empty throughout is left out.

    `source` is the study's file with the exact values, which the report offers.
    """
    rows = labels.in_order(study, rows)
    cells = [
        (study.shown_name(name), [study.shown_value(name, row.point[name]) for row in rows])
        for name in study.swept
    ]
    cells += [(heading, [show(row) or "" for row in rows]) for heading, show in columns.items()]
    kept = {index: column for index, (_, column) in enumerate(cells) if any(column)}
    lines: Any = zip(*kept.values(), strict=True)
    return TextTable(
        [cells[index][0] for index in kept],
        list(map(list, lines)),
        [all(map(_is_number, filter(None, column))) for column in kept.values()],
        study.file(source) if source else None,
        is_rounded,
    )


def _is_number(cell: str) -> bool:
    return cell[0].isdigit() or cell[0] == "-"
