"""The memory of several processes together, with the pages that forks share counted once."""

import math
import os
import resource
import time
from typing import NamedTuple

from scalestudy.measure import proc

_CHANGED_SHARE = 0.05  # of the memory, after which shared pages are counted again
# Huge pages can be replaced with hardly a fault, so counts are also repeated, at this cost.
_RECOUNTS_SHARE_OF_A_CORE = 0.001
_FAULTS_BEFORE_EXEC = 64  # more than a child of vfork ever takes


class _Count(NamedTuple):
    then: proc.Sizes
    shares: proc.Shares

    def own_part(self, now: proc.Sizes) -> int:
        """Pages mapped since then may be counted in another process already, so they wait."""
        grown = now.resident - self.then.resident - max(now.mapped - self.then.mapped, 0)
        return max(self.shares.proportional + grown, 0)

    def changed_bytes(self, now: proc.Sizes) -> int:
        return max(self.then.anonymous - now.anonymous, 0) + abs(now.mapped - self.then.mapped)


class TreeMemory:
    def __init__(self) -> None:
        self._sharing: set[int] = set()
        self._counts: dict[int, _Count] = {}
        self._faults_then = 0
        self._recount_at_s = 0.0
        # A mark includes shared pages. If their process lets go of them, that was no spike of
        # its own. By pid and whether it is a fork, since exec begins a new mark.
        self._most_shared: dict[tuple[int, bool], int] = {}
        self._peak_bytes = self._largest_bytes = 0

    def sample(self, stats: dict[int, proc.Stat]) -> int:
        """Resident now. Also takes the kernel's high-water marks into the peak."""
        sizes = _sizes(stats)
        if self._recount(stats, sizes):
            # When a process lets go of pages in the middle of a count, those that are read later
            # take over its part; it must then not count as well.
            sizes = _sizes(stats)
        known = {pid for pid, _ in self._most_shared}
        most_shared = self._update_most_shared(stats, sizes)
        resident = spikes = 0
        for pid, own in sizes.items():
            if _may_be_vfork(stats[pid], own, sizes, is_new=pid not in known):
                continue
            resident += self._counts[pid].own_part(own) if pid in self._counts else own.resident
            spikes += max(own.mark - max(own.resident, most_shared[pid]), 0)
            self._largest_bytes = max(self._largest_bytes, own.mark)
        self._peak_bytes = max(self._peak_bytes, resident + spikes, self._largest_bytes)
        return resident

    def peak_bytes(self) -> int | None:
        """The largest sum of the marks of processes that lived at one time."""
        # The largest mark of any process that has ended, seen or not. One that we start begins
        # with ours.
        ended = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        ours = proc.sizes(os.getpid())
        is_higher = ended > max(self._largest_bytes, ours.mark * 1.1 if ours else 0)
        return self._peak_bytes + (ended - self._largest_bytes) * is_higher or None

    def _recount(self, stats: dict[int, proc.Stat], sizes: dict[int, proc.Sizes]) -> bool:
        """The shares of forks and their parents, if they may have changed."""
        living = {pid for pid, stat in stats.items() if not stat.has_ended}
        forks = {pid for pid in living if stats[pid].is_fork}
        sharing = forks | ({stats[pid].parent for pid in forks} & living)
        faults = sum(stats[pid].page_faults for pid in sharing)
        changed = (faults - self._faults_then) * resource.getpagesize() + sum(
            count.changed_bytes(sizes[pid]) for pid, count in self._counts.items() if pid in sizes
        )
        memory = sum(count.shares.proportional for count in self._counts.values())
        is_fresh = changed <= _CHANGED_SHARE * memory and time.monotonic() < self._recount_at_s
        if sharing == self._sharing and (is_fresh or not sharing):
            return False
        start_s = time.thread_time()
        self._counts = {pid: count for pid in sharing if (count := _count(pid))}
        cost_s = time.thread_time() - start_s
        self._recount_at_s = time.monotonic() + cost_s / _RECOUNTS_SHARE_OF_A_CORE
        self._sharing, self._faults_then = sharing, faults
        return True

    def _update_most_shared(
        self, stats: dict[int, proc.Stat], sizes: dict[int, proc.Sizes]
    ) -> dict[int, int]:
        most: dict[int, int] = {}
        for pid, own in sizes.items():  # parents first
            key, parent = (pid, stats[pid].is_fork), stats[pid].parent
            shared = self._counts[pid].shares.shared if pid in self._counts else 0
            most[pid] = max(self._most_shared.get(key, 0), shared)
            if stats[pid].is_fork and key not in self._most_shared and parent in most:
                # Either may have freed what both held, before we came to count it.
                most[pid] = max(most[pid], min(own.mark, sizes[parent].anonymous))
                most[parent] = max(most[parent], min(sizes[parent].mark, own.anonymous))
        self._most_shared = {(pid, stats[pid].is_fork): size for pid, size in most.items()}
        return most


def _sizes(stats: dict[int, proc.Stat]) -> dict[int, proc.Sizes]:
    return {pid: own for pid in stats if (own := proc.sizes(pid))}


def _count(pid: int) -> _Count | None:
    before, shares, after = proc.sizes(pid), proc.shares(pid), proc.sizes(pid)
    if not (before and shares and after):
        return None
    # The larger, so that pages which came or went meanwhile do not pass for its own.
    return _Count(max(before, after, key=lambda own: own.resident), shares)


def _may_be_vfork(
    stat: proc.Stat, own: proc.Sizes, sizes: dict[int, proc.Sizes], is_new: bool
) -> bool:
    """Until exec, such a child shows its parent's memory as its own, pages of files included."""
    if not stat.is_fork or stat.page_faults >= _FAULTS_BEFORE_EXEC or stat.parent not in sizes:
        return False
    return is_new or math.isclose(own.of_files, sizes[stat.parent].of_files, rel_tol=0.05)
