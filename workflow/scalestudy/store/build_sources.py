"""The source files of a build, as far as its command shows them."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from scalestudy.model.errors import InputError
from scalestudy.model.layout import CHECKOUTS, DEFAULT_CONFIG, RESULTS
from scalestudy.model.shell_words import SimpleCommand, simple_commands

_MOST_FILES = 100_000  # looked at
_RECIPE = r"(gnu)?makefile.*|make\.\w+|cmakelists\.txt|meson\.build|sconstruct|.*\.(mk|cmake|am|ac)"
_CODE = re.compile(
    rf"({_RECIPE}|configure|cargo\.toml|.*\.([ch](c|h|pp|xx|\+\+)?|cppm|cuh?|hip|cl|inc|inl|def"
    r"|[it](pp|xx)|f(77|90|95|03|08|18|or|pp|ypp)?|s|rs|go|java|pyx))(\.in)?",
    re.I,
)
_OUTSIDE = re.compile(r"(?:((?:\.\./)+)|[)}]/)(\w[\w./+-]*)")
_SCRIPT_SUFFIXES = (".sh", ".bash")
_PRODUCTS = (".o", ".mod", ".smod", ".a", ".so", ".d", ".log", ".out")
_READS_ITS_FOLDER = re.compile(r"g?make|ninja|scons|meson|cargo|configure")
_FOLDER_OPTION = re.compile(r"^(-[CSI]|--directory=)")
_INCLUDE = re.compile(rb"""^[ \t]*#?[ \t]*include[ \t]*["']([^"'\n]+)["']""", re.I | re.M)
_OF_THE_MACHINE = ("/usr/", "/bin/", "/sbin/", "/lib", "/etc/", "/dev/", "/proc/", "/sys/")


def build_sources(script: str, listed: Iterable[Path]) -> set[Path]:
    """From the study folder. Of a folder in which `sources` has `listed` code, no more counts."""
    home = Path.cwd()
    code = (_plain(home / file) for file in listed if _CODE.fullmatch(file.name))
    chosen = {folder for file in code for folder in file.parents}
    commands = list(_commands(script, home, set()))
    outputs = {_plain(c.folder / name) for c in commands for name in _outputs(c)}
    files: set[Path] = set()
    waiting, seen = {path for command in commands for path in _named(command, home)}, set(outputs)
    while waiting := waiting - seen:
        seen.add(path := waiting.pop())
        if _is_a_result(path, home) or f"{path}/".startswith(_OF_THE_MACHINE):
            continue
        known = set(files)
        if os.path.isdir(path) and path not in chosen:  # noqa: PTH112
            for file in _files_in(path, home, _CODE):
                _add_with_includes(file, files)
        elif os.path.isfile(path) and not _is_a_product(path):  # noqa: PTH113
            _add_with_includes(path, files)
        waiting.update(own for file in filter(is_recipe, files - known) for own in _beside(file))
    return {p.relative_to(home) if p.is_relative_to(home) else p for p in files - outputs}


def object_files(sources: set[Path]) -> set[Path]:
    """Those that are named after one of the sources, and lie where its recipes do."""
    home, stems = Path.cwd(), {file.stem for file in sources}
    folders = {home / file.parent for file in sources if is_recipe(file)}
    found = (file for folder in folders for file in _files_in(folder, home, re.compile(r".*\.o")))
    return {file for file in found if file.name.partition(".")[0] in stems}


