"""What the processes below this one use: CPU time, memory, and the CPUs of their threads.

Most is read from /proc as proc(5) describes it: psutil has no high-water mark, and its search for
children costs too much to repeat ten times a second.
"""

import contextlib
import os
import re
import resource
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import psutil

_SIZES = re.compile(rb"(VmSize|VmHWM|VmRSS):\s+(\d+) kB")
_TICK_S = 1 / os.sysconf("SC_CLK_TCK")
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC
# Programs that start their work where we cannot see it.
_STARTS_ELSEWHERE = {b"srun", b"ssh", b"docker"}
_COPIED_SHARE = 0.05  # of the shared pages, after which they are counted again


class _Stat(NamedTuple):
    name: bytes
    is_runnable: bool
    parent: int
    is_fork: bool
    page_faults: int
    ticks: int
    ticks_of_ended_children: int


class ProcessTree:
    def __init__(self) -> None:
        self.is_whole = True
        self.cpu_s_by_affinity: dict[frozenset[int], float] = {}
        self._stats: dict[int, _Stat] = {}  # parents first
        self._newcomers: set[int] = set()
        self._on_the_node: set[int] = set()
        self._shared_bytes: dict[int, int] = {}
        self._faults_then = 0
        self._thread_ticks: dict[int, int] = {}
        self._cpu_s = 0.0
        self._peak_bytes = self._largest_bytes = 0

    def look(self) -> None:
        """We adopt orphans, so a process is ours for life if its parent was when it began."""
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        present = set(psutil.pids())
        others = {pid: stat for pid in present - self._on_the_node if (stat := _stat(f"{pid}"))}
        ours = {pid: stat for pid in self._stats if (stat := _stat(f"{pid}"))}
        self._on_the_node, self._newcomers = present, set()
        while born := [
            p for p, stat in others.items() if stat.parent in ours or stat.parent == os.getpid()
        ]:
            ours |= {pid: others.pop(pid) for pid in born}
            self._newcomers.update(born)
        self.is_whole &= not any(stat.name in _STARTS_ELSEWHERE for stat in ours.values())
        self._stats = ours
        # One that ends moves into its parent's times, which were read first: it is missed for a
        # moment, and never counted twice.
        ticks = sum(stat.ticks + stat.ticks_of_ended_children for stat in ours.values())
        self._cpu_s = max(self._cpu_s, reaped.ru_utime + reaped.ru_stime + ticks * _TICK_S)

    @property
    def cpu_s(self) -> float:
        return self._cpu_s

    def memory_bytes(self) -> int:
        """Resident now. Also takes the kernel's high-water marks into the peak."""
        sizes = {pid: own for pid in self._stats if (own := _sizes(pid))}
        # Between vfork and exec, a child shows its parent's memory as its own.
        for pid in self._newcomers & sizes.keys():
            if self._stats[pid].is_fork and sizes.get(self._stats[pid].parent) == sizes[pid]:
                del sizes[pid]
        self._count_shared_pages(set(sizes))
        resident = marks = 0
        for pid, own in sizes.items():
            resident += max(own[b"VmRSS"] - self._shared_bytes.get(pid, 0), 0)
            marks += max(own[b"VmHWM"] - self._shared_bytes.get(pid, 0), 0)
            self._largest_bytes = max(self._largest_bytes, own[b"VmHWM"])
        self._peak_bytes = max(self._peak_bytes, marks)
        return resident

    def _count_shared_pages(self, living: set[int]) -> None:
        """Of forks and their parents. It walks page tables, so only when it may have changed."""
        forks = {pid for pid in living if self._stats[pid].is_fork}
        sharing = forks | ({self._stats[pid].parent for pid in forks} & living)
        faults = sum(self._stats[pid].page_faults for pid in sharing)
        copied = (faults - self._faults_then) * resource.getpagesize()
        if sharing != self._shared_bytes.keys() or copied > _COPIED_SHARE * sum(
            self._shared_bytes.values()
        ):
            self._shared_bytes, self._faults_then = {p: _others_part(p) for p in sharing}, faults

    def peak_bytes(self) -> int | None:
        """The largest sum of the marks of processes that lived at one time."""
        # The largest mark of any process that has ended, seen or not. One that we start begins
        # with ours.
        ended = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        is_higher = ended > self._largest_bytes and ended > _sizes(os.getpid())[b"VmHWM"] * 1.1
        return self._peak_bytes + (ended - self._largest_bytes) * is_higher or None

    def runnable_threads(self) -> int:
        """Those on a CPU or waiting for one. Also notes on which CPUs each was allowed to work."""
        runnable, ticks = 0, {}
        worked: Counter[frozenset[int]] = Counter()
        for pid in self._stats:
            with contextlib.suppress(OSError):
                for thread in [int(path.name) for path in Path(f"/proc/{pid}/task").iterdir()]:
                    if stat := _stat(f"{pid}/task/{thread}"):
                        runnable, ticks[thread] = runnable + stat.is_runnable, stat.ticks
                        if (more := stat.ticks - self._thread_ticks.get(thread, 0)) > 0:
                            worked[frozenset(os.sched_getaffinity(thread))] += more
        self._thread_ticks = ticks
        for cpus, more in worked.items():
            self.cpu_s_by_affinity[cpus] = self.cpu_s_by_affinity.get(cpus, 0) + more * _TICK_S
        return runnable


def _read(name: str) -> bytes:
    """Nothing, of a process that has ended."""
    try:
        with open(f"/proc/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (twice as fast)
            return file.read(16384)
    except OSError:
        return b""


def _stat(task: str) -> _Stat | None:
    head, _, tail = _read(f"{task}/stat").rpartition(b")")
    if not (fields := tail.split()):
        return None
    return _Stat(
        name=head.partition(b"(")[2],
        is_runnable=fields[0] == b"R",
        parent=int(fields[1]),
        is_fork=bool(int(fields[6]) & _FORKED_WITHOUT_EXEC),
        page_faults=int(fields[7]),
        ticks=int(fields[11]) + int(fields[12]),
        ticks_of_ended_children=int(fields[13]) + int(fields[14]),
    )


def _sizes(pid: int) -> dict[bytes, int]:
    return {name: int(size) * 1024 for name, size in _SIZES.findall(_read(f"{pid}/status"))}


def _others_part(pid: int) -> int:
    """Of the pages that it shares."""
    try:
        memory = psutil.Process(pid).memory_full_info()
    except (psutil.Error, OSError):
        return 0
    return max(memory.rss - memory.pss, 0)
