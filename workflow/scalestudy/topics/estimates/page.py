"""The section with the surface, and a table in which estimates are marked."""

from scalestudy.model.outline import Outline
from scalestudy.render import text_tables
from scalestudy.render.labels import percent
from scalestudy.render.page import Page
from scalestudy.render.text_tables import ranged
from scalestudy.topics.estimates.rows import ESTIMATES, EstimateRow


def section(page: Page, study: Outline) -> str:
    rows = ESTIMATES.read(study)
    if not any(row.value for row in rows):
        return ""
    points = text_tables.make(
        study,
        rows,
        {
            "Basis": lambda row: row.basis if row.value else "no value",
            "Runs": lambda row: str(row.repetitions or ""),
            study.metric_label: lambda row: _marked(ranged(row.value, 3), row.is_measured),
            "Speedup": lambda row: _marked(ranged(row.speedup, 3), row.has_measured_speedup),
            "Efficiency": _efficiency,
            "Notes": lambda row: "; ".join(row.notes),
        },
        source=ESTIMATES.file,
    )
    images = page.images(study, ["surface"])
    return page.render("topics/estimates/section.html", points=points, images=images)


def _marked(cell: str, is_measured: bool) -> str:
    return f"{cell}*" if cell and not is_measured else cell


def _efficiency(row: EstimateRow) -> str:
    return _marked(
        percent(row.efficiency.value) if row.efficiency else "", row.has_measured_speedup
    )