def _is_a_product(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix in _PRODUCTS or file.read(4) == b"\x7fELF"


def _beside(recipe: Path) -> Iterator[Path]:
    """What it names outside its own folder, as in -I../include or $(TOP)/include."""
    for ups, name in _OUTSIDE.findall(recipe.read_text(errors="replace")):
        path = _plain(recipe.parent / (ups or "..") / name)
        is_code = os.path.isdir(path) or _CODE.fullmatch(path.name)  # noqa: PTH112
        # Where a variable stands for a folder, only one in the study folder is guessed at.
        if is_code and not recipe.is_relative_to(path) and (ups or path.is_relative_to(Path.cwd())):
            yield path


def is_recipe(file: Path) -> bool:
    """It says how to build, and so may read variables."""
    return file.suffix in _SCRIPT_SUFFIXES or bool(re.fullmatch(_RECIPE, file.name, re.I))


def _commands(script: str, folder: Path, followed: set[Path]) -> Iterator[SimpleCommand]:
    """With those of the scripts that it starts."""
    for command in (own for own in simple_commands(script, folder) if own.call):
        _enter_checkout(command)
        yield command
        for path in (_plain(command.folder / word) for word in command.call[:2]):
            if _is_checked_out(path):  # not yet there when the build is planned
                continue
            if path.suffix in _SCRIPT_SUFFIXES and path not in followed and os.path.isfile(path):  # noqa: PTH113
                followed.add(path)
                yield from _commands(path.read_text(errors="replace"), command.folder, followed)


def _enter_checkout(command: SimpleCommand) -> None:
    """In `make -C {checkout} src`, src is not the study folder's."""
    for before, word in pairwise(command.call):
        if before in ("-C", "--directory") or word.startswith(("-C", "--directory=")):
            folder = _plain(command.folder / _FOLDER_OPTION.sub("", word))
            if _is_checked_out(folder) and Path(command.call[0]).name != "cmake":
                command.folder = folder


def _is_checked_out(path: Path) -> bool:
    return path.is_relative_to(Path.cwd() / CHECKOUTS)


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _is_a_result(path: Path, home: Path) -> bool:
    return path.is_relative_to(home / RESULTS) or path == home / DEFAULT_CONFIG


def _outputs(command: SimpleCommand) -> list[str]:
    return [*command.writes, *(v for name, v in pairwise(command.words) if name in ("-o", "-B"))]


def _named(command: SimpleCommand, home: Path) -> Iterator[Path]:
    program, *arguments = command.call
    if program in ("cd", "pushd", "echo", "mkdir", "rm", "export", "module"):
        return
    moves = any(word.startswith(("-C", "--directory")) for word in arguments)
    if _READS_ITS_FOLDER.fullmatch(Path(program).name) and not moves:
        yield _plain(command.folder / Path(program).parent if "/" in program else command.folder)
    for before, word in pairwise(["", *command.words, *command.reads]):
        name = _FOLDER_OPTION.sub("", word)
        if not name.strip("/*"):  # arithmetic
            continue
        # Beyond the study folder, headers are a library's, and a program is a compiler.
        is_borrowed = "-I" in (before, word[:2]) or before == "-L" or "=" in name or word == program
        name = name.rpartition("=")[2]
        found = glob.glob(name, root_dir=command.folder) if "*" in name else [name]  # noqa: PTH207
        for path in (_plain(command.folder / own) for own in found if own):
            if path.is_relative_to(home) or not is_borrowed:
                yield path
                # What a recipe compiles cannot be told, and most often lies beside it.
                if is_recipe(path) and program not in (".", "source") and os.path.isfile(path):  # noqa: PTH113
                    yield path.parent


def _files_in(folder: Path, home: Path, wanted: re.Pattern[str]) -> Iterator[Path]:
    seen, visited = 0, set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        if (seen := seen + len(names)) > _MOST_FILES:
            raise InputError(
                f"{folder} has over {_MOST_FILES:,} files; list the build's own under sources"
            )
        here = Path(parent)
        folders[:] = [
            name
            for name in sorted(folders)
            if not (name.startswith(".") or _is_a_result(here / name, home))
            and not any((here / name / mark).exists() for mark in ("CMakeCache.txt", "pyvenv.cfg"))
        ]
        code = (here / name for name in names if wanted.fullmatch(name) and name[0] != ".")
        yield from filter(Path.is_file, code)


def _add_with_includes(file: Path, files: set[Path]) -> None:
    if file in files:
        return
    files.add(file)
    for name in _INCLUDE.findall(file.read_bytes()) if _CODE.fullmatch(file.name) else ():
        if os.path.isfile(included := _plain(file.parent / os.fsdecode(name))):  # noqa: PTH113
            _add_with_includes(included, files)
