"""The section with the curves and the measured points."""

from scalestudy.model.outline import Outline
from scalestudy.render import text_tables
from scalestudy.render.page import Page
from scalestudy.render.text_tables import TextTable, known, ranged, share
from scalestudy.topics.scaling.rows import SCALING, ScalingRow


def section(page: Page, study: Outline) -> str:
    points = points_table(study)
    if not points.rows:
        return ""
    return page.render(
        "topics/scaling/section.html",
        images=page.images(study, study.kind.figures),
        points=None if study.serving else points,  # which has a fuller table of its own
        study=study,
    )


def points_table(study: Outline) -> TextTable:
    rows = SCALING.read(study)
    names_baselines = study.has_estimates and len({row.baseline for row in rows}) > 1
    return text_tables.make(
        study,
        rows,
        {
            "Runs": lambda row: str(row.repetitions),
            study.metric_label: lambda row: ranged(row.value, 4),
            "Baseline": lambda row: row.baseline if names_baselines else None,
            "Speedup": lambda row: ranged(row.speedup, 3),
            "Efficiency": lambda row: share(row.efficiency.value) if row.efficiency else None,
            "Karp-Flatt": lambda row: known(row.karp_flatt, "{:.3f}".format),
            "Note": _note,
        },
        source=SCALING.file,
    )


def _note(row: ScalingRow) -> str:
    marks = {"suspect": row.suspect, "oversubscribed": row.oversubscribed}
    return ", ".join(name for name, holds in marks.items() if holds)
