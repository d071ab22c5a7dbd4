"""The one row of budget.csv."""

from dataclasses import dataclass
from typing import Literal

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate, Row
from scalestudy.store.tables import Table

State = Literal["open", "precise", "spent", "complete", "too_small", "stuck"]


@dataclass(frozen=True, kw_only=True)
class BudgetRow(Row):
    state: State
    unit: str
    budget: float
    spent: float
    full_grid: Estimate | None
    needed: float | None  # for a model, where the budget is too small
    candidates: int
    measured: int
    runs: int
    rounds: int | None
    precision: float | None
    notes: tuple[str, ...] = ()


BUDGET = Table("budget.csv", BudgetRow)


def write_balance(study: Outline, row: BudgetRow) -> None:
    """It is about the whole study, so it has no columns for the parameters."""
    BUDGET.write_file(study.file(BUDGET.file), [], [row])


def read_balance(study: Outline) -> BudgetRow | None:
    if not study.has(BUDGET.file):
        return None
    return BUDGET.read_file(study.file(BUDGET.file), [], study.point)[0]
