"""One rank's agent: it prepares, waits for the others, starts the program and times it.

It talks to the run's supervisor through the launcher, since nothing else is sure to work between
nodes without delay. It prints `ready`, reads one line of orders, runs, writes its report and
prints `done`. When the supervisor closes the line, or dies, it ends all that the program started.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from scalestudy.measure import hardware, processes
from scalestudy.study import store
from scalestudy.study.records import Rank, Spec

_MPI_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")


def main() -> None:
    folder, run_id, rank_text, channel = sys.argv[1:]
    run = store.RunFolder(run_id, Path(folder))
    spec = store.read(run.spec, Spec)
    rank, local_rank = _who_am_i(rank_text)
    host = os.uname().nodename
    node = os.environ.get("SLURMD_NODENAME", host) if spec.cluster else host
    environment, gpus = _environment(spec, rank, local_rank)
    gpu_models, gpu_driver = hardware.describe_gpus(gpus)
    if len(gpus) < spec.shape.gpus_per_node:
        _say(
            "refuse",
            rank,
            f"was given {spec.shape.gpus_per_node} GPUs on {node} and finds {len(gpus)}",
        )
        sys.exit(1)

    processes.adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: processes.end_descendants())
    control = os.open(f"{channel}/{rank}", os.O_RDONLY | os.O_NONBLOCK) if channel != "-" else 0
    os.set_blocking(control, True)
    with os.fdopen(control) as line, run.rank_log(rank).open("wb") as log:
        _say("ready", rank, f"{node} {host}")
        orders = json.loads(line.readline() or sys.exit(1))
        if orders["cpus"]:
            os.sched_setaffinity(0, orders["cpus"])
        environment |= orders["env"] | spec.env

        start = time.monotonic()
        # Open descriptors are kept: MPI launchers pass their socket to the program in one.
        program = subprocess.Popen(
            [*processes.BASH, spec.command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            close_fds=False,
            process_group=0,
        )
        released = threading.Thread(
            target=lambda: (os.read(control, 1), processes.end_descendants()), daemon=True
        )
        released.start()
        exit_code = program.wait()
        end = time.monotonic()

        cpus = hardware.own_cpus()
        report = Rank(
            rank=rank,
            host=host,
            node=node,
            cpus=cpus,
            physical_cores=[hardware.physical_core(cpu) for cpu in cpus],
            cpu_model=hardware.cpu_model(),
            omp_num_threads=environment.get("OMP_NUM_THREADS"),
            gpus=gpus,
            gpu_models=gpu_models,
            gpu_driver=gpu_driver,
            start_s=start,
            end_s=end,
            exit_code=exit_code,
            left_processes=len(processes.living_descendants()),
        )
        log.close()  # on NFS, this is what shows the output to the supervisor's node
        store.write(run.rank_report(rank), report)
        _say("done", rank, str(exit_code))
        released.join()
    processes.reap_orphans()


def _say(event: str, rank: int, detail: str) -> None:
    # One short write, which no launcher splits or interleaves.
    os.write(1, f"scalestudy {event} {rank} {detail}\n".encode())


def _who_am_i(given: str) -> tuple[int, int]:
    if given == "slurm":
        return int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_LOCALID"])
    if given == "mpi":
        given = next(os.environ[name] for name in _MPI_RANK_VARIABLES if name in os.environ)
    return int(given), int(given)


def _environment(spec: Spec, rank: int, local_rank: int) -> tuple[dict[str, str], list[str]]:
    environment, shape = dict(os.environ), spec.shape
    # An exclusive job, or a local run, can see more GPUs than its point asks for.
    gpus = hardware.visible_gpus(environment)[: shape.gpus_per_node] if shape.gpus else []
    environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
    if gpus:
        environment.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # as NVML and Slurm count
    ranks = {
        "RANK": rank,
        "LOCAL_RANK": local_rank,
        "WORLD_SIZE": shape.replicas,
        "LOCAL_WORLD_SIZE": shape.replicas_per_node,
    }
    for name, number in ranks.items():
        # A program that starts its own workers must not take itself for one.
        if spec.launch == "once":
            environment.pop(name, None)
        else:
            environment[name] = str(number)
    return environment, gpus
