"""Tables, a methods paragraph and a proposal for compute time, and where the numbers come from."""

from scalestudy.model.steps import Step, Topic

TOPIC = Topic(
    steps=[
        Step(
            "write_paper_tables",
            "files:write",
            inputs=[
                *("scaling.csv", "runs.csv", "serving.csv"),
                *("forecast.csv", "curves.csv", "figures/proposal.csv"),
                *("estimates.csv", "figures/predicted.csv"),
            ],
            outputs=["paper/"],
        )
    ],
    section="page:section",
)
