"""Measurements made elsewhere, as CSV or .xlsx."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from scalestudy.model.errors import InputError
from scalestudy.model.outline import Outline
from scalestudy.model.resource_names import resource_named
from scalestudy.model.values import normal
from scalestudy.readers.table_cells import as_labels, as_numbers, folded
from scalestudy.readers.table_layout import cell_at, find_table
from scalestudy.readers.workbook import Line

_NAMES_A_REPETITION = re.compile(r"rep|run|trial|seed|iter|date|time|id$")


@dataclass(frozen=True)
class Measurement:
    line: int
    parameters: dict[str, str]
    value: float
    # The cells of further columns that count a resource, by that resource: threads, say.
    counts: dict[str, str]


@dataclass(frozen=True)
class ImportedTable:
    measurements: list[Measurement]
    # Columns that the study does not name, but that seem to tell its "repetitions" apart.
    possible_series: list[str]
    hidden_lines: list[int]  # by hand or by a filter; they count all the same


def read_table(study: Outline) -> ImportedTable:
    assert study.table and study.column
    path = Path(study.table)
    keys = dict.fromkeys(study.series, "series")
    keys |= {study.scale: "scale", study.column: "metric.column"}
    reading, header, lines = find_table(study.name, path, keys)
    columns = {name: _column(path, header, lines, name) for name in keys}

    def numbers(name: str) -> list[float]:
        return as_numbers(path, name, columns[name], reading.name)

    texts = {name: as_labels(path, name, columns[name]) for name in study.parameters}
    if study.kind.is_numeric:
        texts[study.scale] = [f"{number:.15g}" for number in numbers(study.scale)]
    named = set(map(folded, keys))
    others = {name: index for index, name in enumerate(header) if folded(name) not in named}
    counting = {resource: i for name, i in others.items() if (resource := resource_named(name))}
    measurements = [
        Measurement(
            line,
            {name: texts[name][index] for name in texts},
            value,
            {resource: normal(cell_at(cells, i)) or "?" for resource, i in counting.items()},
        )
        for index, ((line, cells), value) in enumerate(
            zip(lines, numbers(study.column), strict=True)
        )
    ]
    possible_series = [
        name
        for name, index in others.items()
        if not _NAMES_A_REPETITION.search(name.lower())
        and _splits_points(measurements, [cell_at(cells, index) for _, cells in lines])
    ]
    hidden = [line for line, _ in lines if line in reading.hidden]
    return ImportedTable(measurements, possible_series, hidden)


def _column(path: Path, header: list[str], lines: list[Line], name: str) -> dict[int, str]:
    indices = [index for index, title in enumerate(header) if folded(title) == folded(name)]
    if len(indices) > 1:
        raise InputError(f'{path} has {len(indices)} columns named "{name}"; rename all but one')
    return {number: cell_at(cells, indices[0]) for number, cells in lines}


def _splits_points(measurements: list[Measurement], cells: list[str]) -> bool:
    """Whether every point has the same several values in this column."""
    by_point = defaultdict(set)
    for measurement, cell in zip(measurements, cells, strict=True):
        by_point[tuple(measurement.parameters.values())].add(cell)
    return len(by_point) > 1 and len(set.intersection(*by_point.values())) > 1
