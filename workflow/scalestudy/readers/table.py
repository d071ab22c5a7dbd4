"""Measurements made elsewhere, as a table: text, a workbook, or hyperfine's export."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from scalestudy.model.column_names import size_named
from scalestudy.model.errors import InputError
from scalestudy.model.outline import COLUMN, Outline
from scalestudy.model.resource_names import resource_named
from scalestudy.model.status import Ending
from scalestudy.model.values import is_a_size, normal
from scalestudy.readers.table_cells import Notation, as_labels, gap_status
from scalestudy.readers.table_grid import Grid, starts_as_a_number
from scalestudy.readers.table_layout import find_table
from scalestudy.readers.table_rows import Roles, measured_rows, refuse_repeated_sweeps
from scalestudy.readers.table_sizes import as_sizes
from scalestudy.readers.table_values import Values

_NAMES_A_REPETITION = re.compile(
    r"rep|run|trial|seed|iter|date|time|(?<![a-z])(job|task|uu)?id$|units?$"
)

_Columns = dict[str, dict[int, str]]  # by name and line


@dataclass(frozen=True, kw_only=True)
class Measurement:
    line: int
    run_id: str
    parameters: dict[str, str]
    # The cells of further columns that count a resource, by that resource: threads, say.
    counts: dict[str, str]
    status: Ending = "ok"
    value: float | None = None  # if it is ok
    cause: str | None = None  # if it is not
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ImportedTable:
    measurements: list[Measurement]
    # Columns that the study does not name, but that seem to tell its "repetitions" apart.
    possible_series: list[str]
    hidden_lines: list[int]  # by hand or by a filter; they count all the same
    warnings: list[str]  # what was left out or assumed

    @property
    def about_series(self) -> tuple[str, ...]:
        return tuple(
            f'rows that differ in "{column}" are averaged as repetitions, '
            "so if they are different experiments, add it to series"
            for column in self.possible_series
        )


def read_table(study: Outline) -> ImportedTable:
    assert study.table and study.column
    path = Path(study.table)
    if study.budget and study.grid and not (path.exists() and path.stat().st_size):
        state = "is empty" if path.exists() else "does not exist"
        columns = [*study.parameters, *([study.column] if isinstance(study.column, str) else [])]
        advice = f"so nothing is measured; it needs the columns {', '.join(columns)}"
        return ImportedTable([], [], [], [f"{study.table} {state}, {advice}"])
    is_wide = isinstance(study.column, list)
    names = study.column if isinstance(study.column, list) else [study.column]
    in_rows = [name for name in study.parameters if not (is_wide and name == COLUMN)]
    keys = {name: "scale" if name == study.scale else "series" for name in in_rows}
    keys |= {name: "parameters" for name in in_rows if name in study.grid and name != study.scale}
    keys |= dict.fromkeys(names, "metric.column")
    grid = find_table(study.name, path, study.scale, keys)
    if study.budget and not grid.rows:  # its first run is yet to be suggested
        return ImportedTable([], [], [], [])
    size = study.scale if study.kind.is_numeric and study.scale in in_rows else None
    roles = Roles(
        size=grid.index(size) if size else None,
        labels=[grid.index(name) for name in in_rows if name != size],
        values=list(map(grid.index, names)),
    )
    grid, headings = measured_rows(grid, roles)

    texts = {name: as_labels(grid.column(name)) for name in in_rows if name != size}
    notation = Notation((c for i in roles.values for c in grid.cells(i).values()), grid.separator)
    of_sizes = Notation(grid.column(size).cells.values() if size else (), grid.separator, notation)
    if size:
        texts[size] = as_sizes(grid.column(size), of_sizes)
    for name in (name for name in texts if name != size and _is_asked_as_a_size(study, name)):
        cells = grid.column(name).cells.values()
        if name in study.grid or all(map(starts_as_a_number, cells)):
            texts[name] = as_sizes(grid.column(name), Notation(cells, grid.separator, notation))
    points = {line: tuple(own[line] for own in texts.values()) for line, _ in grid.rows}
    refuse_repeated_sweeps(grid, headings, points)

    others = {name: grid.cells(i) for i, name in enumerate(grid.header) if i not in roles.all}
    measurements = [
        row
        for name in names
        for row in _measurements(study, grid, Values(study, grid, name, notation), texts, others)
    ]
    lacking = [row for row in measurements if row.cause and not study.exclusion(row.parameters)]
    if len(lacking) == len(measurements) and not study.budget:
        raise InputError(f"{grid.path} has no measurements: {lacking[0].cause}")
    possible_series = [
        name
        for name, cells in others.items()
        if name not in grid.settled
        and not _NAMES_A_REPETITION.search(name.lower())
        and _splits_points(points, cells)
    ]
    warnings = [
        *grid.warnings,
        *_about_gaps(study, lacking),
        *_about_notes(grid, measurements),
        *_about_grouping(grid, notation.inferred + of_sizes.inferred),
    ]
    hidden = [line for line in points if line in grid.hidden]
    return ImportedTable(measurements, possible_series, hidden, warnings)


def _is_asked_as_a_size(study: Outline, name: str) -> bool:
    """Then 1,000 in the table is the 1000 of the config."""
    named = (entry[name] for entry in study.predict_points if name in entry)
    values = [*study.grid.get(name, []), *named]
    are_numbers = bool(values) and all(is_a_size(value) for value in values)
    return are_numbers and not study.is_a_label(name)


def _measurements(
    study: Outline, grid: Grid, values: Values, texts: _Columns, others: _Columns
) -> Iterator[Measurement]:
    """Of one column. The parameter that is not in `texts` has that column's name for its value."""
    title = name = values.column.name
    named = size_named(name) if study.scale not in texts and study.kind.is_numeric else None
    if named:
        title = f"{named[0]:.15g}"
    suffix = f"-{name}" if isinstance(study.column, list) else ""
    counting = {
        resource: own for other, own in others.items() if (resource := resource_named(other))
    }
    if named and named[1]:
        counting[named[1]] = dict.fromkeys(values.column.cells, title)
    for line, _ in grid.rows:
        row = Measurement(
            line=line,
            run_id=f"{grid.row_noun}-{line}{suffix}",
            parameters={n: texts[n][line] if n in texts else title for n in study.parameters},
            counts={resource: normal(own[line]) or "?" for resource, own in counting.items()},
        )
        yield _with_value(study, grid, values, row)


