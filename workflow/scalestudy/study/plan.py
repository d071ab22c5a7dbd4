"""From a config and a system to the runs that make each study."""

from functools import cache
from pathlib import Path

from msgspec import Struct

from scalestudy import __version__
from scalestudy.study import commands, digests, identity, sweep
from scalestudy.study.catalog import SCRIPTS, WORKLOADS
from scalestudy.study.config import Config, Study
from scalestudy.study.environments import Environment, environment_for
from scalestudy.study.errors import InputError
from scalestudy.study.outline import PlannedRun, StudyPlan
from scalestudy.study.placeholders import as_text, fill
from scalestudy.study.placement import DoesNotFitError, place, usable_nodes
from scalestudy.study.records import Metric, Parameters, Shape, Spec, System
from scalestudy.study.request import Settings
from scalestudy.study.sources import digest_of_sources
from scalestudy.study.training import Training

MAX_RUNS = 100_000


class Job(Struct, frozen=True):
    spec: Spec
    environment: Environment | None


class Plan(Struct, frozen=True):
    studies: dict[str, StudyPlan]
    jobs: dict[str, Job]  # by run id, in the order of running; skipped runs have none


def make_plan(config: Config, system: System) -> Plan:
    _check_size(config)
    studies = {}
    jobs: dict[str, Job] = {}
    for name, study in config.studies.items():
        runs = []
        if not study.table:
            for run, job in _Planner(f"studies.{name}", study, config, system).runs():
                runs.append(run)
                if job:  # studies share the runs that they agree on
                    _check_same_job(name, job.spec, jobs.setdefault(run.run_id, job).spec)
        studies[name] = _study_plan(name, study, runs)

    # Every point once, shuffled, then every point again: drift in the machine then widens the
    # intervals instead of bending the curve.
    def turn(run_id: str) -> tuple[int, str]:
        return jobs[run_id].spec.repetition, digests.of_data([config.seed, run_id])

    return Plan(studies, {run_id: jobs[run_id] for run_id in sorted(jobs, key=turn)})


def _check_same_job(study: str, spec: Spec, shared: Spec) -> None:
    if (spec.shape, spec.request.sbatch) != (shared.shape, shared.request.sbatch):
        raise InputError(
            f"studies.{study}: would share its runs at {sweep.label(spec.parameters)} with an "
            "earlier study that places them differently; state nodes in both, or tell them apart "
            "by a parameter of your own, such as layout: spread"
        )


def _check_size(config: Config) -> None:
    counts = {name: sweep.run_count(s) for name, s in config.studies.items() if not s.table}
    if sum(counts.values()) > MAX_RUNS:
        largest = max(counts, key=counts.__getitem__)
        raise InputError(
            f"studies.{largest}: makes {counts[largest]:,} runs, and a config may have "
            f"{MAX_RUNS:,} in all; shorten its lists or lower repetitions"
        )


def _study_plan(name: str, study: Study, runs: list[PlannedRun]) -> StudyPlan:
    series = sweep.series_names(study)
    return StudyPlan(
        name=name,
        scale=study.scale,
        scaling=study.scaling,
        series=series,
        parameters=[*series, study.scale] if study.table else [*study.parameters, *study.derived],
        metric=_metric(study),
        table=study.table,
        column=study.metric.column if study.metric else None,
        title=study.plot.title,
        x_label=study.plot.x_label or study.scale,
        runs=runs,
    )


def _metric(study: Study) -> Metric:
    if study.workload:
        return WORKLOADS[study.workload].metric
    if study.metric is None:
        return Metric()
    return Metric(**study.metric.model_dump(exclude={"column"}, exclude_none=True))


class _Planner:
    def __init__(self, where: str, study: Study, config: Config, system: System) -> None:
        self.where, self.study, self.system = where, study, system
        self.settings = Settings(where, study, config.cluster, slurm=system.cluster is not None)
        try:
            self.sources = digest_of_sources(study.sources)
        except InputError as error:
            raise InputError(f"{where}.sources: {error}") from None
        self.metric = _metric(study)
        self.environment_for = cache(environment_for)
        self.software = {"scalestudy": __version__}
        if study.workload:
            self.software[study.workload] = digests.of_data(
                [digests.of_file(p) for p in sorted(SCRIPTS.glob("*.py"))]
            )[:12]

    def runs(self) -> list[tuple[PlannedRun, Job | None]]:
        points = sweep.points(self.where, self.study)
        return [run for point in points for run in self._runs_of(point)]

    def _runs_of(self, point: Parameters) -> list[tuple[PlannedRun, Job | None]]:
        study = self.study
        training = Training(self.where, study, point) if study.workload else None
        launch = training.launch if training else study.launch or "each"
        request = self.settings.request(point, launch)
        nodes = usable_nodes(self.system, request, self.settings)
        try:
            shape = place(study, point, launch, request, nodes)
            skipped = training.obstacle(shape) if training else None
        except DoesNotFitError as reason:
            shape, skipped = Shape(), str(reason)
        command, python, environment = self._program(point, shape, training)
        env = {name: fill(as_text(value), point) for name, value in study.env.items()}
        setup = commands.filled(self.where, study, "setup", point)
        ids = identity.run_ids(study, point, request, self.system.cluster, self.sources)
        software = self.software | ({"pins": environment.digest} if environment else {})
        runs = []
        for repetition, run_id in enumerate(ids, start=1):
            spec = Spec(
                run_id=run_id,
                cluster=self.system.cluster,
                parameters=point,
                repetition=repetition,
                workload=study.workload,
                command=command,
                launch=launch,
                env=env | (training.env if training else {}),
                setup=setup,
                python=python,
                sources=study.sources,
                sources_digest=self.sources,
                shape=shape,
                request=request,
                metric=self.metric,
                software=software,
            )
            run = PlannedRun(run_id, point, repetition, skipped)
            runs.append((run, None if skipped else Job(spec, environment)))
        return runs

    def _program(
        self, point: Parameters, shape: Shape, training: Training | None
    ) -> tuple[str, str | None, Environment | None]:
        study, environment = self.study, None
        python = study.python and str(Path(fill(study.python, point)).expanduser())
        if training:
            if python is None:
                framework = training.workload.framework
                environment = self.environment_for(framework, gpus=bool(shape.gpus))
                python = environment.python
            command = training.command(python, shape)
        else:
            command = commands.filled(self.where, study, "command", point) or ""
        wrapper = commands.filled(self.where, study, "wrapper", point)
        return commands.wrapped(command, wrapper), python, environment
