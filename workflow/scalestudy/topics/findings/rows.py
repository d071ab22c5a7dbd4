"""The rows of findings.csv."""

from dataclasses import dataclass

from scalestudy.model.rows import Row
from scalestudy.store.tables import Table


@dataclass(frozen=True, kw_only=True)
class FindingRow(Row):
    kind: str  # the name of the function that found it
    message: str
    rank: int = 0
    cost: float | None
    points: int
    advice: str  # the end of the message

    @property
    def evidence(self) -> str:
        return self.message.removesuffix(self.advice).rstrip()


FINDINGS = Table("findings.csv", FindingRow, ("kind", "message"))
