"""The highest arithmetic rate and memory bandwidth that so many cores reach together."""

import argparse
import json
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Kernel = tuple[Callable[[], Any], float]  # a call, and its operations or bytes
_SIDE = 768
_SECONDS = 0.3


def best_rate(kernels: list[Kernel]) -> float:
    """One thread each. The best round, since whatever else runs can only slow one down."""
    best, end, rounds = 0.0, time.monotonic() + _SECONDS, 0
    with ThreadPoolExecutor(len(kernels)) as pool:
        while (rounds := rounds + 1) < 5 or time.monotonic() < end:
            start = time.perf_counter()
            list(pool.map(lambda kernel: kernel[0](), kernels))
            best = max(best, sum(work for _, work in kernels) / (time.perf_counter() - start))
    return best


def product() -> Kernel:
    import numpy as np

    left, right, out = np.ones((3, _SIDE, _SIDE), np.float32)
    return lambda: np.matmul(left, right, out=out), 2 * _SIDE**3


def convolution() -> Kernel:
    """oneDNN may know instructions that NumPy's BLAS does not."""
    import torch

    images = torch.ones(1, 128, 64, 64).to(memory_format=torch.channels_last)
    weights = torch.ones(128, 128, 3, 3).to(memory_format=torch.channels_last)
    return lambda: torch.conv2d(images, weights), 2 * 128 * 128 * 9 * 62 * 62


def bandwidth(cores: int, size: int) -> float:
    """Of reading, as inference reads its weights."""
    import numpy as np

    # Each filled by a thread of its own, so that the pages spread over the NUMA nodes.
    with ThreadPoolExecutor(cores) as pool:
        parts = list(pool.map(lambda _: np.ones(size // 4 // cores, np.float32), range(cores)))
    return best_rate([(lambda part=part: np.dot(part, part), part.nbytes) for part in parts])  # type: ignore[misc]


def cache_bytes() -> int:
    """Of all the third-level caches that this process can reach."""
    caches = {}
    for cpu in os.sched_getaffinity(0):
        folder = Path(f"/sys/devices/system/cpu/cpu{cpu}/cache/index3")
        if (folder / "size").exists():
            kibibytes = int((folder / "size").read_text().strip().removesuffix("K"))
            caches[(folder / "shared_cpu_list").read_text()] = kibibytes * 1024
    return sum(caches.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cores", type=int, nargs="+")
    parser.add_argument("--torch", action="store_true")
    parser.add_argument("--most_mib", type=int, default=512)
    options = parser.parse_args()
    # Before the libraries load: the threads are ours.
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    os.environ["OMP_PROC_BIND"] = "false"
    size = min(max(4 * cache_bytes(), 2**27), options.most_mib * 2**20)
    makers = [product, convolution] if options.torch else [product]
    peaks = [
        {
            "cores": cores,
            "flops": max(best_rate([make() for _ in range(cores)]) for make in makers),
            # An array that the caches can largely hold would measure them instead.
            "bytes_per_s": bandwidth(cores, size) if size >= 2 * cache_bytes() else None,
        }
        for cores in options.cores
    ]
    print(json.dumps(peaks))


if __name__ == "__main__":
    main()
