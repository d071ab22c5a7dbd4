"""Tables and a methods paragraph for a paper, and where the numbers come from."""

from scalestudy.model.steps import Step, Topic

TOPIC = Topic(
    steps=[
        Step(
            "write_paper_tables",
            "files:write",
            inputs=["scaling.csv", "runs.csv", "forecast.csv", "serving.csv"],
            outputs=["paper/"],
        )
    ],
    section="page:section",
)
