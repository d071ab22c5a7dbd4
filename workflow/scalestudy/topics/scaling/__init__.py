"""Each point's value, speedup and efficiency, and their figures."""

from scalestudy.model.scaling import COMPARE, SIZE, STRONG, Kind
from scalestudy.model.steps import Step, Topic, figures


def _drawing(name: str, like: Kind) -> Step:
    """A rule's outputs are fixed, so each set of figures has a step of its own."""
    return Step(
        name,
        "figures:draw",
        inputs=["runs.csv", "scaling.csv", "figures/forecast-band.csv"],
        outputs=figures(*like.figures),
        applies=lambda study: study.kind.figures == like.figures,
        reads_overlays=True,
    )


TOPIC = Topic(
    steps=[
        Step("analyse_scaling", "points:analyse", inputs=["runs.csv"], outputs=["scaling.csv"]),
        _drawing("draw_scaling", STRONG),
        _drawing("draw_comparison", COMPARE),
        _drawing("draw_sizes", SIZE),
    ],
    section="page:section",
    summary="sentences:summary",
)
