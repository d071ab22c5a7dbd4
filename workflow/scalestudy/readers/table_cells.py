"""A column's cells as labels or numbers. They come by their line in the file."""

import math
import re
import unicodedata
from pathlib import Path

from scalestudy.model.errors import InputError
from scalestudy.readers.workbook import Typed

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_COULD_BE_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).lower().split())


def as_labels(path: Path, name: str, cells: dict[int, str]) -> list[str]:
    spellings: dict[str, str] = {}
    for line, cell in cells.items():
        if not cell:
            raise InputError(
                f"{path}, line {line}: {name} is empty; fill it in, unmerge it, or remove the row"
            )
        if re.search(r"[\x00-\x08\x0e-\x1f]", cell):
            raise InputError(f"{path}, line {line}: {name} has control characters: {cell!r}")
        if (first := spellings.setdefault(folded(cell), cell)) != cell:
            raise InputError(
                f'{path}, line {line}: {name} is "{cell}" here and "{first}" above; '
                "spell them alike, or clearly apart"
            )
    return list(cells.values())


def as_numbers(path: Path, name: str, cells: dict[int, str], separator: str) -> list[float]:
    """1,234 and 1.234 are read only where the rest of the column or file shows what they mean."""
    certain_marks = {
        mark
        for cell in cells.values()
        for mark in ".,"
        if mark in cell and _NUMBER.fullmatch(cell) and not _COULD_BE_GROUPED.fullmatch(cell)
    }
    # Decimal commas go with semicolons, so elsewhere a point is taken for a decimal point.
    marks = certain_marks or (set() if separator == ";" else {"."})
    numbers = []
    for line, cell in cells.items():
        fault = None
        if not _NUMBER.fullmatch(cell):
            fault = "which is not a plain number; remove the row, the unit or the digit grouping"
        elif any(mark in cell and marks != {mark} for mark in ".,") or (
            isinstance(cell, Typed) and _COULD_BE_GROUPED.fullmatch(cell)
        ):
            fault = "where the mark may be a decimal mark or group thousands; save it without "
            fault += "grouping, with commas between the columns and decimal points"
        elif not 0 < float(cell.replace(",", ".")) < math.inf:
            fault = "and must be above zero; remove the row"
        if fault:
            raise InputError(f'{path}, line {line}: {name} is "{cell}", {fault}')
        numbers.append(float(cell.replace(",", ".")))
    return numbers
