"""The rows of history.csv."""

from dataclasses import dataclass

from scalestudy.model.rows import Estimate, Row
from scalestudy.store.tables import Table
from scalestudy.topics.comparison.verdicts import ScalingVerdict, Verdict


@dataclass(frozen=True, kw_only=True)
class HistoryRow(Row):
    commit: str | None = None
    repetitions: int = 0
    speed: Estimate | None = None  # over that of the first revision that has this point
    efficiency: Estimate | None = None
    previous: str | None = None  # the revision that the rest is against
    ratio: Estimate | None = None
    verdict: Verdict | None = None
    scaling: ScalingVerdict | None = None


HISTORY = Table("history.csv", HistoryRow)
