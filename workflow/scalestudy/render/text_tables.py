"""The result tables as a reader wants them: rounded, with headings, for the report and a paper."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_bytes, show_seconds
from scalestudy.render import labels
from scalestudy.store import tables
from scalestudy.store.tables import Row, with_interval
from scalestudy.topics.forecast.sentences import rough

Column = Callable[[Row], str]


@dataclass(frozen=True)
class TextTable:
    headings: list[str]
    rows: list[list[str]]
    is_number: list[bool]

    def without(self, *headings: str) -> "TextTable":
        kept = [heading not in headings for heading in self.headings]
        rows = [list(compress(row, kept)) for row in self.rows]
        return TextTable(
            list(compress(self.headings, kept)), rows, list(compress(self.is_number, kept))
        )


def text(column: str) -> Column:
    return lambda row: row.cells[column] or ""


def _number(column: str, show: Callable[[float], str]) -> Column:
    return lambda row: "" if row.cells[column] is None else show(float(row.cells[column]))


def _ranged(column: str, digits: int) -> Column:
    """The ends have as many decimals as the value."""

    def cell(row: Row) -> str:
        numbers = [float(row.cells[name]) for name in with_interval(column) if row.cells[name]]
        if not numbers:
            return ""
        decimals = digits - 1 - math.floor(math.log10(numbers[0]))
        form = f",.{max(decimals, 0)}f" if -9 < decimals < 9 else f".{digits - 1}e"
        middle, *ends = (format(round(n, decimals) or n, form) for n in numbers)
        return f"{middle} [{', '.join(ends)}]" if len(set(numbers)) > 1 else middle

    return cell


def _share(share: float) -> str:
    return f"{share:.0%}"


def _two_places(number: float) -> str:
    return f"{number:,.2f}" if number >= 0.1 else rough(number)


def _milliseconds(seconds: float) -> str:
    return rough(1000 * seconds)


def make(
    study: Outline, rows: list[Row], columns: dict[str, Column], *, with_scale: bool = True
) -> TextTable:
    """A column that is empty throughout is left out."""
    rows = [row for own in labels.by_series(study, rows).values() for row in own]
    swept = (*study.series, *[study.scale] * with_scale)
    cells = [
        (
            study.shown_name(name),
            [study.shown_value(name, r.parameters[name]) for r in rows],
        )
        for name in swept
    ]
    cells += [(heading, list(map(column, rows))) for heading, column in columns.items()]
    kept = [(heading, own) for heading, own in cells if any(own)]
    lines: Any = zip(*(own for _, own in kept), strict=True)
    return TextTable(
        [heading for heading, _ in kept],
        list(map(list, lines)),
        [all(cell[:1].isdigit() or cell[:1] == "-" for cell in own if cell) for _, own in kept],
    )


def scaling(study: Outline) -> TextTable:
    columns = {
        "Runs": text("repetitions"),
        study.metric_label: _ranged("value", 4),
        "Speedup": _ranged("speedup", 3),
        "Efficiency": _number("efficiency", _share),
        "Karp-Flatt": _number("karp_flatt", lambda fraction: f"{fraction:.3f}"),
        "Note": lambda row: ", ".join(n for n in ("suspect", "oversubscribed") if row.cells[n]),
    }
    return make(study, study.read_if_made(tables.SCALING_TABLE), columns)


def forecast(study: Outline, *, with_notes: bool = False) -> TextTable:
    columns = {
        study.metric_label: _ranged("value", 3),
        "Speedup": _ranged("speedup", 3),
        "Efficiency": _number("efficiency", _share),
    } | ({"Notes": text("notes")} if with_notes else {})
    return make(study, study.read_if_made(tables.FORECAST_TABLE), columns)


def laws(study: Outline) -> TextTable:
    columns = {
        "Law": text("law"),
        "Fit": text("description"),
        "Held-back error": _number("held_back_error", lambda error: f"{error:.1%}"),
        "Weight": _number("weight", _share),
    }
    return make(study, study.read_if_made(tables.LAWS_TABLE), columns, with_scale=False)


def serving(study: Outline) -> TextTable:
    marks = tables.SETTING_MARKS
    columns = {
        "Requests/s": _ranged("requests_per_s", 3),
        **{f"p{p} (ms)": _number(f"latency_p{p}_s", _milliseconds) for p in (50, 95, 99)},
        "Errors": text("errors"),
        "Server cores": _number("server_cores", _two_places),
        "Memory": _number("peak_memory_bytes", show_bytes),
        "Note": lambda row: ", ".join(n.replace("_", " ") for n in marks if row.cells[n] == "true"),
    }
    return make(study, study.read_if_made(tables.SERVING_TABLE), columns)


def usage(study: Outline) -> TextTable:
    columns = {
        "Wall time": _number("wall_time_s", show_seconds),
        "CPU efficiency": _number("cpu_efficiency", _share),
        "GPU utilization": _number("gpu_utilization", _share),
        "Peak memory": _number("peak_memory_bytes", show_bytes),
        "Slurm's peak": _number("slurm_peak_memory_bytes", show_bytes),
        "Requested a node": _number("requested_node_memory_bytes", show_bytes),
    }
    return make(study, study.read_if_made(tables.POINT_USAGE_TABLE), columns)


def requests(study: Outline) -> TextTable:
    columns = {
        "Basis": text("basis"),
        "Config": text("config"),
        "Job script": text("sbatch"),
        "Notes": text("notes"),
    }
    return make(study, study.read_if_made(tables.REQUESTS_TABLE), columns)


def setbacks(study: Outline) -> TextTable:
    """Runs of one point that ended alike are one row."""
    rows = study.read_if_made(tables.RUNS_TABLE)
    if study.is_run_here:
        profiled = study.read_if_made(tables.PROFILES_TABLE)
        rows += [
            Row(row.parameters, {**row.cells, "run_id": row.cells["source"]}) for row in profiled
        ]
    alike: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        if row.cells["status"] != "ok":
            key = (*row.parameters.values(), row.cells["status"], row.cells["cause"])
            alike.setdefault(key, []).append(row)
    merged = [
        Row(own[0].parameters, {**own[0].cells, "count": str(len(own))}) for own in alike.values()
    ]
    columns = {
        "Runs": text("count"),
        "Status": text("status"),
        "Cause": text("cause"),
        "First of them": lambda row: (
            "" if row.cells["status"] == "skipped" else row.cells["run_id"]
        ),
    }
    return make(study, merged, columns)
