"""Where the time goes: call trees, their models, and the factors of efficiency."""

from scalestudy.model.outline import Outline
from scalestudy.model.steps import Step, Topic, figures


def _has_profiles(study: Outline) -> bool:
    return study.has_profiles


def _has_models(study: Outline) -> bool:
    return study.has_profiles and study.kind.is_numeric


TOPIC = Topic(
    steps=[
        Step(
            "collect_profiles",
            "profiles:collect_profiles",
            inputs=[],
            outputs=["profiles.csv", "regions.csv"],
            applies=_has_profiles,
        ),
        Step(
            "break_down",
            "breakdown:break_down",
            inputs=["profiles.csv"],
            outputs=["breakdown.csv"],
            applies=_has_profiles,
        ),
        Step(
            "draw_regions",
            "figures:draw",
            inputs=["regions.csv", "breakdown.csv", "profiles.csv", "runs.csv"],
            outputs=figures("regions", "breakdown"),
            applies=_has_profiles,
        ),
        Step(
            "model_regions",
            "models:model_regions",
            inputs=["regions.csv"],
            outputs=["models.csv"],
            applies=_has_models,
        ),
        Step(
            "draw_models",
            "figures:draw_models",
            inputs=["regions.csv", "models.csv", "profiles.csv"],
            outputs=figures("models"),
            applies=_has_models,
        ),
        Step(
            "export_experiment",
            "export:export",
            inputs=["regions.csv"],
            outputs=["extra-p/"],
            applies=_has_models,
        ),
    ],
    section="page:section",
    summary="sentences:summary",
)
