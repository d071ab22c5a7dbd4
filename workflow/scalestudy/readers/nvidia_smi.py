"""A log of `nvidia-smi --query-gpu=... --format=csv`."""

import csv
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from scalestudy.model.errors import InputError

_UNITS = {"utilization.gpu": "%", "memory.used": "mib", "memory.total": "mib", "power.draw": "w"}
_IDENTIFIERS = ("index", "uuid", "gpu_uuid", "pci.bus_id", "gpu_bus_id", "serial", "gpu_serial")
_UNKNOWN = re.compile(r"\[.*\]|n/a|")  # [N/A], [Not Supported], [Insufficient Permissions]
_HEADER_WITHIN_LINES = 100


@dataclass(frozen=True)
class Gpu:
    """None is unknown."""

    gpu: str | None
    name: str | None
    samples: int
    gpu_utilization: float | None
    peak_gpu_memory_bytes: int | None
    gpu_memory_bytes: int | None
    mean_power_w: float | None


def parse(lines: Iterable[str], source: str, fields: str | None = None) -> list[Gpu]:
    names = dict[str | None, str | None]()
    numbers: dict[str | None, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    counts: dict[str | None, int] = defaultdict(int)
    for where, row in _rows(lines, source, fields):
        gpu = next((row[key] for key in _IDENTIFIERS if key in row), None)
        counts[gpu] += 1
        names[gpu] = row.get("name") or row.get("gpu_name")
        for field, unit in _UNITS.items():
            if not _UNKNOWN.fullmatch(cell := row.get(field, "").lower()):
                number = re.fullmatch(rf"(\d+(?:\.\d+)?) *(?:{unit})?", cell)
                if number is None or (unit == "%" and float(number[1]) > 100):
                    raise InputError(f'{where}: {field} is "{row[field]}", not a value in {unit}')
                numbers[gpu][field].append(float(number[1]))
    if not counts:
        raise InputError(f"{source} has no samples")
    return [_summary(gpu, names[gpu], counts[gpu], numbers[gpu]) for gpu in counts]


def _summary(gpu: str | None, name: str | None, count: int, of: dict[str, list[float]]) -> Gpu:
    def largest(field: str) -> int | None:
        return round(max(of[field]) * 2**20) if of[field] else None

    def mean(field: str, unit: float) -> float | None:
        return statistics.fmean(of[field]) / unit if of[field] else None

    used, total = largest("memory.used"), largest("memory.total")
    return Gpu(gpu, name, count, mean("utilization.gpu", 100), used, total, mean("power.draw", 1))


def _names(cells: Iterable[str]) -> list[str]:
    return [cell.partition("[")[0].strip().lower() for cell in cells]


def _rows(
    lines: Iterable[str], source: str, fields: str | None
) -> Iterator[tuple[str, dict[str, str]]]:
    header = _names(fields.split(",")) if fields else None
    if header and not _UNITS.keys() & set(header):
        raise InputError(f"--fields: names none of {', '.join(_UNITS)}")
    before = ""
    for number, line in enumerate(lines, 1):
        # A log that was cut off may end in half a number.
        if not line.strip(",; \t\r\n") or (not line.endswith("\n") and _is_cut(line, before)):
            continue
        where, before = f"{source}, line {number}", line
        separator = max(",;\t", key=line.count)  # a spreadsheet may have saved it
        cells = next(csv.reader([line[:100_000].rstrip("\r\n")], delimiter=separator))
        cells = [cell.strip() for cell in cells]
        if _UNITS.keys() & set(_names(cells)):
            header = _names(cells)
        elif header and len(cells) != len(header):
            raise InputError(f"{where}: {len(cells)} fields under {len(header)} names")
        elif header:
            yield where, dict(zip(header, cells, strict=True))
        elif number > _HEADER_WITHIN_LINES:
            break
    if header is None:
        raise InputError(
            f"{source}: the header is missing, or has none of {', '.join(_UNITS)}; "
            "give the log's field names as --query-gpu had them: "
            "--fields timestamp,utilization.gpu,memory.used"
        )


def _is_cut(line: str, before: str) -> bool:
    lacks_its_unit = before.rstrip().endswith(("%", "MiB", "W")) and not line.endswith(
        ("%", "MiB", "W", "]")
    )
    return max(map(line.count, ",;\t")) < max(map(before.count, ",;\t")) or lacks_its_unit
