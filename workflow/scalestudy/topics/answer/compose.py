"""A study's one answer, which the terminal, the page and `scalestudy answer` all show."""

from collections.abc import Iterator, Sequence

from scalestudy.model.outline import REVISION, Outline
from scalestudy.model.quantities import counted
from scalestudy.render import labels
from scalestudy.topics.answer import (
    batch_sizes,
    builds,
    comparisons,
    estimates,
    mpi,
    results,
    revisions,
    splits,
)
from scalestudy.topics.answer.causes import causes
from scalestudy.topics.answer.recommendation import Recommendation, recommendation
from scalestudy.topics.answer.regions import Regions
from scalestudy.topics.answer.standing import Standing
from scalestudy.topics.answer.statements import MOST_SERIES, Answer, StudyStatus, about
from scalestudy.topics.answer.tables import Tables
from scalestudy.topics.answer.training import Steps, may_mislead, noted
from scalestudy.topics.findings.rows import FindingRow
from scalestudy.topics.forecast.rows import MISREAD
from scalestudy.topics.forecast.sentences import forecast
from scalestudy.topics.serving.sentences import best_settings

# Findings that put the numbers in doubt, and so the answer.
_DOUBTS = ("stale", "noisy", "superlinear", "mixed_hardware", "precision_not_applied")
_SET_UP_WRONG = ("cpu_binding", "oversubscribed", "overloaded", "tcp_transport")
_OF_THE_SHAPE = ("serial_fraction", "overhead")  # they quote the same account
_HARMLESS = 0.05  # a finding's cost; processes that sleep may well share a core
_MOST_FINDINGS = 3


def answer(study: Outline) -> Answer:
    return answer_from(Tables(study))


def answer_from(tables: Tables) -> Answer:
    study = tables.study
    standing, regions = Standing(study, tables.runs), Regions(study)
    of_a_step = Steps(study)
    why = causes(tables, regions, of_a_step)
    choice = Recommendation()
    if not study.serving:  # whose best settings are its recommendation
        choice = recommendation(tables, with_requests=not standing.failed)
    same_builds = list(builds.same_programs(study))
    status, reason = _status(tables, standing, choice, has_same_builds=bool(same_builds))
    quoted = [cause.finding for cause in why.values()]
    findings = [row for row in tables.findings if row not in quoted]
    doubts = [row for row in findings if row.kind in _DOUBTS]
    others = [row for row in findings if row.kind not in (*_DOUBTS, *_OF_THE_SHAPE)]
    advice = [cause.advice for key, cause in why.items() if cause.advice and _leads(tables, key)]
    steps = [standing.next_step()] if standing.next_step() else [*choice.next_steps, *advice]
    parts = {
        "Status": [f"The status is {status}: {reason}.", *standing.details()],
        "Budget": [*standing.about_the_budget()],
        "History": [*revisions.history(tables)],
        "Result": [*_results(tables)],
        "Why": [text for cause in why.values() for text in cause.sentences],
        "Split": [*splits.sentences(tables)],
        "MPI": [*mpi.sentences(study, tables.shown)],
        "Batch": [*batch_sizes.sentences(tables)],
        "Step": [*of_a_step.sentences(tables.shown)],
        "Regions": [*regions.largest(tables.shown)],
        "Use": [*best_settings(study), *choice.use],
        "Forecast": [*_forecasts(tables)],
        "How sure": [
            *same_builds,
            *choice.sure,
            *_repetitions(tables),
            *noted(tables),
            *_some(doubts),
        ],
        "Also": [*_some(others)],
        "Next": [*filter(None, steps), *_about_the_work(tables)],
    }
    return Answer(status, reason, {heading: texts for heading, texts in parts.items() if texts})


def _leads(tables: Tables, key: tuple[str, ...]) -> bool:
    return any(keys[0] == key for keys in tables.groups.values())


def _status(
    tables: Tables, standing: Standing, choice: Recommendation, *, has_same_builds: bool
) -> tuple[StudyStatus, str]:
    if standing.failed:
        return "failed", standing.summary()
    if standing.open or standing.has_budget_left or not tables.points:
        return "incomplete", standing.summary()
    kinds = {row.kind for row in tables.findings if row.cost is None or row.cost > _HARMLESS}
    doubts = {row.doubt for row in tables.curves.values()}
    is_wrong = kinds & {*_DOUBTS[2:], *_SET_UP_WRONG} or may_mislead(tables)
    has_few_sizes = "few_points" in doubts and not tables.is_sparse
    has_few_points = tables.is_sparse and tables.lacks_estimates
    reasons = {
        "the budget is too small": standing.lacks_budget,
        "the budget had to stop some that took too long": standing.cut_off,
        "some profiles could not be read": standing.unread,
        "some logs are left out": standing.left_out,
        "some of the table's runs failed": standing.failed_rows,
        "some builds gave the same program": has_same_builds,
        "some runs are stale": "stale" in kinds,
        "some points are noisy or suspect": "noisy" in kinds or "noise" in doubts,
        "the runs may not have measured what was meant": is_wrong,
        "its speedups do not mean what they seem to": doubts & set(MISREAD),
        "too few sizes are measured to tell how it scales": has_few_sizes,
        "too few points are measured to estimate all candidates": has_few_points,
        "what was asked cannot all be met": choice.is_unmet,
    }
    if found := [reason for reason, holds in reasons.items() if holds]:
        return "attention", f"{standing.summary()}, but {labels.listed(found)}"
    return "ok", standing.summary()


def _results(tables: Tables) -> Iterator[str]:
    study = tables.study
    if tables.revision and study.scale == REVISION:
        yield from revisions.newest_values(tables)
    elif not study.kind.is_numeric:
        yield from comparisons.between_values(tables)
    elif tables.is_sparse:
        yield from estimates.results(tables)
    elif study.kind.has_speedup or not study.serving:
        yield from results.results(tables)
        yield from comparisons.between_series(tables)


def _repetitions(tables: Tables) -> Iterator[str]:
    if tables.points:
        yield from (estimates if tables.is_sparse else results).about_repetitions(tables)


def _forecasts(tables: Tables) -> Iterator[str]:
    study = tables.study
    if study.has_estimates:
        yield from estimates.forecasts(tables) if tables.points else ()
        return
    has_room = len(tables.shown) * len(study.predict) <= MOST_SERIES
    for key in (key for key in tables.shown if not tables.is_unreadable(key)):
        rows = tables.forecasts[key]
        for row in rows if has_room and any(row.value for row in rows) else rows[-1:]:
            yield about(study, key, forecast(study, row, tables.work_baselines[key]))


def _some(findings: Sequence[FindingRow]) -> Iterator[str]:
    yield from (row.message for row in findings[:_MOST_FINDINGS])
    if more := len(findings[_MOST_FINDINGS:]):
        yield f"findings.csv has {counted(more, 'more such finding')}."


def _about_the_work(tables: Tables) -> Iterator[str]:
    study = tables.study
    if not tables.recommended or study.serving:
        return
    if study.forecast.work and study.kind.grows_work and not study.metric.is_rate:
        yield (
            "The problem grows with the size, so for a number of runs or steps at the larger size, "
            "set forecast.runs instead of forecast.work."
        )
    elif study.metric.unit_s and not any(row.time_s for row in tables.recommended.values()):
        yield f"For time and cost, set forecast.work to an amount of {study.metric.counted}."
