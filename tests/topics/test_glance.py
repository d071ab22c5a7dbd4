"""A study's line in the report's overview, where that is not the end of one plain curve."""

import pytest

from helpers import LAPTOP, tabled
from scalestudy.config.loading import load_config
from scalestudy.execution.steps import with_outputs
from scalestudy.plan.planner import make_plan
from scalestudy.topics.answer.compose import answer_from
from scalestudy.topics.answer.glance import glance
from scalestudy.topics.answer.tables import Tables

TIME = {"kind": "time", "unit": "s"}


def glance_at(folder, rows, **keys):
    tabled(folder, rows, **keys)
    tables = Tables(with_outputs(make_plan(load_config(), LAPTOP).studies["s"]))
    return glance(tables, answer_from(tables))


@pytest.mark.parametrize(
    ("rows", "keys", "result", "detail"),
    [
        (
            [(2, 10), (4, 11), (8, 12.5)],
            {"metric": TIME},
            "Speedup 3.20 and efficiency 80% at p = 8",
            "12.5 s, against 10 s at p = 2, for 4 times the work.",
        ),
        (
            [(p, 64 / p + p / 4) for p in (1, 4, 16, 32, 64)],
            {"metric": TIME, "scaling": "strong"},
            "Speedup 3.78 and efficiency 5.9% at p = 64",
            "17 s, against 64.2 s at p = 1. It is fastest at p = 16.",
        ),
        (
            [(mode, p, k * p) for mode, k in (("a", 1), ("b", 3)) for p in (1, 2)],
            {},
            "Speedup 2.00 and efficiency 100% at p = 2",
            '6 x/s, against 3 x/s at p = 1. This is for "b", one of 2 series.',
        ),
        (
            [(1, 2), (10, 30)],
            {"metric": TIME, "scaling": "size"},
            "Time 30 s at p = 10",
            "It is 2 s at p = 1, the smallest measured size.",
        ),
        ([(4, 7)], {}, "Throughput 7 x/s at p = 4", "No other size has been measured."),
    ],
)
def test_the_main_result(folder, rows, keys, result, detail):
    found = glance_at(folder, rows, **keys)
    assert (found.result, found.detail) == (result, detail)


def test_a_comparison_has_bars_from_zero(folder):
    found = glance_at(folder, [("old", 10), ("new", 40)], scaling="compare")
    assert found.detail == 'The fastest is "new": 40 x/s, with speedup 4.00 over "old".'
    assert [height for *_, height in found.sparkline.bars] == [10, 40]


def test_a_speedup_that_the_answer_withholds_is_not_in_the_overview(folder):
    found = glance_at(folder, [(1, 100), (2, 99), (4, 97), (8, 96)], metric={"unit": "x/s/GPU"})
    assert "do not mean what they seem to" in found.reason
    assert found.result == "Throughput 96 x/s/GPU at p = 8" and found.sparkline.ideal is None


def test_a_curve_above_the_ideal_stays_in_its_box(folder):
    drawn = glance_at(folder, [(1, 10), (2, 40)], scaling="strong").sparkline
    assert drawn.lines == [[(60, 30), (120, 0)]] and drawn.ideal == (120, 20)
