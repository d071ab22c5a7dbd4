"""Tiny runs with a study's request, setup and launch, and the probe in place of its program."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from scalestudy import store
from scalestudy.execution.slurm import submission
from scalestudy.measure import mpi, processes
from scalestudy.model import job_options, layout
from scalestudy.model.placeholders import fill
from scalestudy.model.quantities import counted, some_of
from scalestudy.model.shape import Request, Shape
from scalestudy.plan.planner import Plan
from scalestudy.store.records import Spec, System

_LEAST_TIME_S, _TIME_S, _MOST_MEMORY_MIB = 120, 300, 2048


@dataclass(frozen=True)
class Trial:
    spec: Spec
    root: Path  # stands in for the study folder
    studies: list[str]  # none: the config has no use for what it tries

    @property
    def run(self) -> store.RunFolder:
        return store.RunFolder(self.spec.run_id, self.root)

    @property
    def title(self) -> str:
        shape = self.spec.shape
        gpus = f" and {counted(shape.gpus, 'GPU')}" if shape.gpus else ""
        ranks = counted(self.spec.rank_count, "MPI rank" if self.spec.launch == "mpi" else "rank")
        nodes = f" on {counted(shape.nodes, 'node')}" if self.spec.cluster else ""
        who = f"For {some_of(self.studies, 3)}" if self.studies else "Beyond what the config needs"
        return f"{who}: {ranks} with {counted(shape.cores, 'core')}{gpus}{nodes}"


def choose(plan: Plan, system: System, scratch: Path) -> list[Trial]:
    alike: dict[object, list[tuple[str, Spec]]] = defaultdict(list)
    for name, spec in _samples(plan):
        asked = replace(spec.request, time_s=None, mem_mib=None, max_time_s=None, max_mem_mib=None)
        program = spec.command.split()[0] if spec.launch == "mpi" else None
        python = None if spec.workload else spec.python
        key = asked, spec.setup, *spec.env.items(), python, spec.launch, program
        alike[*key, bool(spec.shape.gpus)].append((name, spec))
    chosen = []
    for members in alike.values():
        spec = min((spec for _, spec in members), key=_preference)
        # A partition or a quality of service may have a smallest job.
        spec = tiny if _is_accepted(tiny := _shrunk(spec), system) else _as_it_is(spec)
        chosen.append((spec, list(dict.fromkeys(name for name, _ in members))))
    if all(spec.shape.nodes == 1 for spec, _ in chosen):
        chosen += [(spec, []) for spec in _on_two_nodes(chosen[0][0], system)]
    roots = [scratch / str(number) for number in range(1, len(chosen) + 1)]
    return [
        Trial(_probing(spec, root, system), root, names)
        for (spec, names), root in zip(chosen, roots, strict=True)
    ]


def _samples(plan: Plan) -> Iterator[tuple[str, Spec]]:
    """One point of each study for each partition, with GPUs and without."""
    for name, study in plan.studies.items():
        kinds = defaultdict(list)
        for run in study.runs:
            if run.run_id in plan.jobs and not run.is_profiled:
                spec = plan.jobs[run.run_id].spec
                kinds[spec.request.partition, bool(spec.shape.gpus)].append(spec)
        yield from ((name, min(specs, key=_preference)) for specs in kinds.values())


def _preference(spec: Spec) -> tuple[int, ...]:
    """The smallest of those that have most to go wrong."""
    shape = spec.shape
    alone = (shape.nodes == 1, shape.replicas_per_node == 1, shape.threads == 1)
    return bool(shape.shared_cores), *alone, shape.gpus, shape.cores


def _is_accepted(spec: Spec, system: System) -> bool:
    options = job_options.whole_job(spec.shape, _small_request(spec, system))
    return not (system.cluster and submission.refusal(options))


def _as_it_is(spec: Spec) -> Spec:
    # A program that starts its own ranks on other nodes needs what ours would.
    launch = "each" if spec.launch == "once" and spec.shape.nodes > 1 else spec.launch
    return replace(spec, launch=launch, shape=replace(spec.shape, spare_cores=0))


def _shrunk(spec: Spec) -> Spec:
    shape = spec.shape
    options = job_options.joined([*spec.request.sbatch, *spec.request.srun])
    if shape.gpus and any(map(job_options.asks_for_gpus, options)):  # which fit only its own shape
        return _as_it_is(spec)
    nodes = min(shape.nodes, 2)
    ranks = min(shape.replicas_per_node, shape.cores_per_node, shape.gpus_per_node or 2, 2)
    threads = min(shape.threads, shape.cores_per_node, 2 // ranks)
    gpus = nodes * ranks if shape.gpus else 0
    return replace(
        _as_it_is(spec),
        shape=Shape(nodes=nodes, replicas=nodes * ranks, threads=threads, gpus=gpus),
    )


def _on_two_nodes(spec: Spec, system: System) -> Iterator[Spec]:
    shape = Shape(nodes=2, replicas=2, gpus=2 if spec.shape.gpus else 0)
    spec = replace(spec, shape=shape, launch="each")
    nodes = sum(kind.count for kind in system.likely_nodes(shape, spec.request))
    if nodes > 1 and _is_accepted(spec, system):
        yield spec


def _small_request(spec: Spec, system: System) -> Request:
    limits = [
        kind.time_limit_s or _TIME_S for kind in system.likely_nodes(spec.shape, spec.request)
    ]
    return replace(
        spec.request,
        time_s=min(_TIME_S, max(spec.request.time_s or _TIME_S, _LEAST_TIME_S), *limits),
        mem_mib=spec.request.mem_mib and min(spec.request.mem_mib, _MOST_MEMORY_MIB),
        max_time_s=None,
        max_mem_mib=None,
    )


def _probing(spec: Spec, root: Path, system: System) -> Spec:
    home = Path.cwd()

    def moved(text: str) -> str:
        for folder in (layout.WORK, layout.CHECKOUTS):
            text = text.replace(str(home / folder), str(root / folder))
        return text

    def linked(link: str) -> str:
        return moved(str(home / fill(link, spec.folders | spec.parameters)))

    setup = moved(spec.setup or "")
    python = None if spec.workload else spec.python and moved(spec.python)
    return Spec(
        run_id=spec.run_id,
        cluster=spec.cluster,
        parameters=spec.parameters,
        command=shlex.join([*processes.own_module("scalestudy.measure.probe"), spec.launch]),
        launch=spec.launch,
        env={name: moved(text) for name, text in spec.env.items()}
        | {mpi.TRIED_COMMAND: spec.command},
        setup=setup or None if spec.is_private else f"cd {shlex.quote(str(home))}\n{setup}",
        python=str(home / python) if spec.is_private and python and "/" in python else python,
        shape=spec.shape,
        request=_small_request(spec, system),
        is_private=spec.is_private,
        folders={name: moved(path) for name, path in spec.folders.items()},
        inputs=[replace(own, link=own.link and linked(own.link)) for own in spec.inputs],
    )
