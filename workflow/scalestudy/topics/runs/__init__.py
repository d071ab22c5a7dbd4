"""One row a run, whether it was measured here or imported."""

from scalestudy.model.steps import Step, Topic

TOPIC = Topic(
    steps=[
        Step(
            "collect_runs",
            "collect:collect",
            inputs=[],
            outputs=["runs.csv"],
            applies=lambda study: not study.profiles,
        ),
        Step(
            "list_profiles",
            "collect:collect",
            inputs=["profiles.csv"],
            outputs=["runs.csv"],
            applies=lambda study: study.profiles,
        ),
    ],
    section="page:section",
)
