"""The sheets of an .xlsx file, as rows of text."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scalestudy.study.errors import InputError

Line = tuple[int, list[str]]  # its number in the file, and its cells
_MOST_COLUMNS = 1000


def sheets_of(path: Path, most_bytes: int) -> dict[str, list[Line]]:
    """The visible ones, with the values that formulas last had."""
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > most_bytes:
                raise InputError(
                    f"{path} unpacks to more than {most_bytes >> 20} MiB, the limit for a table"
                )
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return {
                sheet.title: list(_lines(sheet))
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            }
    except (InputError, OSError):
        raise
    except Exception as error:  # it meets a damaged file with any exception
        raise InputError(f"{path} is damaged, or no .xlsx file ({str(error)[:200]})") from None


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # many programs state them wrongly
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_text(value) for value in values[:_MOST_COLUMNS]]
        if any(cells):
            yield number, cells


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value).strip()
