"""The section with the options, the forecast and the fitted laws."""

from scalestudy.model.outline import Outline
from scalestudy.render import text_tables
from scalestudy.render.page import Page
from scalestudy.render.text_tables import TextTable, known, ranged, share
from scalestudy.topics.forecast.joint import Joint
from scalestudy.topics.forecast.rows import FORECAST, LAWS, OPTIONS, ForecastRow
from scalestudy.topics.scaling.rows import SCALING


def section(page: Page, study: Outline) -> str:
    laws = text_tables.make(
        study,
        LAWS.read(study),
        {
            "Law": lambda row: row.law,
            "Fit": lambda row: row.description,
            "Held-back error": lambda row: known(row.held_back_error, "{:.1%}".format),
            "Weight": lambda row: share(row.weight),
        },
        source=LAWS.file,
    )
    forecast = forecast_table(study, with_notes=True)
    has_choice = len(OPTIONS.read(study)) > 1
    if not (forecast.rows or laws.rows or has_choice):
        return ""
    images = page.images(study, ["options"] if has_choice else [])
    return page.render(
        "topics/forecast/section.html", study=study, forecast=forecast, laws=laws, images=images
    )


def forecast_table(study: Outline, *, with_notes: bool = False) -> TextTable:
    joint = Joint.read(study, SCALING.read(study)) if study.has_estimates else None

    def baseline(row: ForecastRow) -> str | None:
        size, is_estimated = joint.baseline_of(row) if joint and row.speedup else (None, False)
        return f"{size:.15g}{' (estimated)' * is_estimated}" if size else None

    return text_tables.make(
        study,
        FORECAST.read(study),
        {
            study.metric_label: lambda row: ranged(row.value, 3),
            "Baseline": baseline,
            "Speedup": lambda row: ranged(row.speedup, 3),
            "Efficiency": lambda row: share(row.efficiency.value) if row.efficiency else None,
            "Notes": lambda row: row.notes if with_notes else None,
        },
        source=FORECAST.file,
    )
