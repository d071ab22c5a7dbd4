"""Estimate pi from random points in a square: an ordinary program with uses that are easy to see.

It needs NumPy, or with --gpus PyTorch. A frugal run draws its points a chunk at a time, and a
hungry one all at once.
"""

import argparse
import importlib
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Counter = Callable[[int], int]  # of so many new points, how many lie in the circle


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        sys.exit(f"{sys.executable} has no {name}; name a Python that has with `python:`")


def numpy_counter(worker: int) -> Counter:
    numpy = library("numpy")
    generator = numpy.random.default_rng(worker)

    def count(trials: int) -> int:
        points = generator.random((2, trials))
        points *= points
        points[0] += points[1]
        return int(numpy.count_nonzero(points[0] < 1))

    return count


def torch_counter(worker: int, device: str) -> Counter:
    torch = library("torch")
    generator = torch.Generator(device).manual_seed(worker)

    def count(trials: int) -> int:
        points = torch.rand((2, trials), generator=generator, device=device)
        # The host waits for each chunk's answer, so small chunks leave the GPU idle.
        return int((points.square_().sum(0) < 1).sum())

    return count


def hits(count: Counter, trials: int, chunk: int) -> int:
    return sum(count(min(chunk, trials - done)) for done in range(0, trials, chunk))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=123_456_789)
    parser.add_argument("--mode", choices=["frugal", "hungry"], default="frugal")
    parser.add_argument("--chunk", type=int, default=100_000, help="trials a chunk, if frugal")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0)
    options = parser.parse_args()
    if min(options.trials, options.chunk, options.threads, options.gpus + 1) < 1:
        parser.error("--trials, --chunk and --threads must be 1 or more, and --gpus 0 or more")

    workers = options.gpus or options.threads
    counters = [
        torch_counter(worker, f"cuda:{worker}") if options.gpus else numpy_counter(worker)
        for worker in range(workers)
    ]
    for count in counters:
        count(1)  # a GPU's first kernel takes seconds
    shares = [len(range(worker, options.trials, workers)) for worker in range(workers)]
    chunk = options.chunk if options.mode == "frugal" else options.trials
    start = time.monotonic()
    with ThreadPoolExecutor(workers) as pool:
        inside = sum(pool.map(hits, counters, shares, [chunk] * workers))
    seconds = time.monotonic() - start
    print(f"Result: {4 * inside / options.trials:.8f} Time: {seconds:.6f}s")
    # Optional: it tells scalestudy which part of the run to judge CPU and GPU use by.
    print(f'scalestudy-report {{"start_s": {start}, "seconds": {seconds}}}')


if __name__ == "__main__":
    main()
