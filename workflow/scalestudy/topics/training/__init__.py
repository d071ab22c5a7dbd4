"""What `attach` finds in a profiled run: the parts of a step, late ranks, and FLOP utilization."""

from scalestudy.model.outline import Outline
from scalestudy.model.steps import Step, Topic, figures


def _is_profiled(study: Outline) -> bool:
    return bool(study.attach and study.has_profiles)


TOPIC = Topic(
    steps=[
        Step("split_steps", "parts:write", inputs=[], outputs=["steps.csv"], applies=_is_profiled),
        Step("rate_flops", "flops:write", inputs=[], outputs=["flops.csv"], applies=_is_profiled),
        Step(
            "draw_steps",
            "figures:draw",
            inputs=["steps.csv", "runs.csv"],
            outputs=figures("steps"),
            applies=_is_profiled,
        ),
    ],
    section="page:section",
)
