"""What a study measures. It is stored: see store/records.py."""

from typing import Literal

from msgspec import Struct


class Metric(Struct, frozen=True, kw_only=True):
    kind: Literal["time", "throughput"] = "time"
    unit: str = "s"
    pattern: str | None = None  # neither this nor meter: wall time
    meter: bool = False
    warmup: int = 0
    ranks: Literal["first", "sum", "max"] | None = None

    @property
    def is_rate(self) -> bool:
        return self.kind == "throughput"
