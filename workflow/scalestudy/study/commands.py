"""The shell command of a run."""

import shlex

from pydantic import ValidationError

from scalestudy.study.catalog import Workload
from scalestudy.study.config import Study
from scalestudy.study.errors import InputError
from scalestudy.study.loading import describe
from scalestudy.study.placeholders import as_text, fill_for_shell
from scalestudy.study.records import Parameters


def filled(where: str, study: Study, key: str, point: Parameters) -> str | None:
    template = getattr(study, key)
    try:
        return fill_for_shell(template.strip(), point) if template else None
    except ValueError as error:
        raise InputError(f"{where}.{key}: {error}") from None


def workload_command(
    where: str, study: Study, workload: Workload, point: Parameters, python: str
) -> str:
    given = {name: point[name] for name in workload.parameters.model_fields if name in point}
    try:
        options = workload.parameters.model_validate(given).model_dump()
    except ValidationError as error:
        detail = error.errors()[0]
        block = "derived" if detail["loc"][0] in study.derived else "parameters"
        raise InputError(f"{where}.{block}.{detail['loc'][0]}: {describe(detail)}") from None
    options["batch_of"] = "job" if study.scaling == "strong" else "replica"
    options["device"] = "cuda" if point.get("gpus") else "cpu"
    arguments = [f"--{name}={as_text(value)}" for name, value in options.items()]
    return shlex.join([python, str(workload.script), *arguments])


def wrapped(command: str, wrapper: str | None) -> str:
    if wrapper is None:
        return command
    if _is_one_program(command):
        return f"{wrapper} {command}"
    # Put in front as text, the wrapper would hold only the first program of `a && b`.
    return f"{wrapper} bash -e -o pipefail -c {shlex.quote(command)}"


def _is_one_program(command: str) -> bool:
    sets_a_variable = "=" in next(iter(command.split()), "")
    return not sets_a_variable and not set(command) & set(";&|(\n")
