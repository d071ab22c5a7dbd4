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
    mapped: int  # before the first of the processes was counted

    def own_part(self, now: proc.Sizes) -> int:
        """Pages mapped since then may be counted in another process already, so they wait."""
        grown = now.resident - self.then.resident - max(now.mapped - self.mapped, 0)
        return max(self.shares.proportional + grown, 0)

    def changed_bytes(self, now: proc.Sizes) -> int:
        return max(self.then.anonymous - now.anonymous, 0) + abs(now.mapped - self.mapped)


class TreeMemory:
    def __init__(self) -> None:
        self.counting_s = 0.0
        self._counted: set[int] = set()
        self._counts: dict[int, _Count] = {}
        self._faults_then = 0
        self._recount_at_s = 0.0
        # A mark includes shared pages. If their process lets go of them, that was no spike of
        # its own. By pid and whether it is a fork, since exec begins a new mark.
        self._most_shared: dict[tuple[int, bool], int] = {}
        self._peak_bytes = self._largest_bytes = 0

    def sample(self, stats: dict[int, proc.Stat], may_count: bool) -> int:
        """Resident now; the least it can be, if a count is due and must wait. Raises the peak."""
        living = {pid for pid, stat in stats.items() if not stat.has_ended}
        forks = {pid for pid in living if stats[pid].is_fork}
        sharing = forks | ({stats[pid].parent for pid in forks} & living)
        if not forks & self._counted:
            self._counts, self._counted = {}, set()
        sizes = _sizes(stats)
        if may_count and sharing and self._recount(sharing, stats, sizes):
            # When a process lets go of pages in the middle of a count, those that are read later
            # take over its part; it must then not count as well.
            sizes = _sizes(stats)
        known = {pid for pid, _ in self._most_shared}
        most_shared = self._update_most_shared(sharing, stats, sizes)
        counted = least = spikes = 0
        for pid, own in sizes.items():
            parents, shared = sizes.get(stats[pid].parent), most_shared.get(pid, 0)
            if parents and _may_be_vfork(stats[pid], own, parents, is_new=pid not in known):
                continue
            not_inherited = own.resident
            if pid in forks:
                not_inherited = max(own.anonymous - max(parents.mark, shared), 0) if parents else 0
            least += not_inherited
            if pid in sharing and pid in self._counts:
                counted += self._counts[pid].own_part(own)
            else:
                counted += own.resident if pid in self._counted else not_inherited
            spikes += max(own.mark - max(own.resident, shared), 0)
            self._largest_bytes = max(self._largest_bytes, own.mark)
        # A count lacks the shares of forks that came or went since it began.
        resident = max(counted, least)
        self._peak_bytes = max(self._peak_bytes, resident + spikes, self._largest_bytes)
        return resident

    def peak_bytes(self) -> int | None:
        """The largest sum of the marks of processes that lived at one time."""
        # The largest mark of any process that has ended, seen or not. One that we start begins
        # with ours.
        ended = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        if not (ours := proc.sizes(os.getpid())):
            return None  # this kernel does not tell
        is_higher = ended > max(self._largest_bytes, ours.mark * 1.1)
        return self._peak_bytes + (ended - self._largest_bytes) * is_higher or None

    def _recount(
        self, sharing: set[int], stats: dict[int, proc.Stat], sizes: dict[int, proc.Sizes]
    ) -> bool:
        """The shares of forks and their parents, if they may have changed."""
        faults = sum(stats[pid].page_faults for pid in sharing)
        changed = (faults - self._faults_then) * resource.getpagesize() + sum(
            count.changed_bytes(sizes[pid]) for pid, count in self._counts.items() if pid in sizes
        )
        memory = sum(count.shares.proportional for count in self._counts.values())
        is_fresh = changed <= _CHANGED_SHARE * memory and time.monotonic() < self._recount_at_s
        if sharing == self._counted and is_fresh:
            return False
        start_s = time.thread_time()
        self._counts = {p: count for p in sharing & sizes.keys() if (count := _count(p, sizes[p]))}
        cost_s = time.thread_time() - start_s
        self._recount_at_s = time.monotonic() + cost_s / _RECOUNTS_SHARE_OF_A_CORE
        self.counting_s += cost_s
        self._counted, self._faults_then = sharing, faults
        return True

    def _update_most_shared(
        self, sharing: set[int], stats: dict[int, proc.Stat], sizes: dict[int, proc.Sizes]
    ) -> dict[int, int]:
        most: dict[int, int] = {}
        for pid, own in sizes.items():  # parents first
            if pid not in sharing:
                continue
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


def _count(pid: int, before: proc.Sizes) -> _Count | None:
    shares, after = proc.shares(pid), proc.sizes(pid)
    if not (shares and after):
        return None
    # The larger, so that pages which came or went meanwhile do not pass for its own.
    return _Count(max(before, after, key=lambda own: own.resident), shares, before.mapped)


def _may_be_vfork(stat: proc.Stat, own: proc.Sizes, parents: proc.Sizes, is_new: bool) -> bool:
    """Until exec, such a child shows its parent's memory as its own, pages of files included."""
    is_untouched = stat.is_fork and stat.page_faults < _FAULTS_BEFORE_EXEC
    return is_untouched and (is_new or math.isclose(own.of_files, parents.of_files, rel_tol=0.05))
