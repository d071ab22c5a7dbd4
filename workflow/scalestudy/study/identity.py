"""A run's id: a readable prefix, and a hash of what the user chose that decides its result.

Stored results are found by id, so a change here would measure everyone's runs again. A new
choice may join the hash only when it differs from its default.
"""

import glob
import re
from pathlib import Path

from scalestudy.study import digests
from scalestudy.study.catalog import WORKLOADS
from scalestudy.study.checks import names_in, program_templates
from scalestudy.study.config import Study
from scalestudy.study.errors import InputError
from scalestudy.study.placeholders import SHAPE_NAMES, as_text
from scalestudy.study.records import Parameters, Request
from scalestudy.study.store import RESULTS

ID_PATTERN = r"[A-Za-z0-9_.-]+"


def names_that_reach_the_program(study: Study) -> set[str]:
    built_in = WORKLOADS[study.workload].parameters.model_fields if study.workload else {}
    return {*SHAPE_NAMES, *built_in, *names_in(program_templates(study))}


def run_ids(
    study: Study, point: Parameters, request: Request, cluster: str | None, sources: str | None
) -> list[str]:
    """One id for each repetition of the point."""
    reaching = names_that_reach_the_program(study)
    # A parameter derived only for `mem` or `time` is part of the request, not of the result.
    parameters = {n: v for n, v in point.items() if n in study.parameters or n in reaching}
    choices = {
        "workload": study.workload,
        "global_batch": bool(study.workload) and study.scaling == "strong",
        "command": study.command and study.command.strip(),
        "parameters": parameters,
        "launch": None if study.launch == "each" else study.launch,
        "env": {name: as_text(value) for name, value in study.env.items()},
        "setup": study.setup and study.setup.strip(),
        "wrapper": study.wrapper and study.wrapper.strip(),
        "python": study.python,
        "sources": sources,
        "partition": request.partition,
        "constraint": request.constraint,
        "gpu_type": request.gpu_type,
        "exclusive": request.exclusive,
        "srun": request.srun,
        "cluster": cluster,
    }
    chosen = {name: choice for name, choice in choices.items() if choice}
    prefix = _prefix(study, parameters)
    return [
        f"{prefix}_r{repetition}_{digests.of_data(chosen | {'repetition': repetition})[:12]}"
        for repetition in range(1, study.repetitions + 1)
    ]


def _prefix(study: Study, parameters: Parameters) -> str:
    first_word = next(iter((study.workload or study.command or "").split()), "")
    names = sorted(parameters, key=lambda name: (name not in SHAPE_NAMES, name))
    words = [first_word.rpartition("/")[2][:20], *(f"{n}-{as_text(parameters[n])}" for n in names)]
    return re.sub(r"[^A-Za-z0-9_.]+", "-", "_".join(words))[:60].strip("-_.") or "run"


def digest_of_sources(where: str, study: Study) -> str | None:
    """Of the contents and the names within the study folder, so that the folder can move."""
    files: set[Path] = set()
    for pattern in study.sources:
        literal = Path(pattern).exists()
        found = [pattern] if literal else glob.glob(pattern, recursive=True)  # noqa: PTH207
        matched = {file for path in map(Path, found) for file in _files_of(path)}
        if not matched:
            raise InputError(
                f'{where}.sources: no file matches "{pattern}"; paths start at the study folder'
            )
        files |= matched
    named = sorted((p.name if p.is_absolute() else p.as_posix(), digests.of_file(p)) for p in files)
    return digests.of_data(named) if named else None


def _files_of(path: Path) -> list[Path]:
    """Without what a run or a tool writes by itself, which would measure again every time."""
    if path.is_relative_to(RESULTS) or "__pycache__" in path.parts:
        return []
    if path.is_file():
        return [path]
    if not path.is_dir():
        return []
    visible = [child for child in path.iterdir() if not child.name.startswith(".")]
    return [file for child in visible for file in _files_of(child)]
