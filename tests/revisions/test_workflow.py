"""Studies of revisions through Snakemake, on this machine and through Slurm."""

import json
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from cluster import FAST, tables
from helpers import BIN, LAPTOP, ROOT, TAKES_TURNS
from repository import Repository, of_revisions
from scalestudy.config.loading import load_config
from scalestudy.execution.repositories import with_commits
from scalestudy.execution.systems import Site

pytestmark = pytest.mark.workflow

BUILT = {
    "build": "echo {revision} >>built; cd {checkout}; grep took solve.sh; cp solve.sh prog.sh",
    "command": "sh {checkout}/prog.sh {replicas}",
}


@pytest.fixture
def code(folder):
    made = Repository("../code")
    made.commit("Release")
    made.git("tag", "-am", "Release", "v1")
    return made


def commits_measured():
    specs = (json.loads(path.read_text()) for path in Path("results/runs").glob("*/spec.json"))
    return [spec["parameters"]["revision"] for spec in specs]


def two_nights(folder, code, night):
    """A harmless commit, and then a slow one. `night` measures, and checks an exit status."""
    commits = [code.git("rev-parse", "HEAD"), code.commit("Harmless")]
    night(0)
    before, each = folder.measurements(), len(commits_measured()) // 2
    commits.append(code.commit("Slow & 100% <b>serial</b>", serial=4))
    night(3)
    assert folder.measurements().items() > before.items()
    assert sorted(commits_measured()) == sorted(commits * each)
    assert sorted(Path("built").read_text().split()) == sorted(commits)
    return commits


@TAKES_TURNS
def test_two_nights_a_new_name_and_a_pack(folder, code, tmp_path):
    def night(status):
        folder.snakemake(*tables("s"))
        folder.scalestudy("compare", "s", "revision=v1", "revision=main", status=status)

    folder.configure(s=of_revisions("v1", "main", replicas=[1, 2], repetitions=3, **BUILT))
    first, _, slow = two_nights(folder, code, night)
    measured = folder.measurements()
    folder.configure(s=of_revisions("v1", "mian", **BUILT))
    assert 'did you mean "main"?' in folder.snakemake(status=1)

    shutil.rmtree("results/checkouts")
    shutil.rmtree("results/builds")
    code.git("tag", "a_&b")
    folder.configure(
        s=of_revisions("v1", slow[:7], "a_&b", replicas=[1, 2], repetitions=4, **BUILT)
    )
    assert "Measuring" in folder.snakemake("-n")
    folder.configure(
        s=of_revisions("v1", slow[:7], "a_&b", replicas=[1, 2], repetitions=3, **BUILT)
    )
    assert "stale" not in folder.snakemake("results/pack.tar.gz")
    assert folder.measurements() == measured and not Path("results/checkouts").exists()
    assert folder.column("s", "commit") == [first] * 6 + [slow] * 12
    assert f"v1 ({first[:12]})" in Path("results/studies/s/paper/methods.md").read_text()
    assert "<b>A serial part" not in Path("results/report.html").read_text()

    shutil.rmtree(code.path)
    with tarfile.open("results/pack.tar.gz") as pack:
        pack.extractall(tmp_path / "far")
    folder.path = tmp_path / "far/study"
    folder.snakemake()
    subprocess.run(["sha256sum", "-c", "--quiet", "REBUILT.sha256"], cwd=folder.path, check=True)
    folder.scalestudy("compare", "s", "revision=v1", "revision=a_&b", status=3)


@pytest.mark.slurm
@pytest.mark.usefixtures("on_the_cluster")
def test_the_manuals_nightly_job_and_analysis_elsewhere(folder, code, monkeypatch):
    (script,) = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/revisions.md").read_text(), re.S)
    quick = shlex.join([*tables("solver"), *FAST])
    Path("nightly.sh").write_text(script.replace("--profile slurm", quick))
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    code.git("tag", "v2.0")
    code.git("clone", "-q", ".", "../solver")
    keys = BUILT | {"repository": "../solver", "repetitions": 3}
    folder.configure(solver=of_revisions("v2.0", "origin/main", **keys))

    def night(status):
        folder.run(shutil.which("bash"), "nightly.sh", status=status)

    two_nights(folder, code, night)
    assert all(folder.column("solver", "slurm_job_id"))
    code.commit("Does not build", files={"solve.sh": ""})
    night(3)
    assert "the build failed" in Path("comparison.md").read_text()

    shutil.rmtree("../solver")
    assert "as last measured" in " ".join(folder.run("scalestudy", "plan").split())
    folder.scalestudy("compare", "solver", "revision=v2.0", "revision=origin/main", status=3)


@TAKES_TURNS
def test_a_branch_that_moves_between_the_rounds_of_a_budget(folder, code):
    first, second = code.commit("First"), code.commit("Second")
    code.git("reset", "-q", "--hard", first)
    command = f"git -C {code.path} reset -q --hard {second}; sleep 0.1; "
    budget = {"core_hours": 2 / 3600}
    keys = {"command": command + "sh {checkout}/solve.sh {p}", "budget": budget}
    folder.configure(s=of_revisions(parameters={"p": [1, 2], "revision": "main"}, **keys))
    assert "round 2 of" in folder.snakemake(*tables("s", file="budget.csv"))
    assert set(commits_measured()) == set(folder.column("s", "commit")) == {first}
    assert float(folder.column("s", "spent", "budget.csv")[0]) <= budget["core_hours"]


@TAKES_TURNS
def test_the_doctor_has_a_checkout_of_its_own(folder, code):
    code.commit(files={"env.sh": "export A=1", "deck": ""})
    keys = {"setup": ". {checkout}/env.sh; cat deck", "inputs": {"deck": "{checkout}/deck"}}
    folder.configure(s=of_revisions("main", **keys))
    folder.run("scalestudy", "doctor")
    assert not Path("results").exists()


def test_away_from_the_cluster_a_branch_that_has_moved_is_named(folder, code):
    measured = code.commit("First")
    folder.configure(s=of_revisions("main"))
    here, _ = with_commits(load_config(), Site(LAPTOP, can_measure=True), [])
    moved = code.commit("Second")
    away = Site(replace(here.system, cluster="elsewhere"), can_measure=False)
    site, (warning,) = with_commits(load_config(), away, [])
    assert site.system.repositories[0].revisions[0].commit == measured
    assert f"taken to be {measured[:7]}" in warning and f"it is now {moved[:7]}" in warning
