"""The section with the findings, and the runs' own notes."""

from collections import Counter

from scalestudy.model.outline import Outline
from scalestudy.render.page import Page
from scalestudy.topics.findings.rows import FINDINGS
from scalestudy.topics.runs.rows import RUNS


def section(page: Page, study: Outline) -> str:
    if not (counted := [run for run in RUNS.read(study) if run.status == "ok"]):
        return ""
    return page.render(
        "topics/findings/section.html",
        findings=FINDINGS.read(study),
        notes=Counter(note for run in counted for note in run.notes),
        runs=len(counted),
    )
