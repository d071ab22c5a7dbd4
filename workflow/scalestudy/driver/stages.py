"""`python -m scalestudy.driver.stages STAGE FILE`: the body of every rule but a run's."""

import sys
from pathlib import Path

from scalestudy.study import store
from scalestudy.study.errors import InputError
from scalestudy.study.outline import StudyPlan


def run_stage(stage: str, study: StudyPlan) -> None:
    # Each stage imports only its own: the plotting libraries take seconds.
    if stage == "inventory":
        from scalestudy.driver.workfiles import update_inventory as work
    elif stage == "collect":
        from scalestudy.analysis.collect import collect as work
    elif stage == "analyse":
        from scalestudy.analysis.scaling import analyse as work
    else:
        from scalestudy.report.figures import draw as work
    work(study)


if __name__ == "__main__":
    try:
        run_stage(sys.argv[1], store.read(Path(sys.argv[2]), StudyPlan))
    except InputError as error:
        sys.exit(str(error))
