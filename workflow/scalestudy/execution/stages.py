"""The rules that analyse and present. `python -m scalestudy.execution.stages` is their body."""

import os
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from scalestudy import store
from scalestudy.model.errors import InputError
from scalestudy.model.outline import FIGURE_FORMATS, FIGURES, Index, Outline

CLOSING = "execution.closing:close_runs"
REPORT = "render.page:write_report"
_BAND = "figures/forecast-band.csv"


@dataclass(frozen=True)
class Stage:
    name: str
    function: str  # by name, so that a stage imports only its own: some libraries take seconds
    inputs: list[str]  # in the study's folder
    outputs: list[str]  # a folder ends with /
    applies: Callable[[Outline], object]
    inputs_if_made: tuple[str, ...] = ()
    reads_overlays: bool = False  # the same inputs, of the studies in plot.overlay


def _figures(*names: str) -> list[str]:
    """One job draws several, since loading the libraries takes longer than drawing."""
    return [f"figures/{name}.{kind}" for name in names for kind in FIGURE_FORMATS]


def _pictures(*names: str) -> list[str]:
    """Of figures whose data an analysis has written."""
    return [path for path in _figures(*names) if not path.endswith(".csv")]


def _has_scaling(scaling: str) -> Callable[[Outline], bool]:
    return lambda study: study.scaling == scaling


def _has_forecasts(study: Outline) -> bool:
    return study.scaling != "compare"


def _has_profiles(study: Outline) -> bool:
    return study.has_profiles


def _has_models(study: Outline) -> bool:
    return study.has_profiles and study.scaling != "compare"


def _has_precisions(study: Outline) -> bool:
    return study.compares_precisions


# Each comes after those that make its inputs.
STAGES = [
    Stage(
        "collect_profiles",
        "topics.regions.profiles:collect_profiles",
        [],
        ["profiles.csv", "regions.csv"],
        _has_profiles,
    ),
    Stage(
        "collect_runs",
        "topics.runs.collect:collect",
        [],
        ["runs.csv"],
        lambda study: not study.profiles,
    ),
    Stage(
        "list_profiles",
        "topics.runs.collect:collect",
        ["profiles.csv"],
        ["runs.csv"],
        lambda study: study.profiles,
    ),
    Stage(
        "analyse_scaling",
        "topics.scaling.points:analyse",
        ["runs.csv"],
        ["scaling.csv"],
        lambda _: True,
    ),
    Stage(
        "forecast",
        "topics.forecast.tables:write",
        ["runs.csv", "scaling.csv"],
        ["forecast.csv", "laws.csv", "decisions.csv", _BAND],
        _has_forecasts,
    ),
    Stage(
        "collect_usage",
        "topics.usage.tables:write",
        [],
        ["usage.csv", "attempts.csv", "figures/usage.csv", "figures/timeline.csv"],
        lambda study: study.is_run_here,
    ),
    Stage(
        "recommend",
        "topics.usage.requests:write",
        ["attempts.csv"],
        ["requests.csv"],
        lambda study: study.is_run_here,
    ),
    Stage(
        "draw_usage",
        "topics.usage.figures:draw",
        ["figures/usage.csv", "figures/timeline.csv", "requests.csv"],
        [*_pictures("usage", "timeline"), *_figures("requested")],
        lambda study: study.is_run_here,
    ),
    *(
        Stage(
            f"draw_{scaling}",
            "topics.scaling.figures:draw",
            ["runs.csv", "scaling.csv", *[_BAND] * (scaling != "compare")],
            _figures(*names),
            _has_scaling(scaling),
            reads_overlays=True,
        )
        for scaling, names in FIGURES.items()
    ),
    Stage(
        "analyse_serving",
        "topics.serving.tables:write",
        [],
        ["serving.csv", "settings.csv", "roofline.csv"],
        lambda study: study.serving,
    ),
    Stage(
        "draw_serving",
        "topics.serving.figures:draw",
        ["serving.csv", "settings.csv", "roofline.csv"],
        _figures("latency", "settings", "threads", "roofline"),
        lambda study: study.serving,
    ),
    Stage(
        "compare_precisions",
        "topics.precision.compare:compare",
        ["runs.csv"],
        ["precision.csv"],
        _has_precisions,
    ),
    Stage(
        "draw_precisions",
        "topics.precision.figures:draw",
        ["runs.csv", "precision.csv"],
        _figures("precision"),
        _has_precisions,
    ),
    Stage(
        "break_down",
        "topics.regions.breakdown:break_down",
        ["profiles.csv"],
        ["breakdown.csv"],
        _has_profiles,
    ),
    Stage(
        "draw_regions",
        "topics.regions.figures:draw",
        ["regions.csv", "breakdown.csv"],
        _figures("regions", "breakdown"),
        _has_profiles,
    ),
    Stage(
        "model_regions",
        "topics.regions.models:model_regions",
        ["regions.csv"],
        ["models.csv"],
        _has_models,
    ),
    Stage(
        "draw_models",
        "topics.regions.figures:draw_models",
        ["regions.csv", "models.csv"],
        _figures("models"),
        _has_models,
    ),
    Stage(
        "export_experiment",
        "topics.regions.export:export",
        ["regions.csv"],
        ["extra-p/"],
        _has_models,
    ),
    Stage(
        "find_causes",
        "topics.findings.table:write",
        ["scaling.csv", "runs.csv"],
        ["findings.csv"],
        lambda _: True,
        inputs_if_made=("usage.csv", "requests.csv", "breakdown.csv", "regions.csv", "models.csv"),
    ),
    Stage(
        "write_paper_tables",
        "topics.paper.files:write",
        ["scaling.csv", "runs.csv"],
        ["paper/"],
        lambda _: True,
        inputs_if_made=("forecast.csv", "serving.csv"),
    ),
]


def with_outputs(study: Outline) -> Outline:
    return replace(
        study, outputs=[n for stage in STAGES if stage.applies(study) for n in stage.outputs]
    )


def outputs_of(study: Outline) -> list[Path]:
    return [study.file(name) for name in study.outputs]


def run(function: str, subject: Outline | list[Outline]) -> None:
    pkgutil.resolve_name(f"scalestudy.{function}")(subject)


def run_all(studies: list[Outline]) -> None:
    """Without Snakemake, which must not take what this leaves for up to date."""
    from scalestudy.execution.snakemake import (
        workfiles,  # here, since every stage's process loads this module
    )

    workfiles.distrust_outputs(studies)
    for stage in STAGES:
        for study in filter(stage.applies, studies):
            run(stage.function, study)
    run(REPORT, studies)


if __name__ == "__main__":
    # The arrays are small, and a thread for each of a login node's cores can pass its limits.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        function, file = sys.argv[1], Path(sys.argv[2])
        run(
            function,
            store.read(file, Index).studies() if function == REPORT else store.read(file, Outline),
        )
    except (InputError, OSError) as error:
        sys.exit(str(error))
