"""One account of each series: its shape, laws and forecast, and the options that follow."""

from scalestudy.model.steps import Step, Topic, figures

TOPIC = Topic(
    steps=[
        Step(
            "forecast",
            "forecasts:write",
            inputs=["runs.csv", "scaling.csv", "estimates.csv", "figures/predicted.csv"],
            outputs=[
                *("forecast.csv", "curves.csv", "laws.csv", "options.csv", "decisions.csv"),
                *("figures/forecast-band.csv", "figures/proposal.csv"),
            ],
            applies=lambda study: study.kind.laws,
        ),
        Step(
            "draw_options",
            "figures:draw",
            inputs=["options.csv", "scaling.csv", "estimates.csv", "figures/predicted.csv"],
            outputs=figures("options"),
            applies=lambda study: study.kind.scales_resources,
        ),
    ],
    section="page:section",
)
