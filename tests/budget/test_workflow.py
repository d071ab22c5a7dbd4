"""Snakemake goes round by round, on this machine and through Slurm."""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
from pathlib import Path

import pytest

from cluster import FAST, ask, tables
from helpers import TAKES_TURNS, study, wait_for

pytestmark = pytest.mark.workflow

TOOK = {"kind": "time", "pattern": r"took (\S+)"}
HOOKS = """
onstart:
    shell("echo start >>hooks")
onsuccess:
    shell("echo success >>hooks")
onerror:
    shell("echo error >>hooks")
"""


def local(seconds, **keys):
    """Its runs take a tenth of a second, whatever they print."""
    known = {
        "command": "echo {p} >>executions; sleep 0.1; echo took {t}",
        "parameters": {"p": [1, 2, 4, 8], "n": [1, 2, 4]},
        "derived": {"t": "n * (0.1 + 0.9 / p)"},
        "metric": TOOK,
        "repetitions": 2,
        "budget": {"core_hours": seconds / 3600},
    }
    return study(**known | keys)


def specs():
    return [json.loads(path.read_text()) for path in Path("results/runs").glob("*/spec.json")]


def spent(folder):
    return sum(map(float, folder.column("s", "core_hours", "attempts.csv")))


@TAKES_TURNS
def test_rounds_a_larger_budget_and_a_pack(folder, tmp_path):
    folder.configure(s=local(1.4))
    with Path("Snakefile").open("a") as file:
        file.write(HOOKS)
    assert "Measuring" in folder.snakemake("-n")
    assert not Path("results/runs").exists()

    output = folder.snakemake(*tables("s", file="budget.csv"))
    assert "s: round 2 of at most 8" in output
    assert Path("hooks").read_text().split() == ["start", "success"]
    (balance,) = folder.table("s", "budget.csv")
    assert float(balance["spent"]) == pytest.approx(spent(folder))
    assert spent(folder) <= 1.4 / 3600
    assert len(Path("executions").read_text().split()) == int(balance["runs"])
    measured = folder.measurements()
    folder.snakemake(*tables("s", file="budget.csv"))
    assert folder.measurements() == measured

    folder.configure(s=local(2))
    folder.snakemake("results/pack.tar.gz")
    assert len(Path("executions").read_text().split()) > int(balance["runs"])
    assert spent(folder) <= 2 / 3600
    assert folder.measurements().items() >= measured.items()

    shutil.unpack_archive("results/pack.tar.gz", tmp_path / "elsewhere")
    folder.path = tmp_path / "elsewhere/study"
    folder.scalestudy("report")
    subprocess.run(["sha256sum", "--check", "REBUILT.sha256"], cwd=folder.path, check=True)


@TAKES_TURNS
def test_an_edit_between_rounds_neither_changes_nor_renews_the_budget(folder):
    Path("source").write_text("1")
    edit = "echo 'half: [' >config/config.yaml; echo took {t}"
    folder.configure(s=local(60, command=edit, parameters={"p": [1, 2], "n": [1]}, repetitions=1))
    folder.snakemake(*tables("s"))
    assert folder.column("s", "status") == ["ok", "ok"]

    # The other study's run comes in the first round, and has no sources that it could disturb.
    folder.configure(s=local(60, sources="source"), other=study(command="echo 2 >source"))
    before = len(specs())
    output = folder.snakemake(*tables("s", "other"), status=1)
    assert "have changed since its last round" in output
    assert len(specs()) == before + 2


@TAKES_TURNS
def test_ctrl_c_ends_the_rounds_and_a_tiny_budget_starts_none(folder):
    folder.configure(s=local(0.01))
    assert "too small for a first run" in folder.snakemake(*tables("s"), status=1)
    assert not Path("executions").exists()

    folder.configure(s=local(3000, command="echo {p} >>executions; sleep 600; echo {t}"))
    driver = folder.start("snakemake", "--cores", "all", *tables("s"))
    wait_for(Path("executions").exists)
    os.killpg(driver.pid, signal.SIGINT)
    folder.finish(driver, status=1)
    assert Path("executions").read_text().split() == ["1"]


COUNTS, SIZES = [1, 2, 3, 4, 6, 8], [1, 2, 4, 8, 16]


def law(replicas, n, cliff):
    return n**1.2 * (0.05 + 0.95 / replicas) * (cliff if replicas > 4 else 1)


