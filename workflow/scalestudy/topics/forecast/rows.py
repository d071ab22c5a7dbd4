"""The rows of curves.csv, laws.csv, forecast.csv, options.csv and decisions.csv."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from scalestudy.model.cost import Cost
from scalestudy.model.rows import Estimate, Row, Size
from scalestudy.store.tables import Table

Goal = Literal["efficient", "fastest"]
CurveShape = Literal[
    "near_ideal",
    "serial_part",
    "growing_cost",
    "cliff",
    "plateau",
    "peak",
    "dip",
    "superlinear",
    "cannot_tell",
]
Doubt = Literal["few_points", "noise", "rivals", "stale", "unit", "same_cores"]
MISREAD = ("unit", "same_cores")  # then a speedup or an efficiency is not what it seems
UNREADABLE = ("noise", "stale", *MISREAD)
Basis = Literal["measured", "forecast"]


@dataclass(frozen=True, kw_only=True)
class CurveRow(Row):
    shape: CurveShape
    description: str
    advice: str | None
    scale_at: Size | None
    loss: Estimate | None
    serial_fraction: Estimate | None
    speedup_limit: Estimate | None
    doubt: Doubt | None

    @property
    def is_unreadable(self) -> bool:
        """Then nothing is to be concluded from its points, not even without a law."""
        return self.doubt in UNREADABLE


@dataclass(frozen=True, kw_only=True)
class ForecastRow(Row):
    value: Estimate | None = None  # where there is none, the notes say why
    unit: str
    speedup: Estimate | None = None
    efficiency: Estimate | None = None
    time_s: Estimate | None = None
    core_hours: float | None = None
    gpu_hours: float | None = None
    notes: str | None = None
    node_hours: float | None = None
    price: float | None = None


@dataclass(frozen=True, kw_only=True)
class OptionRow(ForecastRow):
    basis: Basis | None = None
    recommended: bool = False
    cores: Size | None = None
    gpus: Size | None = None
    nodes: Size | None = None

    def costing(self, cost: Cost, rates: Mapping[str, float]) -> "OptionRow":
        return replace(
            self,
            core_hours=cost.core_hours,
            gpu_hours=cost.gpu_hours,
            node_hours=cost.node_hours,
            price=cost.price(rates),
            cores=cost.cores,
            gpus=cost.gpus,
            nodes=cost.nodes,
        )


@dataclass(frozen=True, kw_only=True)
class LawRow(Row):
    law: str
    description: str
    held_back_error: float | None
    weight: float
    serial_fraction: float | None
    contention: float | None
    coherency: float | None
    peak: float | None


@dataclass(frozen=True, kw_only=True)
class DecisionRow(Row):
    goal: Goal
    basis: Basis
    is_open: bool
    scale_low: Size
    scale_high: Size
    value: float
    unit: str
    speedup: float
    efficiency: float
    time_s: float | None
    core_hours: float | None
    gpu_hours: float | None
    notes: str | None = None


CURVES = Table("curves.csv", CurveRow, ("shape", "description"))
OPTIONS = Table(
    "options.csv",
    OptionRow,
    (
        *("basis", "value", "speedup", "efficiency", "time_s"),
        *("core_hours", "gpu_hours", "node_hours", "price", "recommended"),
    ),
)
PROPOSAL = Table("figures/proposal.csv", OptionRow, OPTIONS.columns)
FORECAST = Table(
    "forecast.csv",
    ForecastRow,
    ("value", "value_low", "value_high", "unit", "speedup", "efficiency"),
)
BAND = Table("figures/forecast-band.csv", ForecastRow, FORECAST.columns)
LAWS = Table("laws.csv", LawRow, ("law", "description", "held_back_error", "weight"))
DECISIONS = Table(
    "decisions.csv",
    DecisionRow,
    (
        *("goal", "basis", "is_open", "scale_low", "scale_high"),
        *("value", "unit", "speedup", "efficiency"),
    ),
)
