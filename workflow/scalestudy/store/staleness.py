"""A run is stale when what it measured has changed since. It still counts, and says so."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scalestudy import store
from scalestudy.model import digests
from scalestudy.model.layout import BUILDS, CHECKOUTS
from scalestudy.model.outline import Outline
from scalestudy.store.records import Record
from scalestudy.store.states import RunState, read_run

_OF_THE_MACHINE = ("/usr/", "/bin/", "/sbin/", "/lib/", "/etc/")


def what_changed(study: Outline, state: RunState) -> list[str]:
    """Not empty if the run is stale."""
    record, run = state.record, state.run
    if record is None or run.shape is None or state.status != "ok":
        return []
    changed = [name for name, now in run.software.items() if record.versions.get(name, now) != now]
    # A program that is not here is unknown, not changed.
    changed += [
        program
        for program, then in record.programs.items()
        if not _is_of_a_commit(study, program)
        and _digest_now(study, record, program) not in (then, None)
    ]
    return changed if state.shape == run.shape else [*changed, "placement"]


def stale_runs(study: Outline) -> dict[str, list[str]]:
    """What has changed, by the id of each stale run that gave a value."""
    states = (read_run(run, study.metric) for run in study.runs if not run.is_profiled)
    return {state.run.run_id: names for state in states if (names := what_changed(study, state))}


def programs_of(study: Outline) -> Iterator[Path]:
    """The files that `what_changed` looks at."""
    for run in study.runs if study.packed_programs is None else []:
        with suppress(FileNotFoundError, store.DamagedFileError):
            record = store.read(store.RunFolder(run.run_id).record, Record)
            names = (name for name in record.programs if not _is_of_a_commit(study, name))
            yield from (Path(name) for name in names if _is_here(study, record, name))


def _is_of_a_commit(study: Outline, program: str) -> bool:
    """The commit is in the run's id, and a second build of it seldom has the same bytes."""
    return bool(study.revisions) and any(map(Path(program).is_relative_to, (BUILDS, CHECKOUTS)))


def _digest_now(study: Outline, record: Record, program: str) -> str | None:
    if study.packed_programs is not None:
        return study.packed_programs.get(program)
    return digests.of_file_if_readable(Path(program)) if _is_here(study, record, program) else None


def _is_here(study: Outline, record: Record, program: str) -> bool:
    """A laptop's /usr/bin/python is not a changed copy of the cluster's."""
    ran_here = any(rank.host == os.uname().nodename for rank in record.ranks)
    return ran_here or study.is_on_its_cluster or not program.startswith(_OF_THE_MACHINE)
