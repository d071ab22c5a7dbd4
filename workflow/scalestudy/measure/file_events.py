"""What the kernel sees happen to files: inotify(7).

It sees nothing that another host does, and a user has only so many watches. So an event is
evidence, and the lack of one is not.
"""

import ctypes
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

WRITTEN, ATTRIBUTES_SET, MOVED_IN, CREATED, MOVED = 0x2, 0x4, 0x80, 0x100, 0x800
DELETED = 0x400
_HEADER = struct.Struct("iIII")  # watch, kinds, cookie, length of the name
_LIBC = ctypes.CDLL(None)


class FileEvents:
    def __init__(self) -> None:
        self._queue: int = _LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._paths: dict[int, set[Path]] = {}  # links give one file several

    def watch(self, path: Path, kinds: int) -> None:
        watch = _LIBC.inotify_add_watch(self._queue, os.fsencode(path), kinds)
        if watch >= 0:
            self._paths.setdefault(watch, set()).add(path)

    def take(self) -> Iterator[tuple[Path, int]]:
        """Each path with what happened to it, since the last call."""
        with suppress(OSError):  # no more events, or no inotify
            while events := os.read(self._queue, 1 << 16):
                start = 0
                while start < len(events):
                    watch, kinds, _, length = _HEADER.unpack_from(events, start)
                    start += _HEADER.size + length
                    name = os.fsdecode(events[start - length : start].rstrip(b"\0"))
                    yield from ((path / name, kinds) for path in self._paths.get(watch, ()))

    def close(self) -> None:
        if self._queue >= 0:
            os.close(self._queue)
