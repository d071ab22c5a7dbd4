"""A study's answer in a few sentences, for the report and the terminal."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Row, Series
from scalestudy.render.labels import rough
from scalestudy.store.tables import Table
from scalestudy.topics.findings.rows import FINDINGS, FindingRow
from scalestudy.topics.forecast.rows import DECISIONS, FORECAST
from scalestudy.topics.forecast.sentences import decision, forecast
from scalestudy.topics.regions.rows import BREAKDOWN, BreakdownRow
from scalestudy.topics.scaling.rows import SCALING, ScalingRow
from scalestudy.topics.scaling.sentences import speedup
from scalestudy.topics.serving.sentences import best_settings
from scalestudy.topics.usage.rows import REQUESTS

R = TypeVar("R", bound=Row)
_FACTORS: list[tuple[str, Callable[[BreakdownRow], float | None], str]] = [
    ("load balance", lambda row: row.load_balance, "the ranks' work became uneven"),
    (
        "communication efficiency",
        lambda row: row.communication_efficiency,
        "the ranks waited longer for each other",
    ),
    (
        "computation scaling",
        lambda row: row.computation_scaling,
        "the same work took longer, as when ranks share memory or caches",
    ),
]
_ABOUT_TRUST = ("noisy", "superlinear", "mixed_hardware", "stale", "memory_overrequest")


def answer(study: Outline) -> Iterator[tuple[str, str]]:
    """Questions, and their answers. Of several series, the fastest is followed."""
    points = SCALING.read(study)
    if not points:
        yield "Result", "No point has been measured."
        return
    ends = {row.point.series: row for row in points}.values()
    largest = max(ends, key=lambda row: _merit(study, row))
    series = largest.point.series

    def followed(table: Table[R]) -> list[R]:
        return [row for row in table.read(study) if row.point.series == series]

    yield from (("Best setting", text) for text in best_settings(study))
    if not study.serving or study.kind.has_speedup:
        yield "Result", _reached(study, points, largest, len(ends))
    yield from (("How far", decision(study, row)) for row in followed(DECISIONS))
    findings = FINDINGS.read(study)
    causes = [*_fallen_factor(followed(BREAKDOWN)), *_top_finding(study, findings, series)]
    yield from (("Why", text) for text in causes)
    if findings and findings[0].message not in causes:
        yield "Also", findings[0].message
    elif not causes and not findings and largest.karp_flatt is not None:
        yield "Why", "These measurements show nothing that holds it back."
    yield from (("Forecast", forecast(study, row)) for row in followed(FORECAST)[-1:])
    for request in [] if study.serving else followed(REQUESTS):
        if request.point.scaled == largest.point.scaled and request.config:
            yield "Request", f"For {study.label(request.point)}: {request.config}"


def _merit(study: Outline, row: ScalingRow) -> tuple[float, float]:
    """Problems of different sizes cannot be compared, so there the largest counts first."""
    size = row.point.size if study.kind.is_numeric else 1
    speed = study.kind.speed(size, row.value.value, study.metric)
    return 0 if study.kind.has_speedup else size, speed


def _reached(study: Outline, points: list[ScalingRow], row: ScalingRow, series: int) -> str:
    if not study.kind.is_numeric:
        others = [(p.speedup.value, p) for p in points if p.speedup and not p.is_baseline]
        if not others:
            return "There is no speedup yet: it needs a series' first value and another."
        _, row = max(others, key=lambda pair: pair[0])
        opening = "The best against its baseline is"
    elif series == 1:
        opening = "The largest point is"
    elif study.kind.has_speedup:
        opening = f"The fastest of {series} series is"
    else:
        opening = "The fastest at the largest size is"
    text = f"{opening} {study.label(row.point)}: {rough(row.value.value)} {row.unit}"
    if row.is_baseline:
        return f"{text}. That is its baseline; a speedup needs a second point."
    return f"{text}, {speedup(study, row)}." if row.speedup else f"{text}."


def _fallen_factor(breakdown: list[BreakdownRow]) -> Iterator[str]:
    """A loss that the baseline has too is a finding, but does not bend the curve."""
    if not (rows := [row for row in breakdown if row.computation_scaling is not None]):
        return
    falls = [(of(rows[0]) or 0, of(rows[-1]) or 0, name, why) for name, of, why in _FACTORS]
    first, last, name, why = min(falls, key=lambda fall: fall[1] / (fall[0] or 1))
    if last < 0.9 * first:
        yield f"The profiles show that {name} fell most, from {first:.0%} to {last:.0%}: {why}."


def _top_finding(study: Outline, findings: list[FindingRow], series: Series) -> list[str]:
    for finding in findings:
        pairs = zip(finding.point.series, series, strict=True)
        is_of_the_series = all(text in ("", wanted) for text, wanted in pairs)
        if finding.kind not in _ABOUT_TRUST and (is_of_the_series or not study.kind.is_numeric):
            return [finding.message]
    return []