def _with_value(study: Outline, grid: Grid, values: Values, row: Measurement) -> Measurement:
    cell, where = values.column.cells[row.line], f"{grid.row_noun} {row.line}"
    if excluded := study.exclusion(row.parameters):
        return replace(row, status="skipped", cause=excluded)
    if failure := grid.failures.get(row.line):
        return replace(row, status="failed", cause=f"{failure} in {where}")
    if status := gap_status(cell):
        shown = f'"{cell}"' if cell else "empty"
        return replace(row, status=status, cause=f"{values.column.name} is {shown} in {where}")
    value = values.at(row.line)
    return replace(row, value=value, notes=tuple(values.notes.pop(row.line, ())))


def _about_gaps(study: Outline, lacking: list[Measurement]) -> Iterator[str]:
    most = 5
    for row in lacking[:most]:
        yield f"a row at {study.label(row.parameters)} is left out: {row.cause}"
    if lacking[most:]:
        yield f"{len(lacking)} rows are left out in all; runs.csv has each with its cause"


def _about_notes(grid: Grid, measurements: list[Measurement]) -> Iterator[str]:
    lines = defaultdict(list)
    for row in measurements:
        for note in row.notes:
            lines[note].append(row.line)
    yield from (f"{grid.listed(own)}: {note}" for note, own in lines.items())


def _about_grouping(grid: Grid, lines: list[int]) -> Iterator[str]:
    if lines:
        yield (
            f"{grid.listed(lines)}: the mark before three digits is taken to group thousands, "
            "since other cells have another decimal mark"
        )


def _splits_points(points: dict[int, tuple[str, ...]], cells: dict[int, str]) -> bool:
    """Whether the rows of most points differ in this column, and by values that recur."""
    by_point = defaultdict(list)
    for line, point in points.items():
        by_point[point].append(cells[line])
    repeated = [set(own) for own in by_point.values() if len(own) > 1]
    split = [own for own in repeated if len(own) > 1]
    uses = Counter(cell for own in split for cell in own)
    recurring = [count for count in uses.values() if count > 1]
    # A column of further measurements repeats a value only here and there.
    is_a_setting = len(recurring) > 1 and 2 * sum(recurring) > uses.total()
    return is_a_setting and 2 * len(split) > len(repeated)
