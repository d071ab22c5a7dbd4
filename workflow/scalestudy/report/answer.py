"""A study's answer in a few sentences, for the report and the terminal."""

from collections.abc import Iterator

from scalestudy.report import sentences
from scalestudy.report.sentences import rough
from scalestudy.study import sweep, tables
from scalestudy.study.outline import SETTING_NAMES, StudyPlan
from scalestudy.study.quantities import show_bytes, show_seconds
from scalestudy.study.tables import Row, Table

_GOALS = {
    "latency": "For latency at the lowest load",
    "throughput": "For throughput at the highest load",
    "bounded_throughput": "For throughput within the latency bound",
}
_FACTORS = {
    "load_balance": "the ranks' work became uneven",
    "communication_efficiency": "the ranks waited longer for each other",
    "computation_scaling": "the same work took longer, as when ranks share memory or caches",
}
_ABOUT_TRUST = ("noisy", "mixed_hardware", "memory_overrequest")


def rows_of(study: StudyPlan, table: Table, name: str) -> list[Row]:
    """None of a table that the study does not have, or that is not made yet."""
    try:
        return table.read(study.file(name), study.parameters) if study.has(name) else []
    except (FileNotFoundError, KeyError):
        return []


def where(study: StudyPlan, row: Row, *, with_scale: bool = True) -> str:
    names = (*study.series, *[study.scale] * with_scale)
    return sweep.label({name: row.parameters[name] for name in names if row.parameters[name]})


def answer(study: StudyPlan) -> Iterator[tuple[str, str]]:
    """Questions, and their answers. Of several series, the fastest is followed."""
    points = rows_of(study, tables.SCALING_TABLE, "scaling.csv")
    if not points:
        yield "Result", "No point has been measured."
        return
    ends = {study.series_of(row.parameters): row for row in points}.values()
    largest = max(ends, key=lambda row: _merit(study, row))
    key = study.series_of(largest.parameters)

    def own(table: Table, name: str) -> list[Row]:
        return [r for r in rows_of(study, table, name) if study.series_of(r.parameters) == key]

    yield from (("Best setting", text) for text in best_settings(study))
    if not study.serving or study.scaling != "size":
        yield "Result", _reached(study, points, largest, len(ends))
    for row in own(tables.DECISIONS_TABLE, "decisions.csv"):
        yield "How far", sentences.decision(study, row)
    causes = [
        *_fallen_factor(study, own(tables.BREAKDOWN_TABLE, "breakdown.csv")),
        *_top_finding(study, key),
    ]
    yield from (("Why", text) for text in causes)
    findings = rows_of(study, tables.FINDINGS_TABLE, "findings.csv")
    if findings and findings[0].cells["message"] not in causes:
        yield "Also", findings[0].cells["message"]
    elif not causes and not findings and largest.cells["karp_flatt"]:
        yield "Why", "These measurements show nothing that holds it back."
    for row in own(tables.FORECAST_TABLE, "forecast.csv")[-1:]:
        yield "Forecast", sentences.forecast(study, row)
    for row in own(tables.REQUESTS_TABLE, "requests.csv") if not study.serving else []:
        if row.parameters[study.scale] == largest.parameters[study.scale] and row.cells["config"]:
            yield "Request", f"For {where(study, row)}: {row.cells['config']}"


def _merit(study: StudyPlan, row: Row) -> tuple[float, float]:
    """Problems of different sizes cannot be compared, so there the largest counts first."""
    size = 1 if study.scaling == "compare" else float(row.parameters[study.scale])
    value = float(row.cells["value"])
    speed = (
        value
        if study.metric.kind == "throughput"
        else (size if study.scaling == "weak" else 1) / value
    )
    return size * (study.scaling == "size"), speed


def speedup(study: StudyPlan, row: Row) -> str:
    cells = row.cells
    text = f"speedup {float(cells['speedup']):.2f}"
    if cells["speedup_low"]:
        text += f" ({float(cells['speedup_low']):.2f} to {float(cells['speedup_high']):.2f})"
    text += f" over {study.scale}={cells['baseline']}"
    return text + (f", efficiency {float(cells['efficiency']):.0%}" if cells["ideal"] else "")


def _reached(study: StudyPlan, points: list[Row], row: Row, series: int) -> str:
    if study.scaling == "compare":
        others = [
            p
            for p in points
            if p.cells["speedup"] and p.parameters[study.scale] != p.cells["baseline"]
        ]
        if not others:
            return "There is no speedup yet: it needs a series' first value and another."
        row = max(others, key=lambda point: float(point.cells["speedup"]))
        opening = f"The best against its baseline is {where(study, row)}"
    else:
        opening = f"The fastest of {series} series is" if series > 1 else "The largest point is"
        if series > 1 and study.scaling == "size":
            opening = "The fastest at the largest size is"
        opening += f" {where(study, row)}"
    text = f"{opening}: {rough(row.cells['value'])} {row.cells['unit']}"
    if row.cells["baseline"] == row.parameters[study.scale]:
        return f"{text}. That is its baseline; a speedup needs a second point."
    return f"{text}, {speedup(study, row)}." if row.cells["speedup"] else f"{text}."


def _fallen_factor(study: StudyPlan, breakdown: list[Row]) -> Iterator[str]:
    """A loss that the baseline has too is a finding, but does not bend the curve."""
    rows = [row for row in breakdown if row.cells["computation_scaling"]]
    ends = {n: (float(rows[0].cells[n]), float(rows[-1].cells[n])) for n in _FACTORS if rows}
    for name in sorted(ends, key=lambda name: ends[name][1] / (ends[name][0] or 1))[:1]:
        first, last = ends[name]
        if last < 0.9 * first:
            yield (
                f"The profiles show that {name.replace('_', ' ')} fell most, from {first:.0%} to "
                f"{last:.0%}: {_FACTORS[name]}."
            )


def _top_finding(study: StudyPlan, key: tuple[str, ...]) -> list[str]:
    findings = rows_of(study, tables.FINDINGS_TABLE, "findings.csv")
    for row in findings:
        is_own = all(
            text in ("", own)
            for text, own in zip(study.series_of(row.parameters), key, strict=True)
        )
        if row.cells["kind"] not in _ABOUT_TRUST and (is_own or study.scaling == "compare"):
            return [row.cells["message"]]
    return []


def best_settings(study: StudyPlan) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows_of(study, tables.SETTINGS_TABLE, "settings.csv"):
        swept = (
            n
            for n in (*study.series, study.scale)
            if n not in (*SETTING_NAMES, "concurrency", "rate")
        )
        others = sweep.label({name: row.parameters[name] for name in swept})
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
    text = sweep.label({name: row.parameters.get(name, 1) for name in ("replicas", "threads")})
    marks = (
        [f"binding {row.parameters['thread_binding']}"]
        if "thread_binding" in row.parameters
        else []
    )
    marks += [
        name.replace("_", " ")
        for name in ("oversubscribed", "generator_limited", "overloaded")
        if row.cells[name] == "true"
    ]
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
