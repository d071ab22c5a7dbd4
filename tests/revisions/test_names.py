"""From the names of revisions to commits, ids and the order of runs."""

import itertools
import shutil
from pathlib import Path

import pytest

from helpers import LAPTOP, study
from repository import Repository, of_revisions
from scalestudy.config.loading import as_yaml, load_config
from scalestudy.model.errors import InputError
from scalestudy.plan.planner import make_plan

BUILT = {"build": "cp {checkout}/solve.sh {build_dir}/{revision}"}


@pytest.fixture
def code(folder):
    return Repository("../code")


def plan(folder, *names, **keys):
    folder.configure(s=of_revisions(*names, **keys))
    return make_plan(load_config(), LAPTOP)


def commits(folder, *names, **keys):
    return {own.name: own.commit for own in plan(folder, *names, **keys).studies["s"].revisions}


def test_every_kind_of_name(folder, code):
    first, second = code.commit("First"), code.commit("Second")
    code.git("tag", "light", first)
    code.git("tag", "-am", "Release", "v1.0", first)
    code.git("branch", "fix/$(touch${IFS}x);é", first)
    code.git("update-ref", "refs/remotes/origin/main", first)
    older = ["light", "v1.0", "fix/$(touch${IFS}x);é", "origin/main", first, first[:7], "HEAD~1"]
    expected = dict.fromkeys([*older, "main^"], first) | {"main": second, "HEAD": second}
    assert commits(folder, *expected) == expected


def test_a_run_and_its_build_depend_on_the_commit_alone(folder, code):
    commit = code.commit()
    code.git("tag", "v1")
    keys = BUILT | {"env": {"V": "{revision}"}, "inputs": {"deck": "deck"}}
    Path("deck").write_text("{revision}")
    (job,) = plan(folder, "main", **keys).jobs.values()
    assert commit[:12] in job.spec.run_id and commit[:12] in job.build.run_id
    assert job.spec.env == {"V": commit} and job.build.command.endswith(commit)
    code.path.rename("../moved")
    both = plan(folder, "v1", commit[:8], repository="../moved", **keys)
    assert [(own.spec, own.build) for own in both.jobs.values()] == [(job.spec, job.build)]
    assert [run.parameters["revision"] for run in both.studies["s"].runs] == ["v1", commit[:8]]


def test_a_branch_that_moves_has_new_runs_and_a_tag_keeps_its_own(folder, code):
    code.commit()
    code.git("tag", "v1")
    code.commit()
    before = plan(folder, "v1", "main", **BUILT).studies["s"].runs
    code.commit()
    after = plan(folder, "v1", "main", **BUILT).studies["s"].runs
    assert [one.run_id == other.run_id for one, other in zip(before, after, strict=True)] == [
        True,
        False,
    ]


def test_without_a_repository_neither_name_is_special(folder):
    keys = {
        "command": "echo {revision} {checkout}",
        "parameters": {"replicas": 1, "revision": "-x"},
    }
    (job,) = folder.plan(workdir="private", **keys).jobs.values()
    assert job.spec.command == "echo -x {checkout}"
    assert job.spec.run_id.startswith("echo_replicas-1_revision-x_r1_")


def test_the_working_tree_is_no_source_of_a_build_in_a_checkout(folder):
    code = Repository(".")
    code.commit(files={"src/a.c": "1", "Makefile": ""})
    keys = {"repository": ".", "build": "make -C {checkout} src && cd {checkout} && make"}
    before = plan(folder, "main", **keys).jobs.keys()
    Path("src/a.c").write_text("2")
    assert plan(folder, "main", **keys).jobs.keys() == before


def test_names_that_yaml_takes_for_numbers(folder, code):
    names = ["1234567", "0123456", "1.1", "1.10", "12e4567", "1e6", "1000000", "0x10", "true"]
    expected = {}
    for name in names:
        expected[name] = code.commit(name)
        code.git("tag", name)
    Path("config/config.yaml").write_text(
        "studies:\n  s:\n    repository: ../code\n    command: sh {checkout}/solve.sh\n"
        "    scale: revision\n    scaling: compare\n    repetitions: 1\n"
        f"    parameters: {{revision: [{', '.join(names)}]}}\n"
        "    exclude: [{revision: 1.10, reason: broken}]\n"
        "    plot: {order: [1.10, 1.1], labels: {1.10: new, 1e6: large}}\n"
    )
    for _ in ("as written", "as in a pack"):
        outline = make_plan(config := load_config(), LAPTOP).studies["s"]
        assert {own.name: own.commit for own in outline.revisions} == expected
        assert [run.parameters["revision"] for run in outline.runs if run.skipped] == ["1.10"]
        assert outline.plot.order == ["1.10", "1.1"]
        assert outline.plot.labels == {"1.10": "new", "1e6": "large"}
        Path("config/config.yaml").write_text(as_yaml(config))
    with pytest.raises(InputError, match="put each name in quotes"):
        load_config(overrides={"studies": {"s": {"parameters": {"revision": [1.10]}}}})


