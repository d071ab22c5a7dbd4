"""Where the table is in a file: its separator or sheet, its header, and its rows."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scalestudy.model.errors import InputError, suggest
from scalestudy.readers.table_cells import folded
from scalestudy.readers.workbook import Line, sheets_of

_SEPARATORS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm")
_MAX_BYTES = 100 * 2**20
_HEADER_WITHIN_LINES = 100
_SUMMARY_LABEL = re.compile(r"((grand |sub-?)?totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """The file under one separator, or one sheet of a workbook."""

    name: str  # the separator, or the sheet's name in quotes
    lines: Iterator[Line]
    hidden: frozenset[int] = frozenset()


def find_table(
    study_name: str, path: Path, keys: dict[str, str]
) -> tuple[Reading, list[str], list[Line]]:
    """The header is the first line that names every column we need, under any separator."""
    wanted, tables = set(map(folded, keys)), []
    best: tuple[int, int, list[str]] = (0, 0, [])
    for reading in _readings(study_name, path):
        for _, (_, header) in zip(range(_HEADER_WITHIN_LINES), reading.lines, strict=False):
            found = wanted & set(map(folded, header))
            if found == wanted:
                tables.append((reading, header, _body(path, header, reading.lines)))
                break
            if (len(found), len(header)) > best[:2]:
                best = (len(found), len(header), header)
        if tables and path.suffix.lower() not in _WORKBOOKS:
            break
    if len(tables) > 1:
        sheets = " and ".join(reading.name for reading, *_ in tables)
        raise InputError(f"{path} has the study's columns on the sheets {sheets}; hide all but one")
    if tables:
        reading, header, lines = tables[0]
        _refuse_subtotals(path, header, lines, wanted)
        return reading, header, lines
    missing = next(name for name in keys if folded(name) not in map(folded, best[2]))
    raise InputError(
        f'studies.{study_name}.{keys[missing]}: {path} has no column "{missing}"; '
        f"{suggest(missing, best[2])}"
    )


def _readings(study_name: str, path: Path) -> list[Reading]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is larger than {_MAX_BYTES >> 20} MiB, the limit for a table")
        if path.suffix.lower() in _WORKBOOKS:
            return [
                Reading(f'"{name}"', iter(lines), hidden)
                for name, lines, hidden in sheets_of(path, _MAX_BYTES)
            ]
        text = path.read_text(encoding="utf-8-sig")
        return [Reading(separator, _lines(path, text, separator)) for separator in _SEPARATORS]
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8" or .xlsx') from None
    except OSError as error:
        raise InputError(
            f"studies.{study_name}.table: {path}: {error.strerror}; paths start at the study folder"
        ) from None


def _lines(path: Path, text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None


def _body(path: Path, header: list[str], lines: Iterator[Line]) -> list[Line]:
    body = [(number, cells) for number, cells in lines if cells != header]
    for number, cells in body:
        if any(cells[len(header) :]) and path.suffix.lower() not in _WORKBOOKS:
            raise InputError(
                f"{path}, line {number}: {len(cells)} cells under {len(header)} column names; "
                "is there a comma inside a number?"
            )
    if not body:
        raise InputError(f"{path} has a header and no measurements")
    number, last = body[-1]
    for label in filter(_SUMMARY_LABEL.fullmatch, last):
        if sum(label in cells for _, cells in body) == 1:
            raise InputError(
                f'{path}, line {number}: "{label}" looks like a summary row; remove it'
            )
    return body


def _refuse_subtotals(path: Path, header: list[str], lines: list[Line], named: set[str]) -> None:
    """In a column that the study does not read, they would pass for repetitions."""
    for index in (index for index, name in enumerate(header) if folded(name) not in named):
        labelled = [
            (n, cell_at(own, index))
            for n, own in lines
            if _SUMMARY_LABEL.fullmatch(cell_at(own, index))
        ]
        if 0 < len(labelled) < len(lines):  # on every row, it is a setting such as reduction: sum
            raise InputError(
                f'{path}, line {labelled[0][0]}: "{labelled[0][1]}" looks like a summary row; '
                f'remove it, or add "{header[index]}" to series'
            )


def cell_at(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""
