"""The config's keys. These models are the one source of validation and of the JSON Schema."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from scalestudy.model.scaling import KINDS, Kind, Scaling
from scalestudy.model.shape import GpuOption, Launch
from scalestudy.model.values import Scalar, Value, as_text


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _by_name(files: Any) -> Any:
    """Files that are only listed keep their own names."""
    if isinstance(files, dict):
        return {as_text(name): path for name, path in files.items()}
    paths = _as_list(files)
    if not all(isinstance(path, str) for path in paths):
        return files
    named = {PurePath(path).name: path for path in paths}
    if len(named) < len(paths):
        raise ValueError("two files have one name; write name: path for each")
    return named


_AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_UpperCase = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
_KeysAsText = BeforeValidator(
    lambda block: {as_text(k): v for k, v in block.items()} if isinstance(block, dict) else block
)
_Text = Annotated[str, StringConstraints(min_length=1, pattern=r"^[^\x00]*$")]
_Texts = Annotated[list[_Text], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
_Sweep = Annotated[
    list[Value],
    Field(min_length=1),
    BeforeValidator(_as_list, json_schema_input_type=Scalar | list[Value]),
]
_Size = Annotated[float, Field(gt=0, le=1e15, strict=True)]
_Sizes = Annotated[
    list[_Size],
    Field(max_length=100),
    BeforeValidator(_as_list, json_schema_input_type=float | list[float]),
]
_Forecasts = Annotated[
    list[_Size | dict[str, Scalar]],
    Field(max_length=100),
    BeforeValidator(
        _as_list, json_schema_input_type=float | dict[str, Scalar] | list[float | dict[str, Scalar]]
    ),
]
NAME_PATTERN = r"^[A-Za-z_][A-Za-z0-9_]*$"
STUDY_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
PATH_PATTERN, HEADER_PATTERN = r"^/[^\x00]*$", r"^[A-Za-z0-9_-]+$"
_Files = Annotated[
    dict[_Text, _Text],
    BeforeValidator(_by_name, json_schema_input_type=dict[str, str] | list[str] | str),
]
_UrlPath = Annotated[str, StringConstraints(pattern=PATH_PATTERN)]
_Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
_StudyName = Annotated[str, StringConstraints(pattern=STUDY_NAME_PATTERN)]
_Workload = Literal["nmt-torch", "nmt-tensorflow", "cnn-torch", "cnn-tensorflow", "serve-torch"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


class Resources(Section):
    """What a run asks for besides its shape. Texts may hold `{parameter}`."""

    time: str | int | float | None = None
    """Time limit of a run: 90s, 10m, 1h30m, 1:30:00 or 2-12. A bare number is minutes."""
    mem: str | int | None = None
    """Memory of a node: 500M or 4G."""
    max_time: str | int | float | None = None
    """A run that times out goes again with twice the time, up to this."""
    max_mem: str | int | None = None
    """A run that is out of memory goes again with twice the memory, up to this."""
    account: _Text | None = None
    """Slurm account to charge."""
    partition: _Text | None = None
    """Slurm partition."""
    qos: _Text | None = None
    """Slurm quality of service."""
    constraint: _Text | None = None
    """Node features, as for sbatch --constraint."""
    exclusive: bool | str | None = None
    """Share no node with another job."""
    gpu_type: _Text | None = None
    """GPU type, as Slurm names it: a100."""


class Cluster(Resources):
    """Read under Slurm only."""

    cores_per_node: PositiveInt | None = None
    """The most cores that a run takes of one node. Default: what sinfo reports."""
    gpus_per_node: NonNegativeInt | None = None
    """The most GPUs that a run takes of one node. Default: what sinfo reports."""
    gpu_option: Annotated[GpuOption | None, _AnyCase] = None
    """How sbatch is asked for GPUs: gpus-per-node (default), gres, or none at all."""
    sbatch: _Texts | None = None
    """Further sbatch options."""
    srun: _Texts | None = None
    """Further srun options."""


class MetricSettings(Section):
    """What is measured."""

    kind: Annotated[Literal["time", "throughput"], _AnyCase]
    """Less time is better; more throughput, that of the whole job, is better."""
    unit: _Text | None = None
    """Shown in tables and figures. A table's own units are converted to it. For a time: s."""
    pattern: _Text | None = None
    """Regular expression with one group, the number, matched against each line of output."""
    file: _Text | None = None
    """A file that the run writes, in which to look for the pattern. Default: its output."""
    meter: bool = False
    """Take the metric from what the program reports through scalestudy_meter."""
    warmup: NonNegativeInt = 0
    """How many of a rank's first matches to drop. With attach, steps, and by default 3."""
    work: _Text | None = None
    """With attach: samples (default), tokens, or a formula for the whole job's work in a step."""
    ranks: Annotated[Literal["first", "sum", "max"] | None, _AnyCase] = None
    """How the values combine when several ranks print one."""
    column: _Text | Annotated[list[_Text], Field(min_length=1)] | None = None
    """The table's column that holds the metric, or a list with a column for each series."""


