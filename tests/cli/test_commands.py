"""What the commands print, and their exit statuses."""

import json
from pathlib import Path

import pytest

from helpers import (
    event,
    study,
    write_trace,
)


def test_plan_gives_the_most_that_it_can_cost(folder, two_cores, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    keys = {"parameters": {"threads": [1, 2], "gpus": 1, "unused": [1, 2]}, "launch": "each"}
    folder.configure(s=study(**keys, repetitions=3, resources={"time": "30m"}))
    output = folder.scalestudy("plan")
    assert "At most 9.00 core-hours and 6.00 GPU-hours" in output
    assert "unused is swept but never used" in output
    folder.configure(s=study(command="a ${gpus}", parameters={"gpus": 2}, launch="once"))
    output = folder.scalestudy("plan")
    assert "$gpus is a shell variable" in output
    assert "all workers share one core" in output


def test_init_overwrites_nothing(folder):
    Path("config/config.yaml").write_text("mine")
    assert "nothing was written" in folder.run("scalestudy", "init", ".", status=2)
    assert Path("config/config.yaml").read_text() == "mine"


def test_the_predict_command(folder):
    arguments = ["predict", "published", "gpus=64", "mode=all_reduce_dynamic_rnn", "--work=1e9"]
    (row,) = json.loads(folder.scalestudy(*arguments, "--json"))
    assert row["value_low"] < 141_000 < row["value"] < 438_000 < row["value_high"]
    assert row["gpu_hours"] == pytest.approx(64 * 1e9 / row["value"] / 3600)
    assert "node boundary" in folder.scalestudy(*arguments)
    assert 'did you mean "gpus"' in folder.scalestudy(*arguments, "gpu=3", status=2)
    assert "needs 3 measured" in folder.scalestudy("predict", "nmt", "replicas=16", status=2)


def test_the_command_shows_one_runs_ranks_without_a_study(folder):
    for rank in (0, 1):
        write_trace(f"{rank}.json", [event("ProfilerStep#1", 1, 10 + rank)], rank=rank)
    found = json.loads(folder.scalestudy("profile", "0.json", "1.json", "--json"))
    assert found["regions"] == [
        pytest.approx({"path": "ProfilerStep", "time_s": 11e-6, "inclusive_s": 11e-6})
    ]
    assert (found["steps"], found["kernels"], found["tensor_core_s"]) == (1, 0, 0)
    assert "largest of 2 ranks" in folder.scalestudy("profile", "0.json", "1.json")
    assert "of another run" in folder.scalestudy("profile", "0.json", "0.json", status=2)
    assert "absent.json cannot be read" in folder.scalestudy("profile", "absent.json", status=2)