def configure_planted(folder, cliff, hours):
    command = "awk -v t={t} -v nodes=$SLURM_NNODES -v cliff={cliff} "
    command += "'BEGIN { print \"took\", t * (nodes > 1 ? cliff : 1) }'"
    planted = study(
        command=command,
        cluster={"cores_per_node": 4},
        parameters={"replicas": COUNTS, "n": SIZES, "cliff": cliff},
        derived={"t": "n ** 1.2 * (0.05 + 0.95 / replicas)"},
        metric=TOOK | {"ranks": "max"},
        repetitions=3,
        budget={"core_hours": hours, "within": 0.04},
    )
    folder.configure(s=planted)


def full_grid(folder):
    """A job's time is that of its start, which goes with the load on this machine."""
    seconds = statistics.fmean(map(float, folder.column("s", "slurm_elapsed_s", "attempts.csv")))
    return 3 * len(SIZES) * sum(COUNTS) * seconds / 3600


def check_recovery(folder, cliff):
    """With a larger budget, since the first runs tell better what the grid costs here."""
    configure_planted(folder, cliff, budget := max(full_grid(folder) / 4, spent(folder)))
    folder.run("snakemake", *TARGETS)
    rows = folder.table("s", "estimates.csv")
    assert len(rows) == 30
    assert "estimated" in {row["basis"] for row in rows}
    for row in rows:
        truth = law(int(row["replicas"]), int(row["n"]), cliff)
        assert float(row["value"]) == pytest.approx(truth, rel=0.1), row
    charged = ask(folder, "sacct", "-nXPo", "CPUTimeRAW", "-j", ",".join(job_ids(folder)))
    assert sum(map(int, charged.split())) / 3600 == pytest.approx(spent(folder))
    # A job's start is bound only by its limit in whole minutes.
    assert spent(folder) <= budget + max(COUNTS) / 60
    assert spent(folder) < full_grid(folder) / 3
    return rows


def job_ids(folder):
    return folder.column("s", "slurm_job_id", "attempts.csv")


TARGETS = [*tables("s", file="estimates.csv"), *tables("s", file="attempts.csv"), *FAST]
TARGETS += ["--jobs", "2"]  # more would slow each other's start, and so vary in cost


@pytest.mark.slurm
@pytest.mark.alone
@pytest.mark.usefixtures("on_the_cluster")
def test_a_cliff_at_the_node_is_found_by_a_run_unattended(folder):
    configure_planted(folder, cliff=3, hours=0.08)
    folder.run("snakemake", *TARGETS)
    rows = check_recovery(folder, cliff=3)
    assert any(row["basis"] == "measured" and int(row["replicas"]) > 4 for row in rows)


@pytest.mark.slurm
@pytest.mark.alone
@pytest.mark.usefixtures("on_the_cluster")
def test_a_killed_driver_goes_on_where_it_was(folder):
    configure_planted(folder, cliff=1, hours=0.08)
    driver = folder.start("snakemake", *TARGETS)
    wait_for(lambda: len(specs()) > 2 and ask(folder, "squeue", "-h"))
    os.killpg(driver.pid, signal.SIGKILL)
    driver.wait()
    begun = {spec["run_id"] for spec in specs()}
    folder.run("snakemake", *TARGETS)
    check_recovery(folder, cliff=1)
    assert begun <= set(folder.column("s", "run_id"))
    assert set(folder.column("s", "attempt", "attempts.csv")) == {"1"}


@pytest.mark.slurm
@pytest.mark.usefixtures("on_the_cluster")
def test_gpu_hours_are_those_of_slurms_accounting(folder):
    on_gpus = study(
        command="sleep 1; echo took {t}",
        launch="each",
        parameters={"gpus": [1, 2, 8]},
        derived={"t": "8 / gpus"},
        metric=TOOK | {"ranks": "max"},
        repetitions=1,
        budget={"gpu_hours": 5},
    )
    folder.configure(s=on_gpus)
    folder.run("snakemake", *tables("s", file="budget.csv"), *TARGETS)
    listing = ask(folder, "sacct", "-nXPo", "ElapsedRaw,AllocTRES", "-j", ",".join(job_ids(folder)))
    jobs = re.findall(r"^(\d+)\|.*gres/gpu=(\d+)", listing, re.M)
    assert sorted(int(gpus) for _, gpus in jobs) == [1, 2, 8]
    (balance,) = folder.table("s", "budget.csv")
    assert (balance["unit"], balance["state"]) == ("GPU-hours", "complete")
    assert float(balance["spent"]) == pytest.approx(sum(int(s) * int(g) for s, g in jobs) / 3600)
