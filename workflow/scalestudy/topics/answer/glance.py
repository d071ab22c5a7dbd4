"""An answer in one line and a small curve, for the report's overview."""

from scalestudy.model.rows import Series
from scalestudy.render import labels, overview
from scalestudy.render.overview import Glance, Sparkline
from scalestudy.topics.answer.results import amount, two_places
from scalestudy.topics.answer.statements import Answer, sentence
from scalestudy.topics.answer.tables import Tables


def glance(tables: Tables, answer: Answer) -> Glance:
    reason = labels.capitalised(answer.reason)
    if not tables.shown:
        return Glance(answer.status, reason, "No result")
    study, key = tables.study, tables.shown[0]
    sparkline = _sparkline(tables, key)
    if opening := _opening(tables, answer):
        return Glance(answer.status, reason, "", " ".join(opening), sparkline)
    result, details = _largest(tables, key)
    if name := labels.series_name(study, key):
        others = f", one of {len(tables.points):,} series" if len(tables.points) > 1 else ""
        details.append(f"this is for {name}{others}")
    return Glance(answer.status, reason, result, " ".join(map(sentence, details)), sparkline)


def _opening(tables: Tables, answer: Answer) -> list[str]:
    """Where the end of one curve is not the result, the answer's own first sentences are."""
    study, result = tables.study, answer.parts.get("Result", [])
    history = answer.parts.get("History", [])
    if changes := history[:-1] if tables.revision else history:  # the last names that revision
        return changes[:2]
    if study.serving and "Use" in answer.parts:
        return answer.parts["Use"][:2]
    return result[:2] if tables.is_sparse else [] if study.kind.is_numeric else result[:1]


def _has_efficiency(tables: Tables, key: Series) -> bool:
    rows = tables.points[key]
    return len(rows) > 1 and all(row.efficiency for row in rows) and not tables.is_misread(key)


def _largest(tables: Tables, key: Series) -> tuple[str, list[str]]:
    study, rows = tables.study, tables.points[key]
    first, last = rows[0], rows[-1]
    at, start = labels.scaled(study, last.point), labels.scaled(study, first.point)
    value = f"{study.metric.kind.capitalize()} {amount(last)} at {at}"
    if first is last:
        whose = " of this series" * (len(tables.points) > 1)
        return value, [f"no other size{whose} has been measured"]
    against = f"{amount(first)} at {start}"
    if not (last.speedup and last.efficiency and _has_efficiency(tables, key)):
        return value, [f"it is {against}, the smallest measured size"]
    work = [study.kind.work(row.point.size, study.metric) for row in (first, last)]
    more_work = f", for {labels.rough(work[1] / work[0])} times the work" * (work[1] > work[0])
    details = [f"{amount(last)}, against {against}{more_work}"]
    curve = tables.curves.get(key)
    if curve and curve.shape == "peak" and curve.scale_at:
        details.append(f"it is fastest at {labels.sizes(study, curve.scale_at)}")
    speedup, efficiency = two_places(last.speedup.value), labels.percent(last.efficiency.value)
    return f"Speedup {speedup} and efficiency {efficiency} at {at}", details


def _sparkline(tables: Tables, key: Series) -> Sparkline | None:
    study, rows = tables.study, tables.points[key]
    if len(rows) < 2:
        return None
    if not study.kind.is_numeric:
        values = [row.value.value for row in labels.in_order(study, rows)]
        return overview.bars(study.metric.kind, values)
    if _has_efficiency(tables, key):
        speedups = [
            [
                (row.ideal, row.speedup.value)
                for row in tables.points[k]
                if row.ideal and row.speedup
            ]
            for k in tables.shown
            if _has_efficiency(tables, k)
        ]
        return overview.lines("speedup", speedups, has_ideal=True)
    curves = [[(row.point.size, row.value.value) for row in tables.points[k]] for k in tables.shown]
    return overview.lines(study.metric.kind, [curve for curve in curves if len(curve) > 1])
