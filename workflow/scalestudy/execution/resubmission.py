"""Which ended runs go again, and with what request."""

from collections.abc import Mapping

from msgspec.structs import replace

from scalestudy import store
from scalestudy.execution.lost_runs import record_failed_job
from scalestudy.execution.slurm import plugin
from scalestudy.execution.slurm.accounting import keep_accounting
from scalestudy.execution.systems import Site
from scalestudy.model import growth
from scalestudy.model.outline import PlannedRun
from scalestudy.model.status import INTERRUPTIONS
from scalestudy.plan.runs import Job
from scalestudy.store.records import Spec
from scalestudy.store.states import read_run


def going_again(job: Job, status: str) -> Job | None:
    """The job of the next attempt, for a run whose last one ended with `status`."""
    planned = job.spec.request
    try:
        tried = store.read(store.RunFolder(job.spec.run_id).spec, Spec).request
    except (store.DamagedFileError, FileNotFoundError):
        return job if status in INTERRUPTIONS else None
    request = (
        growth.carried_over(planned, tried)
        if status in INTERRUPTIONS
        else growth.next_request(planned, tried, status)
    )
    return replace(job, spec=replace(job.spec, request=request)) if request else None


def after_failure(run_id: str, jobs: Mapping[str, Job], site: Site) -> Job | None:
    """Find out why a run's job has just failed. If another may succeed, make way for it."""
    spec = jobs[run_id].spec
    record_failed_job(run_id, plugin.last_job_of(run_id) if spec.cluster else None, site)
    if spec.grant:  # only the budget can allow it more time
        return None
    run = PlannedRun(run_id, spec.parameters, spec.repetition, None)
    state = read_run(run, spec.metric)
    if spec.cluster and spec.request.max_mem_mib and state.status == "failed":
        keep_accounting([run_id], wait=True)
        state = read_run(run, spec.metric)
    was_stopped = state.record is not None and state.record.cancelled_for == "stop"
    if state.status in INTERRUPTIONS and not was_stopped:
        return None
    if next_job := going_again(jobs[run_id], state.status):
        frozen = store.read(store.RunFolder(run_id).spec, Spec)
        store.set_aside(run_id)
        store.write(store.RunFolder(run_id).spec, replace(frozen, request=next_job.spec.request))
    return next_job
