"""The hours that a study may spend."""

from typing import Literal

from msgspec import Struct

from scalestudy.model.cost import Cost

Unit = Literal["core_hours", "gpu_hours", "node_hours"]
MOST_ROUNDS = 8
PROFILE_SLOWDOWN = 1.5  # that is allowed for, against a timed run


class Budget(Struct, frozen=True, kw_only=True):
    unit: Unit
    hours: float
    within: float | None = None  # the precision at which to stop early
    repetitions: int = 3  # of each point in the full grid
    is_profiled: bool = False  # then a point's first run brings a profiled one
    seed: int = 0
    # Who else may pay for its runs: the config's other budgets, and its studies that have none.
    other_studies: tuple[str, ...] = ()
    unlimited_runs: tuple[str, ...] = ()

    @property
    def shown_unit(self) -> str:
        return self.unit.replace("_", "-").replace("gpu", "GPU")

    def charge(self, cost: Cost) -> float | None:
        hours: float | None = getattr(cost, self.unit)
        return hours


class Grant(Struct, frozen=True, kw_only=True):
    """How a run came to be chosen. It is stored: see store/records.py."""

    study: str
    round: int  # counted from 1, and again when the budget changes
    budget_hours: float
    needs_s: float  # with a shorter time limit it is not worth starting
    is_first: bool = False  # then nothing told its time, and needs_s is a share of the budget
    is_limit_ours: bool = True  # and not the time that the config allows
