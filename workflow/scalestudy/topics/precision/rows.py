"""The rows of precision.csv."""

from dataclasses import dataclass

from scalestudy.model.rows import Compared
from scalestudy.store.tables import Table


@dataclass(frozen=True, kw_only=True)
class PrecisionRow(Compared):
    final_loss: float | None  # nan: it diverged, which is not unknown
    loss_change: float | None
    matmul_dtype: str | None
    final_loss_scale: float | None
    skipped_steps: float | None
    peak_gpu_memory_bytes: float | None


PRECISION = Table(
    "precision.csv",
    PrecisionRow,
    ("repetitions", "value", "unit", "baseline", "speedup", "speedup_low", "speedup_high"),
    (
        *("baseline_value", "final_loss", "loss_change", "matmul_dtype", "final_loss_scale"),
        *("skipped_steps", "peak_gpu_memory_bytes"),
    ),
)
