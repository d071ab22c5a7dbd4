"""What each floating-point precision gains, and what it does to the loss."""

from scalestudy.model.steps import Step, Topic, figures

TOPIC = Topic(
    steps=[
        Step(
            "compare_precisions",
            "compare:compare",
            inputs=["runs.csv"],
            outputs=["precision.csv"],
            applies=lambda study: study.compares_precisions,
        ),
        Step(
            "draw_precisions",
            "figures:draw",
            inputs=["runs.csv", "precision.csv"],
            outputs=figures("precision"),
            applies=lambda study: study.compares_precisions,
        ),
    ],
    section="page:section",
)
