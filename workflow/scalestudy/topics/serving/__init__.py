"""Latency and throughput by setting, the best settings, and the roofline."""

from scalestudy.model.steps import Step, Topic, figures

TOPIC = Topic(
    steps=[
        Step(
            "analyse_serving",
            "tables:write",
            inputs=["usage.csv"],
            outputs=["serving.csv", "settings.csv", "roofline.csv"],
            applies=lambda study: study.serving,
        ),
        Step(
            "draw_serving",
            "figures:draw",
            inputs=["serving.csv", "settings.csv", "roofline.csv"],
            outputs=figures("latency", "settings", "threads", "roofline"),
            applies=lambda study: study.serving,
        ),
    ],
    section="page:section",
)
