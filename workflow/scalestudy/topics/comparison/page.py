"""The section with the history of revisions."""

from scalestudy.model.outline import REVISION, Outline
from scalestudy.render import text_tables
from scalestudy.render.labels import percent
from scalestudy.render.page import Page
from scalestudy.render.text_tables import TextTable, ranged
from scalestudy.topics.comparison.rows import HISTORY
from scalestudy.topics.comparison.sentences import CONFIDENCE
from scalestudy.topics.comparison.verdicts import THRESHOLD


def section(page: Page, study: Outline) -> str:
    rows = HISTORY.read(study)
    if len({row.point[REVISION] for row in rows}) < 2 or not any(row.speed for row in rows):
        return ""
    listed = [[own.name, own.commit[:7], own.subject] for own in study.revisions]
    points = text_tables.make(
        study,
        [row for row in rows if row.previous],
        {
            "Against": lambda row: row.previous,
            "Ratio of times": lambda row: ranged(row.ratio, 3),
            "Speed": lambda row: row.verdict,
            "Scaling": lambda row: row.scaling,
        },
        source=HISTORY.file,
    )
    names = [name for name in ("history", "comparison") if study.has(f"figures/{name}.svg")]
    return page.render(
        "topics/comparison/section.html",
        images=page.images(study, names),
        revisions=TextTable(["Revision", "Commit", "Subject"], listed, [False] * 3),
        points=points,
        confidence=CONFIDENCE,
        threshold=percent(THRESHOLD),
    )