class ValueSettings(Section):
    """A further value that the program reports."""

    pattern: _Text
    """Regular expression with one group, the value. Its last match counts."""
    file: _Text | None = None
    """A file that the run writes, in which to look. Default: its output."""


class CheckSettings(Section):
    """What tells a right result from a wrong one."""

    pattern: _Text
    """Regular expression, with one group if there is an expect. Its last match counts."""
    file: _Text | None = None
    """A file that the run writes, in which to look. Default: its output."""
    expect: Scalar | None = None
    """A number, a text or a `{parameter}`. Default: any match passes."""
    within: NonNegativeFloat = 0
    """How far a number may be from expect, as a share of it. If expect is 0, the distance."""


_Value = Annotated[
    ValueSettings,
    BeforeValidator(
        lambda value: {"pattern": value} if isinstance(value, str) else value,
        json_schema_input_type=str | ValueSettings,
    ),
]
_Checks = Annotated[
    list[CheckSettings],
    BeforeValidator(_as_list, json_schema_input_type=CheckSettings | list[CheckSettings]),
]


class Plot(Section):
    """Wording and layout of the figures."""

    title: str | None = None
    """Title above each figure. Default: none."""
    x_label: str | None = None
    """Label of the x axis. Default: the scaled parameter's name."""
    y_label: str | None = None
    """Label of the metric's axis. Default: its kind and unit."""
    labels: Annotated[dict[str, str], _KeysAsText] = {}
    """What to show for a parameter's name or value, or for a study's name."""
    order: list[Scalar] = []
    """Values of parameters, in the order in which their series are drawn and listed."""
    columns: Literal[1, 2] | None = None
    """Width, in a paper's columns. Default: 1 for one panel of up to six series, else 2."""
    overlay: _Texts = []
    """Other studies to draw into this one's speedup, efficiency and metric figures."""


class Price(Section):
    """What an hour costs, in any currency. It has exactly one of its keys."""

    core_hour: PositiveFloat | None = None
    """Of one core."""
    gpu_hour: PositiveFloat | None = None
    """Of one GPU."""
    node_hour: PositiveFloat | None = None
    """Of one node."""


class Forecast(Section):
    """What the recommendation and the costs are about."""

    efficiency: float = Field(default=0.7, gt=0, le=1)
    """The least efficiency that is worth paying for."""
    work: PositiveFloat | None = None
    """An amount to give time and hours for: of what a throughput counts, or of baseline runs."""
    runs: PositiveFloat | None = None
    """Instead of work: a number of runs, or steps, of the size in question."""
    deadline: str | int | float | None = None
    """Recommend the cheapest choice that does the work in this time: 12h or 2-12."""
    price: Price | None = None
    """One of {core_hour: x}, {gpu_hour: x} and {node_hour: x}."""
    sizes: _Sizes = []
    """The only sizes to recommend. Default: those that can be placed, in whole nodes."""
    choose: _Texts | None = None
    """The swept parameters that you are free to choose. Default: those that are not numbers."""
    per_node: PositiveInt | None = None
    """How much of the scaled parameter one node holds, for measurements made elsewhere."""


class BudgetSettings(Section):
    """What a study may spend. It has exactly one of the three kinds of hours."""

    core_hours: PositiveFloat | None = None
    """Cores times hours, over all runs."""
    gpu_hours: PositiveFloat | None = None
    """GPUs times hours, over all runs."""
    node_hours: PositiveFloat | None = None
    """Nodes times hours, over all runs."""
    within: float | None = Field(default=None, gt=0, lt=1)
    """Stop early once the estimates are this precise: 0.05 for 5%."""

    @property
    def amounts(self) -> dict[str, float]:
        return self.model_dump(exclude={"within"}, exclude_none=True)


