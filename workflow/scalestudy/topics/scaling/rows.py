"""The rows of scaling.csv."""

from dataclasses import dataclass

from scalestudy.model.rows import Compared, Estimate
from scalestudy.store.tables import Table


@dataclass(frozen=True, kw_only=True)
class ScalingRow(Compared):
    ideal: float | None = None
    efficiency: Estimate | None = None
    karp_flatt: float | None = None
    suspect: str | None = None  # what is odd about it
    oversubscribed: bool | None = None  # true, or empty


SCALING = Table(
    "scaling.csv",
    ScalingRow,
    (
        *("repetitions", "value", "value_low", "value_high", "unit", "baseline"),
        *("speedup", "speedup_low", "speedup_high", "ideal", "efficiency"),
    ),
    (
        *("efficiency_low", "efficiency_high", "baseline_value", "karp_flatt"),
        *("suspect", "oversubscribed"),
    ),
)
