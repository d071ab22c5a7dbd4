"""The points that are not run, with their derived parameters and the shapes they would have."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from scalestudy.config.models import Study
from scalestudy.config.names import parameter_names, series_names
from scalestudy.model.candidates import candidate_sizes, common_power, steps_for
from scalestudy.model.errors import InputError
from scalestudy.model.outline import PlannedRun, Target
from scalestudy.model.shape import Shape
from scalestudy.model.values import Parameters, as_text
from scalestudy.plan import sweep
from scalestudy.plan.placement import DoesNotFitError, as_the_site_takes_gpus, nodes_for, place
from scalestudy.plan.request import Settings
from scalestudy.plan.serving import built_in
from scalestudy.store.records import System

_MOST_NODES = 100_000
_STEPS_IN_ALL = 256  # every invocation places them, so there are fewer than for a table
_LARGEST_NODE = 2**12


class Placer:
    def __init__(self, where: str, study: Study, settings: Settings, system: System) -> None:
        self._where, self._study, self._settings, self._system = where, study, settings, system
        self._plain = study.model_copy(update={"oversubscribe": False})

    def targets(self) -> list[Target]:
        """Those of `predict`."""
        study = self._study
        chosen = list(sweep.combinations(study, list(map(_as_written, study.predict_sizes))))
        for entry in study.predict_points:
            lists = study.parameters | {name: [value] for name, value in entry.items()}
            narrowed = study.model_copy(update={"parameters": lists})
            chosen += sweep.combinations(narrowed, lists[study.scale])
        return list(map(self._target, chosen))

    def candidates(self, runs: Sequence[PlannedRun | Target]) -> list[Target]:
        """Those of forecast.sizes, or else the sizes that can be placed."""
        study = self._study
        if not study.kind.scales_resources:
            return []
        if study.forecast.sizes:
            sizes = list(map(_as_written, sorted(set(study.forecast.sizes))))
            return list(map(self._target, sweep.combinations(study, sizes)))
        series: dict[tuple[str, ...], dict[float, PlannedRun | Target]] = defaultdict(dict)
        names = series_names(study)
        for run in runs:
            key = tuple(as_text(run.parameters[name]) for name in names)
            series[key][float(as_text(run.parameters[study.scale]))] = run
        steps = steps_for(len(series), _STEPS_IN_ALL)
        return [target for planned in series.values() for target in self._of_series(planned, steps)]

    def _of_series(self, planned: dict[float, PlannedRun | Target], steps: int) -> Iterator[Target]:
        study, first = self._study, next(iter(planned.values()))
        chosen = {name: first.parameters[name] for name in study.parameters}
        per_node = study.forecast.per_node or self._per_node(chosen, min(planned))
        # An uneven spread leaves cores idle, so it is offered only where the program needs it.
        needs_powers = common_power(list(planned)) > 1
        for size in candidate_sizes(list(planned), study.predict_sizes, per_node, steps):
            target = self._target(chosen | {study.scale: _as_written(size)})
            if run := planned.get(size):  # which may have been measured, if oversubscribed
                yield Target(run.parameters, run.shape, target.launch)
            elif not target.obstacle and target.shape and (target.shape.is_even or needs_powers):
                yield target

    def _per_node(self, chosen: Parameters, smallest: float) -> int | None:
        """The largest size that one node holds, if there is a choice of nodes."""

        def is_on_one_node(size: int) -> bool:
            target = self._target(chosen | {self._study.scale: size})
            return target.shape is not None and target.shape.nodes == 1

        is_ours = self._system.cluster and "nodes" not in parameter_names(self._study)
        if not (is_ours and smallest.is_integer() and is_on_one_node(1)):
            return None
        fits, too_large = 1, _LARGEST_NODE
        while too_large - fits > 1:
            size = min(2 * fits, (fits + too_large) // 2)
            fits, too_large = (size, too_large) if is_on_one_node(size) else (fits, size)
        return fits if too_large < _LARGEST_NODE else None

    def _target(self, chosen: Parameters) -> Target:
        try:
            return self._placed(sweep.completed(self._where, self._study, chosen))
        except InputError as error:
            return Target(chosen, obstacle=str(error).removeprefix(f"{self._where}."))

    def _placed(self, point: Parameters) -> Target:
        workload = built_in(self._where, self._study, point)
        launch = workload.launch if workload else self._study.launch or "each"
        request = self._settings.request(point, launch)
        nodes = nodes_for(self._plain, point, launch, request, self._system, self._settings)
        request = as_the_site_takes_gpus(request, self._system, self._settings)
        shape: Shape | None
        try:
            shape = place(self._plain, point, launch, request, nodes)
            return Target(point, shape, launch, request=request)
        except DoesNotFitError as reason:
            obstacle = reason.obstacle
        # As it would lie on enough nodes of this kind.
        enough = [replace(kind, count=_MOST_NODES, mem_mib=None) for kind in nodes]
        try:
            shape = place(self._plain, point, launch, request, enough)
        except DoesNotFitError:
            shape = None
        return Target(point, shape, launch, obstacle, request)


def _as_written(size: float) -> float:
    return int(size) if size.is_integer() else size
