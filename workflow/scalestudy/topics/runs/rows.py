"""The rows of runs.csv."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from scalestudy.model.rows import Row
from scalestudy.model.status import Status
from scalestudy.store.records import OVERLOADED, OVERSUBSCRIBED, SHARED_GPUS
from scalestudy.store.tables import Table


@dataclass(frozen=True, kw_only=True)
class RunRow(Row):
    run_id: str
    repetition: int = 1
    status: Status
    value: float | None = None
    unit: str
    cause: str | None = None
    notes: tuple[str, ...] = ()
    wall_time_s: float | None = None
    samples: int | None = None
    steps: int | None = None
    work: float | None = None
    ranks: int | None = None
    hosts: tuple[str, ...] = ()
    affinity: tuple[str, ...] = ()
    cpu_model: tuple[str, ...] = ()
    gpu_model: tuple[str, ...] = ()
    started_at: str | None = None
    slurm_job_id: str | None = None
    git_commit: str | None = None
    software_digest: str | None = None
    untimed_steps: int | None = None
    ranks_by_host: tuple[str, ...] = ()
    nccl_transport: tuple[str, ...] = ()
    commit: str | None = None  # that its revision stands for
    # By the program, under its own names; or by a table's columns that count resources.
    reported: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_oversubscribed(self) -> bool:
        return OVERSUBSCRIBED in self.notes or SHARED_GPUS in self.notes

    @property
    def is_overloaded(self) -> bool:
        return OVERLOADED in self.notes

    def reported_number(self, name: str) -> float | None:
        try:
            return float(self.reported[name])
        except (KeyError, ValueError):
            return None


RUNS = Table("runs.csv", RunRow, ("run_id", "repetition", "status", "value", "unit"))
