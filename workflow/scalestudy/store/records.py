"""The formats of spec.json, run.json and system.json.

Users keep these files for years: add fields only with a default, and never change the meaning
of one without raising FORMAT_VERSION and migrating.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from scalestudy.model.budget import Grant
from scalestudy.model.metric import Metric
from scalestudy.model.outline import Revision
from scalestudy.model.shape import Launch, NodeKind, Request, Shape
from scalestudy.model.status import Ending
from scalestudy.model.values import Parameters, Scalar

FORMAT_VERSION = 1
LARGEST_COPY_BYTES = 1 << 20  # of an input; a larger one is linked


PORT_MARK = "SCALESTUDY-PORT"  # stands for {port} in a spec, until the run has found a free one
# Notes of a run that the analysis looks for.
OVERSUBSCRIBED = "oversubscribed"
SPARE_CORES = "could use more cores than it asked for"
SHARED_GPUS = "replicas shared GPUs"
GENERATOR_LIMITED = "the load generator was the limit, not the server"
OVERLOADED = "was overloaded: its queue grew, and its latencies with it"
TCP = "TCP"  # among NCCL's transports
BUILD_FAILED, CHECK_FAILED = "the build failed", "the check failed"  # each begins a cause
# Why a run was cancelled though nobody ended it. After a first stop it goes again at once.
Disturbance = Literal["edit", "stop", "second stop"]

# Of samples/rank-N.csv and samples/gpus-N.csv. Times count from the rank's start.
SAMPLE_COLUMNS = ("time_s", "cpu_s", "memory_bytes", "peak_memory_bytes", "runnable_threads")
GPU_SAMPLE_COLUMNS = ("time_s", "gpu", "utilization", "memory_bytes", "power_w", "energy_j")


class Load(Struct, frozen=True, kw_only=True):
    """What a server is asked. It has one of `concurrency` and `rate`."""

    concurrency: int | None = None
    rate: float | None = None
    ready: str
    method: str
    path: str
    headers: dict[str, str]
    body: str
    body_file: str | None
    warmup_s: float
    duration_s: float
    timeout_s: float
    start_limit_s: float
    max_errors: float


class Attach(Struct, frozen=True, kw_only=True):
    framework: str
    warmup: int  # steps


class Input(Struct, frozen=True, kw_only=True):
    """A file for a private folder. It has one of `content` and `link`."""

    name: str
    content: bytes | None = None  # with its placeholders
    is_executable: bool = False
    link: str | None = None


class Spec(Struct, frozen=True, kw_only=True):
    """All that a job needs to make one run."""

    format_version: int = FORMAT_VERSION
    run_id: str
    cluster: str | None = None  # None: local
    parameters: Parameters = field(default_factory=dict)
    repetition: int = 1
    workload: str | None = None
    command: str
    launch: Launch = "each"
    env: dict[str, str] = field(default_factory=dict)
    setup: str | None = None
    setup_varies: bool = False  # from point to point
    python: str | None = None
    sources: list[str] = field(default_factory=list)
    sources_digest: str | None = None
    shape: Shape = Shape()
    request: Request = Request()
    metric: Metric = Metric()
    load: Load | None = None
    attach: Attach | None = None
    stop_after: int | None = None
    observes_mpi: bool = False
    is_private: bool = False  # it starts in a folder of its own
    folders: dict[str, str] = field(default_factory=dict)  # by placeholder
    inputs: list[Input] = field(default_factory=list)
    kept_files: list[str] = field(default_factory=list)  # as Metric.files, of all its studies
    build: str | None = None  # its id
    variant: list[str] = field(default_factory=list)  # of a build: the parameters that it is for
    built_from: str | None = None  # the digest of the sources that the build names
    checkout: str | None = None  # its name in results/checkouts
    smaller: tuple[str, ...] = ()  # as in PlannedRun
    # Our part in the result (version, pins, built-in workload). A change makes the run stale.
    software: dict[str, str] = field(default_factory=dict)
    git_commit: str | None = None  # on submission, for nodes that have no git
    grant: Grant | None = None  # where a budget has chosen it

    @property
    def rank_count(self) -> int:
        return 1 if self.launch == "once" else self.shape.replicas

    @property
    def cores_per_rank(self) -> int:
        return self.shape.cores_per_node if self.launch == "once" else self.shape.threads


class Claim(Struct, frozen=True, kw_only=True):
    """Who is making a run. It stands until the record does, so a killed run leaves it behind."""

    host: str
    pid: int
    started_at: str
    slurm_job_id: str | None = None
    # With the pid, they name one process for good, whatever is done to the clock.
    boot_id: str | None = None
    start_ticks: int | None = None  # since the boot


class Use(Struct, frozen=True, kw_only=True):
    """What one rank's processes used from start to end."""

    cpu_s: float
    peak_memory_bytes: int | None
    # By anyone, the rank included.
    node_busy_s: float
    own_cpus_busy_s: float
    cpu_s_by_affinity: dict[str, float]  # by the CPUs that the working thread was allowed
    is_whole: bool  # False: it started processes elsewhere, which are not counted


