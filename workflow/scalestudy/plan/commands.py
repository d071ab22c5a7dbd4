"""The shell command of a run."""

import shlex

from scalestudy.config.models import Study
from scalestudy.model.errors import InputError
from scalestudy.model.placeholders import fill_for_shell
from scalestudy.model.values import Parameters


def filled(where: str, study: Study, key: str, point: Parameters) -> str | None:
    template = getattr(study, key)
    try:
        return fill_for_shell(template.strip(), point) if template else None
    except ValueError as error:
        raise InputError(f"{where}.{key}: {error}") from None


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
