"""findings.csv: of each kind and series, the costliest point."""

from collections import defaultdict
from collections.abc import Iterator

from scalestudy.model.outline import Outline
from scalestudy.store.tables import FINDINGS_TABLE, Row
from scalestudy.topics.findings import resources, time_spent, trust
from scalestudy.topics.findings.evidence import Finding, read_points

_KINDS = (
    resources.cpu_binding,
    resources.oversubscribed,
    resources.idle_resources,
    time_spent.imbalance,
    time_spent.communication,
    time_spent.input_bound,
    time_spent.serial_fraction,
    time_spent.overhead,
    resources.overloaded,
    resources.memory_overrequest,
    trust.precision_not_applied,
    trust.noisy,
    trust.superlinear,
    trust.mixed_hardware,
)
_WEIGHTS = {"memory_overrequest": 0.25}  # it costs time in the queue, and none in the run
_UNKNOWN_COST = 0.2


def write(study: Outline) -> None:
    def place(row: Row) -> float:
        cost = _UNKNOWN_COST if row.cells["cost"] is None else row.cells["cost"]
        return -float(cost) * _WEIGHTS.get(row.cells["kind"], 1)

    ranked = enumerate(sorted(_rows(study), key=place), 1)
    rows = [Row(row.parameters, {**row.cells, "rank": rank}) for rank, row in ranked]
    study.write(FINDINGS_TABLE, rows)


def _rows(study: Outline) -> Iterator[Row]:
    found: dict[tuple[str, ...], list[tuple[dict[str, str], Finding]]] = defaultdict(list)
    for point in read_points(study):
        for kind in _KINDS:
            if finding := kind(point):
                key = kind.__name__, *study.series_of(point.parameters)
                found[key].append((point.parameters, finding))
    for (name, *_), own in found.items():
        parameters, finding = max(reversed(own), key=lambda pair: pair[1].cost or 0)
        yield _row(study, name, parameters, finding, len(own))
    if study.has_profiles and study.scaling != "compare":
        for parameters, finding in time_spent.scalability_bug(study):
            yield _row(study, "scalability_bug", parameters, finding, 1)


def _row(
    study: Outline, kind: str, parameters: dict[str, str], finding: Finding, points: int
) -> Row:
    where = study.label(parameters)
    where += f" (the worst of {points} points)" * (points > 1)
    message = f"At {where}, {finding.evidence}. {finding.advice}."
    return Row(
        parameters, {"kind": kind, "message": message, "cost": finding.cost, "points": points}
    )
