"""The built-in workloads, as the planner sees them: a script, its parameters and its metric."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from scalestudy.study.records import Metric


class NmtParameters(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    batch_size: PositiveInt = 32
    hidden_size: PositiveInt = 128
    layers: PositiveInt = 1
    direction: Literal["uni", "bi"] = "bi"
    vocabulary_size: int = Field(default=1000, ge=4)
    max_length: int = Field(default=40, ge=2)
    variable_update: Literal["replicated", "independent"] = "replicated"
    steps: PositiveInt = 20
    warmup_steps: NonNegativeInt = 3
    seed: NonNegativeInt = 0


@dataclass(frozen=True)
class Workload:
    script: Path
    framework: str  # names its files in envs/
    parameters: type[BaseModel]
    metric: Metric


WORKLOADS = {
    "nmt-torch": Workload(
        script=Path(__file__).parent.parent / "workloads" / "nmt_torch.py",
        framework="torch",
        parameters=NmtParameters,
        metric=Metric(kind="throughput", unit="words/s", pattern=r"^words/s: (\S+)"),
    ),
}
