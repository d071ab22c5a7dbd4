"""The CPUs and GPUs that this process can use."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def own_cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def physical_core(cpu: int) -> str:
    """A name that the hardware threads of one core share."""
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return siblings.read_text().strip() if siblings.exists() else str(cpu)


def divide_cpus(core_of: Mapping[int, str], ranks: int, each: int) -> list[list[int]]:
    """Disjoint CPUs for each rank. Second hardware threads are used last, and by the same rank."""
    seen: Counter[str] = Counter()
    thread_number, first_cpu = {}, dict[str, int]()
    for cpu in sorted(core_of):
        thread_number[cpu] = seen[core_of[cpu]]
        seen[core_of[cpu]] += 1
        first_cpu.setdefault(core_of[cpu], cpu)
    chosen = sorted(core_of, key=lambda cpu: (thread_number[cpu], cpu))[: ranks * each]
    chosen.sort(key=lambda cpu: first_cpu[core_of[cpu]])
    return [sorted(chosen[rank * each : (rank + 1) * each]) for rank in range(ranks)]


def cpu_model() -> str | None:
    with Path("/proc/cpuinfo").open() as lines:
        names = (re.match(r"model name\s*: (.+)", line) for line in lines)
        return next((name[1].strip() for name in names if name), None)


@contextmanager
def _nvml() -> Iterator[Any]:
    """The initialised library, or None where there is no NVIDIA driver."""
    import pynvml  # slow to import, and most runs have no GPU

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        yield None
        return
    try:
        yield pynvml
    finally:
        pynvml.nvmlShutdown()


def visible_gpus(environment: Mapping[str, str]) -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    listed = environment.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        with _nvml() as nvml:
            return [str(index) for index in range(nvml.nvmlDeviceGetCount() if nvml else 0)]
    gpus: list[str] = []
    for name in map(str.strip, listed.split(",")):
        # CUDA ignores the list from the first invalid entry on, such as -1 or NoDevFiles.
        if not re.fullmatch(r"\d+|(GPU|MIG)-\S+", name) or name in gpus:
            break
        gpus.append(name)
    return gpus


def describe_gpus(gpus: list[str]) -> tuple[list[str | None], str | None]:
    """Each one's model, and the driver's version."""
    if not gpus:
        return [], None
    with _nvml() as nvml:
        if nvml is None:
            return [None for _ in gpus], None
        return [_gpu_model(nvml, gpu) for gpu in gpus], nvml.nvmlSystemGetDriverVersion()


def _gpu_model(nvml: Any, gpu: str) -> str | None:
    try:
        if gpu.isdigit():
            return str(nvml.nvmlDeviceGetName(nvml.nvmlDeviceGetHandleByIndex(int(gpu))))
        return str(nvml.nvmlDeviceGetName(nvml.nvmlDeviceGetHandleByUUID(gpu)))
    except nvml.NVMLError:
        return None
