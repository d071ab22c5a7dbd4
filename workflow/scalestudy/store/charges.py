"""What each attempt of a run has cost, and what a budget had allowed it."""

from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from scalestudy import store
from scalestudy.model.cost import Cost
from scalestudy.model.outline import REVISION, Outline
from scalestudy.model.status import Status
from scalestudy.store.records import Record, Spec
from scalestudy.store.samples import read_accounting, read_samples
from scalestudy.store.states import ending_of


@dataclass(frozen=True)
class Attempt:
    spec: Spec
    status: Status  # pending or running if it has no record
    cost: Cost  # with no seconds until it has ended

    @property
    def has_ended(self) -> bool:
        return self.cost.seconds is not None

    @property
    def was_cut_off(self) -> bool:
        """By the time limit that a budget had set, which is no failure of the program."""
        grant = self.spec.grant
        return self.status == "timeout" and grant is not None and grant.is_limit_ours


def attempts_of(study: Outline, run_id: str) -> list[Attempt]:
    found = []
    for folder in store.attempts(run_id):
        with suppress(FileNotFoundError, store.DamagedFileError):
            found.append(_attempt(study, folder, _named(study, store.read(folder.spec, Spec))))
    return found


def _named(study: Outline, spec: Spec) -> Spec:
    """A spec has the commit, and the study's points have its name."""
    names = [own.name for own in study.revisions if own.commit == spec.parameters.get(REVISION)]
    if not names:
        return spec
    return msgspec.structs.replace(spec, parameters=spec.parameters | {REVISION: names[0]})


def _attempt(study: Outline, folder: store.RunFolder, spec: Spec) -> Attempt:
    cost = Cost.of_job(spec.shape, study.whole_nodes_of(spec.shape))
    if not folder.record.exists():
        return Attempt(spec, "running" if folder.claim.exists() else "pending", cost)
    try:
        record = store.read(folder.record, Record)
    except store.DamagedFileError:
        record = Record(run_id=spec.run_id, status="failed")
    status = ending_of(record, folder)[0]
    if (job := read_accounting(folder)) is None or job.elapsed_s is None:
        return Attempt(spec, status, cost.lasting(_seconds(folder, spec, record)))
    if job.elapsed_s:  # Slurm may have given it more than it asked for, or started it twice
        hours = job.elapsed_s / 3600
        cost = replace(
            cost,
            cores=job.core_hours / hours if job.core_hours else cost.cores,
            gpus=job.gpu_hours / hours if job.gpu_hours else cost.gpus,
        )
    return Attempt(spec, status, cost.lasting(job.elapsed_s))


def _seconds(folder: store.RunFolder, spec: Spec, record: Record) -> float:
    """Without Slurm's accounting. On this machine only the program's own time counts."""
    if spec.cluster and record.held_s is not None:
        return record.held_s
    if record.ranks:
        return max(rank.end_s - rank.start_s for rank in record.ranks)
    if record.status == "timeout" and spec.request.time_s:
        return spec.request.time_s
    return max((sample.time_s for sample in read_samples(folder.rank_samples(0))), default=0)
