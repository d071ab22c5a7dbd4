"""Whether files were changed between two moments, even if they were changed back.

A file's times are compared only with its own earlier ones: a file server has its own clock.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from scalestudy.measure.file_events import ATTRIBUTES_SET, DELETED, MOVED, WRITTEN, FileEvents
from scalestudy.model import digests

Change = Literal["differs", "rewritten"]  # a rewritten file has its old contents again
_READ_AGAIN_BYTES = 16 << 20  # a larger file is read again only if its times have moved
_MOST_LINKS = 40  # in a row, as in the kernel


class _Look(NamedTuple):
    identity: tuple[int, ...]  # of the file, and of each symbolic link on the way to it
    times: tuple[int, int]  # mtime can be put back (`cp -p`, `touch -r`), and ctime cannot
    digest: str


class FileWatch:
    def __init__(self) -> None:
        self._events = FileEvents()
        self._looks: dict[Path, _Look | None] = {}

    def add(self, paths: Iterable[Path]) -> None:
        new = [path for path in paths if self._looks.get(path) is None]
        for folder in {folder for path in new for folder in path.parents}:
            self._events.watch(folder, MOVED)
        for path in new:
            self._looks[path] = self._look(path)

    def digest(self, path: Path) -> str | None:
        """At the last look. None if it could not be read."""
        look = self._looks.get(path)
        return look.digest if look else None

    def changes(self) -> dict[Path, Change]:
        """Since the last look, which this one replaces."""
        before, self._looks = self._looks, {path: self._look(path) for path in self._looks}
        seen: dict[Path, int] = defaultdict(int)
        for path, kinds in self._events.take():
            seen[path] |= kinds
        moved = {path for path, kinds in seen.items() if kinds & MOVED}
        changes: dict[Path, Change] = {}
        for path, then in before.items():
            now = self._looks[path]
            if then is None:
                continue
            if now is None or now.digest != then.digest:
                changes[path] = "differs"
            elif (
                now.identity != then.identity
                # git makes a file anew, and that often gets the old one's inode number.
                or seen[path] & (WRITTEN | DELETED)
                or not moved.isdisjoint([path, *path.parents])
                # chmod, touch and a hard link move the times too, and are no edit.
                or (now.times != then.times and not seen[path] & ATTRIBUTES_SET)
            ):
                changes[path] = "rewritten"
        return changes

    def close(self) -> None:
        self._events.close()

    def _look(self, path: Path) -> _Look | None:
        self._events.watch(path, WRITTEN | ATTRIBUTES_SET | DELETED | MOVED)
        try:
            with path.open("rb") as file:  # NFS asks its server on opening, and not on stat
                stat = os.fstat(file.fileno())
            identity = (stat.st_ino, stat.st_size, *_links_to(path, _MOST_LINKS))
            times, last = (stat.st_mtime_ns, stat.st_ctime_ns), self._looks.get(path)
            is_as_before = last and (last.identity, last.times) == (identity, times)
            if is_as_before and stat.st_size > _READ_AGAIN_BYTES:
                return last
            return _Look(identity, times, digests.of_file(path))
        except OSError:
            return None


def _links_to(path: Path, most: int) -> Iterator[int]:
    """A link cannot be edited, only made anew; its inode's number may well be used again."""
    link = next((part for part in (path, *path.parents) if part.is_symlink()), None)
    if link and most:
        yield link.lstat().st_ctime_ns
        yield from _links_to(link.parent / link.readlink(), most - 1)
