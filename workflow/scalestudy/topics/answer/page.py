"""The head of a study's page: the answer."""

from scalestudy.model.outline import Outline
from scalestudy.render.page import Page
from scalestudy.topics.answer.compose import answer


def section(page: Page, study: Outline) -> str:
    return page.render("topics/answer/section.html", credit=study.credit, answer=answer(study))
