"""What a run was made with."""

import platform
import re
import shlex
import subprocess
from functools import partial
from pathlib import Path

from scalestudy.measure import processes
from scalestudy.store import git
from scalestudy.store.records import Spec

_FRAMEWORKS = re.compile(r"torch|tensorflow.*|keras|jax|numpy|mpi4py|nvidia.(nccl|cudnn).*")
_LIST_PACKAGES = (
    "import importlib.metadata as m, platform; print('python', platform.python_version());"
    "[print(d.metadata['Name'], d.version) for d in m.distributions()]"
)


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
    ask = partial(git.call, folder, program=processes.program("git"), limit_s=60)
    try:
        commit = ask("rev-parse", "--verify", "HEAD")
        # Not `describe --dirty`, which rewrites the index.
        return f"{commit}-dirty" if ask("status", "--porcelain", "--untracked-files=no") else commit
    except git.GitError:
        return None


def _output(*command: str) -> str | None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
