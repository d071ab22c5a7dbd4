"""The section on methods and provenance."""

from scalestudy.model.outline import Outline
from scalestudy.render.page import Page
from scalestudy.topics.paper.provenance import Provenance


def section(page: Page, study: Outline) -> str:
    return page.render("topics/paper/section.html", provenance=Provenance(study))
