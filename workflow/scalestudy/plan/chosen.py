"""The candidates of a study with a budget, and those of their runs that have been chosen.

No list of the chosen runs is kept. They are those that have a folder, so that they are found like
any study's: under another name, after an upgrade, and in a pack.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from scalestudy import store
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Target, exclusion
from scalestudy.model.values import Parameters, label
from scalestudy.plan import identity, sweep
from scalestudy.plan.runs import Planned, StudyPlanner

Granted = Sequence[tuple[Parameters, int]]  # a point, and the repetition


def choices(planner: StudyPlanner) -> list[Target]:
    """The `time_s` of each is the longest that the config and the partition allow."""
    study = planner.study
    points = [p for p in sweep.points(planner.where, study) if not exclusion(study.exclude, p)]
    lacking = [point for point in points if not point.get("gpus")]
    if lacking and study.budget and study.budget.gpu_hours:
        raise InputError(
            f"{planner.where}.budget.gpu_hours: sets no limit on runs without GPUs, as at "
            f"{label(lacking[0])}; use core_hours, or give every point gpus"
        )
    for point in points if study.inputs else []:  # a missing file shows before anything is spent
        planner.inputs.at(planner.given(point))
    return [_as_choice(planner.placed(point), planner) for point in points]


def _as_choice(placed: Target, planner: StudyPlanner) -> Target:
    if placed.obstacle or placed.shape is None:
        return replace(placed, shape=None)
    request = placed.request
    longest_s = request.max_time_s or request.time_s
    if longest_s is None:
        kinds = planner.system.likely_nodes(placed.shape, request)
        most = max((kind.time_limit_s or math.inf for kind in kinds), default=math.inf)
        longest_s = most if most < math.inf else None
    return replace(placed, request=replace(request, time_s=longest_s, max_time_s=None))


def runs(planner: StudyPlanner, granted: Granted) -> list[Planned]:
    study, stored = planner.study, store.run_ids()
    points = sweep.points(planner.where, study)
    new = defaultdict(set)
    for point, repetition in granted:
        new[label(point)].add(repetition)
    planned = []
    repetitions = identity.repetitions_among(stored, study, list(map(planner.given, points)))
    for point, found in zip(points, repetitions, strict=True):
        wanted = new[label(point)] if new else set()
        for run, job in planner.runs_of(point, found | wanted) if found or wanted else []:
            if run.run_id in stored or run.repetition in wanted:
                # The budget decides how much longer a run may try, and not max_time.
                request = job and replace(job.spec.request, max_time_s=None)
                planned.append((run, job and replace(job, spec=replace(job.spec, request=request))))
    return planner.linked(planned)
