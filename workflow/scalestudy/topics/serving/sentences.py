"""A serving study's best settings, in words."""

from collections.abc import Iterator

from scalestudy.model.outline import LOAD_NAMES, SETTING_NAMES, Outline
from scalestudy.model.quantities import show_bytes, show_seconds
from scalestudy.model.values import label
from scalestudy.store import tables
from scalestudy.store.tables import Row
from scalestudy.topics.forecast.sentences import rough

_GOALS = {
    "latency": "For latency at the lowest load",
    "throughput": "For throughput at the highest load",
    "bounded_throughput": "For throughput within the latency bound",
}


def best_settings(study: Outline) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in study.read_if_made(tables.SETTINGS_TABLE):
        swept = (n for n in study.swept if n not in (*SETTING_NAMES, *LOAD_NAMES))
        others = label({name: row.parameters[name] for name in swept})
        groups.setdefault((others, row.cells["goal"]), []).append(row)
    for (others, goal), rows in groups.items():
        first, *tied = [rows[0], *(row for row in rows[1:] if row.cells["verdict"] == "tie")]
        text = _GOALS[goal] + f" with {others}" * bool(others)
        text += f": {_setting(first)}, {_figures(first, goal)}"
        if tied:
            text += f"; tied with {' and '.join(map(_setting, tied))}"
        yield text + (
            "; one run cannot tell a tie." if first.cells["verdict"] == "untested" else "."
        )
    goals = {goal for _, goal in groups}
    if (
        study.serving
        and study.serving.latency_bound_s
        and goals
        and "bounded_throughput" not in goals
    ):
        column = f"latency_{study.serving.percentile}_s"
        is_unknown = any(not row.cells[column] for rows in groups.values() for row in rows)
        why = " Some have too few requests to tell; raise load.duration_s." * is_unknown
        yield f"No setting is known to keep {study.serving.percentile} within the bound.{why}"


def _setting(row: Row) -> str:
    text = label({name: row.parameters.get(name, 1) for name in ("replicas", "threads")})
    marks = (
        [f"binding {row.parameters['thread_binding']}"]
        if "thread_binding" in row.parameters
        else []
    )
    marks += [name.replace("_", " ") for name in tables.SETTING_MARKS if row.cells[name] == "true"]
    return text + f" ({', '.join(marks)})" * bool(marks)


def _figures(row: Row, goal: str) -> str:
    cells = row.cells
    value = (
        show_seconds(float(cells["latency_p50_s"]))
        if goal == "latency"
        else f"{rough(cells['requests_per_s'])} requests/s"
    )
    return value + (
        f" in {show_bytes(float(cells['peak_memory_bytes']))}" if cells["peak_memory_bytes"] else ""
    )
