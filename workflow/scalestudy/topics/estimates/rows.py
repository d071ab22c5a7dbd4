"""The rows of estimates.csv, and of the same model's answers to `predict`."""

from dataclasses import dataclass
from typing import Literal

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate, Row, Size
from scalestudy.store.tables import Table

Basis = Literal["measured", "estimated"]
PAST_A_FAILURE = "lies beyond a failure"


@dataclass(frozen=True, kw_only=True)
class EstimateRow(Row):
    basis: Basis = "estimated"
    value: Estimate | None = None  # where there is none, the notes say why
    unit: str
    speedup: Estimate | None = None
    efficiency: Estimate | None = None
    repetitions: int = 0
    baseline: Size | None = None
    baseline_basis: Basis | None = None
    cores: Size | None = None
    gpus: Size | None = None
    nodes: Size | None = None
    notes: tuple[str, ...] = ()  # of a row with a value, each can follow the word "this"

    @property
    def is_measured(self) -> bool:
        return self.basis == "measured"

    @property
    def is_past_a_failure(self) -> bool:
        return any(note.startswith(PAST_A_FAILURE) for note in self.notes)

    @property
    def has_measured_speedup(self) -> bool:
        return self.is_measured and self.baseline_basis == "measured"


@dataclass(frozen=True, kw_only=True)
class PredictedRow(EstimateRow):
    # Else it is for a plain size, of `predict` or of forecast.sizes.
    is_named: bool = False


def is_sparse(study: Outline) -> bool:
    """Whether only some candidates are meant to be measured, so that estimates give its result."""
    return study.kind.is_numeric and bool(study.budget or (study.imported and study.grid))


_COLUMNS = ("basis", "value", "value_low", "value_high", "unit", "speedup", "efficiency")
ESTIMATES = Table("estimates.csv", EstimateRow, _COLUMNS)
PREDICTED = Table("figures/predicted.csv", PredictedRow, _COLUMNS)
