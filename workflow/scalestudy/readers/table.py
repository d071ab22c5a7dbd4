"""Measurements made elsewhere, as CSV or .xlsx."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scalestudy.readers.workbook import Line, Typed, sheets_of
from scalestudy.study.errors import InputError, suggest
from scalestudy.study.outline import StudyPlan

_SEPARATORS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm")
_MAX_BYTES = 100 * 2**20
_HEADER_WITHIN_LINES = 100
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_COULD_BE_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NAMES_A_REPETITION = re.compile(r"rep|run|trial|seed|iter|date|time|id$")
_SUMMARY_LABEL = re.compile(r"((grand |sub-?)?totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Measurement:
    line: int
    parameters: dict[str, str]
    value: float


@dataclass(frozen=True)
class ImportedTable:
    measurements: list[Measurement]
    # Columns that the study does not name, but that seem to tell its "repetitions" apart.
    possible_series: list[str]


def read_table(study: StudyPlan) -> ImportedTable:
    assert study.table and study.column
    path = Path(study.table)
    keys = dict.fromkeys(study.series, "series")
    keys |= {study.scale: "scale", study.column: "metric.column"}
    separator, header, lines = _find_table(study.name, path, keys)
    _refuse_subtotals(path, header, lines, set(map(_folded, keys)))
    columns = {name: _column(path, header, lines, name) for name in keys}

    def numbers(name: str) -> list[float]:
        return _numbers(path, name, columns[name], separator)

    texts = {name: _labels(path, name, columns[name]) for name in study.parameters}
    if study.scaling != "compare":
        texts[study.scale] = [f"{number:.15g}" for number in numbers(study.scale)]
    measurements = [
        Measurement(lines[index][0], {name: texts[name][index] for name in texts}, value)
        for index, value in enumerate(numbers(study.column))
    ]
    named = set(map(_folded, keys))
    others = {name: index for index, name in enumerate(header) if _folded(name) not in named}
    possible_series = [
        name
        for name, index in others.items()
        if not _NAMES_A_REPETITION.search(name.lower())
        and _splits_points(measurements, [_cell(cells, index) for _, cells in lines])
    ]
    return ImportedTable(measurements, possible_series)


def _folded(name: str) -> str:
    return " ".join(name.lower().split())


def _cell(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _readings(study_name: str, path: Path) -> list[tuple[str, Iterator[Line]]]:
    """The file under each separator; or a workbook's sheets, by name."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is larger than {_MAX_BYTES >> 20} MiB, the limit for a table")
        if path.suffix.lower() in _WORKBOOKS:
            return [
                (f'"{name}"', iter(lines)) for name, lines in sheets_of(path, _MAX_BYTES).items()
            ]
        text = path.read_text(encoding="utf-8-sig")
        return [(separator, _lines(path, text, separator)) for separator in _SEPARATORS]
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


def _find_table(
    study_name: str, path: Path, keys: dict[str, str]
) -> tuple[str, list[str], list[Line]]:
    """The header is the first line that names every column we need, under any separator."""
    wanted, tables = set(map(_folded, keys)), []
    best: tuple[int, int, list[str]] = (0, 0, [])
    for reading, lines in _readings(study_name, path):
        for _, (_, header) in zip(range(_HEADER_WITHIN_LINES), lines, strict=False):
            found = wanted & set(map(_folded, header))
            if found == wanted:
                tables.append((reading, header, _body(path, header, lines)))
                break
            if (len(found), len(header)) > best[:2]:
                best = (len(found), len(header), header)
        if tables and path.suffix.lower() not in _WORKBOOKS:
            break
    if len(tables) > 1:
        sheets = " and ".join(reading for reading, *_ in tables)
        raise InputError(f"{path} has the study's columns on the sheets {sheets}; hide all but one")
    if tables:
        return tables[0]
    missing = next(name for name in keys if _folded(name) not in map(_folded, best[2]))
    raise InputError(
        f'studies.{study_name}.{keys[missing]}: {path} has no column "{missing}"; '
        f"{suggest(missing, best[2])}"
    )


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
    for index in (index for index, name in enumerate(header) if _folded(name) not in named):
        labelled = [
            (n, _cell(own, index))
            for n, own in lines
            if _SUMMARY_LABEL.fullmatch(_cell(own, index))
        ]
        if 0 < len(labelled) < len(lines):  # on every row, it is a setting such as reduction: sum
            raise InputError(
                f'{path}, line {labelled[0][0]}: "{labelled[0][1]}" looks like a summary row; '
                f'remove it, or add "{header[index]}" to series'
            )


def _column(path: Path, header: list[str], lines: list[Line], name: str) -> dict[int, str]:
    indices = [index for index, title in enumerate(header) if _folded(title) == _folded(name)]
    if len(indices) > 1:
        raise InputError(f'{path} has {len(indices)} columns named "{name}"; rename all but one')
    return {number: _cell(cells, indices[0]) for number, cells in lines}


def _labels(path: Path, name: str, cells: dict[int, str]) -> list[str]:
    spellings: dict[str, str] = {}
    for line, cell in cells.items():
        if not cell:
            raise InputError(
                f"{path}, line {line}: {name} is empty; fill it in, unmerge it, or remove the row"
            )
        if re.search(r"[\x00-\x08\x0e-\x1f]", cell):
            raise InputError(f"{path}, line {line}: {name} has control characters: {cell!r}")
        if (first := spellings.setdefault(_folded(cell), cell)) != cell:
            raise InputError(
                f'{path}, line {line}: {name} is "{cell}" here and "{first}" above; '
                "spell them alike, or clearly apart"
            )
    return list(cells.values())


def _numbers(path: Path, name: str, cells: dict[int, str], separator: str) -> list[float]:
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


def _splits_points(measurements: list[Measurement], cells: list[str]) -> bool:
    """Whether every point has the same several values in this column."""
    by_point = defaultdict(set)
    for measurement, cell in zip(measurements, cells, strict=True):
        by_point[tuple(measurement.parameters.values())].add(cell)
    return len(by_point) > 1 and len(set.intersection(*by_point.values())) > 1
