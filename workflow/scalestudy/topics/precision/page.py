"""The section with the precision figure."""

from scalestudy.model.outline import Outline
from scalestudy.render.page import Page
from scalestudy.topics.precision.rows import PRECISION


def section(page: Page, study: Outline) -> str:
    if not PRECISION.read(study):
        return ""
    return page.render("topics/precision/section.html", images=page.images(study, ["precision"]))
