"""The rows of serving.csv, settings.csv and roofline.csv."""

from dataclasses import dataclass
from typing import Literal

from scalestudy.model.rows import Estimate, Row
from scalestudy.store.tables import Table

Goal = Literal["latency", "throughput", "bounded_throughput"]
Verdict = Literal["best", "tie", "worse", "untested"]


@dataclass(frozen=True, kw_only=True)
class Performance(Row):
    """What a setting is chosen by."""

    requests_per_s: Estimate
    latency_p50_s: Estimate | None
    latency_p95_s: Estimate | None
    latency_p99_s: Estimate | None
    peak_memory_bytes: int | None
    oversubscribed: bool
    generator_limited: bool
    overloaded: bool

    @property
    def replicas(self) -> int:
        return int(self.point.get("replicas", 1))

    @property
    def threads(self) -> int:
        return int(self.point.get("threads", 1))

    @property
    def latencies(self) -> dict[str, Estimate | None]:
        """By the percentile's name in the config."""
        return {"p50": self.latency_p50_s, "p95": self.latency_p95_s, "p99": self.latency_p99_s}

    @property
    def marks(self) -> list[str]:
        marks = {
            "oversubscribed": self.oversubscribed,
            "generator limited": self.generator_limited,
            "overloaded": self.overloaded,
        }
        return [words for words, holds in marks.items() if holds]


@dataclass(frozen=True, kw_only=True)
class ServingRow(Performance):
    repetitions: int
    requests: int
    errors: int
    server_cores: float | None
    generator_cores: float
    speedup: Estimate | None = None
    ideal: float | None = None


@dataclass(frozen=True, kw_only=True)
class SettingRow(Performance):
    goal: Goal
    rank: int
    verdict: Verdict
    behind: float


@dataclass(frozen=True, kw_only=True)
class RooflineRow(Row):
    ideal_s: float | None = None
    latency_share: float | None = None
    throughput_share: float | None = None
    bound: Literal["arithmetic", "memory"] | None = None
    flops: float | None = None
    intensity: float | None = None
    operations: float | None
    bytes: float | None
    cores: int
    peak_flops: float | None
    bandwidth_bytes_per_s: float | None
    replica_peak_flops: float | None
    replica_bandwidth_bytes_per_s: float | None
    notes: str | None = None


SERVING = Table(
    "serving.csv",
    ServingRow,
    ("repetitions", "requests_per_s", "requests_per_s_low", "requests_per_s_high"),
    (
        *(f"latency_p{p}{end}_s" for p in (50, 95, 99) for end in ("", "_low", "_high")),
        *("requests", "errors", "server_cores", "generator_cores", "peak_memory_bytes"),
        *("oversubscribed", "generator_limited", "overloaded"),
        *("speedup", "speedup_low", "speedup_high", "ideal"),
    ),
)
SETTINGS = Table(
    "settings.csv",
    SettingRow,
    ("goal", "rank", "verdict", "behind"),
    (
        *("requests_per_s", "latency_p50_s", "latency_p95_s", "latency_p99_s"),
        *("peak_memory_bytes", "oversubscribed", "generator_limited", "overloaded"),
    ),
)
ROOFLINE = Table(
    "roofline.csv",
    RooflineRow,
    ("ideal_s", "latency_share", "throughput_share", "bound", "flops", "intensity"),
)
