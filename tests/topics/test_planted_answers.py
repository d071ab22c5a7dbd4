"""A quick part of `scripts/benchmark answers`."""

import importlib
import re

import pytest

from helpers import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def benchmark(folder, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/benchmarks")
    return importlib.import_module("answers")


def test_without_noise_no_sentence_is_false(benchmark):
    false, count = benchmark.false_sentences(benchmark.studies(64, seed=0))
    assert false == [] and count > 600


def test_with_noise_causes_and_choices_are_mostly_right(benchmark):
    found = benchmark.shares(benchmark.studies(128, seed=0), benchmark.NOISE, seed=0)
    assert found["wrong cause"] <= 0.05 and found["right cause"] >= 0.7
    assert found["within one candidate, of doublings"] >= 0.9


def test_the_judge_notices_a_wrong_figure_name_or_claim(benchmark):
    changes = {
        r"(?<=speedup )\d": r"9\g<0>",
        r"(?<=efficiency )\d": r"9\g<0>",
        r"(?<=as if )\d": r"9\g<0>",
        r"(?<=takes )\d": r"9\g<0>",
        r'^For "\w+", (?=the )': "",
        r"holds it back: against": "caps it: against",
    }
    tried = set()
    for study, folder, sentences in benchmark.answered(benchmark.studies(16, seed=0), 0, 0):
        judge = benchmark.Judge(study, folder)
        for pattern, new in changes.items():
            wrong = [re.sub(pattern, new, text) for text in sentences if re.search(pattern, text)]
            assert judge.false_ones(wrong) == wrong
            tried.update([pattern] * bool(wrong))
    assert tried == set(changes)
