"""Follow jobs to their ends. The states and reasons are those of squeue(1), up to Slurm 25.05.

The controller is asked, and not the accounting: that shows a job as PREEMPTED or NODE_FAIL while
it is being requeued, and may show a lost one as RUNNING for good.
"""

import re
import time
from collections.abc import Callable, Iterable

from scalestudy.execution import slurm
from scalestudy.model.quantities import show_seconds

GONE = "GONE"  # Slurm has forgotten it
ENDED = (
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "LAUNCH_FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "RECONFIG_FAIL", "REVOKED", "TIMEOUT"),
)
# The scheduler or the job's time limit moves these on.
_UNDER_WAY = ("PENDING", "RUNNING", "REQUEUED", "REQUEUE_FED", "RESIZING", "SIGNALING")
_HELD_BY_SLURM = ("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT")
_HELD_BY_SOMEONE = ("JobHeldUser", "JobHeldAdmin")
_NEVER_STARTS = re.compile(
    r"DependencyNeverSatisfied|JobHoldMaxRequeue|ReservationDeleted|.*requeued.(in.)?held.*"
)
# Of a job that may run in several partitions, these may be about one of them only.
_DOES_NOT_FIT = re.compile(
    r"PartitionTimeLimit|PartitionConfig|BadConstraints|MaxMemPerLimit"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed|(Assoc|QOS)Max.*Per(Job|Node).*|QOSMin.*"
)
# These may pass as other jobs end, or as nodes come back; or the job alone is over the limit.
_OVER_OWN_LIMIT = re.compile(r"(QOS)?Max.*PerUser.*|AssocMaxJobsLimit")
_OVER_SHARED_LIMIT = re.compile(
    r"(Assoc|QOS)Grp.*|Max.*PerAccount.*|(Association|QOS)\w+Limit|QOSUsageThreshold"
    r"|ReqNodeNotAvail.*|NodeDown|Nodes required for job are DOWN.*"
)
_CLOSED = ("PartitionDown", "PartitionInactive", "PartitionNodeLimit")  # the last: or drained
CLEANING_UP = ("COMPLETING", "STAGE_OUT")
# A job must stay in its state for so long before we give up on it.
_STUCK_S, _DOES_NOT_FIT_S, _CLEANING_UP_S, _OWN_LIMIT_S = 10, 60, 1800, 1800
_HELD_S, _SHARED_LIMIT_S = 24 * 3600, 7 * 24 * 3600


def _patience_s(job: slurm.QueuedJob, *, others_run: bool) -> float | None:
    if job.state in _HELD_BY_SLURM:
        return _STUCK_S
    if job.state in CLEANING_UP:
        return _CLEANING_UP_S
    if job.state == "PENDING":
        if _NEVER_STARTS.fullmatch(job.reason):
            return _STUCK_S
        if _DOES_NOT_FIT.fullmatch(job.reason):
            return _HELD_S if "," in job.partition else _DOES_NOT_FIT_S
        if job.reason in (*_HELD_BY_SOMEONE, *_CLOSED):
            return _HELD_S
        if _OVER_OWN_LIMIT.fullmatch(job.reason):
            return None if others_run else _HELD_S if "," in job.partition else _OWN_LIMIT_S
        if _OVER_SHARED_LIMIT.fullmatch(job.reason):
            return None if others_run else _SHARED_LIMIT_S
    # SUSPENDED, STOPPED, CONFIGURING, and whatever a later Slurm adds.
    return None if job.state in _UNDER_WAY else _HELD_S


def waits_its_turn(job: slurm.QueuedJob) -> bool:
    return _patience_s(job, others_run=True) is None


class Watch:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._said = say, set[str]()
        self._since: dict[str, tuple[str, float]] = {}  # by job: what it waits in, and from when
        self.pending = set[str]()  # at the last look

    def ended(self, job_ids: Iterable[str]) -> dict[str, str]:
        """The last states of those that have ended. One that never would is cancelled."""
        queue = {job.id: job for job in slurm.own_jobs()}
        self.pending = {job.id for job in queue.values() if job.state in ("PENDING", "REQUEUED")}
        others_run = any(job.state not in (*ENDED, "PENDING") for job in queue.values())
        states = {
            i: self._last_state(queue[i], others_run) if i in queue else _accounted(i)
            for i in job_ids
        }
        return {job_id: state for job_id, state in states.items() if state}

    def _last_state(self, job: slurm.QueuedJob, others_run: bool) -> str | None:
        if job.state in ENDED:
            return job.state
        if (patience_s := _patience_s(job, others_run=others_run)) is None:
            self._since.pop(job.id, None)
            return None
        now, limit = time.monotonic(), show_seconds(patience_s)
        if self._since.get(job.id, ("", 0))[0] != job.condition:
            self._since[job.id] = job.condition, now
            is_usual = job.state in ("CONFIGURING", *CLEANING_UP) or patience_s <= _DOES_NOT_FIT_S
            if not is_usual and job.condition not in self._said:
                self._said.add(job.condition)
                self._say(f"Slurm job {job.id} is {job.condition}; waiting for up to {limit}")
        if now - self._since[job.id][1] < patience_s:
            return None
        if job.state in CLEANING_UP:
            return _accounted(job.id)
        slurm.cancel([job.id])
        self._say(f"Cancelled Slurm job {job.id}, which had been {job.condition} for over {limit}")
        return "CANCELLED"


def _accounted(job_id: str) -> str:
    state = slurm.accounted_state(job_id)
    return state if state in ENDED else GONE
