"""Why a curve bends. Profiles and usage name the cause where they can; else its shape does."""

from collections.abc import Callable
from dataclasses import dataclass, field

from scalestudy.model.rows import Series
from scalestudy.render import labels
from scalestudy.render.labels import percent
from scalestudy.topics.answer import mpi
from scalestudy.topics.answer.regions import Regions
from scalestudy.topics.answer.statements import about
from scalestudy.topics.answer.tables import Tables, by_series
from scalestudy.topics.answer.training import Steps
from scalestudy.topics.findings.rows import FindingRow
from scalestudy.topics.regions.rows import BREAKDOWN, BreakdownRow

_CAUSES = (
    *("cpu_binding", "oversubscribed", "idle_resources", "tcp_transport"),
    *("straggler", "imbalance", "communication", "input_bound", "overloaded"),
)
_COMPUTING = "computation scaling"
_FACTORS: list[tuple[str, Callable[[BreakdownRow], float | None], str]] = [
    ("load balance", lambda row: row.load_balance, "the ranks' work became uneven"),
    (
        "communication efficiency",
        lambda row: row.communication_efficiency,
        "the ranks waited longer for each other",
    ),
    (
        _COMPUTING,
        lambda row: row.computation_scaling,
        "the computing itself took longer than ideal scaling allows",
    ),
]
_LEAST_OF_THE_LOSS = 0.3
_GUESSES = ("serial_part", "growing_cost", "cannot_tell")  # shapes that only suggest a cause


@dataclass
class Cause:
    sentences: list[str] = field(default_factory=list)
    advice: str | None = None  # a sentence
    finding: FindingRow | None = None  # that it quotes


def causes(tables: Tables, regions: Regions, steps: Steps) -> dict[Series, Cause]:
    breakdowns = by_series(BREAKDOWN.read(tables.study))
    shown = [key for key in tables.shown if key in tables.curves]
    return {key: _cause(tables, key, breakdowns[key], regions, steps) for key in shown}


def _cause(
    tables: Tables, key: Series, breakdown: list[BreakdownRow], regions: Regions, steps: Steps
) -> Cause:
    study, curve, cause = tables.study, tables.curves[key], Cause()
    is_open = curve.is_unreadable or len(tables.points[key]) == 1
    is_open = is_open or bool(mpi.untypical(study, key))
    if curve.shape not in ("near_ideal", "superlinear") and not is_open:
        if finding := _finding(tables, key):
            cause = Cause([finding.evidence], about(study, key, _lowered(finding.advice)), finding)
        factor, fall = _fallen_factor(tables, breakdown) or ("", "")
        lost = [*regions.where_time_is_lost(key, in_computing=factor == _COMPUTING)]
        if study.attach:  # the parts of a step tell more, and tell waiting from transfer
            fall, lost = "", [*steps.where_time_is_lost(key)]
        cause.sentences += [about(study, key, text) for text in filter(None, [fall, *lost])]
        if (fall or lost) and not cause.advice:
            region = "computing region" if factor == _COMPUTING else "region"
            look = (
                f"the {'part of a step' if study.attach else region} that loses the most time"
                if lost
                else "the regions that grow, in models.csv"
            )
            cause.advice = about(study, key, f"to make it scale better, start with {look}")
    if cause.sentences and curve.shape in _GUESSES:
        last, first = tables.points[key][-1], labels.sizes(study, tables.baseline(key))
        if last.efficiency and last.efficiency.value < 1:
            share, at = percent(1 - last.efficiency.value), labels.scaled(study, last.point)
            text = (
                f"in all, {share} of the time at {at} is lost, against ideal scaling from {first}"
            )
            cause.sentences.append(about(study, key, text))
    # Where few sizes of a series are measured by design, that it cannot tell is no news.
    elif not (tables.is_sparse and curve.shape == "cannot_tell") or curve.is_unreadable:
        cause.sentences.append(about(study, key, curve.description))
    # The curve's advice would be to offer an overloaded server still more.
    is_overloaded = any(r.kind == "overloaded" and r.point.series == key for r in tables.findings)
    if cause.advice is None and curve.advice and not is_overloaded:
        cause.advice = about(study, key, curve.advice)
    return cause


def _lowered(advice: str) -> str:
    return advice[0].lower() + advice[1:].rstrip(".")


def _finding(tables: Tables, key: Series) -> FindingRow | None:
    """One that is worst at the baseline, or costs little of what is lost, bends no curve."""
    points = tables.points[key]
    losses = {row.point.size: 1 - row.efficiency.value for row in points[1:] if row.efficiency}
    for row in tables.findings:
        if row.point.series == key and row.kind in _CAUSES:
            loss = losses.get(row.point.size, 0)
            if loss > 0 and (row.cost or 0) >= _LEAST_OF_THE_LOSS * loss:
                return row
    return None


def _fallen_factor(tables: Tables, breakdown: list[BreakdownRow]) -> tuple[str, str] | None:
    """Its name, and its fall in words."""
    rows = [row for row in breakdown if row.computation_scaling is not None]
    if len(rows) < 2:
        return None
    rows.sort(key=lambda row: row.point.size)
    falls = [(of(rows[0]) or 0, of(rows[-1]) or 0, name, why) for name, of, why in _FACTORS]
    first, last, name, why = min(falls, key=lambda fall: fall[1] / (fall[0] or 1))
    if last >= 0.9 * first:
        return None
    small, large = (labels.scaled(tables.study, row.point) for row in (rows[0], rows[-1]))
    return name, (
        f"the profiles show that {why}: {name} fell from {percent(first)} at {small} to "
        f"{percent(last)} at {large}"
    )
