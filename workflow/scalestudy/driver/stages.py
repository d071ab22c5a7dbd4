"""`python -m scalestudy.driver.stages STAGE FILE`: the body of every rule but a run's."""

import pkgutil
import sys
from pathlib import Path

from scalestudy.study import store
from scalestudy.study.errors import InputError
from scalestudy.study.outline import StudyPlan

# By name, so that a stage imports only its own: the plotting libraries take seconds.
_STAGES = {
    "inventory": "scalestudy.driver.workfiles:update_inventory",
    "collect": "scalestudy.analysis.collect:collect",
    "analyse": "scalestudy.analysis.scaling:analyse",
    "draw": "scalestudy.report.figures:draw",
    "compare_precisions": "scalestudy.analysis.precision:compare",
    "draw_precisions": "scalestudy.report.precision:draw",
}


def run_stage(stage: str, study: StudyPlan) -> None:
    pkgutil.resolve_name(_STAGES[stage])(study)


def run_all_stages(study: StudyPlan) -> None:
    for stage in _STAGES:
        if study.compares_precisions or not stage.endswith("_precisions"):
            run_stage(stage, study)


if __name__ == "__main__":
    try:
        run_stage(sys.argv[1], store.read(Path(sys.argv[2]), StudyPlan))
    except InputError as error:
        sys.exit(str(error))
