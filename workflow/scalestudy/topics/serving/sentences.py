"""A serving study's best settings, in words."""

from collections.abc import Iterator

from scalestudy.model.outline import LOAD_NAMES, SETTING_NAMES, Outline
from scalestudy.model.quantities import show_bytes, show_seconds
from scalestudy.model.values import label
from scalestudy.render.labels import rough
from scalestudy.topics.serving.rows import SETTINGS, Goal, SettingRow

_GOALS = {
    "latency": "For latency at the lowest load",
    "throughput": "For throughput at the highest load",
    "bounded_throughput": "For throughput within the latency bound",
}


def best_settings(study: Outline) -> Iterator[str]:
    settings = SETTINGS.read(study)
    groups: dict[tuple[str, Goal], list[SettingRow]] = {}
    for row in settings:
        swept = (name for name in study.swept if name not in (*SETTING_NAMES, *LOAD_NAMES))
        others = label({name: row.point[name] for name in swept})
        groups.setdefault((others, row.goal), []).append(row)
    for (others, goal), (first, *rest) in groups.items():
        text = f"{_GOALS[goal]} with {others}" if others else _GOALS[goal]
        text += f": {_setting(first)}, {_figures(first)}"
        if tied := [row for row in rest if row.verdict == "tie"]:
            text += f"; tied with {' and '.join(map(_setting, tied))}"
        yield f"{text}; one run cannot tell a tie." if first.verdict == "untested" else f"{text}."
    is_bound_kept = any(row.goal == "bounded_throughput" for row in settings)
    if study.serving and study.serving.latency_bound_s and settings and not is_bound_kept:
        text = f"No setting is known to keep {study.serving.percentile} within the bound."
        if any(row.latencies[study.serving.percentile] is None for row in settings):
            text += " Some have too few requests to tell; raise load.duration_s."
        yield text


def _setting(row: SettingRow) -> str:
    text = label({"replicas": row.replicas, "threads": row.threads})
    binding = row.point.get("thread_binding")
    marks = [f"binding {binding}", *row.marks] if binding else row.marks
    return f"{text} ({', '.join(marks)})" if marks else text


def _figures(row: SettingRow) -> str:
    text = f"{rough(row.requests_per_s.value)} requests/s"
    if row.goal == "latency" and row.latency_p50_s:
        text = show_seconds(row.latency_p50_s.value)
    return f"{text} in {show_bytes(row.peak_memory_bytes)}" if row.peak_memory_bytes else text
