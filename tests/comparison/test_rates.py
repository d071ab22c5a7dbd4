"""How often each verdict is given, on seeded runs with a known truth."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from helpers import ROOT
from scalestudy.topics.comparison import circumstances

sys.path.append(str(ROOT / "scripts/benchmarks"))
from comparisons import Setting, advised, judged, shares, steps

USUAL = Setting(points=5, repetitions=5, noise=0.03)


def test_unchanged_code_is_seldom_slower():
    assert shares(USUAL, USUAL.losses(), 2000)["slower"] <= 0.02


def test_a_loss_at_the_largest_count_is_caught():
    assert shares(USUAL, USUAL.losses(last=0.2), 2000)["slower"] >= 0.95


def test_a_loss_at_all_counts_is_no_worse_scaling():
    found = shares(USUAL, USUAL.losses(everywhere=0.2), 2000)
    assert found["slower"] >= 0.99 and found["scaling worse"] <= 0.05


@pytest.mark.parametrize("setting", [Setting(noise=0.01, last_noise=0.1), Setting(outliers=0.05)])
def test_awkward_noise_raises_few_false_alarms(setting):
    assert shares(setting, setting.losses(), 500)["slower"] <= 0.02


def test_the_advised_repetitions_mostly_decide():
    _, decided = advised(USUAL, 0, 100)
    assert len(decided) > 50 and np.mean(decided) >= 0.8


def test_a_history_names_its_step_and_seldom_another():
    assert steps(0, 100)[()] >= 95 and steps(0.2, 100)[((3, 4),)] >= 95


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({}, None),
        ({"cpu_model": ("Rome",)}, 'the CPU of "old" was Milan, and that of "new" was Rome'),
        ({"gpu_model": ("H100",)}, 'the GPU of "old" was A100'),
        ({"hosts": ("n2",)}, '"old" on n1, and "new" on n2'),
        ({"started_at": "2025-03-02T00:00:00+00:00"}, "60 days apart"),
        ({"status": "cancelled", "value": None}, None),
    ],
)
def test_other_causes_of_a_difference_are_named(change, words):
    usual = {"cpu_model": ("Milan",), "gpu_model": ("A100",), "hosts": ("n1",)}
    runs = [
        replace(run, **usual, started_at="2025-01-01T00:00:00+00:00")
        for run in USUAL.both(np.random.default_rng(0), USUAL.losses(everywhere=0.2))
    ]
    outcome = judged([replace(r, **change) if r.point["revision"] == "new" else r for r in runs])
    notes = list(circumstances.confounders(outcome))
    assert len(notes) == bool(words) and all(words in note for note in notes)
    assert outcome.verdict == ("undecided" if "status" in change else "slower")


def test_an_interrupted_run_is_not_passed_over_in_silence():
    quiet = Setting(noise=0.005)
    *runs, last = quiet.both(np.random.default_rng(0), quiet.losses())
    outcome = judged([*runs, replace(last, status="node_failed", value=None)])
    assert outcome.verdict == "same"
    assert "were interrupted at p = 16" in " ".join(circumstances.notes(outcome))
