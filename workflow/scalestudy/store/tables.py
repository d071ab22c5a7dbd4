"""How a table of typed rows is written as CSV, and read back. No other module does either."""

import csv
import dataclasses
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin, get_type_hints

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate, Point, Row
from scalestudy.model.values import as_text
from scalestudy.store import write_bytes

R = TypeVar("R", bound=Row)

# Text that a spreadsheet would run as a formula gets a leading apostrophe. Negative numbers and
# plain options such as -O2 can run nothing, and stay as programs expect to read them.
_FORMULA = re.compile(r"'*(?:[=+@\t\r]|-(?![\w.=-]*\Z))")
_SEPARATOR = "; "


class Table(Generic[R]):
    """A file in a study's folder: the parameters, then `columns`, then the further columns.

    `columns`, by default all of the row's fields, keep their names: a parameter of the same name
    becomes param.NAME. The further ones, by default the rest, give way to it, as result.NAME.
    """

    def __init__(
        self,
        file: str,
        row: type[R],
        columns: Sequence[str] | None = None,
        further: Sequence[str] | None = None,
    ) -> None:
        self.file, self._row, self._fields = file, row, _fields_of(row)
        known = [name for field in self._fields for name in field.columns]
        self.columns = tuple(columns or known)
        rest = [name for name in known if name not in self.columns]
        self.further = tuple(rest if further is None else further)
        if unknown := {*self.columns, *self.further} - set(known):
            raise TypeError(f"{row.__name__} has no field for {', '.join(sorted(unknown))}")

    def cells(self, row: R) -> dict[str, Any]:
        """By column, for what passes a table on whole: JSON, or a data frame."""
        cells: dict[str, Any] = {}
        for field in self._fields:
            cells.update(field.cells(getattr(row, field.name)))
        return cells

    def write(self, study: Outline, rows: Iterable[R]) -> None:
        self.write_file(study.file(self.file), study.parameters, rows)

    def write_file(self, path: Path, parameters: Sequence[str], rows: Iterable[R]) -> None:
        lines = [(row.point, self.cells(row)) for row in rows]
        named_by_rows = dict.fromkeys(name for _, cells in lines for name in cells if "." in name)
        further = [*self.further, *named_by_rows]
        header = [
            *(f"param.{name}" if name in self.columns else name for name in parameters),
            *self.columns,
            *(f"result.{name}" if name in parameters else name for name in further),
        ]
        with io.StringIO(newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(map(_written, header))
            for point, cells in lines:
                values = [*map(point.get, parameters), *map(cells.get, (*self.columns, *further))]
                writer.writerow(map(_written, values))
            write_bytes(path, file.getvalue().encode())

    def read(self, study: Outline) -> list[R]:
        """No rows if the study has no such table: its folder may hold an earlier config's."""
        if not study.has(self.file):
            return []
        return self.read_file(study.file(self.file), study.parameters, study.point)

    def read_file(
        self, path: Path, parameters: Sequence[str], point_of: Callable[[dict[str, str]], Point]
    ) -> list[R]:
        point_at = cache(lambda *texts: point_of(dict(zip(parameters, texts, strict=True))))
        with path.open(newline="", encoding="utf-8") as file:
            header, *lines = (list(map(_unescaped, line)) for line in csv.reader(file))
        names = [name.removeprefix("result.") for name in header[len(parameters) :]]
        rows = []
        for line in lines:
            cells = dict(zip(names, line[len(parameters) :], strict=True))
            values = {field.name: field.value(cells) for field in self._fields}
            rows.append(self._row(point=point_at(*line[: len(parameters)]), **values))
        return rows

    def parameters_in(self, path: Path) -> list[str]:
        with path.open(newline="", encoding="utf-8") as file:
            header = list(map(_unescaped, next(csv.reader(file))))
        return [name.removeprefix("param.") for name in header[: header.index(self.columns[0])]]


class _Field:
    """A field of a row, and the cells that hold it."""

    def __init__(self, name: str, parse: Callable[[str], Any] = str, form: str = "") -> None:
        self.name, self._parse, self._form = name, parse, form
        self.columns: tuple[str, ...] = (name,)

    def cells(self, value: Any) -> Iterable[tuple[str, Any]]:
        is_formatted = self._form and value is not None
        return [(self.name, format(value, self._form) if is_formatted else value)]

    def value(self, cells: Mapping[str, str]) -> Any:
        return self._parse(text) if (text := cells.get(self.name)) else None


class _Text(_Field):
    """Of a field that is never unknown, and may be empty."""

    def value(self, cells: Mapping[str, str]) -> str:
        return cells.get(self.name, "")


class _Interval(_Field):
    """Three columns. A unit stays last: time_s, time_low_s, time_high_s."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        is_time = name.endswith("_s") and not name.endswith("_per_s")
        stem, unit = (name[:-2], "_s") if is_time else (name, "")
        self.columns = name, f"{stem}_low{unit}", f"{stem}_high{unit}"

    def cells(self, value: Estimate | None) -> Iterable[tuple[str, Any]]:
        numbers = (value.value, value.low, value.high) if value else (None, None, None)
        return zip(self.columns, numbers, strict=True)

    def value(self, cells: Mapping[str, str]) -> Estimate | None:
        middle, low, high = (_number(cells[n]) if cells.get(n) else None for n in self.columns)
        return None if middle is None else Estimate(middle, low, high)


class _Several(_Field):
    """Texts in one cell. One that has the separator in it is read back as several."""

    def cells(self, value: tuple[str, ...]) -> Iterable[tuple[str, Any]]:
        return [(self.name, _SEPARATOR.join(value))]

    def value(self, cells: Mapping[str, str]) -> tuple[str, ...]:
        return tuple(text.split(_SEPARATOR)) if (text := cells.get(self.name)) else ()


class _Named(_Field):
    """A mapping: a further column FIELD.KEY for each key that some row has."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.columns, self._prefix = (), f"{name}."

    def cells(self, value: Mapping[str, str]) -> Iterable[tuple[str, Any]]:
        return [(self._prefix + key, text) for key, text in value.items()]

    def value(self, cells: Mapping[str, str]) -> dict[str, str]:
        own = (name for name, text in cells.items() if text and name.startswith(self._prefix))
        return {name.removeprefix(self._prefix): cells[name] for name in own}


def _fields_of(row: type[Row]) -> list[_Field]:
    types = get_type_hints(row, include_extras=True)
    return [_field(own.name, types[own.name]) for own in dataclasses.fields(row)[1:]]


def _field(name: str, hint: Any) -> _Field:
    parsers: dict[Any, Callable[[str], Any]] = {int: int, float: _number, bool: "true".__eq__}
    for own in _alternatives(hint):
        if own is Estimate:
            return _Interval(name)
        if get_origin(own) is tuple:
            return _Several(name)
        if get_origin(own) is Mapping:
            return _Named(name)
        if get_origin(own) is Annotated:
            return _Field(name, float, form=get_args(own)[1])
        if own in parsers:
            return _Field(name, parsers[own])
    return _Text(name) if hint is str else _Field(name)


def _alternatives(hint: Any) -> Iterator[Any]:
    yield hint
    if type(None) in get_args(hint):
        yield from get_args(hint)


def _number(text: str) -> float:
    """A whole number stays one, so that a row is written again as it was read."""
    return int(text) if text.isdecimal() else float(text)


def _written(value: Any) -> str:
    if isinstance(value, float):  # most cells, and no formula
        return repr(float(value))
    text = "" if value is None else as_text(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
