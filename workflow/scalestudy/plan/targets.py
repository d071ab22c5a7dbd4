"""The points of `predict`: their derived parameters, and the shapes that they would have."""

from collections.abc import Iterator

from msgspec.structs import replace

from scalestudy.config.models import Study
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Target
from scalestudy.model.values import Parameters
from scalestudy.plan import sweep
from scalestudy.plan.placement import DoesNotFitError, place, usable_nodes
from scalestudy.plan.request import Settings
from scalestudy.plan.serving import built_in
from scalestudy.store.records import System

_MOST_NODES = 100_000


def targets(where: str, study: Study, settings: Settings, system: System) -> Iterator[Target]:
    sizes = [int(size) if size.is_integer() else size for size in sorted(set(study.predict))]
    for chosen in sweep.combinations(study, sizes):
        try:
            point = sweep.completed(where, study, chosen)
            yield _placed(where, study, point, settings, system)
        except InputError as error:
            yield Target(chosen, obstacle=str(error).removeprefix(f"{where}."))


def _placed(
    where: str, study: Study, point: Parameters, settings: Settings, system: System
) -> Target:
    workload = built_in(where, study, point)
    launch = workload.launch if workload else study.launch or "each"
    request = settings.request(point, launch)
    nodes, plain = (
        usable_nodes(system, request, settings),
        study.model_copy(update={"oversubscribe": False}),
    )
    try:
        return Target(point, place(plain, point, launch, request, nodes), launch)
    except DoesNotFitError as reason:
        obstacle = reason.obstacle
    # As it would lie on enough nodes of this kind.
    enough = [replace(kind, count=_MOST_NODES, mem_mib=None) for kind in nodes]
    try:
        return Target(point, place(plain, point, launch, request, enough), launch, obstacle)
    except DoesNotFitError:
        return Target(point, None, launch, obstacle)
