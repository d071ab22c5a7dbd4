"""What a failed run has left to look at: the script that failed, and the end of its log.

All of it is in the run's own folder, so a pack or a copy of the results has it too.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scalestudy import store
from scalestudy.store.records import BUILD_FAILED, PORT_MARK, Spec

_TAIL_BYTES, _MOST_LINES, _LONGEST_LINE = 1 << 16, 30, 400
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class LogEnd:
    path: Path
    lines: list[str]
    is_whole: bool


@dataclass(frozen=True)
class Evidence:
    key: str  # of the config: command, setup or build
    script: str | None  # with its placeholders filled in
    log: LogEnd | None


def evidence(run_id: str, cause: str) -> Evidence:
    """A record names the part that failed only in its cause."""
    run = store.RunFolder(run_id)
    if cause.startswith(BUILD_FAILED):
        script = run.build_script.read_text("utf-8") if run.build_script.exists() else None
        return Evidence("build", script, end_of(run.build_log))
    try:
        spec = store.read(run.spec, Spec)
    except (FileNotFoundError, store.DamagedFileError):
        return Evidence("command", None, end_of(run.rank_log(0)))
    if cause.startswith("setup "):
        return Evidence("setup", spec.setup, end_of(run.setup_log))
    command = spec.command.replace(PORT_MARK, "{port}")
    return Evidence("command", command, _telling_log(run, spec, cause))


def _telling_log(run: store.RunFolder, spec: Spec, cause: str) -> LogEnd | None:
    """The one that the cause names or quotes, or else the first that has anything in it."""
    if named := re.search(r"\brank (\d+) (exited|was killed)", cause.partition(": ")[0]):
        return end_of(run.rank_log(int(named[1])))
    if cause.startswith("the launcher "):
        return end_of(run.launcher_log)
    paths = [*map(run.rank_log, range(spec.rank_count)), run.generator_log, run.launcher_log]
    first, quoted = None, cause.rpartition(": ")[2]
    for log in filter(None, map(end_of, paths)):
        if any(quoted in line for line in log.lines):
            return log
        # Of a program that ran, its own silence says more than its launcher's remarks.
        is_of_a_rank = log.path not in paths[-2:]
        if first is None or (log.lines and not first.lines and is_of_a_rank):
            first = log
    return first


def end_of(path: Path) -> LogEnd | None:
    """As a terminal would have left it: without colours, and a progress bar as its last state."""
    try:
        tail, is_whole = _tail(path)
    except OSError:
        return None
    text = _COLOUR.sub("", tail.decode(errors="replace"))
    lines = [line.rstrip().rpartition("\r")[2] for line in text.rstrip().split("\n")]
    if not is_whole and len(lines) > 1:
        del lines[0]  # the reading began within it
    shown = [_CONTROL.sub("\ufffd", _shortened(line)) for line in lines[-_MOST_LINES:]]
    return LogEnd(path, shown if any(shown) else [], is_whole and len(lines) <= _MOST_LINES)


def _shortened(line: str) -> str:
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]} […] {line[-half:]}"


def _tail(path: Path) -> tuple[bytes, bool]:
    with path.open("rb") as file:
        start = file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return file.read(), start == 0


def keep_failed_build(run: store.RunFolder, build_id: str) -> None:
    """The next build overwrites its files, and a pack has none of them."""
    build = store.BuildFolder(build_id)
    with suppress(FileNotFoundError, store.DamagedFileError):
        store.write_bytes(run.build_log, _tail(build.log)[0])
        store.write_bytes(run.build_script, store.read(build.spec, Spec).command.encode())
