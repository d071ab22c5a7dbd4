"""What the processes below this one use: CPU time, memory, and the CPUs of their threads."""

import contextlib
import os
import re
import resource
from collections import Counter
from pathlib import Path

import psutil

_SIZES = re.compile(rb"(VmSize|VmHWM|VmRSS):\s+(\d+) kB")
_TICK_S = 1 / os.sysconf("SC_CLK_TCK")
# Programs that start their work where we cannot see it.
_STARTS_ELSEWHERE = {"srun", "ssh", "docker"}
_GONE = (psutil.Error, OSError)


class ProcessTree:
    def __init__(self) -> None:
        self.is_whole = True
        self.cpu_s_by_affinity: dict[frozenset[int], float] = {}
        self._processes: list[psutil.Process] = []
        self._newcomers: set[int] = set()
        self._newest_pid = ""
        self._shared_bytes: dict[int, int] = {}
        self._thread_ticks: dict[int, int] = {}
        self._cpu_s = 0.0
        self._peak_bytes = self._largest_bytes = 0

    def look_for_processes(self, *, thoroughly: bool = False) -> None:
        """It reads all of /proc, so as a rule only if the node has started a process since."""
        newest_pid = Path("/proc/loadavg").read_text().split()[-1]
        self._newcomers = set()
        if newest_pid == self._newest_pid and not thoroughly:
            return
        before, self._newest_pid = set(self._processes), newest_pid
        self._processes = psutil.Process().children(recursive=True)
        for process in set(self._processes) - before:
            self._newcomers.add(process.pid)
            with contextlib.suppress(*_GONE):
                self.is_whole &= process.name() not in _STARTS_ELSEWHERE
        if thoroughly:  # workers copy the pages that they write to
            self._shared_bytes = {}

    def cpu_s(self) -> float:
        """So far. A process that has ended counts in its parent's times."""
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        total = reaped.ru_utime + reaped.ru_stime
        # Parents come first, so a child that ends meanwhile is missed once, never counted twice.
        for process in self._processes:
            with contextlib.suppress(*_GONE):
                total += sum(process.cpu_times()[:4])
        self._cpu_s = max(self._cpu_s, total)
        return self._cpu_s

    def memory_bytes(self) -> int:
        """Resident now. Also takes the kernel's high-water marks into the peak."""
        sizes = {p: own for p in self._processes if (own := _sizes(p.pid))}
        if {process.pid for process in sizes} != self._shared_bytes.keys():
            self._shared_bytes = {p.pid: _shared_bytes(p) if len(sizes) > 1 else 0 for p in sizes}
        resident = marks = 0
        for process, own in sizes.items():
            if process.pid in self._newcomers and _borrows_its_memory(process, own):
                continue
            resident += max(own[b"VmRSS"] - self._shared_bytes[process.pid], 0)
            marks += max(own[b"VmHWM"] - self._shared_bytes[process.pid], 0)
            self._largest_bytes = max(self._largest_bytes, own[b"VmHWM"])
        self._peak_bytes = max(self._peak_bytes, marks)
        return resident

    def peak_bytes(self) -> int | None:
        """The largest sum of the marks of processes that lived at one time."""
        # The largest mark of any process that has ended, seen or not. One that we start begins
        # with ours.
        ended = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        missed = ended - self._largest_bytes if ended > _sizes(os.getpid())[b"VmHWM"] * 1.1 else 0
        return self._peak_bytes + max(missed, 0) or None

    def runnable_threads(self) -> int:
        """Those on a CPU or waiting for one. Also notes on which CPUs each was allowed to work."""
        runnable, ticks = 0, {}
        worked: Counter[frozenset[int]] = Counter()
        for process in self._processes:
            with contextlib.suppress(OSError):
                for thread in Path(f"/proc/{process.pid}/task").iterdir():
                    fields = (thread / "stat").read_bytes().rpartition(b")")[2].split()
                    runnable += fields[0] == b"R"
                    number = int(thread.name)
                    ticks[number] = int(fields[11]) + int(fields[12])
                    if (more := ticks[number] - self._thread_ticks.get(number, 0)) > 0:
                        worked[frozenset(os.sched_getaffinity(number))] += more
        self._thread_ticks = ticks
        for cpus, more in worked.items():
            self.cpu_s_by_affinity[cpus] = self.cpu_s_by_affinity.get(cpus, 0) + more * _TICK_S
        return runnable


def _sizes(pid: int) -> dict[bytes, int]:
    """In bytes; none for a process that has ended. psutil does not give the high-water mark."""
    try:
        status = Path(f"/proc/{pid}/status").read_bytes()
    except OSError:
        return {}
    return {name: int(kibibytes) * 1024 for name, kibibytes in _SIZES.findall(status)}


def _shared_bytes(process: psutil.Process) -> int:
    """The other users' part of the pages that it shares, as forked workers share nearly all."""
    try:
        memory = process.memory_full_info()
    except _GONE:
        return 0
    return max(memory.rss - memory.pss, 0)


def _borrows_its_memory(process: psutil.Process, sizes: dict[bytes, int]) -> bool:
    """Between vfork and exec, a child shows its parent's memory as its own."""
    try:
        return _sizes(process.ppid()) == sizes
    except _GONE:
        return False
