"""The one way to call git: it reads the user's repository, and changes nothing in it."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from scalestudy.model.errors import InputError

# Git sets these for a hook, and they would win over the folder that we name.
OF_ANOTHER_REPOSITORY = (
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_PREFIX"),
    *("GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
    *("GIT_QUARANTINE_PATH", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_CONFIG"),
)
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",  # or `status` rewrites the index
    "GIT_NO_LAZY_FETCH": "1",  # or a partial clone fetches what it lacks
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=0")


class GitError(InputError):
    """With git's own words."""


def is_installed() -> bool:
    return shutil.which("git") is not None


def call(
    folder: Path,
    *arguments: str,
    given: str = "",
    settings: Mapping[str, str] = {},
    program: str = "git",
    limit_s: float | None = None,
) -> str:
    """Gives what it prints, without the last line's end."""
    own = [*_SETTINGS, *(f"{name}={value}" for name, value in settings.items())]
    command = [program, "-C", str(folder), *(word for text in own for word in ("-c", text))]
    variables = {n: text for n, text in os.environ.items() if n not in OF_ANOTHER_REPOSITORY}
    try:
        done = subprocess.run(
            [*command, *arguments],
            input=os.fsencode(given),
            capture_output=True,
            env=variables | _VARIABLES,
            timeout=limit_s,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(f"git could not be run: {error}") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["git failed"]
        cause = next((line for line in lines if line.startswith(("fatal:", "error:"))), lines[0])
        raise GitError(cause.removeprefix("fatal: ").removeprefix("error: ").rstrip("."))
    return os.fsdecode(done.stdout).removesuffix("\n")


def ask(folder: Path, *arguments: str) -> str | None:
    """As `call`, for a question that may have no answer."""
    try:
        return call(folder, *arguments)
    except GitError:
        return None
