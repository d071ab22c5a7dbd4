"""A planned study as the later stages see it, so that none of them reads the live config."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from scalestudy.study.records import Metric, Parameters, Scaling
from scalestudy.study.store import STUDIES

FIGURES: dict[Scaling, tuple[str, ...]] = {
    "weak": ("speedup", "efficiency", "metric"),
    "strong": ("speedup", "efficiency", "metric"),
    "compare": ("speedup", "metric"),
    "size": ("metric",),
}
FIGURE_FORMATS = ("pdf", "svg", "png", "csv")


class PlannedRun(Struct, frozen=True):
    run_id: str
    parameters: Parameters
    repetition: int
    skipped: str | None  # the reason


class StudyPlan(Struct, frozen=True, kw_only=True):
    name: str
    scale: str
    scaling: Scaling
    series: list[str]
    parameters: list[str]
    metric: Metric
    table: str | None = None
    column: str | None = None
    title: str | None = None
    x_label: str
    runs: list[PlannedRun]

    @property
    def folder(self) -> Path:
        return STUDIES / self.name

    @property
    def runs_csv(self) -> Path:
        return self.folder / "runs.csv"

    @property
    def scaling_csv(self) -> Path:
        return self.folder / "scaling.csv"

    def figure(self, name: str, file_format: str) -> Path:
        return self.folder / "figures" / f"{name}.{file_format}"

    @property
    def figures(self) -> list[Path]:
        return [
            self.figure(name, kind) for name in FIGURES[self.scaling] for kind in FIGURE_FORMATS
        ]

    @property
    def compares_precisions(self) -> bool:
        return self.metric.meter and "precision" in (self.scale, *self.series)

    @property
    def by_precision(self) -> "StudyPlan":
        """The same runs, with precision on the x axis."""
        others = [name for name in (*self.series, self.scale) if name != "precision"]
        return replace(
            self, scale="precision", scaling="compare", series=others, x_label="precision"
        )

    @property
    def precision_csv(self) -> Path:
        return self.folder / "precision.csv"

    @property
    def files(self) -> list[Path]:
        files = [self.runs_csv, self.scaling_csv, *self.figures]
        if self.compares_precisions:
            files += [self.precision_csv, *(self.figure("precision", f) for f in FIGURE_FORMATS)]
        return files
