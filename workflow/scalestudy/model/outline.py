"""A planned study as the topics see it, so that none of them reads the live config."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from scalestudy.model.budget import Budget
from scalestudy.model.cost import Cost
from scalestudy.model.layout import STUDIES
from scalestudy.model.metric import Metric
from scalestudy.model.placeholders import SHAPE_NAMES
from scalestudy.model.rows import Point, Series
from scalestudy.model.scaling import COMPARE, KINDS, Kind, Scaling
from scalestudy.model.shape import Launch, NodeKind, Request, Shape
from scalestudy.model.status import PROFILED
from scalestudy.model.values import Parameters, Scalar, Value, as_text, as_texts, normal

BATCH_SIZE = "batch_size"
COLUMN = "column"  # the parameter that names the series of a table with a column for each
REVISION = "revision"  # the parameter that lists the revisions of a repository
SHORT_COMMIT = 12  # digits
LOAD_NAMES = ("concurrency", "rate")
_NAMES_A_LABEL = re.compile(r"(?i)(^|[\W_])(version|revision|release|commit|seed)$")
SETTING_NAMES = ("replicas", "threads", "thread_binding")


class PlannedRun(Struct, frozen=True):
    run_id: str
    parameters: Parameters
    repetition: int
    skipped: str | None  # the reason
    is_excluded: bool = False  # then not even a stored result counts
    # As it would be made today. A skipped run has neither.
    shape: Shape | None = None
    software: dict[str, str] = field(default_factory=dict)
    # Runs with smaller batches. If one is out of GPU memory, this one is not made.
    smaller: tuple[str, ...] = ()
    commit: str | None = None  # that its revision stands for

    @property
    def given(self) -> Parameters:
        """The parameters as its program gets them: with the commit, and not its name."""
        return self.parameters | {REVISION: self.commit} if self.commit else self.parameters

    @property
    def is_profiled(self) -> bool:
        return self.repetition == PROFILED


class RegionSettings(Struct, frozen=True, kw_only=True):
    ranks: str = "max"
    depth: int | None = None
    min_share: float = 0
    parameters: tuple[str, ...] = ()
    target: float | None = None
    modeler: str = "fast"
    metric: str | None = None
    unit: str | None = None


class ForecastSettings(Struct, frozen=True, kw_only=True):
    efficiency: float = 0.7
    work: float | None = None
    runs: float | None = None
    per_node: int | None = None
    deadline_s: float | None = None
    price: dict[str, float] = field(default_factory=dict)  # at most one: core_hour, say
    sizes: list[float] = field(default_factory=list)
    choose: list[str] | None = None


class PlotSettings(Struct, frozen=True, kw_only=True):
    title: str | None = None
    x_label: str | None = None
    y_label: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    order: list[Scalar] = field(default_factory=list)
    columns: int | None = None


class ServingSettings(Struct, frozen=True, kw_only=True):
    """The keys of `load` that only the analysis reads."""

    latency_bound_s: float | None = None
    percentile: str = "p95"
    operations: str | None = None
    bytes: str | None = None


class Target(Struct, frozen=True):
    """A point that is not run: one of `predict`, or a candidate for the recommendation."""

    parameters: Parameters
    shape: Shape | None = None
    launch: Launch = "each"
    obstacle: str | None = None  # why it could not run on the system that was measured
    request: Request = Request()


class Revision(Struct, frozen=True, kw_only=True):
    name: str  # the value of the parameter, as text
    commit: str
    subject: str = ""
    parents: tuple[str, ...] = ()


def exclusion(exclude: Sequence[Mapping[str, Value]], point: Mapping[str, Value]) -> str | None:
    """The cause to show, if the user has excluded the point."""
    for entry in exclude:
        texts = {name: normal(as_text(point[name])) for name in entry.keys() & point.keys()}
        if all(texts.get(n) == normal(as_text(v)) for n, v in entry.items() if n != "reason"):
            return f"excluded: {entry['reason']}"
    return None


class Outline(Struct, frozen=True, kw_only=True, dict=True):
    name: str
    scale: str
    scaling: Scaling
    series: list[str]
    parameters: list[str]
    metric: Metric
    launch: Launch | None = None  # as the config states it
    program: str | None = None  # the workload, or the command with its placeholders
    attach: str | None = None  # the framework whose steps are observed
    observes_mpi: bool = False
    built_by: list[str] = field(default_factory=list)  # the parameters that `build` names
    # Of a study with a repository, in the order of its history, the oldest first.
    revisions: list[Revision] = field(default_factory=list)
    logs: str | None = None
    table: str | None = None
    column: str | list[str] | None = None  # a list: a column for each value of COLUMN
    profiles: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    has_profiles: bool = False
    regions: RegionSettings = RegionSettings()
    exclude: list[dict[str, Scalar]] = field(default_factory=list)
    predict: list[float] = field(default_factory=list)
    # The entries of `predict` that name other parameters than the scaled one, or further ones.
    predict_points: list[dict[str, Scalar]] = field(default_factory=list)
    grid: dict[str, list[Value]] = field(default_factory=dict)  # `parameters`, as in the config
    budget: Budget | None = None
    # What the budget of a study that is run here chooses from; `runs` has only what it chose.
    choices: list[Target] = field(default_factory=list)
    cut_off: list[str] = field(default_factory=list)  # runs that its time limits have stopped
    targets: list[Target] = field(default_factory=list)  # none where nothing is run
    candidates: list[Target] = field(default_factory=list)  # likewise; the sizes to choose from
    node: NodeKind | None = None  # the largest that its runs can get
    # For each planned shape, the kinds of node that its job has to itself and is charged for.
    whole_nodes: list[tuple[Shape, list[NodeKind]]] = field(default_factory=list)
    forecast: ForecastSettings = field(default_factory=ForecastSettings)
    plot: PlotSettings = field(default_factory=PlotSettings)
    overlays: list["Outline"] = field(default_factory=list)  # without their runs
    credit: str | None = None
    serving: ServingSettings | None = None
    runs: list[PlannedRun]
    is_on_its_cluster: bool = False  # and not on a machine that its results were copied to
    packed_programs: dict[str, str] | None = None  # as in System
    outputs: list[str] = field(default_factory=list)  # in its folder
    scratch: str | None = None  # where its tables are, if they were made for one question alone

    @property
    def kind(self) -> Kind:
        return KINDS[self.scaling]

    def point(self, parameters: Mapping[str, Value]) -> Point:
        texts = as_texts(parameters)
        series = tuple(texts.get(name, "") for name in self.series)
        return Point(texts, series, texts.get(self.scale, ""))

    def point_at(self, series: Series, size: float | None = None) -> Point:
        """With the swept parameters alone. Without a size, it stands for the whole series."""
        scaled = {} if size is None else {self.scale: f"{size:.15g}"}
        return self.point(dict(zip(self.series, series, strict=True)) | scaled)

    def whole_nodes_of(self, shape: Shape) -> list[NodeKind]:
        """A shape that was not planned is taken to get what the nearest one does."""

        def distance(other: Shape) -> tuple[bool, int, int]:
            differs = bool(other.gpus) != bool(shape.gpus)
            return differs, abs(other.gpus - shape.gpus), abs(other.cores - shape.cores)

        return min(self.whole_nodes, key=lambda pair: distance(pair[0]), default=(shape, []))[1]

    def cost_at(self, point: Point) -> Cost:
        """Of a study that is run here: of a planned point, or one that names its resources."""
        if shape := self.shape_at(point):
            return Cost.of_job(shape, self.whole_nodes_of(shape))
        counts = {name: int(text) for name, text in point.items() if text.isdecimal()}
        if not set(SHAPE_NAMES) & set(self.parameters) <= counts.keys():
            return Cost()  # derived, at a size that was not planned
        shape = Shape.asked_for(counts, self.launch)
        return Cost(shape.cores, shape.gpus, counts.get("nodes"))

    def shape_at(self, point: Point) -> Shape | None:
        return self._shapes.get(point)

    @cached_property
    def _shapes(self) -> dict[Point, Shape | None]:
        planned: list[Target | PlannedRun] = [*self.candidates, *self.targets]
        planned += [*self.choices, *self.runs]
        return {self.point(own.parameters): own.shape for own in planned if own.shape}

    def too_large_batches(self, statuses: Mapping[str, str]) -> set[str]:
        """The runs that show where a sweep of batch sizes ends. They are no failures."""
        return {
            run.run_id
            for run in self.runs
            if "ok" in (smaller := {statuses.get(run_id) for run_id in run.smaller})
            and (
                statuses.get(run.run_id) == "out_of_gpu_memory"
                or (statuses.get(run.run_id) == "skipped" and "out_of_gpu_memory" in smaller)
            )
        }

    def has(self, output: str) -> bool:
        """Its folder may also hold what an earlier config made."""
        return output in self.outputs

    @property
    def is_run_here(self) -> bool:
        return not self.imported

    @cached_property
    def dropped(self) -> set[str]:
        """The runs that its budget has paid for, but does not make again for now."""
        left_out = (run for run in self.runs if run.is_excluded and self.budget)
        return {run.run_id for run in left_out if not self.exclusion(run.parameters)}

    @property
    def has_estimates(self) -> bool:
        """Whether its numeric parameters are modelled together."""
        return bool(self.budget or self.predict_points or (self.imported and self.grid))

    def is_a_label(self, name: str) -> bool:
        """Whether the parameter's values measure nothing, even if they are numbers."""
        is_quoted = any(isinstance(value, str) for value in self.grid.get(name, []))
        return is_quoted or bool(_NAMES_A_LABEL.search(name))

    @property
    def imported(self) -> str | None:
        """The path or pattern of measurements that were made elsewhere."""
        return self.table or self.profiles or self.logs

    def shown(self, text: str) -> str:
        return self.plot.labels.get(text, text)

    def shown_value(self, name: str, text: str) -> str:
        """A label such as `1: small` is not meant for a size."""
        is_size = name == self.scale and self.kind.is_numeric
        return self.plot.labels.get(f"{name}={text}", text if is_size else self.shown(text))

    def shown_name(self, name: str) -> str:
        return self.x_label if name == self.scale else self.shown(name)

    @property
    def metric_label(self) -> str:
        name = (
            "Median latency"
            if self.serving and not self.metric.is_rate
            else self.metric.kind.capitalize()
        )
        return self.plot.y_label or f"{name} ({self.metric.unit})"

    @property
    def x_label(self) -> str:
        return self.plot.x_label or self.shown(self.scale)

    @property
    def folder(self) -> Path:
        return (Path(self.scratch) if self.scratch else STUDIES) / self.name

    def figure(self, name: str, file_format: str) -> Path:
        return self.folder / "figures" / f"{name}.{file_format}"

    @property
    def compares_precisions(self) -> bool:
        return self.metric.meter and "precision" in (self.scale, *self.series)

    @property
    def by_precision(self) -> "Outline":
        """The same runs, with precision on the x axis."""
        others = [name for name in (*self.series, self.scale) if name != "precision"]
        plot = replace(self.plot, x_label=None)
        return replace(self, scale="precision", scaling=COMPARE.name, series=others, plot=plot)

    def file(self, name: str) -> Path:
        return self.folder / name

    @property
    def modelled(self) -> list[str]:
        return list(dict.fromkeys([self.scale, *self.regions.parameters]))

    @property
    def swept(self) -> tuple[str, ...]:
        return (*self.series, self.scale)

    def label(self, point: Mapping[str, Value]) -> str:
        """Of as many of the swept parameters as it has."""
        return " ".join(f"{n}={as_text(point[n])}" for n in self.swept if point.get(n, "") != "")

    def exclusion(self, point: Mapping[str, Value]) -> str | None:
        return exclusion(self.exclude, point)
