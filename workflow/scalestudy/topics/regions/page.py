"""The section with the profiles' figures and the call trees."""

from scalestudy.model.outline import Outline
from scalestudy.render.page import Page
from scalestudy.topics.regions.call_trees import call_trees
from scalestudy.topics.regions.rows import BREAKDOWN, MODELS

_TREE_BYTES = 6_000_000  # for all of the page's call trees together


def section(page: Page, study: Outline) -> str:
    profiled = sum(other.has_profiles for other in page.studies)
    if not (trees := list(call_trees(study, _TREE_BYTES // max(profiled, 1)))):
        return ""
    names = ["regions"]
    if any(row.load_balance is not None for row in BREAKDOWN.read(study)):
        names.append("breakdown")
    if study.has(MODELS.file):
        names.append("models")
    page.scripts.add("topics/regions/call_tree.js")
    return page.render("topics/regions/section.html", trees=trees, images=page.images(study, names))
