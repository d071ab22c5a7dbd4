"""One process or thread, read from /proc as proc(5) describes it.

psutil has no high-water mark, and costs too much to ask about every process ten times a second.
"""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

_SIZES = re.compile(rb"(?:VmHWM|VmRSS|RssAnon|RssFile):\s+(\d+) kB")
_SHARES = re.compile(rb"^(Pss(?=:)|Shared(?=_Clean|_Dirty))\w*:\s+(\d+) kB", re.MULTILINE)
_MAPS = "smaps_rollup" if Path("/proc/self/smaps_rollup").exists() else "smaps"  # before 4.14
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC


class Stat(NamedTuple):
    name: bytes
    state: bytes
    parent: int
    is_fork: bool
    page_faults: int
    ticks: int
    ticks_of_ended_children: int
    start_ticks: int  # since the boot

    @property
    def is_runnable(self) -> bool:
        return self.state == b"R"

    @property
    def has_ended(self) -> bool:
        return self.state == b"Z"


class Sizes(NamedTuple):
    """In bytes, and in the file's order."""

    mark: int
    resident: int
    anonymous: int  # all that a fork inherits; it maps files and shared memory anew
    of_files: int

    @property
    def mapped(self) -> int:
        return self.resident - self.anonymous


class Shares(NamedTuple):
    proportional: int
    shared: int


def stat(task: str) -> Stat | None:
    head, _, tail = _read(f"{task}/stat").rpartition(b")")
    if not (fields := tail.split()):
        return None
    return Stat(
        name=head.partition(b"(")[2],
        state=fields[0],
        parent=int(fields[1]),
        is_fork=bool(int(fields[6]) & _FORKED_WITHOUT_EXEC),
        page_faults=int(fields[7]),
        ticks=int(fields[11]) + int(fields[12]),
        ticks_of_ended_children=int(fields[13]) + int(fields[14]),
        start_ticks=int(fields[19]),
    )


def boot_id() -> str | None:
    return _read("sys/kernel/random/boot_id").decode().strip() or None


def arguments(pid: int) -> list[str]:
    return _read(f"{pid}/cmdline", limit=-1).decode(errors="replace").split("\0")


def sizes(pid: int) -> Sizes | None:
    """None as soon as it begins to end, while its pages may still be mapped."""
    found = _SIZES.findall(_read(f"{pid}/status"))
    return Sizes(*(int(size) * 1024 for size in found)) if len(found) == 4 else None


def shares(pid: int) -> Shares | None:
    """Dear: the kernel walks its page tables."""
    sums: Counter[bytes] = Counter()
    for name, size in _SHARES.findall(_read(f"{pid}/{_MAPS}", limit=-1)):
        sums[name] += int(size) * 1024
    return Shares(sums[b"Pss"], sums[b"Shared"]) if sums else None


def _read(name: str, limit: int = 16384) -> bytes:
    """Nothing, of a process that has ended."""
    try:
        with open(f"/proc/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (twice as fast)
            return file.read(limit)
    except OSError:
        return b""
