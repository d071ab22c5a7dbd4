"""What the processes below this one use: CPU time, memory, and the CPUs of their threads.

psutil's search for children costs too much to repeat ten times a second.
"""

import contextlib
import os
import resource
from collections import Counter
from pathlib import Path

import psutil

from scalestudy.measure import proc
from scalestudy.measure.tree_memory import TreeMemory

_TICK_S = 1 / os.sysconf("SC_CLK_TCK")
# Programs that start their work where we cannot see it.
_STARTS_ELSEWHERE = {b"srun", b"ssh", b"docker"}


class ProcessTree:
    def __init__(self) -> None:
        self.is_whole = True
        self.cpu_s_by_affinity: dict[frozenset[int], float] = {}
        self._stats: dict[int, proc.Stat] = {}  # parents first
        self._on_the_node: set[int] = set()
        self._thread_ticks: dict[int, int] = {}
        self._cpu_s = 0.0
        self._memory = TreeMemory()

    def look(self) -> None:
        """We adopt orphans, so a process is ours for life if its parent was when it began."""
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        present = set(psutil.pids())
        others = {pid: stat for pid in present - self._on_the_node if (stat := proc.stat(f"{pid}"))}
        ours = {pid: stat for pid in self._stats if (stat := proc.stat(f"{pid}"))}
        self._on_the_node = present
        while born := [
            p for p, stat in others.items() if stat.parent in ours or stat.parent == os.getpid()
        ]:
            ours |= {pid: others.pop(pid) for pid in born}
        self.is_whole &= not any(stat.name in _STARTS_ELSEWHERE for stat in ours.values())
        self._stats = ours
        # One that ends moves into its parent's times, which were read first: it is missed for a
        # moment, and never counted twice.
        ticks = sum(stat.ticks + stat.ticks_of_ended_children for stat in ours.values())
        self._cpu_s = max(self._cpu_s, reaped.ru_utime + reaped.ru_stime + ticks * _TICK_S)

    @property
    def cpu_s(self) -> float:
        return self._cpu_s

    @property
    def states(self) -> set[bytes]:
        """Of those that were alive at the last look, as proc(5) spells them."""
        return {stat.state for stat in self._stats.values() if not stat.has_ended}

    def memory_bytes(self, may_count: bool = True) -> int:
        return self._memory.sample(self._stats, may_count)

    @property
    def counting_s(self) -> float:
        """Our CPU time spent on counting shared pages."""
        return self._memory.counting_s

    def peak_bytes(self) -> int | None:
        return self._memory.peak_bytes()

    def runnable_threads(self) -> int:
        """Those on a CPU or waiting for one. Also notes on which CPUs each was allowed to work."""
        runnable, ticks = 0, {}
        worked: Counter[frozenset[int]] = Counter()
        for pid in self._stats:
            with contextlib.suppress(OSError):
                for thread in [int(path.name) for path in Path(f"/proc/{pid}/task").iterdir()]:
                    if stat := proc.stat(f"{pid}/task/{thread}"):
                        runnable, ticks[thread] = runnable + stat.is_runnable, stat.ticks
                        if (more := stat.ticks - self._thread_ticks.get(thread, 0)) > 0:
                            worked[frozenset(os.sched_getaffinity(thread))] += more
        self._thread_ticks = ticks
        for cpus, more in worked.items():
            self.cpu_s_by_affinity[cpus] = self.cpu_s_by_affinity.get(cpus, 0) + more * _TICK_S
        return runnable
