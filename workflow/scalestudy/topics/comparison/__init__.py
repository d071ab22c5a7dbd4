"""Two values of a parameter against each other, and the steps in a history of revisions."""

from scalestudy.model.outline import Outline
from scalestudy.model.steps import Step, Topic, pictures


def has_history(study: Outline) -> bool:
    return len(study.revisions) > 1


TOPIC = Topic(
    steps=[
        Step(
            "trace_history",
            "history:write",
            inputs=["runs.csv", "scaling.csv"],
            outputs=["history.csv"],
            applies=has_history,
        ),
        Step(
            "draw_history",
            "history_figure:draw",
            inputs=["runs.csv", "history.csv"],
            outputs=pictures("history"),
            applies=has_history,
        ),
        Step(
            "draw_two_revisions",
            "ratio_figure:draw",
            inputs=["runs.csv"],
            outputs=pictures("comparison"),
            applies=lambda study: len(study.revisions) == 2,
        ),
    ],
    section="page:section",
)
