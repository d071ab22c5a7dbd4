"""What the live table costs beside a timed run: the CPU time of Snakemake's own process."""

import fcntl
import os
import struct
import subprocess
import termios
import threading
import time
from contextlib import suppress

import psutil

from folders import BIN, RUNS_CSV, study_folder

SECONDS = 30


def share_of_a_core(*, on_a_terminal: bool) -> tuple[float, int]:
    """And the bytes that it wrote meanwhile."""
    ours, its_end = os.openpty() if on_a_terminal else os.pipe()
    written = []

    def read() -> None:
        with suppress(OSError):
            while more := os.read(ours, 65536):
                written.append(len(more))

    def take_the_terminal() -> None:
        fcntl.ioctl(2, termios.TIOCSCTTY, 0)
        fcntl.ioctl(2, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))

    with (
        study_folder(command=f"touch began; sleep {SECONDS + 5}", repetitions=1) as folder,
        subprocess.Popen(
            [BIN / "snakemake", "--cores", "all", RUNS_CSV],
            cwd=folder,
            stdout=its_end,
            stderr=its_end,
            env=os.environ | {"TERM": "xterm"},
            start_new_session=True,
            preexec_fn=take_the_terminal if on_a_terminal else None,
        ) as driver,
    ):
        os.close(its_end)
        threading.Thread(target=read, daemon=True).start()
        while not (folder / "began").exists() and driver.poll() is None:
            time.sleep(0.1)
        time.sleep(2)
        process = psutil.Process(driver.pid)
        before_s, before_bytes = sum(process.cpu_times()[:2]), sum(written)
        time.sleep(SECONDS)
        return (sum(process.cpu_times()[:2]) - before_s) / SECONDS, sum(written) - before_bytes


if __name__ == "__main__":
    for name, on_a_terminal in (("On a terminal", True), ("Into a pipe", False)):
        share, size = share_of_a_core(on_a_terminal=on_a_terminal)
        print(f"{name}: {share:.2%} of a core, and {size:,} bytes in {SECONDS} s")
