"""From a config and a system to the runs that make each study."""

from collections.abc import Mapping

from msgspec import Struct, convert
from msgspec.structs import replace

from scalestudy.config.models import Config, Study
from scalestudy.config.names import parameter_names, series_names
from scalestudy.config.revisions import revision_names
from scalestudy.model import digests
from scalestudy.model.errors import InputError, suggest
from scalestudy.model.outline import (
    REVISION,
    Outline,
    PlannedRun,
    PlotSettings,
    RegionSettings,
    Revision,
    ServingSettings,
    Target,
)
from scalestudy.model.placeholders import names_in
from scalestudy.model.shape import NodeKind, Shape
from scalestudy.model.values import label
from scalestudy.plan import chosen, revisions, sweep
from scalestudy.plan.chosen import Granted
from scalestudy.plan.fingerprints import Fingerprints
from scalestudy.plan.questions import budget_settings, forecast_settings
from scalestudy.plan.runs import Job, StudyPlanner, metric_of
from scalestudy.plan.targets import Placer
from scalestudy.store.records import Repository, System

MAX_RUNS = 100_000


class Plan(Struct, frozen=True):
    sources: dict[str, str]  # as in System
    studies: dict[str, Outline]
    jobs: dict[str, Job]  # by run id, in the order of running; skipped runs have none


def make_plan(config: Config, system: System, granted: Mapping[str, Granted] = {}) -> Plan:
    """A study with a budget has the runs that have a folder, and those that are `granted`."""
    _check_size(config)
    studies = {}
    jobs: dict[str, Job] = {}
    fingerprints = Fingerprints(system)
    repositories = {
        path: revisions.recall(path, list(names), system.repositories)
        or revisions.resolve(path, names)
        for path, names in revisions.wanted(config).items()
    }
    for name, study in config.studies.items():
        studies[name] = _study_plan(name, study, config.seed)
        if study.workload or study.command:
            history = _history(study, repositories)
            planner = StudyPlanner(f"studies.{name}", study, config, system, fingerprints, history)
            choices = chosen.choices(planner) if study.budget else []
            planned = (
                chosen.runs(planner, granted.get(name, [])) if study.budget else planner.runs()
            )
            runs = [run for run, _ in planned]
            for _, job in planned:
                if job:  # studies share the runs that they agree on
                    jobs[job.spec.run_id] = _shared(name, job, jobs.get(job.spec.run_id, job))
            placer = Placer(planner.where, study, planner.settings, system)
            studies[name] = replace(
                studies[name],
                runs=runs,
                revisions=history,
                choices=choices,
                targets=placer.targets(),
                candidates=placer.candidates([*_beside(runs, choices, studies[name]), *runs]),
                whole_nodes=_whole_nodes([job for _, job in planned if job], choices, system),
                node=planner.largest_node,
                packed_programs=system.programs if system.is_packed else None,
            )
    studies = {name: _with_overlays(name, config, studies) for name in studies}

    # Every point once, shuffled, then every point again: drift in the machine then widens the
    # intervals instead of bending the curve.
    def turn(run_id: str) -> tuple[int, int, str, str]:
        spec = jobs[run_id].spec
        # Profiles last: the timings are the result.
        waits_for = len(spec.smaller) if spec.repetition == 1 else 0
        own = group = digests.of_data([config.seed, run_id])
        if jobs[run_id].source:  # the revisions at one point follow each other, and drift alike
            group = digests.of_data(
                [config.seed, spec.repetition, spec.parameters | {REVISION: ""}]
            )
        return spec.repetition or MAX_RUNS, waits_for, group, own

    in_turn = {run_id: jobs[run_id] for run_id in sorted(jobs, key=turn)}
    return Plan(fingerprints.taken, studies, in_turn)


def _history(study: Study, repositories: Mapping[str, Repository]) -> list[Revision]:
    names = revision_names(study)
    known = repositories[study.repository].revisions if study.repository else []
    return [revision for revision in known if revision.name in names]


def _beside(runs: list[PlannedRun], choices: list[Target], study: Outline) -> list[Target]:
    """The choices in the series that have a run."""
    series = {study.point(run.parameters).series for run in runs} if choices else set()
    return [own for own in choices if series and study.point(own.parameters).series in series]


