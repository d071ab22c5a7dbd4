"""Whether derived files are current. Contents decide that, and no clock or date.

Whoever makes them leaves a stamp with a digest of all that they came from: our code, the study's
outline, the files that were read, and the stamps of those. They are current while the same digest
can be taken again, and they are as they were written.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec

import scalestudy
from scalestudy import store
from scalestudy.execution.workfiles import STAMPS
from scalestudy.model import digests

_CODE = (".py", ".html", ".css", ".js")
_LIBRARIES = ("extrap", "matplotlib", "numpy", "scipy")  # whose versions change the bytes


class _Stamp(msgspec.Struct, frozen=True):
    origin: str  # a digest of all that they came from
    inputs: str  # and one of the files that were read alone
    outputs: dict[str, str | None]


@dataclass(frozen=True)
class Derivation:
    """Files that are made together."""

    name: str
    settings: str  # a digest
    inputs: Callable[[], Iterable[Path]]  # files or folders, which need not exist
    upstream: Sequence[str]  # the derivations that make any of them
    outputs: Sequence[Path]
    # Folders that are large and written once, so that their files' names and sizes tell enough.
    listed: Callable[[], Iterable[Path]] = tuple

    @contextmanager
    def stamped(self) -> Iterator[None]:
        """Around the making. If an input is touched meanwhile, what was read is not known."""
        _stamp_file(self.name).unlink(missing_ok=True)
        before = self._versions(), self._digests()
        yield
        if (self._versions(), self._digests()) == before:
            store.write(_stamp_file(self.name), _Stamp(*before[1], _contents(self.outputs)))

    def matches_its_stamp(self) -> bool:
        stamp = _read_stamp(self.name)
        return stamp is not None and stamp == _Stamp(*self._digests(), _contents(self.outputs))

    def had_other_inputs(self) -> bool:
        stamp = _read_stamp(self.name)
        return stamp is not None and stamp.inputs != self._inputs_digest()

    def _digests(self) -> tuple[str, str]:
        origins = [stamp and stamp.origin for stamp in map(_read_stamp, self.upstream)]
        inputs = self._inputs_digest()
        return digests.of_data([_code_digest(), self.settings, origins, inputs]), inputs

    def _inputs_digest(self) -> str:
        sizes = [(_name(file), file.stat().st_size) for file in files_in(self.listed())]
        return digests.of_data([_contents(self.inputs()), sizes])

    def _versions(self) -> list[tuple[Path, object]]:
        return [(file, digests.version(file)) for file in files_in(self.inputs())]


def outdated(derivations: Iterable[Derivation]) -> dict[str, Derivation]:
    """By name. Each derivation must come after those that it needs."""
    return _with_dependents(derivations, lambda derivation: not derivation.matches_its_stamp())


def superseded(derivations: Iterable[Derivation]) -> list[Derivation]:
    """Those that are surely from other numbers. New settings or code may well give the same."""
    return list(_with_dependents(derivations, Derivation.had_other_inputs).values())


def _with_dependents(
    derivations: Iterable[Derivation], is_wanted: Callable[[Derivation], bool]
) -> dict[str, Derivation]:
    found: dict[str, Derivation] = {}
    for derivation in derivations:
        if found.keys() & derivation.upstream or is_wanted(derivation):
            found[derivation.name] = derivation
    return found


def take_back(name: str, kept: Sequence[Path]) -> list[Path]:
    """Delete what a derivation once made, unless it was edited since. Gives the files."""
    if (stamp := _read_stamp(name)) is None:
        return []
    files = [Path(file) for file in stamp.outputs if Path(file) not in kept]
    ours = [f for f in files if digests.of_file_if_readable(f) == stamp.outputs[str(f)]]
    _stamp_file(name).unlink()
    return remove(ours)


def remove(paths: Iterable[Path]) -> list[Path]:
    """Gives those that were there."""
    removed = [path for path in paths if path.exists()]
    for path in removed:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    return removed


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        found = sorted(path.rglob("*")) if path.is_dir() else [path]
        # Snakemake dates a folder by a file that it puts there.
        yield from (f for f in found if f.is_file() and f.name != ".snakemake_timestamp")


def _name(file: Path) -> str:
    """JSON cannot hold a name that is not UTF-8."""
    return os.fsencode(file).decode(errors="replace")


def _stamp_file(name: str) -> Path:
    return STAMPS / f"{name}.json"


def _read_stamp(name: str) -> _Stamp | None:
    try:
        return store.read(_stamp_file(name), _Stamp)
    except (FileNotFoundError, store.DamagedFileError):
        return None


def _contents(paths: Iterable[Path]) -> dict[str, str | None]:
    return {_name(file): digests.of_file_if_readable(file) for file in files_in(paths)}


@cache
def _code_digest() -> str:
    sources = sorted(p for p in Path(scalestudy.__file__).parent.rglob("*") if p.suffix in _CODE)
    return digests.of_data([*map(digests.of_file, sources), *map(version, _LIBRARIES)])
