"""What the sampler costs a rank, beside psutil asked in the plain way at the same rate."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from scalestudy.measure.sampler import Sampler

SECONDS = 30
WORKERS = """import os, threading, time
data = b"1" * 2**30
for _ in range(8):
    if not os.fork(): break
for _ in range(16): threading.Thread(target=time.sleep, args=[{0}]).start()
time.sleep({0})
"""
PROGRAMS = {
    "one process": f"import time; time.sleep({SECONDS})",
    "9 forked processes of 1 GiB and 17 threads": WORKERS.format(SECONDS),
    "20 new processes a second": "import os\nfor _ in range(570): os.system('sleep .05')",
}


def ours(program: subprocess.Popen[bytes]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        sampler = Sampler(Path(folder, "samples.csv"), Path(folder, "gpus.csv"), None)
        sampler.start(time.monotonic())
        time.sleep(5)
        early = psutil.Process().memory_info().rss
        program.wait()
        grown = psutil.Process().memory_info().rss - early
        sampler.stop(time.monotonic())
    print(f"  memory from 5 s to the end: {grown / 1024:+.0f} KiB")


def plain(program: subprocess.Popen[bytes]) -> None:
    while program.poll() is None:
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.as_dict(["cpu_times", "memory_info"])
        time.sleep(0.1)


def share_of_a_core(watch: Callable[[subprocess.Popen[bytes]], None], script: str) -> float:
    with subprocess.Popen([sys.executable, "-c", script]) as program:
        start, cpu_s = time.monotonic(), time.process_time()
        watch(program)
        return (time.process_time() - cpu_s) / (time.monotonic() - start)


if __name__ == "__main__":
    for name, script in PROGRAMS.items():
        print(name)
        own, peer = (share_of_a_core(watch, script) for watch in (ours, plain))
        print(f"  {own:.2%} of a core; plain psutil {peer:.2%}; {own / peer:.2f} times")