class LoadSettings(Section):
    """How a server is asked. The parameter concurrency or rate says how hard."""

    ready: _UrlPath | None = None
    """A path that answers GET with 2xx once the server is ready."""
    path: _UrlPath | None = None
    """Of the timed request."""
    method: Annotated[Literal["GET", "POST", "PUT", "PATCH", "DELETE"] | None, _UpperCase] = None
    """Default: POST with a body, else GET."""
    headers: dict[Annotated[str, StringConstraints(pattern=HEADER_PATTERN)], str] = {}
    """Of both requests."""
    body: str | None = None
    """As text."""
    body_file: _Text | None = None
    """A file to send instead."""
    warmup_s: float = Field(default=2, ge=0, le=3600)
    """Seconds of load before the timed ones."""
    duration_s: float = Field(default=10, gt=0, le=3600)
    """Timed seconds."""
    timeout_s: PositiveFloat = 30
    """A request that takes longer has failed."""
    start_limit_s: PositiveFloat = 120
    """How long the server may take to get ready."""
    max_errors: float = Field(default=0.01, ge=0, le=1)
    """The share of requests that may fail before the run does."""
    latency_bound_s: PositiveFloat | None = None
    """Also find the most throughput whose latency stays within this."""
    percentile: Annotated[Literal["p50", "p95", "p99"], _AnyCase] = "p95"
    """The latency that the bound is on."""
    operations: _Text | None = None
    """Of a request, for the roofline; a multiply-add is two. A number, or a `{parameter}`."""
    bytes: _Text | None = None
    """That a request moves to and from memory, for the roofline."""


class Regions(Section):
    """How profiles are read and modelled."""

    ranks: Annotated[Literal["max", "mean"], _AnyCase] = "max"
    """How a region's times on the ranks become one."""
    depth: PositiveInt | None = None
    """Levels of the call tree to keep. The last takes in the time below it."""
    min_share: float = Field(default=0, ge=0, lt=1)
    """Drop the regions that have less than this share of the time at every point."""
    parameters: _Texts = []
    """Swept parameters to model together with the scaled one."""
    target: PositiveFloat | None = None
    """The size at which regions are ranked. Default: the largest of predict."""
    modeler: Annotated[Literal["fast", "extrap"], _AnyCase] = "fast"
    """fast, or Extra-P's own."""
    metric: _Text | None = None
    """The metric to read from Extra-P's files. Default: time, or the only one."""
    unit: Annotated[Literal["s", "ms", "us", "ns"] | None, _AnyCase] = None
    """Of the times in Caliper's and Extra-P's files, which seldom say."""