class Stops(Struct, frozen=True, kw_only=True):
    """For how long one rank was not allowed to run, to about a tenth of a second."""

    suspended_s: float = 0  # with its agent, or the machine slept: never the program's own doing
    program_stopped_s: float = 0  # all of the program's processes at once
    doubtful_s: float = 0  # only some of them, or our samples came late without a known reason


class Rank(Struct, frozen=True, kw_only=True):
    """What one process really got, and how it ended."""

    rank: int
    host: str
    node: str  # Slurm's name for the host
    cpus: list[int]
    physical_cores: list[str]  # of `cpus`, in their order; hardware threads repeat a core
    cpu_model: str | None
    omp_num_threads: str | None
    gpus: list[str]
    gpu_models: list[str | None]
    gpu_driver: str | None
    start_s: float  # on the host's monotonic clock
    end_s: float
    exit_code: int  # negative: killed by that signal
    left_processes: int
    gpu_ids: list[str] = field(default_factory=list)  # of `gpus`; the same for all its node's ranks
    use: Use | None = None
    stops: Stops | None = None


_CpuList = Annotated[str, Meta(pattern=r"^\d{1,5}(-\d{1,5})?(,\d{1,5}(-\d{1,5})?)*$")]


class Report(Struct, frozen=True, kw_only=True):
    """What one process said of itself. Users' programs print these fields: docs/meter.md."""

    rank: int | None = None
    world_size: int | None = None
    host: str | None = None
    pid: int | None = None
    steps: Annotated[int, Meta(gt=0)] | None = None
    work: Annotated[float, Meta(ge=0)] | None = None
    seconds: Annotated[float, Meta(gt=0)] | None = None
    start_s: float | None = None  # on the host's monotonic clock
    affinity: dict[_CpuList, int] = field(default_factory=dict)  # CPUs: how many threads had them
    values: dict[str, Scalar | None] = field(default_factory=dict)
    skip: str | None = None


class Served(Struct, frozen=True, kw_only=True):
    """What the load generator found in the timed window."""

    start_s: float  # on the host's monotonic clock
    seconds: float
    requests: int  # that were due in it, failed ones too
    faults: dict[str, int]
    requests_per_s: float
    latency_p50_s: float | None
    latency_p95_s: float | None
    latency_p99_s: float | None
    generator_cpu_s: float
    send_lag_p95_s: float | None
    shared_cores: bool = False  # with the server

    def value(self, metric: Metric) -> float | None:
        return self.latency_p50_s if metric.kind == "time" else self.requests_per_s


class Peaks(Struct, frozen=True, kw_only=True):
    cores: int
    flops: float  # fp32; a multiply-add is two
    bytes_per_s: float | None


class Work(Struct, frozen=True, kw_only=True):
    """Of the whole job. None could not be told."""

    steps: int
    samples: int | None = None
    tokens: int | None = None


class Trainer(Struct, frozen=True, kw_only=True):
    """A process that took steps."""

    name: str  # of its journal and its trace
    rank: int
    host: str
    node: str | None = None


class Flops(Struct, frozen=True, kw_only=True):
    """What the whole job's matrix products and convolutions took for some work."""

    by_precision: dict[str, int] = field(default_factory=dict)
    work: Work | None = None
    doubt: str | None = None  # why there is no count
    gpus: list[str] = field(default_factory=list)  # their models
    measured_peak: float | None = None  # FLOP/s of all its cores


