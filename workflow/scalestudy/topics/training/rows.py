"""The rows of steps.csv and flops.csv."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scalestudy.model.rows import Row
from scalestudy.store.tables import Table

PARTS = {
    "input_s": "input",
    "forward_s": "the forward pass",
    "backward_s": "the backward pass",
    "optimizer_s": "the optimizer",
    "communication_s": "exposed communication",
    "waiting_s": "waiting for other ranks",
    "other_s": "other code",
}
_SHORT = (
    "Input",
    "Forward",
    "Backward",
    "Optimizer",
    "Exposed communication",
    "Waiting for other ranks",
    "Other",
)
PHASES = ("forward_s", "backward_s", "optimizer_s")
# Where a trace does not show a part, its time is in another, which is then named for both.
_WITHIN = {"waiting_s": "communication_s", **dict.fromkeys(PHASES, "other_s")}
_MIXED = {"communication_s": "communication or waiting", "other_s": "computing or other code"}
UNDIVIDED = {
    "waiting_s": "Communication includes the waiting",
    "forward_s": "Other includes forward, backward and optimizer",
}
HEADINGS = dict(zip(PARTS, _SHORT, strict=True))


@dataclass(frozen=True, kw_only=True)
class StepRow(Row):
    """One rank's mean step. Its parts add up to step_s."""

    rank: int
    host: str
    steps: int
    step_s: float
    input_s: float
    forward_s: float | None
    backward_s: float | None
    optimizer_s: float | None
    communication_s: float  # with the waiting, where that is unknown
    waiting_s: float | None
    other_s: float  # with the three phases, where those are unknown
    late_s: float | None  # in the median step, how much less it waited than the ranks that wait
    late_steps: int | None

    def part(self, name: str) -> float:
        return getattr(self, name) or 0.0


def unknown_parts(ranks: Sequence[StepRow]) -> list[str]:
    return [name for name in _WITHIN if any(getattr(rank, name) is None for rank in ranks)]


def part_names(ranks: Sequence[StepRow]) -> dict[str, str]:
    return PARTS | {_WITHIN[name]: _MIXED[_WITHIN[name]] for name in unknown_parts(ranks)}


def mean_parts(ranks: Sequence[StepRow], beside: Sequence[StepRow] = ()) -> dict[str, float]:
    """Divided no further than the steps `beside` them are, so that the two can be compared."""
    means = {name: statistics.fmean(rank.part(name) for rank in ranks) for name in PARTS}
    for name in unknown_parts([*ranks, *beside]):
        means[_WITHIN[name]] += means[name]
        means[name] = 0.0
    return means


@dataclass(frozen=True, kw_only=True)
class FlopsRow(Row):
    flops_per_step: float | None = None
    devices: int | None = None
    device: str | None = None
    precision: str | None = None
    flops_per_device_s: float | None = None
    peak_flops_per_s: float | None = None
    utilization: float | None = None
    peak_source: str | None = None
    cause: str | None = None  # why a figure is unknown


STEPS = Table("steps.csv", StepRow)
FLOPS = Table("flops.csv", FlopsRow)