def _whole_nodes(
    jobs: list[Job], choices: list[Target], system: System
) -> list[tuple[Shape, list[NodeKind]]]:
    """Only where every job of the shape is sure to get them."""
    found: dict[Shape, list[NodeKind]] = {}
    asked = [(own.shape, own.request) for own in choices if own.shape]
    for shape, request in dict.fromkeys(asked or ((j.spec.shape, j.spec.request) for j in jobs)):
        whole = system.whole_nodes(shape, request)
        is_sure = whole == system.likely_nodes(shape, request) and found.get(shape) != []
        found[shape] = whole if is_sure else []
    return list(found.items()) if any(found.values()) else []


def _with_overlays(name: str, config: Config, studies: dict[str, Outline]) -> Outline:
    own, overlays = studies[name], []
    for other in dict.fromkeys(config.studies[name].plot.overlay):
        where, known = f"studies.{name}.plot.overlay", studies.keys() - {name}
        if other not in known:
            raise InputError(f'{where}: "{other}" is no other study; {suggest(other, known)}')
        if not own.kind.shares_figures_with(studies[other].kind):
            scalings = sorted({own.scaling, studies[other].scaling})
            raise InputError(f"{where}: {' and '.join(scalings)} scaling share no figure")
        overlays.append(replace(studies[other], runs=[], targets=[], candidates=[], choices=[]))
    return replace(own, overlays=overlays)


def _shared(study: str, job: Job, earlier: Job) -> Job:
    spec, shared = job.spec, earlier.spec
    if (spec.shape, spec.request.sbatch) != (shared.shape, shared.request.sbatch):
        raise InputError(
            f"studies.{study}: would share its runs at {label(spec.parameters)} with an "
            "earlier study that places them differently; state nodes in both, or tell them apart "
            "by a parameter of your own, such as layout: spread"
        )
    smaller = tuple(run_id for run_id in shared.smaller if run_id in spec.smaller)
    # Each study's files must be kept, and only the first one's metric is in the spec.
    files = dict.fromkeys([*shared.kept_files, *spec.kept_files])
    return replace(earlier, spec=replace(shared, smaller=smaller, kept_files=list(files)))


def _check_size(config: Config) -> None:
    counts = {name: sweep.run_count(s) for name, s in config.studies.items()}
    if sum(counts.values()) > MAX_RUNS:
        largest = max(counts, key=counts.__getitem__)
        raise InputError(
            f"studies.{largest}: makes {counts[largest]:,} runs, and a config may have "
            f"{MAX_RUNS:,} in all; shorten its lists or lower repetitions"
        )


def _study_plan(name: str, study: Study, seed: int) -> Outline:
    # Many commits rightly give the same program.
    built_by = names_in(study.build or "") - ({REVISION} if study.repository else set())
    target = study.regions.target or max(study.predict_sizes, default=None)
    return Outline(
        name=name,
        scale=study.scale,
        scaling=study.scaling,
        series=series_names(study),
        parameters=parameter_names(study),
        metric=metric_of(study),
        launch=study.launch,
        program=study.workload or study.command,
        attach=study.framework,
        observes_mpi=study.attach == "mpi" and study.profile,
        built_by=[name for name in parameter_names(study) if name in built_by],
        logs=study.logs,
        table=study.table,
        column=study.metric.column if study.metric else None,
        profiles=study.profiles,
        metadata=study.metadata,
        has_profiles=bool(study.profile or study.profiles),
        regions=convert(study.regions.model_dump() | {"target": target}, RegionSettings),
        predict=study.predict_sizes,
        predict_points=study.predict_points,
        grid=study.parameters,
        budget=budget_settings(f"studies.{name}", study, metric_of(study), seed),
        forecast=forecast_settings(f"studies.{name}", study, metric_of(study)),
        exclude=study.exclude,
        plot=convert(study.plot.model_dump(), PlotSettings),
        credit=study.credit,
        serving=convert(study.load.model_dump(), ServingSettings) if study.load else None,
        runs=[],
    )
