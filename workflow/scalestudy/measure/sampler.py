"""Sample one rank while it runs. Rows go straight to disk, so a killed run leaves its own."""

import contextlib
import csv
import itertools
import math
import statistics
import threading
import time
from collections.abc import Iterable
from pathlib import Path

import psutil

from scalestudy.measure import hardware, processes
from scalestudy.measure.gpus import Devices, Reading
from scalestudy.measure.process_tree import ProcessTree
from scalestudy.measure.stop_detector import StopDetector
from scalestudy.store.records import GPU_SAMPLE_COLUMNS, SAMPLE_COLUMNS, Use

_INTERVAL_S = 0.1
_MOST_OF_A_CORE = 0.015  # it shares the program's cores, so dearer samples come more seldom
_THREADS_AND_GPUS_EVERY = 5
_CREDIT_S = 3  # so that a dear sample is not paid for by the very next ones
_ROWS_A_DOUBLING = 140  # of the time run: a day leaves some 2,000 rows


class Sampler:
    def __init__(self, file: Path, gpu_file: Path, devices: Devices | None) -> None:
        self._tree, self._devices = ProcessTree(), devices
        self.stop_detector = StopDetector()
        self._due_after_s = _INTERVAL_S
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._sample_until_stopped, daemon=True)
        self._file, self._gpu_file = file, gpu_file
        self._start_s = self._written_s = 0.0
        self._memory_bytes = 0
        self._runnable: list[int] = []
        self._readings: list[list[Reading]] = []
        self._tree.look()  # the first look is at every process of the node
        _append(file, [SAMPLE_COLUMNS, (0, 0, None, None, None)])
        if devices:
            _append(gpu_file, [GPU_SAMPLE_COLUMNS])
        self._busy_s = 0.0, 0.0

    def start(self, start_s: float) -> None:
        self._start_s = start_s
        self.stop_detector.start(start_s)
        self._thread.start()

    def stop(self, end_s: float) -> Use:
        """After the program has been waited for."""
        self._stopped.set()
        self._thread.join()
        node_s, own_s = (now - then for now, then in zip(_busy_s(), self._busy_s, strict=True))
        processes.reap_orphans()
        self._tree.look()
        # A program whose sleep ran out during a stop ends at once, before the next sample.
        self.stop_detector.sampled(self._tree, end_s, self._due_after_s)
        if self._devices:
            self._readings.append(self._devices.read())
        self._write(max(end_s - self._start_s, self._written_s))
        return Use(
            cpu_s=self._tree.cpu_s,
            peak_memory_bytes=self._tree.peak_bytes(),
            node_busy_s=node_s,
            own_cpus_busy_s=own_s,
            cpu_s_by_affinity={
                hardware.cpu_list(cpus): round(seconds, 2)
                for cpus, seconds in self._tree.cpu_s_by_affinity.items()
            },
            is_whole=self._tree.is_whole,
        )

    def _sample_until_stopped(self) -> None:
        self._busy_s = _busy_s()
        if self._devices:
            self._write_gpus(0, [[own._replace(utilization=None) for own in self._devices.read()]])
        plain_s = 0.0  # our CPU time, but for counts of shared pages
        looked_s = 0.0  # our CPU time before the last look
        for count in itertools.count(1):
            spent_s = time.thread_time()
            owed_s = spent_s / _MOST_OF_A_CORE - (time.monotonic() - self._start_s) - _CREDIT_S
            last_s = spent_s - self._tree.counting_s - plain_s
            plain_s += last_s
            # One count can cost seconds of our share. Half of it pays that off, and the other
            # half goes on sampling without counts.
            wait_s = max(_INTERVAL_S, min(owed_s, 2 * last_s / _MOST_OF_A_CORE))
            # Our own work since the last look does not make the next one late.
            self._due_after_s = wait_s + spent_s - looked_s
            if self._stopped.wait(wait_s):
                return
            self._tree.look()
            self.stop_detector.sampled(self._tree, time.monotonic(), self._due_after_s)
            looked_s = spent_s
            resident = self._tree.memory_bytes(may_count=owed_s <= wait_s)
            self._memory_bytes = max(self._memory_bytes, resident)
            if count % _THREADS_AND_GPUS_EVERY == 2:
                self._runnable.append(self._tree.runnable_threads())
                if self._devices:
                    self._readings.append(self._devices.read())
            elapsed_s = time.monotonic() - self._start_s
            if elapsed_s > self._written_s * math.pow(2, 1 / _ROWS_A_DOUBLING):
                self._write(elapsed_s)

    def _write(self, elapsed_s: float) -> None:
        """One row for all samples since the last."""
        row = (
            round(elapsed_s, 4),
            round(self._tree.cpu_s, 4),
            self._memory_bytes or None,
            self._tree.peak_bytes(),
            _mean(self._runnable),
        )
        _append(self._file, [row])
        self._write_gpus(round(elapsed_s, 4), self._readings)
        self._written_s, self._memory_bytes, self._runnable, self._readings = elapsed_s, 0, [], []

    def _write_gpus(self, elapsed_s: float, readings: list[list[Reading]]) -> None:
        rows = [
            (
                elapsed_s,
                index,
                _mean(reading.utilization for reading in own),
                max(filter(None, (reading.memory_bytes for reading in own)), default=None),
                _mean(reading.power_w for reading in own),
                own[-1].energy_j,
            )
            for index, own in enumerate(zip(*readings, strict=True))
        ]
        if rows:
            _append(self._gpu_file, rows)


def _append(path: Path, rows: Iterable[Iterable[object]]) -> None:
    # A full disk is for the record to report; the program may not need the disk at all.
    with contextlib.suppress(OSError), path.open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(statistics.fmean(known), 4) if known else None


def _busy_s() -> tuple[float, float]:
    """Of all the node's CPUs, and of ours. What a hypervisor takes is load like any other."""
    busy = [
        cpu.user + cpu.nice + cpu.system + cpu.irq + cpu.softirq + cpu.steal
        for cpu in psutil.cpu_times(percpu=True)
    ]
    return sum(busy), sum(busy[cpu] for cpu in hardware.own_cpus() if cpu < len(busy))
