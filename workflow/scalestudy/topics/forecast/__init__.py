"""Scaling laws, and one forecast with its interval from them all."""

from scalestudy.model.steps import Step, Topic

TOPIC = Topic(
    steps=[
        Step(
            "forecast",
            "forecasts:write",
            inputs=["runs.csv", "scaling.csv"],
            outputs=["forecast.csv", "laws.csv", "decisions.csv", "figures/forecast-band.csv"],
            applies=lambda study: study.kind.laws,
        )
    ],
    section="page:section",
    summary="sentences:summary",
)