def test_ancestors_come_first_whatever_their_dates_and_else_the_older(folder, code):
    names = {"root": code.commit("The root", day=5), "skewed": code.commit("Skewed", day=2)}
    names["late"] = code.commit("Late", day=20)
    code.git("checkout", "-qb", "side", names["skewed"])
    names["aside"] = code.commit("Aside", day=10)
    for name, commit in names.items():
        code.git("tag", name, commit)
    found = plan(folder, "late", "aside", "skewed", "root").studies["s"].revisions
    assert [own.subject for own in found] == ["The root", "Skewed", "Aside", "Late"]


def test_the_revisions_at_a_point_follow_each_other_in_no_fixed_order(folder, code):
    names = [code.commit() for _ in range(3)]
    jobs = plan(folder, *names, replicas=[1, 2, 3, 4], repetitions=3).jobs.values()
    turns = itertools.groupby(jobs, lambda j: (j.spec.repetition, j.spec.parameters["replicas"]))
    orders = [(key, tuple(job.spec.parameters["revision"] for job in own)) for key, own in turns]
    assert [repetition for (repetition, _), _ in orders] == [1] * 4 + [2] * 4 + [3] * 4
    assert all(sorted(order) == sorted(names) for _, order in orders)
    assert len({order for _, order in orders}) > 1


@pytest.mark.parametrize(
    ("names", "keys", "message"),
    [
        (["mian"], {}, 'revision: "mian" is no branch, tag or commit.*did you mean "main"'),
        (["nightly~1"], {}, 'did you mean "origin/nightly~1"'),
        (["0" * 40], {}, "fetch it first"),
        (["main~9"], {}, "does not reach that far"),
        (["main^{tree}"], {}, "is no branch, tag or commit"),
        (["^main"], {}, "is no branch, tag or commit"),
        (["main@{upstream}"], {}, "revision: no upstream"),
        (["both"], {}, "ambiguous: refs/tags/both and refs/heads/both"),
        (["both~0"], {}, "ambiguous"),
        (["--all"], {}, '"--all" starts with -'),
        (["main\nboth"], {}, "is not a name"),
        ([["main"]], {}, "is not a name"),
        (["both..main"], {}, "is a range"),
        (["main"], {"repository": ".."}, '".." is not a git repository'),
        (["main"], {"repository": "nowhere"}, 'no folder "nowhere"'),
        (["main"], {"repository": "../code/src"}, r"only lies inside.*\{checkout\}/src"),
        (["main"], {"repository": "git@example.org:a/b"}, "not a URL; clone it"),
        ([], {"parameters": {"replicas": 1, "revisions": "main"}}, 'rename "revisions"'),
        (["main"], {"command": "true"}, r"\{checkout\} is never used"),
        (["main"], {"derived": {"n": "1 if revision == 'main' else 2"}}, "many names"),
        (["main"], {"derived": {"checkout": "1"}}, "is set by repository"),
        (["main"], {"sources": "{checkout}/src"}, "sources: cannot name"),
        (["main"], {"build": "make"}, r"into \{build_dir\} or \{checkout\}"),
        (["main"], {"command": None, "table": "t.csv"}, "repository: has no meaning for a table"),
    ],
)
def test_what_is_refused(folder, code, names, keys, message):
    code.git("tag", "both", code.commit(files={"src/a.c": ""}))
    code.git("branch", "both", code.commit())
    code.git("update-ref", "refs/remotes/origin/nightly", "main")
    with pytest.raises(InputError, match=message):
        plan(folder, *names, **keys)


def test_a_branch_that_is_named_like_another_commit_is_ambiguous(folder, code):
    first, second = code.commit(), code.commit()
    code.git("branch", first[:7])
    with pytest.raises(InputError, match="ambiguous"):
        plan(folder, first[:7])
    assert list(commits(folder, f"refs/heads/{first[:7]}").values()) == [second]


def test_a_shallow_clone_and_no_git(folder, code, monkeypatch):
    code.commit()
    code.commit()
    code.git("clone", "-q", "--depth=1", code.path.as_uri(), "../shallow")
    with pytest.raises(InputError, match="git fetch --unshallow"):
        plan(folder, "main~1", repository="../shallow")
    monkeypatch.setenv("PATH", "/nowhere")
    assert "needs git" in folder.scalestudy("plan", status=2)


def test_warnings(folder, code):
    first, _ = code.commit(), code.commit()
    (code.path / "solve.sh").write_text("edited")
    before = code.contents()
    folder.configure(
        old=of_revisions(first, command="echo {revision}", setup="make -C {build}"),
        made=of_revisions(first, setup="make -C {checkout}"),
        plain=study(),
    )
    output = " ".join(folder.scalestudy("plan").split())
    assert "studies.old: {checkout} is never used" in output
    assert "studies.made: runs seem to compile in {checkout}" in output
    assert output.count("warning") == 2
    folder.configure(s=of_revisions("main"))
    assert "uncommitted changes to solve.sh" in " ".join(folder.scalestudy("plan").split())
    assert code.contents() == before and not Path("results/checkouts").exists()
    shutil.rmtree(code.path)
    assert "there is no folder" in folder.scalestudy("status", status=2)
