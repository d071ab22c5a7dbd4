"""Run `setup` once, and take on what it changed: variables, limits, umask and directory."""

import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from scalestudy.measure import processes
from scalestudy.measure.failure import RunFailedError, with_last_words

_LIMITS = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]


def adopt_setup(setup: str, log: Path, limit_s: float | None) -> None:
    # Never written to or closed: when we die, even by SIGKILL, its reader ends the session.
    lifeline, _ = os.pipe()
    # Not `read`, which gives up after $TMOUT.
    watch = f"( (cat <&{lifeline} && (pkill -KILL -s 0 || kill -KILL 0)) & )"
    with tempfile.NamedTemporaryFile("r") as report, log.open("wb") as output:
        # A failed `a && b` does not stop a script under -e, so the status is looked at again.
        script = (
            f'{setup}\n(exit "$?")\n{shlex.join([*processes.own_module(__name__), report.name])}'
        )
        shell = subprocess.Popen(
            [*processes.BASH, f"{watch}; {script}"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            pass_fds=[lifeline],
        )
        os.close(lifeline)
        try:
            exit_code = shell.wait(limit_s)
        except subprocess.TimeoutExpired:
            raise RunFailedError(
                f"setup ran past the time limit of {limit_s:g} s", "timeout"
            ) from None
        content = report.read()
    if exit_code or not content:
        raise RunFailedError(with_last_words(f"setup exited with status {exit_code}", log))
    state = json.loads(content)
    os.environ.clear()
    os.environ.update(state["env"])
    os.chdir(state["cwd"])
    os.umask(state["umask"])
    for limit, values in zip(_LIMITS, state["limits"], strict=True):
        resource.setrlimit(limit, tuple(values))


def main() -> None:
    """Runs as the setup shell's last command."""
    state = {
        "env": dict(os.environ),
        "cwd": str(Path.cwd()),
        "umask": os.umask(0),
        "limits": [resource.getrlimit(limit) for limit in _LIMITS],
    }
    Path(sys.argv[1]).write_text(json.dumps(state))
