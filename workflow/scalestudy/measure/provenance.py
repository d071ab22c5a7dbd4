"""What a run was made with."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from scalestudy.model import digests
from scalestudy.store.records import Spec

_SCRIPT_SUFFIXES = (".py", ".sh", ".R", ".jl", ".pl", ".jar")
_FRAMEWORKS = re.compile(r"torch|tensorflow.*|keras|jax|numpy|mpi4py|nvidia.(nccl|cudnn).*")
_LIST_PACKAGES = (
    "import importlib.metadata as m, platform; print('python', platform.python_version());"
    "[print(d.metadata['Name'], d.version) for d in m.distributions()]"
)


def programs_in(command: str) -> list[Path]:
    """The command's first program, and each script or executable that it names by path."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = command.split()
    first = next((word for word in words if "=" not in word), "")
    found = [shutil.which(first)]
    for word in words:
        # os.path, since pathlib raises on a word too long for a file name.
        is_file = os.path.isfile(word)  # noqa: PTH113
        if is_file and (word.endswith(_SCRIPT_SUFFIXES) or os.access(word, os.X_OK)):
            found.append(word)
    return [Path(path) for path in dict.fromkeys(found) if path and os.access(path, os.R_OK)]


def program_digests(spec: Spec, folder: Path) -> dict[str, str]:
    """Named from the study folder where they lie in it, so that it can move."""
    if spec.workload:
        return {}  # covered by the spec's software
    paths = [path.absolute() for path in programs_in(spec.command)]
    return {
        str(path.relative_to(folder) if path.is_relative_to(folder) else path): digests.of_file(
            path
        )
        for path in paths
    }


def versions(spec: Spec) -> dict[str, str]:
    found = {"kernel": platform.release(), "libc": "-".join(platform.libc_ver())}
    # Inside a wrapper, the interpreter of that name may be another one.
    if spec.python and (not spec.workload or spec.command.startswith(shlex.quote(spec.python))):
        for line in (_output(spec.python, "-c", _LIST_PACKAGES) or "").splitlines():
            name, _, version = line.partition(" ")
            if name == "python" or _FRAMEWORKS.fullmatch(name):
                found.setdefault(name, version)
    return spec.software | found


def git_commit(folder: Path) -> str | None:
    """With -dirty after it when tracked files have changed."""
    describe = ["describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return _output("git", "--no-optional-locks", "-C", str(folder), *describe)


def _output(*command: str) -> str | None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
