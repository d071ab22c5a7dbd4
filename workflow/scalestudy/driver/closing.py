"""What is left to do when a study's jobs have ended, before its tables are made."""

import sys
import time

from scalestudy.driver import slurm_plugin, workfiles
from scalestudy.driver.accounting import keep_accounting
from scalestudy.driver.lost_runs import is_running_here, record_lost_runs
from scalestudy.driver.systems import Site
from scalestudy.study import store
from scalestudy.study.outline import StudyPlan
from scalestudy.study.records import System

_LONGEST_PAUSE_S = 60


def close_runs(study: StudyPlan) -> None:
    site = Site(store.read(store.SYSTEM, System), can_measure=True)
    run_ids = [run.run_id for run in study.runs]
    pause_s, said = 0.5, 0
    while waiting := _under_way(run_ids, site):
        if waiting != said:
            print(
                f"Waiting for {waiting} of the runs that an earlier invocation left",
                file=sys.stderr,
            )
        time.sleep(pause_s)
        pause_s, said = min(pause_s * 1.2, _LONGEST_PAUSE_S), waiting
    record_lost_runs(run_ids, site)
    keep_accounting(run_ids, wait=True)
    workfiles.update_inventory(study)


def _under_way(run_ids: list[str], site: Site) -> int:
    unrecorded = {run_id for run_id in run_ids if not store.RunFolder(run_id).record.exists()}
    if site.system.cluster and unrecorded:
        return len(unrecorded & slurm_plugin.runs_in_queue().keys())
    return sum(map(is_running_here, unrecorded))
