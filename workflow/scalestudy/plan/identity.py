"""A run's id: a readable prefix, and a hash of what the user chose that decides its result.

Stored results are found by id, so a change here would measure everyone's runs again. A new
choice may join the hash only when it differs from its default.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scalestudy.config.attach import attached_metric
from scalestudy.config.catalog import WORKLOADS
from scalestudy.config.checks import names_in_all, program_templates, request_templates
from scalestudy.config.models import Study
from scalestudy.model import digests
from scalestudy.model.outline import LOAD_NAMES, REVISION, SHORT_COMMIT
from scalestudy.model.placeholders import SHAPE_NAMES
from scalestudy.model.shape import Request
from scalestudy.model.status import PROFILED
from scalestudy.model.values import Parameters, as_text

ID_PATTERN = r"[A-Za-z0-9_.-]+"
_PARTS = re.compile(r"(.*)_(?:profile|r(\d+))_[0-9a-f]{12}")
_DECIDING_LOAD = {
    "ready",
    "path",
    "method",
    "headers",
    "body",
    "body_file",
    "warmup_s",
    "duration_s",
    "timeout_s",
    "max_errors",
}


class Files(NamedTuple):
    """The digests of what a run is made from."""

    sources: str | None
    inputs: dict[str, str]
    build_sources: str | None


def names_that_reach_the_program(study: Study) -> set[str]:
    built_in = WORKLOADS[study.workload].parameters.model_fields if study.workload else {}
    load = LOAD_NAMES if study.load else ()
    revision = [REVISION] if study.repository else []
    return {*SHAPE_NAMES, *revision, *load, *built_in, *names_in_all(program_templates(study))}


def _deciding_names(study: Study) -> set[str]:
    """A parameter that only sets `mem` or `time` is part of the request, not of the result."""
    limits = {k: t for k, t in request_templates(study).items() if k.endswith(("mem", "time"))}
    fixed = {name for name, values in study.parameters.items() if len(values) == 1}
    only_limits = (names_in_all(limits) & fixed) - {study.scale}
    return (set(study.parameters) - only_limits) | names_that_reach_the_program(study)


def run_ids(
    study: Study,
    point: Parameters,
    request: Request,
    cluster: str | None,
    files: Files,
    repetitions: Iterable[int],
) -> list[str]:
    parameters = _only(_deciding_names(study), point)
    choices = {
        "workload": study.workload,
        "global_batch": bool(study.workload) and study.kind.divides_work,
        "command": study.command and study.command.strip(),
        "parameters": parameters,
        "launch": None if study.launch == "each" else study.launch,
        "env": {name: as_text(value) for name, value in study.env.items()},
        "setup": study.setup and study.setup.strip(),
        "wrapper": study.wrapper and study.wrapper.strip(),
        "python": study.python,
        "sources": files.sources,
        "partition": request.partition,
        "constraint": request.constraint,
        "gpu_type": request.gpu_type,
        "exclusive": request.exclusive,
        "srun": request.srun,
        "cluster": cluster,
        # Its warm-up decides which steps are taken and timed.
        "attach": study.framework and [study.framework, attached_metric(study).warmup],
        "observes_mpi": study.attach == "mpi",
        "workdir": study.is_private and study.workdir,
        "inputs": files.inputs,
        "build": study.build and [study.build.strip(), files.build_sources],
        "repository": bool(study.repository),  # not its path: the commit is among the parameters
        "stop_after": study.stop_after,
        "load": study.load and study.load.model_dump(include=_DECIDING_LOAD, exclude_defaults=True),
    }
    chosen = {name: choice for name, choice in choices.items() if choice}
    start = prefix(study, study.workload or study.command or "", parameters)
    return [
        f"{start}_{'profile' if repetition == PROFILED else f'r{repetition}'}_"
        + digests.of_data(chosen | {"repetition": repetition})[:12]
        for repetition in repetitions
    ]


def repetitions_among(
    run_ids: Iterable[str], study: Study, points: Sequence[Parameters]
) -> list[set[int]]:
    """For each point, those that the ids may be of. It spares hashing the ids of all points."""
    found = defaultdict(set)
    for match in filter(None, map(_PARTS.fullmatch, run_ids)):
        found[match[1]].add(int(match[2] or PROFILED))
    deciding, program = _deciding_names(study), study.workload or study.command or ""
    return [found[prefix(study, program, _only(deciding, point))] for point in points]


def _only(names: set[str], point: Parameters) -> Parameters:
    return {name: value for name, value in point.items() if name in names}


def prefix(study: Study, command: str, parameters: Parameters) -> str:
    first_word = next(iter(command.split()), "")
    names = sorted(parameters, key=lambda name: (name not in SHAPE_NAMES, name))
    if study.repository:  # first, where it is never cut off
        parameters = parameters | {REVISION: as_text(parameters[REVISION])[:SHORT_COMMIT]}
        names.sort(key=lambda name: name != REVISION)
    words = [first_word.rpartition("/")[2][:20], *(f"{n}-{as_text(parameters[n])}" for n in names)]
    return re.sub(r"[^A-Za-z0-9_.]+", "-", "_".join(words))[:60].strip("-_.") or "run"
