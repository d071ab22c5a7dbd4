"""The section with the profiles' figures and the call trees."""

from scalestudy.model.outline import Outline
from scalestudy.render.page import Page
from scalestudy.topics.regions.call_trees import call_trees
from scalestudy.topics.regions.rows import BREAKDOWN, MODELS

_TREE_BYTES = 6_000_000  # for all of the page's call trees together
_DOUBTS = {
    "noise": "has a trend that cannot be told from noise; if that is its trend in the scaled "
    "parameter, the prediction is the mean of the measurements",
    "uncertain": "fits no better than others that predict less than half as much, so the "
    "prediction is their median",
    "poor_fit": "misses the measurements by more than 20% on average",
    "absent": "is of a region that some sizes lack",
    "too_few_points": "is missing, because it needs profiles at five sizes",
    "negative": "is left out, because it goes below zero",
}


def section(page: Page, study: Outline) -> str:
    profiled = sum(other.has_profiles for other in page.studies)
    if not (trees := list(call_trees(study, _TREE_BYTES // max(profiled, 1)))):
        return ""
    names = ["regions"]
    if any(row.load_balance is not None for row in BREAKDOWN.read(study)):
        names.append("breakdown")
    statuses = {status for tree in trees for status in tree["statuses"]}
    if statuses:  # without any model, the figure would only repeat the measurements
        names.append("models")
    images = page.images(study, names)
    page.scripts.add("topics/regions/call_tree.js")
    page.styles.add("topics/regions/call_tree.css")
    return page.render(
        "topics/regions/section.html",
        name=study.name,
        trees=trees,
        images=images,
        statuses=statuses,
        has_factors=any(image.name == "breakdown" for image in images),
        scales_resources=study.kind.scales_resources,
        doubts=_DOUBTS,
        is_modelled=study.has(MODELS.file),
    )
