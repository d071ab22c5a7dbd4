"""`python -m scalestudy.measure.build ID`: make one variant of a study's program.

A build that fails is work done: it leaves its cause, and only its own runs fail with it.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from scalestudy import store
from scalestudy.measure import private_folder, processes, reservations
from scalestudy.measure.environment import adopt_settings
from scalestudy.measure.failure import RunFailedError, last_lines
from scalestudy.model import digests
from scalestudy.model.errors import InputError
from scalestudy.model.quantities import some_of
from scalestudy.model.values import as_text
from scalestudy.store.build_sources import build_sources, object_files
from scalestudy.store.records import BUILD_FAILED, Spec
from scalestudy.store.sources import digest_of_contents, source_files

_SHOWN_LINES = 15
_COMPILER_ERROR = re.compile(r"\berror\b.*:|undefined reference", re.I)
_OF_THE_BUILDER = re.compile(
    r"g?make(\[\d+\])?: (\*\*\* \[|(Enter|Leav)ing directory)|collect2|ninja: build stopped"
)


def build(build_id: str) -> None:
    home = Path.cwd()
    folder = store.BuildFolder(build_id, home)
    spec = store.read(folder.spec, Spec)
    with ExitStack() as held:
        held.enter_context(reservations.wait_for_builds(home))  # they may share a source tree
        if spec.cluster is None:
            held.enter_context(reservations.wait_for_machine())
        folder.failure.unlink(missing_ok=True)
        shutil.rmtree(folder.path, ignore_errors=True)
        folder.path.mkdir(parents=True)
        folder.log.write_bytes(b"")
        processes.adopt_orphans()
        try:
            _from_steady_sources(spec, folder, home)
            folder.done.touch()
        except (RunFailedError, InputError) as failure:
            log = store.BuildFolder(build_id).log
            folder.failure.write_text(f"{BUILD_FAILED}: {failure} (see {log})")
            lines = folder.log.read_text(errors="replace").splitlines()[-_SHOWN_LINES:]
            print(f"{build_id} failed: {failure}", *lines, sep="\n  ", file=sys.stderr)
        finally:
            processes.end_descendants()


def _from_steady_sources(spec: Spec, folder: store.BuildFolder, home: Path) -> None:
    """They count in the runs' ids, so one that the build writes would measure them again."""
    before, variables = _sources(spec), dict(os.environ)
    if [digest_of_contents(own) for own in before] != [spec.sources_digest, spec.built_from]:
        raise RunFailedError("its sources changed after it was planned")
    sources = {*before[0], *before[1]}
    objects = {file: digests.version(file) for file in object_files(sources) if spec.variant}
    try:
        _run(spec, folder, home)
    finally:
        os.chdir(home)
        os.environ.clear()
        os.environ.update(variables)
    changed = {
        str(file)
        for then, now in zip(before, _sources(spec), strict=True)
        for file, _ in then.items() ^ now.items()
    }
    if changed:
        raise RunFailedError(
            f"it changed its own sources ({some_of(sorted(changed), 3)}); have it write only into "
            "{build_dir}, or list just the files that you edit under sources"
        )
    _check_objects(objects, sources, folder)


def _check_objects(
    objects: dict[Path, object], sources: set[Path], folder: store.BuildFolder
) -> None:
    """To make, an object file is up to date whatever options it was compiled with."""
    log = folder.log.read_text(errors="replace")
    compiled = {file.stem for file in sources if file.name in log}
    compiled |= {file.name.partition(".")[0] for file in folder.path.rglob("*.o")}
    for file, version in sorted(objects.items(), key=str):
        if digests.version(file) == version and file.name.partition(".")[0] not in compiled:
            raise RunFailedError(
                f"it may have taken {os.path.relpath(file)} from an earlier build with other "
                "options; remove that and keep object files in {build_dir}, or use make -B"
            )


def _sources(spec: Spec) -> list[dict[Path, str]]:
    listed = source_files(spec.sources)
    named = build_sources(spec.command, listed)
    return [{file: digests.of_file(file) for file in files} for files in (listed, named)]


def _run(spec: Spec, folder: store.BuildFolder, home: Path) -> None:
    work = store.RunFolder(spec.run_id, home).work
    if spec.is_private and spec.setup:  # which finds what it would in a run
        private_folder.enter(spec, home)
    adopt_settings(spec, spec.env, folder.log, home, limit_s=None)
    if Path.cwd().is_relative_to(work.resolve()):
        os.chdir(home)
    with folder.log.open("ab") as log:
        command = [*processes.BASH, spec.command]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    shutil.rmtree(work, ignore_errors=True)
    if done.returncode:
        cause = _first_error(folder.log) or f"exit status {done.returncode}"
        for name in spec.variant:
            if " " in (text := as_text(spec.parameters[name])) and f" '{text}'" in spec.command:
                cause += f"; {{{name}}} was one word, and `X={{{name}}}; cc $X` would split it"
        raise RunFailedError(cause)


def _first_error(log: Path) -> str:
    lines = [line for line in last_lines(log) if not _OF_THE_BUILDER.match(line)]
    return next(filter(_COMPILER_ERROR.search, lines), lines[-1] if lines else "")[:300]


if __name__ == "__main__":
    build(sys.argv[1])
