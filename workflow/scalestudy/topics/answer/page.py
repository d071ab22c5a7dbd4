"""The head of a study's page: how its runs stand, and the answer."""

from collections import Counter

from scalestudy.model.outline import Outline
from scalestudy.render.page import Page
from scalestudy.store.staleness import stale_runs
from scalestudy.topics.answer.sentences import answer
from scalestudy.topics.runs.rows import RUNS


def section(page: Page, study: Outline) -> str:
    statuses = Counter(run.status for run in RUNS.read(study))
    stale = stale_runs(study)
    return page.render(
        "topics/answer/section.html",
        counts=", ".join(f"{count} {status}" for status, count in statuses.items()),
        credit=study.credit,
        is_unfinished=statuses["pending"] or statuses["running"],
        stale=len(stale),
        changed=dict.fromkeys(name for names in stale.values() for name in names),
        answer=answer(study),
    )
