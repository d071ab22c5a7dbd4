"""Two values of a parameter against each other, and the steps in a history of revisions."""

from scalestudy.model.outline import REVISION, Outline
from scalestudy.model.steps import Step, Topic, pictures


def has_history(study: Outline) -> bool:
    """Logs and profiles have no order of their own, and a table has that of its rows."""
    return REVISION in study.swept and (len(study.revisions) > 1 or bool(study.table))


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
            applies=lambda study: has_history(study) and len(study.revisions) == 2,
        ),
    ],
    section="page:section",
)
