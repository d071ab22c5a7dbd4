"""A study's answer in a few sentences, for the report and the terminal."""

from collections.abc import Iterator

from scalestudy.model.outline import Outline
from scalestudy.store import tables
from scalestudy.store.tables import Row, Table
from scalestudy.topics.forecast.sentences import decision, forecast, rough
from scalestudy.topics.serving.sentences import best_settings

_FACTORS = {
    "load_balance": "the ranks' work became uneven",
    "communication_efficiency": "the ranks waited longer for each other",
    "computation_scaling": "the same work took longer, as when ranks share memory or caches",
}
_ABOUT_TRUST = ("noisy", "superlinear", "mixed_hardware", "memory_overrequest")


def answer(study: Outline) -> Iterator[tuple[str, str]]:
    """Questions, and their answers. Of several series, the fastest is followed."""
    points = study.read_if_made(tables.SCALING_TABLE)
    if not points:
        yield "Result", "No point has been measured."
        return
    ends = {study.series_of(row.parameters): row for row in points}.values()
    largest = max(ends, key=lambda row: _merit(study, row))
    key = study.series_of(largest.parameters)

    def own(table: Table) -> list[Row]:
        return [r for r in study.read_if_made(table) if study.series_of(r.parameters) == key]

    yield from (("Best setting", text) for text in best_settings(study))
    if not study.serving or study.scaling != "size":
        yield "Result", _reached(study, points, largest, len(ends))
    for row in own(tables.DECISIONS_TABLE):
        yield "How far", decision(study, row)
    causes = [
        *_fallen_factor(study, own(tables.BREAKDOWN_TABLE)),
        *_top_finding(study, key),
    ]
    yield from (("Why", text) for text in causes)
    findings = study.read_if_made(tables.FINDINGS_TABLE)
    if findings and findings[0].cells["message"] not in causes:
        yield "Also", findings[0].cells["message"]
    elif not causes and not findings and largest.cells["karp_flatt"]:
        yield "Why", "These measurements show nothing that holds it back."
    for row in own(tables.FORECAST_TABLE)[-1:]:
        yield "Forecast", forecast(study, row)
    for row in own(tables.REQUESTS_TABLE) if not study.serving else []:
        if row.parameters[study.scale] == largest.parameters[study.scale] and row.cells["config"]:
            yield "Request", f"For {study.label(row.parameters)}: {row.cells['config']}"


def _merit(study: Outline, row: Row) -> tuple[float, float]:
    """Problems of different sizes cannot be compared, so there the largest counts first."""
    size = 1 if study.scaling == "compare" else float(row.parameters[study.scale])
    value = float(row.cells["value"])
    speed = (
        value
        if study.metric.kind == "throughput"
        else (size if study.scaling == "weak" else 1) / value
    )
    return size * (study.scaling == "size"), speed


def speedup(study: Outline, row: Row) -> str:
    cells = row.cells
    text = f"speedup {float(cells['speedup']):.2f}"
    if cells["speedup_low"]:
        text += f" ({float(cells['speedup_low']):.2f} to {float(cells['speedup_high']):.2f})"
    text += f" over {study.scale}={cells['baseline']}"
    return text + (f", efficiency {float(cells['efficiency']):.0%}" if cells["ideal"] else "")


def _reached(study: Outline, points: list[Row], row: Row, series: int) -> str:
    if study.scaling == "compare":
        others = [
            p
            for p in points
            if p.cells["speedup"] and p.parameters[study.scale] != p.cells["baseline"]
        ]
        if not others:
            return "There is no speedup yet: it needs a series' first value and another."
        row = max(others, key=lambda point: float(point.cells["speedup"]))
        opening = f"The best against its baseline is {study.label(row.parameters)}"
    else:
        opening = f"The fastest of {series} series is" if series > 1 else "The largest point is"
        if series > 1 and study.scaling == "size":
            opening = "The fastest at the largest size is"
        opening += f" {study.label(row.parameters)}"
    text = f"{opening}: {rough(row.cells['value'])} {row.cells['unit']}"
    if row.cells["baseline"] == row.parameters[study.scale]:
        return f"{text}. That is its baseline; a speedup needs a second point."
    return f"{text}, {speedup(study, row)}." if row.cells["speedup"] else f"{text}."


def _fallen_factor(study: Outline, breakdown: list[Row]) -> Iterator[str]:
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


def _top_finding(study: Outline, key: tuple[str, ...]) -> list[str]:
    findings = study.read_if_made(tables.FINDINGS_TABLE)
    for row in findings:
        is_own = all(
            text in ("", own)
            for text, own in zip(study.series_of(row.parameters), key, strict=True)
        )
        if row.cells["kind"] not in _ABOUT_TRUST and (is_own or study.scaling == "compare"):
            return [row.cells["message"]]
    return []
