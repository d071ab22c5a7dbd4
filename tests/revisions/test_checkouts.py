"""Our copies of revisions, the builds in them, and the user's repository meanwhile."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import LAPTOP, TAKES_TURNS, make_tables
from repository import Repository, of_revisions
from scalestudy import store
from scalestudy.config.loading import load_config
from scalestudy.execution import checkouts
from scalestudy.model.errors import InputError
from scalestudy.plan.planner import make_plan
from scalestudy.store.staleness import stale_runs


@pytest.fixture
def code(folder):
    return Repository("../code")


def checked_out(folder, *names, **keys):
    folder.configure(s=of_revisions(*names, **keys))
    plan = make_plan(load_config(), LAPTOP)
    checkouts.make_for(plan.jobs.values())
    return plan


def checkout(folder, name="main", **keys):
    (job,) = checked_out(folder, name, **keys).jobs.values()
    return Path(job.spec.folders["checkout"])


def measured(folder, *names, **keys):
    plan = checked_out(folder, *names, **keys)
    for job in plan.jobs.values():
        if job.build and not store.is_built(job.build):
            store.write(store.BuildFolder(job.build.run_id).spec, job.build)
            folder.run("python", "-m", "scalestudy.measure.build", job.build.run_id)
        if not store.RunFolder(job.spec.run_id).record.exists():
            folder.measure(job.spec)
    make_tables(plan.studies["s"])
    return plan


@pytest.mark.parametrize(
    "making",
    [
        "clone -q --bare . ../other",
        "clone -q --depth=1 --no-local . ../other",
        "clone -q --shared . ../other",
        "worktree add -q --detach ../other",
    ],
)
def test_other_kinds_of_repository(folder, code, making):
    code.commit()
    commit = code.commit(files={"a": "new"})
    code.git(*making.split())
    made = checkout(folder, "HEAD", repository="../other")
    shutil.rmtree(code.path)
    shutil.rmtree("../other")
    assert (made / "a").read_text() == "new"
    assert subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=made).decode()[:-1] == commit
    subprocess.run(["git", "fsck"], cwd=made, check=True)


def test_a_partial_clone_is_not_filled_up(folder, code):
    code.commit("Old")
    code.commit("New")
    code.git("config", "uploadpack.allowFilter", "true")
    code.git("clone", "-q", "--filter=blob:none", code.path.as_uri(), "../partial")
    assert checkout(folder, repository="../partial").is_dir()
    with pytest.raises(InputError, match="A partial clone lacks"):
        checkout(folder, "main~1", repository="../partial")


def test_a_commit_on_no_branch_with_a_longer_hash(folder):
    code = Repository("../code", "--object-format=sha256")
    first, lost = code.commit(), code.commit(files={"a": "lost"})
    code.git("reset", "-q", "--hard", first)
    assert (checkout(folder, lost) / "a").read_text() == "lost"


@TAKES_TURNS
def test_the_users_repository_is_not_touched_even_from_a_hook(folder, tmp_path, monkeypatch):
    code, other = Repository(tmp_path), Repository(tmp_path / "other")  # the study lies in it
    other.commit()
    old, _ = code.commit(serial=1), code.commit(serial=2, files={"same": ""})
    (tmp_path / "solve.sh").write_text("echo took 99")
    os.utime(tmp_path / "same", (1, 1))  # so that git would like to refresh its index
    hook = tmp_path / "hooks/post-checkout"
    store.write_bytes(hook, f"#!/bin/sh\ntouch {tmp_path}/hooked\n".encode())
    hook.chmod(0o755)
    (tmp_path / "global").write_text(f"[core]\nhooksPath = {hook.parent}\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    monkeypatch.setenv("GIT_DIR", str(other.path / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other.path / ".git/index"))

    def outside():
        return {p: own for p, own in code.contents().items() if not p.is_relative_to(folder.path)}

    before = outside()
    build = "cd {checkout}; git describe --always --dirty --abbrev=40 >version"
    check = {"file": "{checkout}/log", "pattern": "(.+)", "expect": "{revision}"}
    command = "cp {checkout}/version {checkout}/log; sh {checkout}/solve.sh 1"
    measured(folder, old[:7], "main", repository=".", build=build, check=check, command=command)
    assert list(map(float, folder.column("s", "value"))) == pytest.approx([9, 10], rel=0.01)
    assert outside() == before


@pytest.fixture
def nested(code):
    """code has lib by a relative URL, and lib has deep by a path. Both have moved on since."""
    deep, lib = Repository("../deep"), Repository("../lib")
    deep.commit(files={"n": "deep 1"})
    lib.git("submodule", "-q", "add", str(deep.path), "deep")
    lib.commit(files={"n": "lib 1"})
    code.git("submodule", "-q", "add", "--name", "a.name", "../lib", "third party/lib")
    code.commit()
    code.git("submodule", "-q", "update", "--init", "--recursive")
    deep.commit(files={"n": "deep 2"})
    lib.commit(files={"n": "lib 2"})
    return lib, deep


def contents_of(made):
    return [(made / "third party/lib" / name).read_text() for name in ("n", "deep/n")]


def test_submodules_come_from_the_users_clone(folder, code, nested):
    for own in nested:
        shutil.rmtree(own.path)
    code.git("rm", "-q", "third party/lib")
    code.commit()
    before = code.contents()
    assert contents_of(checkout(folder, "main~1")) == ["lib 1", "deep 1"]
    assert code.contents() == before


def test_submodules_come_from_their_urls_or_are_missed(folder, code, nested):
    code.git("clone", "-q", "--bare", ".", "../elsewhere/bare")
    assert contents_of(checkout(folder, repository="../elsewhere/bare")) == ["lib 1", "deep 1"]
    shutil.rmtree("results/checkouts")
    for copy in ("../deep", "../lib/deep", "../lib/.git/modules"):
        shutil.rmtree(copy)
    with pytest.raises(InputError, match=r'"main" cannot be checked out.*its submodule deep'):
        checkout(folder, repository="../elsewhere/bare")
    assert not list(Path("results/checkouts").iterdir())


def test_a_checkout_is_kept_unless_it_was_edited(folder, code):
    code.commit(files={"a": "committed"})
    made = checkout(folder)
    (made / "cache").touch()
    assert (checkout(folder) / "cache").exists()
    (made / "a").write_text("edited")
    assert (checkout(folder) / "a").read_text() == "committed"


@TAKES_TURNS
def test_builds_in_a_checkout(folder, code):
    script = 'cd "$(dirname "$0")"; echo "echo took $1 # $(date +%N)" >prog.sh; . ./more.sh\n'
    good = code.commit(files={"build.sh": script, "more.sh": "cat ../../../Snakefile"})
    code.commit(files={"more.sh": "echo 'solve.c:1: error: no luck' >&2; exit 1"})
    keys = {
        "build": "sh {checkout}/build.sh {opt}",
        "command": "sh {checkout}/prog.sh",
        "parameters": {"replicas": 1, "revision": ["main", good], "opt": [2, 3]},
    }
    measured(folder, **keys)
    assert folder.column("s", "value") == ["", "", "2.0", "3.0"]
    assert "the build failed: solve.c:1: error: no luck" in folder.column("s", "cause")[0]
    assert folder.column("s", "commit")[2:] == [good] * 2

    shutil.rmtree("results/checkouts")  # and the builds, which are made again, differ
    plan = measured(folder, **keys | {"repetitions": 2, "exclude": [{"opt": 3, "reason": "no"}]})
    assert folder.column("s", "value")[4:6] == ["2.0", "2.0"]
    assert not stale_runs(plan.studies["s"])


@TAKES_TURNS
def test_an_input_from_a_checkout_is_filled_in(folder, code):
    code.commit()
    code.commit(files={"decks/in": "took {n}"})
    keys = {"command": "cat in", "inputs": {"in": "{checkout}/decks/in"}}
    for n in ("4", "5"):
        measured(folder, "main", "main~1", derived={"n": n}, **keys)
        assert folder.column("s", "value") == [f"{n}.0", ""]
    assert "this revision has no {checkout}/decks/in" in folder.column("s", "cause")[1]
