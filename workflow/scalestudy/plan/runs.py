"""The runs of one study, each with its spec."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from scalestudy import __version__
from scalestudy.config.attach import attached_metric
from scalestudy.config.catalog import SCRIPTS, SERVED, WAITED, WORKLOADS
from scalestudy.config.checks import names_in_all, program_templates, request_templates
from scalestudy.config.models import Config, Study
from scalestudy.config.names import folder_names, parameter_names
from scalestudy.config.searches import with_searches
from scalestudy.model import digests
from scalestudy.model.arithmetic import evaluate
from scalestudy.model.errors import InputError
from scalestudy.model.layout import CHECKOUTS
from scalestudy.model.metric import SAMPLES, TOKENS, Metric
from scalestudy.model.outline import (
    REVISION,
    SHORT_COMMIT,
    PlannedRun,
    Revision,
    Target,
    exclusion,
)
from scalestudy.model.placeholders import (
    BUILD_DIR,
    CHECKOUT,
    PORT,
    PROFILE_DIR,
    RUN_DIR,
    STUDY_DIR,
    fill,
    names_in,
)
from scalestudy.model.shape import NodeKind, Shape
from scalestudy.model.status import PROFILED
from scalestudy.model.values import Parameters, as_text, label
from scalestudy.plan import commands, identity, sweep
from scalestudy.plan.batch_sizes import with_smaller_batches
from scalestudy.plan.builds import Builds
from scalestudy.plan.built_in import BuiltIn
from scalestudy.plan.environments import Environment, environment_for
from scalestudy.plan.fingerprints import Fingerprints
from scalestudy.plan.inputs import Inputs
from scalestudy.plan.placement import (
    DoesNotFitError,
    about_other_partitions,
    as_the_site_takes_gpus,
    nodes_for,
    place,
    within_reach,
)
from scalestudy.plan.request import Settings
from scalestudy.plan.serving import built_in, load_at
from scalestudy.store import BuildFolder, RunFolder
from scalestudy.store.records import PORT_MARK, Attach, Input, Spec, System


class Source(Struct, frozen=True):
    """What a checkout is made from."""

    where: str  # the study, for a message
    repository: str
    name: str  # of the revision


class Job(Struct, frozen=True):
    spec: Spec
    environment: Environment | None
    build: Spec | None = None  # its command makes the program
    source: Source | None = None


Planned = tuple[PlannedRun, Job | None]  # a skipped run has no job


def metric_of(study: Study) -> Metric:
    return with_searches(_main_metric(study), study)


def _main_metric(study: Study) -> Metric:
    if study.load:  # an open loop's throughput is only the rate that it was given
        return WAITED if "rate" in parameter_names(study) else SERVED
    if study.workload:
        return WORKLOADS[study.workload].metric
    if study.framework:
        return attached_metric(study)
    if study.metric is None:
        return Metric()
    return Metric(**study.metric.model_dump(exclude={"column"}, exclude_none=True))


class StudyPlanner:
    def __init__(
        self,
        where: str,
        study: Study,
        config: Config,
        system: System,
        fingerprints: Fingerprints,
        revisions: Sequence[Revision] = (),
    ) -> None:
        self._commits = {revision.name: revision.commit for revision in revisions}
        named = names_in_all(program_templates(study) | request_templates(study))
        self._needs_checkouts = bool(CHECKOUT in named or study.inputs or study.build)
        self.where, self.study, self.system = where, study, system
        self.settings = Settings(where, study, config.cluster, slurm=system.cluster is not None)
        self.largest_node: NodeKind | None = None
        self.fingerprints, self.inputs = fingerprints, Inputs(where, study, fingerprints)
        self.builds = Builds(where, study, system.cluster, fingerprints) if study.build else None
        self.build_specs: dict[str, Spec] = {}
        self.folder_names, self.home = folder_names(study), Path.cwd()
        self.metric, self.timed = metric_of(study), _without_profiler(study)
        self.environment_for = cache(environment_for)
        self.software = {"scalestudy": __version__}
        if study.workload:
            self.software[study.workload] = digests.of_data(
                [digests.of_file(p) for p in sorted(SCRIPTS.glob("*.py"))]
            )[:12]

    def given(self, point: Parameters) -> Parameters:
        """With the commit for its name, so that nothing of a run depends on the name."""
        if not self._commits:
            return point
        return point | {REVISION: self._commits[as_text(point[REVISION])]}

    def _digest_of(self, sources: list[str]) -> str | None:
        try:
            return self.fingerprints.of_sources(sources)
        except InputError as error:
            key = "sources" if self.study.sources else "load.body_file"
            raise InputError(f"{self.where}.{key}: {error}") from None

    def runs(self) -> list[Planned]:
        study = self.study
        repetitions = [*range(1, study.repetitions + 1), *([PROFILED] if study.profile else [])]
        points = sweep.points(self.where, study)
        return self.linked([run for point in points for run in self.runs_of(point, repetitions)])

    def linked(self, planned: Sequence[Planned]) -> list[Planned]:
        """Each with the runs of smaller batches that it waits for."""
        runs = with_smaller_batches(self.study, [run for run, _ in planned])
        return [
            (run, job and replace(job, spec=replace(job.spec, smaller=run.smaller)))
            for run, (_, job) in zip(runs, planned, strict=True)
        ]

    def _check_work(self, point: Parameters) -> None:
        if (formula := self.metric.work) is None or formula in (SAMPLES, TOKENS):
            return
        try:
            if evaluate(formula, point) <= 0:
                raise ValueError(f'"{formula}" is not above zero at {label(point)}')
        except ValueError as error:
            raise InputError(
                f"{self.where}.metric.work: should be samples, tokens or a formula, but {error}"
            ) from None

    def placed(self, point: Parameters) -> Target:
        """Its obstacle is why it is skipped."""
        study = self.study
        self._check_work(point)
        program = built_in(self.where, study, point)
        launch = program.launch if program else study.launch or "each"
        request = self.settings.request(self.given(point), launch)
        nodes = nodes_for(study, point, launch, request, self.system, self.settings)
        self.largest_node = max(nodes, key=lambda kind: (kind.gpu_count, kind.cores))
        request = as_the_site_takes_gpus(within_reach(request, nodes), self.system, self.settings)
        try:
            shape = place(study, point, launch, request, nodes)
            skipped = program.obstacle(shape) if program else None
        except DoesNotFitError as reason:
            shape, skipped = Shape(), str(reason)
            if point.get("gpus"):
                skipped += about_other_partitions(self.system, request, nodes)
        excluded = exclusion(study.exclude, point)
        return Target(point, shape, launch, excluded or skipped, request)

    def runs_of(self, named: Parameters, repetitions: Collection[int]) -> list[Planned]:
        study, placed, point = self.study, self.placed(named), self.given(named)
        shape, launch, request = placed.shape or Shape(), placed.launch, placed.request
        skipped, excluded = placed.obstacle, exclusion(study.exclude, named)
        program = built_in(self.where, study, point)
        python, environment = self._python(point, shape, program)
        load = load_at(self.where, study, self._folders("") | point)
        sources = [*study.sources, *([load.body_file] if load and load.body_file else [])]
        sources_digest = self._digest_of(sources)
        inputs, contents = self._inputs_at(point, is_excluded=bool(excluded))
        files = identity.Files(
            sources_digest, contents, self.builds.sources_at(point) if self.builds else None
        )
        # Linked inputs can change under a run, so they are watched as its sources are.
        sources += [own.link for own in inputs if own.link and own.link != contents[own.name]]
        common = Spec(
            run_id="",
            command="",
            cluster=self.system.cluster,
            parameters=point,
            workload=study.workload,
            launch=launch,
            python=python,
            sources=sources,
            sources_digest=self._digest_of(sources),
            load=load,
            attach=Attach(framework=study.framework, warmup=self.metric.warmup)
            if study.framework
            else None,
            is_private=study.is_private,
            inputs=inputs,
            kept_files=self.metric.files,
            build=self.builds.id_at(point) if self.builds else None,
            built_from=files.build_sources or None,
            stop_after=study.stop_after,
            shape=shape,
            request=request,
            software=self.software | ({"pins": environment.digest} if environment else {}),
        )
        commit, source = None, None
        if study.repository:
            commit = as_text(point[REVISION])
            source = Source(self.where, study.repository, as_text(named[REVISION]))
            if self._needs_checkouts:  # a build may write into it, so each has its own
                common = replace(common, checkout=common.build or commit[:SHORT_COMMIT])
        variants = [(self.timed, sorted(set(repetitions) - {PROFILED}))]
        if PROFILED in repetitions:
            variants.append((study, [PROFILED]))
        runs, build = [], None if skipped else self._build(common)
        for own, numbers in variants:
            ids = identity.run_ids(own, point, request, common.cluster, files, numbers)
            for repetition, run_id in zip(numbers, ids, strict=True):
                spec = self._spec(
                    own, replace(common, run_id=run_id, repetition=repetition), program
                )
                run = PlannedRun(run_id, named, repetition, skipped, bool(excluded), commit=commit)
                if not skipped:
                    run = replace(run, shape=shape, software=spec.software)
                runs.append((run, None if skipped else Job(spec, environment, build, source)))
        return runs

    def _inputs_at(
        self, point: Parameters, *, is_excluded: bool
    ) -> tuple[list[Input], dict[str, str]]:
        """A point that is left out need not have its files. A budget still counts its runs."""
        if not is_excluded:
            return self.inputs.at(point)
        with suppress(InputError):
            return self.inputs.at(point) if self.study.budget else ([], {})
        return [], {}

    def _python(
        self, point: Parameters, shape: Shape, program: BuiltIn[Any] | None
    ) -> tuple[str | None, Environment | None]:
        if self.study.python:
            return str(Path(fill(self.study.python, self._folders("") | point)).expanduser()), None
        if program is None:
            return None, None
        environment = self.environment_for(program.workload.framework, gpus=bool(shape.gpus))
        return environment.python, environment

    def _folders(
        self, run_id: str, build_id: str | None = None, checkout: str | None = None
    ) -> Parameters:
        """By placeholder, those that the study has and that are known by then."""
        known = {
            STUDY_DIR: self.home,
            RUN_DIR: run_id and RunFolder(run_id, self.home).work,
            BUILD_DIR: build_id and BuildFolder(build_id, self.home).path,
            CHECKOUT: checkout and self.home / CHECKOUTS / checkout,
        }
        return {name: str(known[name]) for name in self.folder_names if known[name]}

    def _build(self, spec: Spec) -> Spec | None:
        """With the setup of the first point that needs it."""
        if self.builds and spec.build and spec.build not in self.build_specs:
            study = self.timed.model_copy(update={"command": self.study.build, "wrapper": None})
            listed = self.study.sources
            own = replace(
                spec, run_id=spec.build, sources=listed, sources_digest=self._digest_of(listed)
            )
            own = replace(own, variant=self.builds.variant_at(spec.parameters))
            self.build_specs[spec.build] = self._spec(study, own, None)
        return self.build_specs.get(spec.build or "")

    def _spec(self, study: Study, spec: Spec, program: BuiltIn[Any] | None) -> Spec:
        folders = self._folders(spec.run_id, spec.build, spec.checkout)
        is_profiled, values = spec.repetition == PROFILED, folders | spec.parameters
        folder = str(RunFolder(spec.run_id, Path.cwd()).profiles) if study.profile else None
        if study.load:
            values[PORT] = PORT_MARK
        if folder:
            values[PROFILE_DIR] = folder
        if program and spec.python:
            command = program.command(spec.python, spec.shape, folder if is_profiled else None)
        else:
            command = commands.filled(self.where, study, "command", values) or ""
        env = {name: fill(as_text(value), values) for name, value in study.env.items()}
        return replace(
            spec,
            command=commands.wrapped(
                command, commands.filled(self.where, study, "wrapper", values)
            ),
            setup=commands.filled(self.where, study, "setup", values),
            setup_varies=_setup_varies(study),
            env=env | (program.env if program else {}),
            metric=with_searches(Metric(), study) if is_profiled else self.metric,
            observes_mpi=study.attach == "mpi",
            folders={name: as_text(path) for name, path in folders.items()},
            python=spec.python and fill(spec.python, folders),
            request=replace(
                spec.request,
                sbatch=tuple(fill(word, folders) for word in spec.request.sbatch),
                srun=tuple(fill(word, folders) for word in spec.request.srun),
            ),
        )


def _setup_varies(study: Study) -> bool:
    templates = [study.setup, *map(as_text, study.env.values())] if study.setup else []
    swept = {name for name, values in study.parameters.items() if len(values) > 1}
    return any(swept.union(study.derived).intersection(names_in(text)) for text in templates)


def _without_profiler(study: Study) -> Study:
    """The wrapper and the variables that name {profile_dir} are for the profiled run alone.

    So is `attach: mpi`.
    """
    env = {
        n: value for n, value in study.env.items() if PROFILE_DIR not in names_in(as_text(value))
    }
    wrapper = None if PROFILE_DIR in names_in(study.wrapper or "") else study.wrapper
    return study.model_copy(update={"env": env, "wrapper": wrapper, "attach": study.framework})