class Study(Section):
    """One sweep. It has exactly one of workload, command, table, profiles and logs."""

    workload: Annotated[_Workload | None, _AnyCase] = None
    """A built-in workload."""
    command: _Text | None = None
    """Any program, run by bash. `{parameter}` is replaced, and quoted."""
    table: _Text | None = None
    """Measurements made elsewhere: CSV, .xlsx, Markdown, spaced columns or hyperfine's JSON."""
    profiles: _Text | None = None
    """Profiles made elsewhere: a path with `{parameter}` and `*`."""
    logs: _Text | None = None
    """The output of runs made elsewhere: a path with `{parameter}` and `*`."""
    scale: _Text
    """The parameter on the x axis."""
    scaling: Annotated[Scaling, _AnyCase]
    """weak: work grows with scale. strong: work is fixed. size: no speedup. compare: bars."""
    parameters: dict[_Name, _Sweep] = {}
    """A list is swept. replicas, threads, gpus and nodes shape the job."""
    derived: dict[_Name, _Text] = {}
    """Parameters computed by arithmetic on others."""
    series: _Texts = []
    """The table's columns, or the parameters in the paths, that tell series apart."""
    metadata: dict[_Name, _Text] = {}
    """For a parameter that is not in the profiles' names, its key in their metadata."""
    exclude: list[dict[str, Scalar]] = []
    """Points to leave out, each with a reason: {replicas: 1, reason: built without MPI}."""
    attach: Annotated[Literal["torch", "keras", "mpi"] | None, _AnyCase] = None
    """Observe a training script's steps, or a program's MPI calls, with no edit to it."""
    stop_after: PositiveInt | None = None
    """End the program after so many timed steps. It needs attach, or the meter."""
    profile: bool = False
    """One more run a point, which is profiled and never counted as a timing."""
    predict: _Forecasts = []
    """What to forecast: sizes of the scaled parameter, or points such as {replicas: 64, n: 1e6}."""
    budget: BudgetSettings | None = None
    """Run only the points that tell most, within so many hours, and estimate the others."""
    forecast: Forecast = Forecast()
    """What the recommendation and the costs are about."""
    regions: Regions = Regions()
    """How profiles are read and modelled."""
    metric: MetricSettings | None = None
    """What is measured. Default for a command: wall time."""
    values: dict[_Name, _Value] = {}
    """Further values to read from each run. They become the columns reported.NAME."""
    check: _Checks = []
    """What a run must report, or it has failed. One check, or a list of them."""
    load: LoadSettings | None = None
    """Makes the command a server, and says how it is asked."""
    repetitions: PositiveInt = 3
    """Runs of each point. With a budget, the most that a point gets."""
    launch: Annotated[Launch | None, _AnyCase] = None
    """each (default): the command once a replica. once: once in all. mpi: by the MPI launcher."""
    oversubscribe: bool = False
    """Run points that need more cores than there are, instead of skipping them."""
    workdir: Annotated[Literal["study", "private"], _AnyCase] = "study"
    """Where a run starts: in the study folder, or in a fresh folder of its own, `{run_dir}`."""
    inputs: _Files = {}
    """Files for a private folder, by their names there. In text, `{parameter}` is replaced."""
    repository: _Text | None = None
    """A git repository. The parameter revision lists its commits; `{checkout}` holds each."""
    build: _Text | None = None
    """Shell lines that make the program in `{build_dir}`: once a variant, and never timed."""
    setup: _Text | None = None
    """Shell lines run once before the command, and not timed."""
    env: dict[_Name, Scalar] = {}
    """Environment variables."""
    wrapper: _Text | None = None
    """Goes before the command: a container, say."""
    python: _Text | None = None
    """An interpreter to use instead of the environment built from envs/."""
    sources: _Texts = []
    """Files, folders or globs whose contents decide the result: a change measures again."""
    resources: Resources = Resources()
    """Time, memory and kind of node."""
    cluster: Cluster = Cluster()
    """Overrides keys of the top-level cluster block."""
    plot: Plot = Plot()
    """Wording and layout of the figures."""
    credit: _Text | None = None
    """Whose measurements these are. Shown in the report and the methods paragraph."""

    @property
    def kind(self) -> Kind:
        return KINDS[self.scaling]

    @property
    def predict_sizes(self) -> list[float]:
        """The entries of `predict` that name the scaled parameter alone."""
        entries = (e if isinstance(e, dict) else {self.scale: e} for e in self.predict)
        return sorted({float(e[self.scale]) for e in entries if e.keys() == {self.scale}})

    @property
    def predict_points(self) -> list[dict[str, Scalar]]:
        """The other entries."""
        return [e for e in self.predict if isinstance(e, dict) and e.keys() != {self.scale}]

    @property
    def framework(self) -> str | None:
        """Whose training steps are observed."""
        return None if self.attach == "mpi" else self.attach

    @property
    def is_private(self) -> bool:
        return self.workdir == "private"

    @model_validator(mode="before")
    @classmethod
    def _a_server_starts_once(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        is_server = "load" in keys or str(keys.get("workload")).strip().lower() == "serve-torch"
        return {"launch": "once", "load": {}} | keys if is_server else keys


class Config(Section):
    """A scalestudy config."""

    studies: dict[_StudyName, Study] = Field(min_length=1)
    """The studies, by name."""
    cluster: Cluster = Cluster()
    """Read under Slurm only."""
    seed: int = 0
    """Decides the order of the runs, and a budget's choice between equally good ones."""
    smoke: bool = False
    """Run only each study's smallest point, once. Usually given as --config smoke=true."""
    system: Annotated[Literal["local"] | None, _AnyCase] = None
    """Measure here although the results are a cluster's. Usually given as --config system=local."""


def json_schema() -> dict[str, Any]:
    """For editors. A block may be empty, as it is when all its lines are commented out."""
    schema = Config.model_json_schema()
    for section in ("Cluster", "Resources", "Regions", "Forecast", "Plot"):
        schema["$defs"][section]["type"] = ["object", "null"]
    return schema
