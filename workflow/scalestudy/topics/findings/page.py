"""The section with the findings, and the runs' own notes."""

from collections import Counter

from scalestudy.model.outline import Outline
from scalestudy.render.labels import percent
from scalestudy.render.page import Page
from scalestudy.topics.findings.rows import FINDINGS, FindingRow
from scalestudy.topics.runs.rows import RUNS

_TITLES = {
    "cpu_binding": "Threads and cores do not match",
    "oversubscribed": "Too few cores or GPUs",
    "idle_resources": "Idle cores or GPUs",
    "tcp_transport": "The nodes talk over TCP",
    "straggler": "A slow rank",
    "imbalance": "Uneven work",
    "communication": "Time lost to communication",
    "input_bound": "Waiting for input",
    "serial_fraction": "A serial part",
    "overhead": "Overhead at larger sizes",
    "overloaded": "An overloaded server",
    "scalability_bug": "A region that scales badly",
    "memory_overrequest": "More memory requested than used",
    "precision_not_applied": "The lower precision is not put to use",
    "noisy": "Noisy measurements",
    "superlinear": "Better than ideal",
    "mixed_hardware": "Mixed hardware",
    "stale": "Stale runs",
}
# Their `cost` only ranks them: it is a spread, a share of requests or the like, and no loss.
_WITHOUT_A_LOSS = ("noisy", "overloaded", "scalability_bug", "cpu_binding")
_LEAST_COST = 0.005  # that is worth a mention


def section(page: Page, study: Outline) -> str:
    if not (counted := [run for run in RUNS.read(study) if run.status == "ok"]):
        return ""
    return page.render(
        "topics/findings/section.html",
        findings=[(row, _TITLES.get(row.kind), _cost(row)) for row in FINDINGS.read(study)],
        notes=Counter(note for run in counted for note in run.notes),
        runs=len(counted),
    )


def _cost(finding: FindingRow) -> str | None:
    cost = 0 if finding.kind in _WITHOUT_A_LOSS else finding.cost or 0
    return percent(cost) if cost >= _LEAST_COST else None
