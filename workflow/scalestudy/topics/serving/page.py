"""The section with a server's figures and measured points."""

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_bytes
from scalestudy.model.rows import Estimate
from scalestudy.render import text_tables
from scalestudy.render.labels import rough
from scalestudy.render.page import Page
from scalestudy.render.text_tables import TextTable, known, ranged
from scalestudy.topics.serving.rows import ROOFLINE, SERVING


def section(page: Page, study: Outline) -> str:
    if not (points := SERVING.read(study)):
        return ""
    names = ["latency", "settings"]
    if any(row.speedup for row in points):
        names.append("threads")
    if any(row.flops for row in ROOFLINE.read(study)):
        names.append("roofline")
    return page.render(
        "topics/serving/section.html", images=page.images(study, names), points=serving_table(study)
    )


def serving_table(study: Outline) -> TextTable:
    return text_tables.make(
        study,
        SERVING.read(study),
        {
            "Requests/s": lambda row: ranged(row.requests_per_s, 3),
            "p50 (ms)": lambda row: _milliseconds(row.latency_p50_s),
            "p95 (ms)": lambda row: _milliseconds(row.latency_p95_s),
            "p99 (ms)": lambda row: _milliseconds(row.latency_p99_s),
            "Errors": lambda row: str(row.errors),
            "Server cores": lambda row: known(row.server_cores, _two_places),
            "Memory": lambda row: known(row.peak_memory_bytes, show_bytes),
            "Note": lambda row: ", ".join(row.marks),
        },
        source=SERVING.file,
    )


def _milliseconds(seconds: Estimate | None) -> str | None:
    return rough(1000 * seconds.value) if seconds else None


def _two_places(number: float) -> str:
    return f"{number:,.2f}" if number >= 0.1 else rough(number)
