"""Which commits the names of revisions stand for, throughout one invocation."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from scalestudy import store
from scalestudy.config.models import Config
from scalestudy.execution.systems import Site
from scalestudy.model import layout
from scalestudy.model.errors import InputError
from scalestudy.model.quantities import some_of
from scalestudy.plan import revisions
from scalestudy.store import git
from scalestudy.store.records import Repository, System


def with_commits(
    config: Config, site: Site, earlier: Sequence[Repository]
) -> tuple[Site, list[str]]:
    """And what to say of them. `earlier` is what a budget's first round has found."""
    found, warnings = [], list[str]()
    for path, names in revisions.wanted(config).items():
        where = next(iter(names.values()))
        stored = revisions.recall(path, list(names), site.system.repositories)
        repository = revisions.recall(path, list(names), earlier)
        if stored and not site.slurm_is_reachable:  # a clone here says nothing of what was measured
            repository = stored
            warnings += [] if site.system.is_packed else _about_moves(stored, names)
        try:
            found.append(repository or revisions.resolve(path, names))
        except revisions.NoRepositoryError as error:
            if stored is None:
                raise
            found.append(stored)
            warnings.append(f"warning: {error}. Its revisions are taken to be as last measured")
        if site.can_measure:
            warnings += (f"warning: {where}: {text}" for text in _about_edits(found[-1]))
    if not (found or site.system.repositories):
        return site, []
    return Site(replace(site.system, repositories=found), site.can_measure), warnings


def _about_moves(stored: Repository, names: dict[str, str]) -> list[str]:
    try:
        now = {own.name: own.commit for own in revisions.resolve(stored.path, names).revisions}
    except InputError:
        return []
    return [
        f'warning: "{own.name}" is taken to be {own.commit[:7]}, as last measured, since the '
        f"cluster cannot be reached; in {stored.path} it is now {now[own.name][:7]}"
        for own in stored.revisions
        if now.get(own.name, own.commit) != own.commit
    ]


def _about_edits(repository: Repository) -> Iterator[str]:
    with suppress(revisions.NoRepositoryError):
        top = revisions.locate("", repository.path)
        head = git.ask(top, "rev-parse", "--verify", "HEAD")
        if names := [own.name for own in repository.revisions if own.commit == head]:
            options = ("--porcelain", "-z", "--untracked-files=no", "--no-renames")
            entries = (git.ask(top, "status", *options) or "").split("\0")
            ours = (Path.cwd() / layout.DEFAULT_CONFIG).resolve()
            if files := [own[3:] for own in entries if own and top / own[3:] != ours]:
                yield (
                    f'"{names[0]}" is measured as it was committed, without your uncommitted '
                    f"changes to {some_of(files, 3)}"
                )


def to_store(system: System) -> System:
    """With the revisions that other configs of this folder have measured there."""
    kept = []
    with suppress(FileNotFoundError, store.DamagedFileError):
        before = store.read(layout.SYSTEM, System)
        for own in before.repositories if before.cluster == system.cluster else []:
            names = [revision.name for revision in own.revisions]
            kept += [] if revisions.recall(own.path, names, system.repositories) else [own]
    return replace(system, repositories=[*system.repositories, *kept])
