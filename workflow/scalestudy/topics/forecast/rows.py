"""The rows of forecast.csv, laws.csv and decisions.csv."""

from dataclasses import dataclass
from typing import Literal

from scalestudy.model.rows import Estimate, Row, Size
from scalestudy.store.tables import Table

Goal = Literal["efficient", "fastest"]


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
    basis: Literal["measured", "forecast"]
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
