"""What a study with a budget has spent, and which runs it should make next."""

from scalestudy.model.steps import Step, Topic

TOPIC = Topic(
    steps=[
        Step(
            "count_budget",
            "balance:write",
            inputs=["runs.csv", "attempts.csv"],
            outputs=["budget.csv"],
            applies=lambda study: study.budget,
        )
    ]
)
