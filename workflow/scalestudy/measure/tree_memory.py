"""The memory of several processes together, with the pages that forks share counted once."""

import os
import resource
import time
from typing import NamedTuple

import psutil

from scalestudy.measure import proc

_CHANGED_SHARE = 0.05  # of the memory, after which shared pages are counted again
# Huge pages can be replaced with hardly a fault, so counts are also repeated, at this cost.
_RECOUNTS_SHARE_OF_A_CORE = 0.001
_FAULTS_BEFORE_EXEC = 64  # more than a child of vfork ever takes


class _Count(NamedTuple):
    resident: int = 0
    others_part: int = 0  # of the pages that it shares


class TreeMemory:
    def __init__(self) -> None:
        self._counts: dict[int, _Count] = {}
        self._faults_then = self._freed_bytes = 0
        self._recount_at_s = 0.0
        self._inherited_bytes: dict[int, int] = {}
        self._peak_bytes = self._largest_bytes = 0

    def sample(self, stats: dict[int, proc.Stat]) -> int:
        """Resident now. Also takes the kernel's high-water marks into the peak."""
        # Sizes come second. When a process lets go of pages in the middle of a count, those that
        # are read later take over its part; it must then not count as well.
        self._count_shared_pages(stats)
        sizes = {pid: own for pid in stats if (own := proc.sizes(pid))}
        self._freed_bytes = sum(
            max(count.resident - sizes[pid].resident, 0)
            for pid, count in self._counts.items()
            if pid in sizes
        )
        known, self._inherited_bytes = self._inherited_bytes, {}
        resident = marks = 0
        for pid, own in sizes.items():
            inherited = 0
            if stats[pid].is_fork:
                parents = sizes.get(stats[pid].parent, proc.Sizes(0, 0, 0))
                inherited = known.get(pid, min(own.mark, parents.resident))
                self._inherited_bytes[pid] = inherited
                # Between vfork and exec, a child shows its parent's memory as its own.
                is_untouched = stats[pid].page_faults < _FAULTS_BEFORE_EXEC
                if is_untouched and (pid not in known or own == parents):
                    continue
            now = max(own.resident - self._counts.get(pid, _Count()).others_part, 0)
            resident += now
            # A fork's mark begins at its parent's size, which is no spike of its own.
            marks += now + max(own.mark - max(own.resident, inherited), 0)
            self._largest_bytes = max(self._largest_bytes, own.mark)
        self._peak_bytes = max(self._peak_bytes, marks, self._largest_bytes)
        return resident

    def _count_shared_pages(self, stats: dict[int, proc.Stat]) -> None:
        """Of forks and their parents. It walks page tables, so only when it may have changed."""
        living = {pid for pid, stat in stats.items() if not stat.has_ended}
        forks = {pid for pid in living if stats[pid].is_fork}
        sharing = forks | ({stats[pid].parent for pid in forks} & living)
        faults = sum(stats[pid].page_faults for pid in sharing)
        copied = (faults - self._faults_then) * resource.getpagesize()
        memory = sum(count.resident - count.others_part for count in self._counts.values())
        if (
            sharing != self._counts.keys()
            or copied + self._freed_bytes > _CHANGED_SHARE * memory
            or time.monotonic() > self._recount_at_s
        ):
            start_s = time.thread_time()
            self._counts, self._faults_then = {pid: _count(pid) for pid in sharing}, faults
            cost_s = time.thread_time() - start_s
            self._recount_at_s = time.monotonic() + cost_s / _RECOUNTS_SHARE_OF_A_CORE

    def peak_bytes(self) -> int | None:
        """The largest sum of the marks of processes that lived at one time."""
        # The largest mark of any process that has ended, seen or not. One that we start begins
        # with ours.
        ended = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        ours = proc.sizes(os.getpid())
        is_higher = ended > max(self._largest_bytes, ours.mark * 1.1 if ours else 0)
        return self._peak_bytes + (ended - self._largest_bytes) * is_higher or None


def _count(pid: int) -> _Count:
    try:
        process = psutil.Process(pid)
        before, memory = process.memory_info().rss, process.memory_full_info()
    except (psutil.Error, OSError):
        return _Count()
    # psutil reads rss after pss. Pages freed in between must not pass for this process's own.
    resident = max(before, memory.rss)
    return _Count(resident, max(resident - memory.pss, 0))
