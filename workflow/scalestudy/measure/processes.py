"""Leave no process behind."""

import contextlib
import ctypes
import os
import sys
import time

import psutil

from scalestudy.measure import proc

_PR_SET_CHILD_SUBREAPER = 36  # prctl(2)
_GRACE_S = 2
BASH = ("bash", "-e", "-o", "pipefail", "-c")  # so that `crash | tee log` is a failure


def adopt_orphans() -> None:
    """Daemonised descendants become our children instead of init's, so that we can find them."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def living_descendants() -> list[psutil.Process]:
    living = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def any_descendant_is_stopped() -> bool:
    stats = (proc.stat(str(process.pid)) for process in living_descendants())
    return any(stat and stat.state == b"T" for stat in stats)


def end_descendants() -> None:
    """Ask first, so that container runtimes and nested launchers can clean up."""
    for process in living_descendants():
        with contextlib.suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + _GRACE_S
    # Bounded: a process stuck in the kernel ignores even SIGKILL.
    while (living := living_descendants()) and time.monotonic() < deadline + 10:
        if time.monotonic() > deadline:
            for process in living:
                with contextlib.suppress(psutil.Error):
                    process.kill()
        time.sleep(0.01)


def reap_orphans() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def own_module(name: str) -> list[str]:
    """Start one of our modules, whatever `setup` or `env` did to PYTHONPATH and PYTHONHOME."""
    path = [entry for entry in sys.path if entry]
    start = f"import sys; sys.path[:] = {path!r}; from {name} import main; main()"
    return [sys.executable, "-I", "-S", "-c", start]
