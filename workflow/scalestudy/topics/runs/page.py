"""The section on the runs that gave no value."""

from collections import Counter

from scalestudy.model.outline import Outline
from scalestudy.render import text_tables
from scalestudy.render.page import Page
from scalestudy.topics.regions.rows import PROFILES
from scalestudy.topics.runs.rows import RUNS, RunRow


def section(page: Page, study: Outline) -> str:
    runs = RUNS.read(study)
    if study.is_run_here:
        runs += [
            RunRow(point=row.point, run_id=row.source, status=row.status, cause=row.cause, unit="")
            for row in PROFILES.read(study)
        ]
    # Runs of one point that ended alike are one row.
    counts, firsts = Counter[object](), []
    for run in (run for run in runs if run.status != "ok"):
        counts[_ending(run)] += 1
        if counts[_ending(run)] == 1:
            firsts.append(run)
    failures = text_tables.make(
        study,
        firsts,
        {
            "Runs": lambda run: str(counts[_ending(run)]),
            "Status": lambda run: run.status,
            "Cause": lambda run: run.cause,
            "First of them": lambda run: None if run.status == "skipped" else run.run_id,
        },
    )
    return page.render("topics/runs/section.html", failures=failures) if firsts else ""


def _ending(run: RunRow) -> object:
    return run.point, run.status, run.cause
