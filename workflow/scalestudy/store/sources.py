"""The fingerprint of the files under a study's `sources`."""

import glob
from collections.abc import Iterable
from pathlib import Path

from scalestudy.model import digests
from scalestudy.model.errors import InputError
from scalestudy.model.layout import DEFAULT_CONFIG, RESULTS


def digest_of_sources(patterns: Iterable[str]) -> str | None:
    """Of the contents and the names within the study folder, so that the folder can move."""
    files = source_files(patterns)
    named = sorted((p.name if p.is_absolute() else p.as_posix(), digests.of_file(p)) for p in files)
    return digests.of_data(named) if named else None


def source_files(patterns: Iterable[str]) -> set[Path]:
    ours = [RESULTS.resolve(), DEFAULT_CONFIG.resolve()]
    files: set[Path] = set()
    for pattern in patterns:
        literal = Path(pattern).exists()
        found = [pattern] if literal else glob.glob(pattern, recursive=True)  # noqa: PTH207
        matched = {file for path in map(Path, found) for file in _files_of(path, ours)}
        if not matched:
            raise InputError(f'no file matches "{pattern}"; paths start at the study folder')
        files |= matched
    return files


def _files_of(path: Path, ours: list[Path]) -> list[Path]:
    """Without what a run or a tool writes by itself, which would measure again every time."""
    if "__pycache__" in path.parts or any(map(path.resolve().is_relative_to, ours)):
        return []
    if path.is_file():
        return [path]
    if not path.is_dir():
        return []
    visible = [child for child in path.iterdir() if not child.name.startswith(".")]
    return [file for child in visible for file in _files_of(child, ours)]
