"""What runs used of CPUs, memory and GPUs, and what to request."""

from scalestudy.model.outline import Outline
from scalestudy.model.steps import Step, Topic, figures, pictures


def _is_run_here(study: Outline) -> bool:
    return study.is_run_here


TOPIC = Topic(
    steps=[
        Step(
            "collect_usage",
            "attempts:write",
            inputs=[],
            outputs=["usage.csv", "attempts.csv", "figures/usage.csv", "figures/timeline.csv"],
            applies=_is_run_here,
        ),
        Step(
            "recommend",
            "requests:write",
            inputs=["attempts.csv"],
            outputs=["requests.csv"],
            applies=_is_run_here,
        ),
        Step(
            "draw_usage",
            "figures:draw",
            inputs=["figures/usage.csv", "figures/timeline.csv", "requests.csv"],
            outputs=[*pictures("usage", "timeline"), *figures("requested")],
            applies=_is_run_here,
        ),
    ],
    section="page:section",
)
