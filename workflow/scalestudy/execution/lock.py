"""One driver a study folder. Unlike Snakemake's own lock, this one ends with a killed holder."""

import atexit
import fcntl
import os
import shutil
from pathlib import Path

from scalestudy.execution.workfiles import WORK
from scalestudy.model.errors import InputError


def take(*, unlock: bool = False) -> None:
    """Until this process ends."""
    WORK.mkdir(parents=True, exist_ok=True)
    lock, host = os.open(WORK / "driver", os.O_RDWR | os.O_CREAT, 0o666), os.uname().nodename
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(
            f"Another invocation is at work in this folder ({os.read(lock, 300).decode()}); "
            "wait for it, or look with `scalestudy status` and `scalestudy report`"
        ) from None
    except OSError:  # a file system without locks leaves it to Snakemake's
        return
    if holder := os.read(lock, 300).decode():
        # Lustre may keep locks by node, so one on another host may well be alive.
        if not (unlock or holder.endswith(f" on {host}")):
            raise InputError(
                f"Another invocation is at work in this folder, or was killed ({holder}); "
                "if it is gone, run `snakemake --unlock` once"
            )
        _clear_up_after_a_killed_driver()
    os.ftruncate(lock, 0)
    os.pwrite(lock, f"process {os.getpid()} on {host}".encode(), 0)
    atexit.register(os.ftruncate, lock, 0)


def _clear_up_after_a_killed_driver() -> None:
    """As --unlock and --rerun-incomplete would. Half a table has no stamp, so it is remade."""
    for folder in (Path(".snakemake/locks"), Path(".snakemake/incomplete")):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
