"""Our own copies of revisions, in results/checkouts.

Each is a repository with that one commit, so it needs nothing of the user's afterwards, and a
build that calls git in it never reaches a repository that the study folder lies in.
"""

import posixpath
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scalestudy import store
from scalestudy.model import layout
from scalestudy.model.errors import InputError
from scalestudy.model.outline import REVISION
from scalestudy.plan import revisions
from scalestudy.plan.runs import Job
from scalestudy.store import git

_SUBMODULE_MODE = "160000"
# Only from version 2 on may any commit be asked for. Git distrusts a submodule with a local path.
_FETCHING = {"protocol.version": "2", "protocol.file.allow": "always"}
# Git refuses to read the repository of a submodule whose folder has since been removed.
_ANY_TREE = "--work-tree=."


@dataclass(frozen=True)
class _Origin:
    """Where a repository's commits may be had."""

    clones: list[Path]  # the user's, with or without a working tree
    urls: list[str]


def make_for(jobs: Iterable[Job]) -> None:
    """Under the study folder's lock, so nobody else makes one meanwhile."""
    for left in layout.CHECKOUTS.glob(".*"):  # by an invocation that was killed
        shutil.rmtree(left, ignore_errors=True)
    for name, job in {job.spec.checkout: job for job in jobs if job.spec.checkout}.items():
        folder = layout.CHECKOUTS / name
        if job.build and not store.is_built(job.build):  # a build starts from clean sources
            store.BuildFolder(job.build.run_id).done.unlink(missing_ok=True)
            make(folder, job)
        elif not (job.build or _is_intact(folder, _commit_of(job))):
            make(folder, job)


def _commit_of(job: Job) -> str:
    return str(job.spec.parameters[REVISION])


def _is_intact(folder: Path, commit: str) -> bool:
    """An edit would be measured under the commit's name."""
    if not (folder / ".git").is_dir() or git.ask(folder, "rev-parse", "HEAD") != commit:
        return False
    changes = ("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked")
    return git.ask(folder, *changes) == ""


def make(folder: Path, job: Job) -> None:
    """It is there whole or not at all."""
    assert job.source
    where, commit = job.source.where, _commit_of(job)
    clone = revisions.locate(f"{where}.repository", job.source.repository)
    remote = git.ask(clone, "config", "--get", "remote.origin.url")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        partial = Path(scratch, "new").absolute()
        try:
            _check_out(partial, commit, _Origin([clone], [remote] if remote else []), is_top=True)
        except InputError as error:
            text = f'{where}: the revision "{job.source.name}" cannot be checked out: {error}'
            if git.ask(clone, "config", "--get-regexp", r"^remote\..*\.promisor$"):
                text += ". A partial clone lacks the files of most revisions; use a full one"
            raise InputError(text) from None
        with suppress(FileNotFoundError):
            folder.rename(Path(scratch, "old"))
        partial.rename(folder)


def _check_out(folder: Path, commit: str, origin: _Origin, *, is_top: bool = False) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    form = ["--object-format=sha256"] if len(commit) == 64 else []
    git.call(folder, "init", "--quiet", "--template=", *form)
    source = _fetch(folder, commit, [*map(str, origin.clones), *([] if is_top else origin.urls)])
    # Git LFS takes its files from there.
    url = Path(source).as_uri() if Path(source).is_absolute() else source
    git.call(folder, "config", "remote.origin.url", url)
    git.call(folder, "checkout", "--quiet", "--no-recurse-submodules", "--detach", commit)
    for path, own_commit, name in _submodules(folder):
        own = _origin_of(name, path, folder, origin)
        try:
            _check_out(folder / path, own_commit, own)
        except git.GitError as error:
            raise InputError(
                f"the commit {own_commit[:12]} of its submodule {path} cannot be had ({error}); "
                "fetch it in your clone, with `git submodule update --init --recursive` at that "
                "revision"
            ) from None


def _fetch(folder: Path, commit: str, sources: list[str]) -> str:
    """Gives the first source that has it."""
    fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
    failure = git.GitError("it has no URL")
    for source in sources:
        alone = ["--depth=1", "--", source, commit]
        ways = [alone, ["--", source, "+refs/heads/*:refs/all/*"]]  # not every server gives one
        if Path(source).is_absolute():
            ways = [[f"--upload-pack=git {_ANY_TREE} upload-pack", *alone]]
        for words in ways:
            try:
                git.call(folder, *fetch, *words, settings=_FETCHING)
                if git.ask(folder, "cat-file", "-e", commit) is not None:
                    return source
            except git.GitError as error:
                failure = git.GitError(f"{source}: {error}")
    raise failure


def _submodules(folder: Path) -> Iterator[tuple[str, str, str]]:
    """The path, commit and name of each that `git clone --recursive` would check out."""
    listed = git.ask(folder, "config", "--file=.gitmodules", "-z", "--get-regexp", r"\.path$")
    pairs = (entry.partition("\n") for entry in (listed or "").split("\0") if entry)
    names = {
        posixpath.normpath(path): key.removeprefix("submodule.").removesuffix(".path")
        for key, _, path in pairs
    }
    for entry in git.call(folder, "ls-files", "--stage", "-z").split("\0") if names else []:
        about, _, path = entry.partition("\t")
        is_listed = about.startswith(_SUBMODULE_MODE) and path in names
        if is_listed and _setting(folder, names[path], "update") != "none":
            yield path, about.split()[1], names[path]


def _setting(folder: Path, name: str, key: str) -> str | None:
    return git.ask(folder, "config", "--file=.gitmodules", "--get", f"submodule.{name}.{key}")


def _origin_of(name: str, path: str, folder: Path, parent: _Origin) -> _Origin:
    """What the user has fetched comes first, so that no network is needed."""
    clones, urls = list[Path](), list[str]()
    for clone in parent.clones:
        clones += [clone / path] if (clone / path / ".git").exists() else []
        for option in ("--git-dir", "--git-common-dir"):  # they differ in a linked worktree
            kept = clone / (git.ask(clone, _ANY_TREE, "rev-parse", option) or "") / "modules" / name
            clones += [kept] if kept.is_dir() else []
        urls += filter(
            None, [git.ask(clone, _ANY_TREE, "config", "--get", f"submodule.{name}.url")]
        )
    url = _setting(folder, name, "url") or ""
    if url.startswith(("./", "../")):
        urls += [_relative_to(base, url) for base in (*parent.urls, *map(str, parent.clones))]
    elif url:
        urls.append(url)
    local = [Path(url) for url in urls if Path(url).is_absolute() and Path(url).is_dir()]
    return _Origin(list(dict.fromkeys([*clones, *local])), list(dict.fromkeys(urls)))


def _relative_to(base: str, url: str) -> str:
    base, separator = base.rstrip("/").removesuffix("/.").removesuffix("/.git"), "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            cut = max(base.rfind("/"), base.rfind(":"), 0)  # as in git@host:project
            base, separator = base[:cut], base[cut : cut + 1]
    return f"{base}{separator}{url}"
