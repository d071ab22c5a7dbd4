"""Closed-loop requests/s beside wrk's, on the same server and cores."""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from folders import measure, noise, study_folder
from scalestudy.measure import hardware, reservations

SERVER = [sys.executable, str(Path(__file__).parents[2] / "tests/programs/queue_server.py")]
CLIENTS, SECONDS = 8, 4
LOAD = {"ready": "/ready", "path": "/work", "warmup_s": 0.5, "duration_s": SECONDS}


def by_wrk(service_s: float, folder: Path) -> float:
    server_cpu, own_cpu = (["taskset", "--cpu-list", str(cpu)] for cpu in hardware.own_cpus()[:2])
    port, holder = reservations.reserve_port(0)
    command = [*server_cpu, *SERVER, str(port), f"--service={service_s}"]
    with holder, subprocess.Popen(command, cwd=folder) as server:
        time.sleep(1)
        wrk = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{SECONDS}s", f"http://127.0.0.1:{port}/work"]
        printed = subprocess.run([*own_cpu, *wrk], capture_output=True, text=True).stdout
        server.terminate()
    return float(re.findall(r"Requests/sec: *(\S+)", printed)[0])


def agreement(service_s: float) -> None:
    own: list[float] = []
    peer: list[float] = []
    command = " ".join([*SERVER, "{port}", f"--service={service_s}"])
    keys = {"parameters": {"replicas": 1, "concurrency": CLIENTS}, "repetitions": 1}
    for _ in range(4):
        with study_folder(command=command, load=LOAD, **keys) as folder:
            own += measure(folder)
            peer.append(by_wrk(service_s, folder))
    ours, theirs = statistics.fmean(own), statistics.fmean(peer)
    print(
        f"Service time {service_s * 1000:g} ms: {ours:,.1f} requests/s; wrk {theirs:,.1f}; "
        f"{ours / theirs:.3f} ± {noise(own, peer) / theirs:.3f} times"
    )


if __name__ == "__main__":
    for seconds in (0.01, 0.0005, 0):
        agreement(seconds)
