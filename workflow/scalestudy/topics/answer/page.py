"""The head of a study's page: the answer. It also gives the study its row in the overview."""

from scalestudy.model.outline import Outline
from scalestudy.render.page import Page
from scalestudy.topics.answer.compose import answer_from
from scalestudy.topics.answer.glance import glance
from scalestudy.topics.answer.tables import Tables


def section(page: Page, study: Outline) -> str:
    tables = Tables(study)
    answer = answer_from(tables)
    page.glances[study.name] = glance(tables, answer)
    return page.render("topics/answer/section.html", credit=study.credit, answer=answer)
