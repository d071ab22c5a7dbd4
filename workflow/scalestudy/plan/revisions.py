"""From the names of revisions to commits, in the order of history."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from scalestudy.config.models import Config
from scalestudy.config.revisions import revision_names
from scalestudy.model.errors import InputError, closest
from scalestudy.model.outline import REVISION, Revision
from scalestudy.store import git
from scalestudy.store.records import Repository

# Where git looks for a name. It takes the first that it finds, and at most warns of the others.
_PLACES = ("refs/{}", "refs/tags/{}", "refs/heads/{}", "refs/remotes/{}", "refs/remotes/{}/HEAD")
_SUFFIX = re.compile(r"[~^].*|@\{.*")
_HASH = re.compile(r"[0-9a-fA-F]{4,64}")


class NoRepositoryError(InputError):
    pass


def wanted(config: Config) -> dict[str, dict[str, str]]:
    """By repository, the names of its revisions, each with the first study that lists it."""
    found: dict[str, dict[str, str]] = {}
    for study_name, study in config.studies.items():
        for name in revision_names(study):
            found.setdefault(study.repository or "", {}).setdefault(name, f"studies.{study_name}")
    return found


def recall(path: str, names: Sequence[str], known: Sequence[Repository]) -> Repository | None:
    for repository in (own for own in known if own.path == path):
        revisions = [revision for revision in repository.revisions if revision.name in names]
        if len(revisions) == len(names):
            return Repository(path=path, revisions=revisions)
    return None


def resolve(path: str, names: dict[str, str]) -> Repository:
    """`names` as in `wanted`."""
    where = f"{next(iter(names.values()))}.repository"
    folder = locate(where, path)
    try:
        refs = git.call(folder, "for-each-ref", "--format=%(refname)").split("\n")
        commits = {}
        for name, study in names.items():
            try:
                commits[name] = _commit_of(name, folder, refs)
            except InputError as error:
                raise InputError(f"{study}.parameters.{REVISION}: {error}") from None
        described = _in_order(list(dict.fromkeys(commits.values())), folder)
    except git.GitError as error:
        raise InputError(f'{where}: git cannot read "{path}": {error}') from None
    revisions = [
        Revision(name=name, commit=commit, subject=subject, parents=tuple(parents.split()))
        for commit, (parents, subject) in described.items()
        for name in names
        if commits[name] == commit
    ]
    return Repository(path=path, revisions=revisions)


def locate(where: str, path: str) -> Path:
    """The top of its working tree, or its git folder if it is bare."""
    folder = Path(path).expanduser().resolve()
    if not git.is_installed():
        raise NoRepositoryError(f"{where}: needs git, which is not on PATH; install or load it")
    if not folder.is_dir():
        raise NoRepositoryError(
            f'{where}: there is no folder "{path}"; paths start at the study folder'
        )
    try:
        git_folder = Path(git.call(folder, "rev-parse", "--absolute-git-dir"))
    except git.GitError as error:
        if "not a git repository" not in str(error):
            raise NoRepositoryError(f'{where}: git cannot read "{path}": {error}') from None
        raise NoRepositoryError(
            f'{where}: "{path}" is not a git repository; name the folder that you cloned'
        ) from None
    top = Path(git.ask(folder, "rev-parse", "--show-toplevel") or git_folder).resolve()
    # Any other folder is more likely a clone that is missing, or a copy without its history.
    if folder != top and not Path.cwd().resolve().is_relative_to(folder):
        raise NoRepositoryError(
            f'{where}: "{path}" is not a git repository, and only lies inside the one at {top}; '
            f"if you mean that one, name it, and write {{checkout}}/{folder.relative_to(top)} "
            "for this folder"
        )
    return top


def _commit_of(name: str, folder: Path, refs: list[str]) -> str:
    start = _SUFFIX.sub("", name)
    meanings = [ref for place in _PLACES if (ref := place.format(start)) in refs]
    if _HASH.fullmatch(start):
        meanings += git.call(folder, "rev-parse", f"--disambiguate={start.lower()}").split()
    commit, *others = _commits([name, *meanings], folder)
    found = {meaning: own for meaning, own in zip(meanings, others, strict=True) if own}
    if start != "HEAD" and len(set(found.values())) > 1:
        raise InputError(
            f'"{name}" is ambiguous: {" and ".join(found)} are different commits; write the one '
            "that you mean in full"
        )
    if commit is None:
        raise InputError(_about_an_unknown(name, start, folder, refs, is_known=bool(found)))
    return commit


def _commits(names: list[str], folder: Path) -> list[str | None]:
    """The names go in as data, so none can be an option."""
    given = "".join(f"{name}^{{commit}}\n" for name in names)
    lines = git.call(folder, "cat-file", "--batch-check=%(objectname)", given=given).split("\n")
    return [line if _HASH.fullmatch(line) else None for line in lines]


def _about_an_unknown(
    name: str, start: str, folder: Path, refs: list[str], *, is_known: bool
) -> str:
    text = f'"{name}" is no branch, tag or commit of the repository'
    short = ["HEAD", *(ref.split("/", 2)[-1] for ref in refs if ref)]
    remote = [own for own in short if own.partition("/")[2] == start]
    near = None if is_known else next(iter(remote), None) or closest(start, short)
    if near and near != start:
        return f'{text}; did you mean "{name.replace(start, near, 1)}"?'
    if git.ask(folder, "rev-parse", "--is-shallow-repository") == "true":
        return f"{text}, which is a shallow clone; `git fetch --unshallow` gets the rest"
    if is_known or start == "HEAD":
        return f"{text}, whose history does not reach that far"
    return f"{text}; if it is new, fetch it first"


def _in_order(commits: list[str], folder: Path) -> dict[str, tuple[str, str]]:
    """With their parents and subjects. Ancestors come first, and else older before newer."""
    given = "".join(f"{commit}\n" for commit in commits)
    form = ("--no-walk", "--format=>%H:%P:%s", "--encoding=UTF-8", "--stdin")
    listed = os.fsencode(git.call(folder, "rev-list", *form, given=given)).decode(errors="replace")
    found = {m[1]: (m[2], m[3]) for m in re.finditer(r"^>(\w+):([\w ]*):(.*)$", listed, re.M)}
    # What they all descend from need not be walked.
    base = git.ask(folder, "merge-base", "--octopus", *commits)
    given += f"^{base}\n" if base else ""
    walked = git.call(folder, "rev-list", "--date-order", "--reverse", "--stdin", given=given)
    return {own: found[own] for own in [base or "", *walked.split()] if own in found}
