"""All that is known of each measured point, and the form of a finding."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from scalestudy import store
from scalestudy.model.outline import Outline
from scalestudy.store import tables
from scalestudy.store.records import Record, Spec
from scalestudy.store.tables import Row

_REPORTED = ("intra_op_threads", "inter_op_threads", "skipped_steps", "matmul_dtype")
_TABLES = {
    "scaling": tables.SCALING_TABLE,
    "runs": tables.runs_table(f"reported.{name}" for name in _REPORTED),
    "usage": tables.USAGE_TABLE,
    "requests": tables.REQUESTS_TABLE,
    "breakdown": tables.BREAKDOWN_TABLE,
    "regions": tables.REGIONS_TABLE,
}


@dataclass(frozen=True)
class Finding:
    cost: float | None  # the share of the speedup, or of the resources, that is lost
    evidence: str
    advice: str


@dataclass
class Point:
    study: Outline
    parameters: dict[str, str]
    series: list["Point"]  # itself among them, from the baseline on
    rows: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))

    def texts(self, table: str, column: str) -> list[str]:
        return [row.cells[column] for row in self.rows[table] if row.cells[column] is not None]

    def typical(self, table: str, column: str) -> float | None:
        """The median of its runs, so that one odd run makes no finding."""
        try:
            return statistics.median(map(float, self.texts(table, column)))
        except ValueError:  # none, or a program's own text
            return None

    @cached_property
    def spec(self) -> Spec | None:
        return store.read(self._folders[0].spec, Spec) if self._folders else None

    @cached_property
    def records(self) -> list[Record]:
        return [store.read(folder.record, Record) for folder in self._folders]

    @property
    def _folders(self) -> list[store.RunFolder]:
        return [store.RunFolder(run_id) for run_id in self.texts("usage", "run_id")]

    @property
    def is_last(self) -> bool:
        return self is self.series[-1]


def read_points(study: Outline) -> Iterator[Point]:
    points: dict[tuple[str, ...], Point] = {}
    series: dict[tuple[str, ...], list[Point]] = defaultdict(list)
    for name, table in _TABLES.items():
        for row in study.read(table) if study.has(table.file) else []:
            key = (*study.series_of(row.parameters), row.parameters[study.scale])
            if name == "scaling":
                points[key] = Point(study, dict(row.parameters), series[key[:-1]])
                series[key[:-1]].append(points[key])
            if key in points and row.cells.get("status", "ok") == "ok":
                points[key].rows[name].append(row)
    yield from points.values()
