"""One model over all numeric parameters, and what it says of points that were not run."""

from scalestudy.model.outline import Outline
from scalestudy.model.steps import Step, Topic, figures


def _applies(study: Outline) -> bool:
    return study.has_estimates and study.kind.is_numeric


TOPIC = Topic(
    steps=[
        Step(
            "estimate",
            "table:write",
            inputs=["runs.csv"],
            outputs=["estimates.csv", "figures/predicted.csv"],
            applies=_applies,
        ),
        Step(
            "draw_surface",
            "figures:draw",
            inputs=["estimates.csv"],
            outputs=figures("surface"),
            applies=_applies,
        ),
    ],
    section="page:section",
)
