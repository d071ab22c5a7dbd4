import re

import pytest

from helpers import loopback_only, study

pytestmark = [pytest.mark.workflow, pytest.mark.usefixtures("two_cores")]

SMALL = {"hidden_size": 32, "vocabulary_size": 20, "max_length": 10, "batch_size": 16, "steps": 30}


def nmt(**keys):
    return study(command=None, workload="nmt-torch", **keys)


def read_logs(logs):
    steps, words, seconds = re.search(r"timed: (\d+) steps, (\d+) words, (\S+) s", logs[0]).groups()
    return {
        "steps": int(steps),
        "words": int(words),
        "seconds": float(seconds),
        "losses": [float(loss) for loss in re.search("loss by step: (.*)", logs[0])[1].split()],
        "weights": [float(re.search(r"weights: (\S+)", log)[1]) for log in logs],
    }


def test_it_trains_and_counts_the_whole_jobs_timed_words(folder):
    folder.prefix = loopback_only()
    alone = {"replicas": 2, "variable_update": "independent"}
    folder.configure(
        strong=nmt(parameters={"replicas": [1, 2]} | SMALL),
        weak=nmt(parameters=alone | SMALL | {"batch_size": 8}, scaling="weak"),
    )
    folder.snakemake("results/studies/strong/runs.csv", "results/studies/weak/runs.csv")
    runs = folder.table("strong") + folder.table("weak")
    one, two, independent = (read_logs(folder.logs(run["run_id"])) for run in runs)

    assert one["losses"][-1] < 0.9 * one["losses"][0]
    # Two replicas that share one batch are one replica.
    assert two["losses"] == pytest.approx(one["losses"], abs=0.002)
    assert two["weights"] == pytest.approx(one["weights"] * 2, rel=1e-5)
    assert len(set(independent["weights"])) == 2

    assert (one["steps"], len(one["losses"])) == (30, 33)
    assert one["words"] == two["words"] == independent["words"] < 30 * 16 * 2 * 10 * 0.75
    assert float(runs[1]["value"]) == pytest.approx(two["words"] / two["seconds"], rel=1e-4)
    assert folder.record(runs[0]["run_id"])["versions"]["torch"].startswith("2.13")


def test_environment_that_cannot_be_built(folder, monkeypatch):
    monkeypatch.delenv("SCALESTUDY_ENVS")
    (folder.path / "envs/torch-cpu.txt").write_text("--no-index\n./absent\n")
    folder.configure(s=nmt())
    assert "envs/torch-cpu.txt could not be installed" in folder.snakemake(status=1)
    assert folder.column("s", "status") == ["pending"]