class Training(Struct, frozen=True, kw_only=True):
    """What `attach` found after the warm-up."""

    counted: Work
    timed: Work  # without the interrupted steps
    seconds: float  # that those took
    doubt: str | None = None  # why the samples could not be told
    trainers: list[Trainer] = field(default_factory=list)
    interrupted: list[int] = field(default_factory=list)  # steps, counted from 1
    flops: Flops | None = None


class Found(Struct, frozen=True, kw_only=True):
    """For one of `values` or `check`."""

    pattern: str
    file: str | None
    texts: list[str]  # the last match of each rank, or file, that has one


class PrivateFolder(Struct, frozen=True, kw_only=True):
    """As setup left it. Paths start at the folder."""

    start: str  # where the command started
    files: list[str]  # which are therefore not, or not only, the command's output


class Record(Struct, frozen=True, kw_only=True):
    """How a run ended. Written once, last."""

    format_version: int = FORMAT_VERSION
    run_id: str
    status: Ending
    cause: str | None = None
    value: float | None = None
    unit: str | None = None
    # Set when every rank ended well, even if no metric was found: the logs can be read again.
    wall_time_s: float | None = None
    # By rank, with the warm-up. JSON has no nan or inf: they are null.
    samples: list[list[float | None]] = field(default_factory=list)
    found: list[Found] = field(default_factory=list)
    failed_check: bool = False  # and nothing else was wrong with it
    private_folder: PrivateFolder | None = None
    ranks: list[Rank] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    served: Served | None = None
    training: Training | None = None
    peaks: list[Peaks] = field(default_factory=list)
    mpi_plugin: str | None = None  # of srun, where we chose it
    nccl_transports: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    started_at: str | None = None
    slurm_job_id: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    programs: dict[str, str] = field(default_factory=dict)  # path: SHA-256
    git_commit: str | None = None
    # What disturbed it. If the next attempt meets the same, the program does it to itself.
    had_unexplained_stop: bool = False
    changed_files: list[str] = field(default_factory=list)
    cancelled_for: Disturbance | None = None
    held_s: float | None = None  # from its claim to its end, for a cluster with no accounting


class Repository(Struct, frozen=True, kw_only=True):
    path: str  # as in the config
    revisions: list[Revision]  # the oldest first


class System(Struct, frozen=True, kw_only=True):
    """Where runs are made. Stored, so that results can be analysed away from it."""

    format_version: int = FORMAT_VERSION
    cluster: str | None = None  # None: local
    default_partition: str | None = None
    # Where the site sends a job that names no partition and does not fit the default one.
    picked_partitions: list[str] = field(default_factory=list)
    nodes: list[NodeKind]
    is_packed: bool = False  # then nothing is measured unasked
    # In a pack, which leaves the files out: the digest of each list of `sources`, by its JSON.
    sources: dict[str, str] = field(default_factory=dict)
    # And the digest that each of the runs' programs had, by its path.
    programs: dict[str, str] = field(default_factory=dict)
    # What the names of revisions stood for, the latest answer first.
    repositories: list[Repository] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.cluster or "local"

    def nodes_of(self, request: Request) -> list[NodeKind]:
        """Those in the request's partitions."""
        named = request.partition or self.default_partition
        return [kind for kind in self.nodes if not named or kind.partition in named.split(",")]

    def likely_nodes(self, shape: Shape, request: Request) -> list[NodeKind]:
        """Also where the site picks the partition."""
        picked = [] if request.partition else self.picked_partitions
        for partition in (request.partition, *picked):
            kinds = self.nodes_of(replace(request, partition=partition))
            if shape.nodes <= sum(
                kind.count
                for kind in kinds
                if kind.gpu_count >= shape.gpus_per_node and kind.cores >= shape.cores_per_node
            ):
                return kinds
        return self.nodes_of(request)

    def whole_nodes(self, shape: Shape, request: Request) -> list[NodeKind]:
        """The kinds that such a job may get and is charged for in full. Empty if it shares them."""
        asks = request.exclusive or (shape.gpus and request.gpu_option == "none")
        return [kind for kind in self.likely_nodes(shape, request) if asks or kind.is_whole]
