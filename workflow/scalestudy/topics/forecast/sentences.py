"""Rows of the result tables in words, for the terminal and the report."""

from collections.abc import Mapping
from typing import Any

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_seconds
from scalestudy.render.labels import number
from scalestudy.store.tables import Row


def rough(value: Any) -> str:
    """Three digits, which is more than a forecast knows."""
    return number(float(f"{float(value):.3g}"))


def _at(study: Outline, row: Row) -> str:
    return f"{study.scale}={row.parameters[study.scale]}"


def _with_notes(sentence: str, cells: Mapping[str, Any]) -> str:
    return f"{sentence}; {cells['notes']}." if cells.get("notes") else f"{sentence}."


def _work(study: Outline, cells: Mapping[str, Any]) -> str:
    if not study.forecast.work:
        return ""
    if not cells.get("time_s"):
        return f'; no time for the work, since "{study.metric.unit}" names no known unit of time'
    hours = [
        f"{rough(cells[name])} {noun}"
        for name, noun in (("core_hours", "core-hours"), ("gpu_hours", "GPU-hours"))
        if float(cells.get(name) or 0)
    ]
    takes = " and ".join([show_seconds(float(cells["time_s"])), *hours])
    return f"; work of {number(study.forecast.work)} takes {takes}"


def forecast(study: Outline, row: Row) -> str:
    cells = row.cells
    if not cells.get("value"):
        return f"At {_at(study, row)}, {cells['notes']}."
    sentence = (
        f"At {_at(study, row)}, expect {rough(cells['value'])} {cells['unit']} "
        f"(90% interval {rough(cells['value_low'])} to {rough(cells['value_high'])})"
    )
    if cells.get("speedup"):
        sentence += (
            f": speedup {rough(cells['speedup'])}, efficiency {float(cells['efficiency']):.0%}"
        )
    return _with_notes(sentence + _work(study, cells), cells)


def decision(study: Outline, row: Row) -> str:
    cells = row.cells
    is_open, at = cells["is_open"] in (True, "true"), _at(study, row)
    if cells["goal"] == "efficient":
        sentence = f"Efficiency stays at {study.forecast.efficiency:.0%} or more up to {at}"
        sentence += " at least" * is_open
    elif float(cells["speedup"]) < 1.05:
        sentence = f"More {study.scale} gain next to nothing; it is fastest at {at}"
    else:
        sentence = f"It is still getting faster at {at}" if is_open else f"It is fastest at {at}"
    about = [cells["basis"], f"speedup {rough(cells['speedup'])}"]
    if cells["scale_low"] != cells["scale_high"]:
        about.append(f"the interval allows {cells['scale_low']} to {cells['scale_high']}")
    return _with_notes(f"{sentence} ({'; '.join(about)}){_work(study, cells)}", cells)
