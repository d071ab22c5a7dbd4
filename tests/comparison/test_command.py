"""`scalestudy compare` on tables and profiles with a planted answer."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from helpers import TAKES_TURNS, write_caliper

COUNTS = (1, 2, 4, 8)


def curve(name, factors=(1, 1, 1, 1), noise=0.005, repetitions=5):
    """Rows of times. A text among the factors stands in every row, and None leaves them out."""
    random = np.random.default_rng(list(name.encode()))
    return [
        (name, p, own if isinstance(own, str) else 80 / p * own * random.lognormal(0, noise))
        for p, own in zip(COUNTS, factors, strict=False)
        for _ in range(repetitions if own else 0)
    ]


def table(folder, rows, header=("v", "cores", "t"), **keys):
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    known = {"table": "t.csv", "scale": "cores", "series": list(header[:-2]), "scaling": "strong"}
    folder.configure(s=known | {"metric": {"kind": "time", "column": "t"}} | keys)


def compared(folder, *arguments, status=0):
    arguments = arguments or ("v=a", "v=b")
    found = json.loads(folder.scalestudy("compare", "s", *arguments, "--json", status=status))
    return found | {"text": "\n".join(found["text"])}


@pytest.mark.parametrize("kind", ["time", "throughput"])
@pytest.mark.parametrize("scaling", ["strong", "weak", "size"])
@pytest.mark.parametrize(
    ("factors", "status", "verdicts"),
    [
        ((1, 1, 1, 1), 0, ("same", "same")),
        ((1.02,) * 4, 0, ("same", "same")),
        ((1.2,) * 4, 3, ("slower", "same")),
        ((1, 1, 1, 1.2), 3, ("slower", "worse")),
        ((1, 1, 1, 0.8), 0, ("faster", "better")),
        ((0.8, 1, 1, 1), 0, ("faster", "worse")),
        ((0.5, 0.5, 0.5, 1.1), 3, ("slower", "worse")),
    ],
)
def test_verdicts_and_the_direction_of_ratios(folder, kind, scaling, factors, status, verdicts):
    rows = [(v, p, t if kind == "time" else 1 / t) for v, p, t in curve("a") + curve("b", factors)]
    metric = {"kind": kind, "column": "t", "unit": "s" if kind == "time" else "x/s"}
    table(folder, rows, metric=metric, scaling=scaling)
    found = compared(folder, status=status)
    assert (found["verdict"], found["scaling"]) == verdicts
    for point, factor in zip(found["points"], factors, strict=True):
        assert point["ratio_low"] < factor < point["ratio_high"] < 1.03 * factor
    assert found["points"][-1]["scaling_ratio"] == pytest.approx(factors[-1] / factors[0], rel=0.02)
    assert not Path("results/studies").exists()


def test_the_threshold(folder):
    table(folder, curve("a") + curve("b", (1.1,) * 4))
    assert compared(folder, status=3)["verdict"] == "slower"
    assert compared(folder, "v=a", "v=b", "--threshold", "0.15")["verdict"] == "same"


def test_a_gain_hides_no_possible_loss(folder):
    noisy = [("b", 8, time) for time in (9, 10, 11, 12, 9.5)]
    table(folder, curve("a") + curve("b", (0.5, 0.5, 0.5)) + noisy)
    found = compared(folder, status=4)
    assert "cannot rule one out: at 8 cores" in found["text"] and found["repetitions"] > 5


def test_no_number_of_repetitions_decides_a_loss_at_the_threshold(folder):
    times = np.linspace(0.99, 1.01, 20)
    table(folder, [(v, 1, t * own) for v, own in (("a", 1), ("b", 1.0499)) for t in times])
    found = compared(folder, status=4)
    assert found["repetitions"] is None and "too near the threshold" in found["text"]
    assert found["scaling"] == "undecided" and "only one value of cores" in found["text"]


@pytest.mark.parametrize("factor", [1, 2])
def test_one_run_a_point_is_undecided(folder, factor):
    table(folder, curve("a", repetitions=1) + curve("b", (factor,) * 4, repetitions=1))
    found = compared(folder, status=4)
    assert found["scaling"] == "undecided" and "only one run" in found["text"]
    assert found["points"][0]["ratio_low"] is None


@pytest.mark.parametrize(("factor", "status"), [(1, 0), (1.05, 0), (1.1, 3)])
def test_constants_are_taken_as_exact(folder, factor, status):
    table(folder, curve("a", noise=0) + curve("b", (factor,) * 4, noise=0))
    assert "taken as exact" in compared(folder, status=status)["text"]


def test_one_tick_of_a_coarse_timer_shows_nothing(folder):
    ticks = {
        ("a", 1): (20, 21, 20),
        ("b", 1): (20, 20, 21),
        ("a", 2): (9,) * 3,
        ("b", 2): (10,) * 3,
    }
    table(folder, [(*key, time) for key, times in ticks.items() for time in times])
    compared(folder, status=4)


def test_a_lone_outlier_is_left_out_and_named(folder):
    table(folder, [*curve("a"), ("b", 8, 25), *curve("b")])
    text = compared(folder)["text"]
    assert '1 run of "b" was left out, having taken' in text
    assert "But for 1 slow run, at no point" in text


def test_a_slow_run_at_every_point_is_no_outlier(folder):
    new = [
        (v, p, t * (20 if n % 3 == 0 else 1))
        for n, (v, p, t) in enumerate(curve("b", repetitions=3))
    ]
    table(folder, curve("a", repetitions=3) + new)
    assert compared(folder, status=4)["verdict"] == "undecided"


def test_old_runs_that_are_like_the_new_ones_are_no_outliers(folder):
    old = [("a", 1, time) for time in (10, 10.1, 10.05, 15, 15.1)]
    table(folder, old + [("b", 1, time) for time in (15, 15.1, 15.05, 14.9, 15)])
    assert compared(folder, status=4)["points"][0]["old_runs"] == 5


@pytest.mark.parametrize(
    ("failures", "status", "text"),
    [
        (1, 0, 'Of 6 runs of "b" at 8 cores, 1 failed'),
        (20, 3, 'fails in 20 of 25 runs at 8 cores, where "a" failed in only 1 of 6'),
    ],
)
def test_an_old_failure_excuses_only_as_many_new_ones(folder, failures, status, text):
    table(folder, [*curve("a"), ("a", 8, "failed"), *curve("b"), *[("b", 8, "failed")] * failures])
    assert text in compared(folder, status=status)["text"]


@pytest.mark.parametrize("slow", [[(8, 25)] * 3, [(p, 200 / p) for p in (*COUNTS, 1, 2)]])
def test_new_code_that_is_often_slow_is_not_the_same(folder, slow):
    table(
        folder, curve("a", repetitions=10) + curve("b", repetitions=8) + [("b", *r) for r in slow]
    )
    compared(folder, status=4)


@pytest.mark.parametrize(("cell", "words"), [("OOM", "runs out of memory"), ("failed", "fails")])
def test_a_new_failure_is_a_regression(folder, cell, words):
    table(folder, curve("a") + curve("b", (0.5, 0.5, 0.5, cell)))
    found = compared(folder, status=3)
    assert f'"b" {words} at 8 cores, where "a" worked' in found["text"]
    assert (found["points"][-1]["state"], found["points"][-1]["ratio"]) == ("fails", None)


def test_a_failure_in_some_runs_is_a_regression_unless_it_is_old(folder):
    rows = [*curve("a"), *curve("b"), ("b", 8, "failed")]
    table(folder, rows)
    assert "fails in 1 of 6 runs" in compared(folder, status=3)["text"]
    table(folder, [*rows, ("a", 8, "failed")])
    assert 'Of 6 runs of "b" at 8 cores, 1 failed' in compared(folder)["text"]


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (1, None, 4),
        (1, "-", 4),
        (None, "failed", 4),
        (None, 1, 0),
        ("OOM", 1, 0),
        ("OOM", "OOM", 0),
    ],
)
def test_a_point_that_one_side_lacks_is_named(folder, old, new, status):
    table(folder, curve("a", (1, 1, 1, old)) + curve("b", (1, 1, 1, new)))
    assert "Nothing can be compared at 8 cores" in compared(folder, status=status)["text"]


def test_a_study_that_has_not_run_is_undecided(folder):
    folder.plan(command="echo {v}", parameters={"replicas": [1, 2], "v": ["a", "b"]})
    assert "has not been measured yet" in compared(folder, status=4)["text"]


@TAKES_TURNS
def test_stale_runs_get_a_note(folder):
    program = Path("solver.sh")
    program.write_text("#!/bin/sh\necho took 2.00 for $1\n")
    program.chmod(0o755)
    keys = {"parameters": {"p": [1], "v": ["a", "b"]}, "repetitions": 2}
    metric = {"kind": "time", "pattern": r"took (\S+)"}
    folder.measure_all(command="./solver.sh {p} {v}", metric=metric, **keys)
    assert "stale" not in compared(folder)["text"]
    program.write_text("#!/bin/sh\necho took 3.00\n")
    assert '2 runs of "a" are stale, since' in compared(folder)["text"]


def test_excluded_points_do_not_count(folder):
    exclude = [{"v": "b", "cores": 8, "reason": "a bad node"}]
    table(folder, curve("a") + curve("b", (1, 1, 1, 2)), exclude=exclude)
    assert len(compared(folder)["points"]) == 3


def test_other_parameters_make_further_curves(folder):
    rows = [("x", *row) for row in curve("8") + curve("16")]
    rows += [("y", *row) for row in curve("8") + curve("16", (1, 1, 1, 1.3))]
    table(folder, rows, header=("mesh", "block", "cores", "t"))
    found = compared(folder, "block=8.0", "block=016", "--figure", "out/both.png", status=3)
    slower = [point["parameters"] for point in found["points"] if point["verdict"] == "slower"]
    assert len(found["points"]) == 8 and slower == [{"mesh": "y", "cores": "8"}]
    assert [path.name for path in Path("out").iterdir()] == ["both.png"]


def test_the_scaled_parameter_of_a_comparison(folder):
    table(
        folder, curve("a") + curve("b", (0.8,) * 4), scale="v", series=["cores"], scaling="compare"
    )
    found = compared(folder, "v=a", "v=b", "--figure", "both.pdf")
    assert (found["verdict"], found["scaling"]) == ("faster", "undecided")
    assert "no scaling to compare" in found["text"]
    assert Path("both.pdf").read_bytes().startswith(b"%PDF")


def test_markdown_keeps_names_as_text(folder):
    name = "<b>|*x*@all"
    table(
        folder,
        [(v, *r) for v in (name, "y") for r in curve("a") + curve(name)],
        ("w", "v", "cores", "t"),
    )
    text = folder.scalestudy("compare", "s", "v=a", f"v={name}", "--markdown")
    assert "**Verdict: same. Scaling: same.**" in text
    assert not any(markup in text for markup in ("<b>", "*x*", "@all"))
    rows = [line.replace("\\|", "") for line in text.splitlines() if line.startswith("|")]
    assert len(rows) == 10 and len({row.count("|") for row in rows}) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["v=3.1", "3.9"], "should be NAME=VALUE"),
        (["v=3.1", "cores=2"], "two values of one parameter"),
        (["w=3.1", "w=3.9"], '"w" is not swept'),
        (["v=3.9", "v=3.10"], 'has no v "3.10"'),
        (["cores=8", "cores=8.0"], "two different values"),
        (["v=3.1", "v=3.9", "--threshold", "5"], "write 0.05 for 5%"),
        (["v=3.1", "v=3.9", "--threshold", "nan"], "write 0.05 for 5%"),
        (["v=3.1", "v=3.9", "--figure", "x.jpg"], "should end in .pdf"),
        (["v=3.1", "v=3.9", "--json", "--markdown"], "not both"),
    ],
)
def test_bad_input(folder, arguments, message):
    table(folder, curve("3.1") + curve("3.9"))
    assert message in folder.scalestudy("compare", "s", *arguments, status=2)


def test_regions_that_grew_came_and_went(folder):
    for p, repetition in ((p, n) for p in (1, 8) for n in range(3)):
        old = {"main": 0.1, "main/solve": 80 / p, "main/halo": 1, "main/log": 2}
        new = {"main": 0.1, "main/solve": 80 / p, "main/halo": p, "main/sort": 4}
        for name, regions in (("a", old), ("b", new)):
            times = {path: [time * (1 + repetition / 500)] for path, time in regions.items()}
            write_caliper(f"{name}-{p}-{repetition}.json", times, unit="sec")
    keys = {"profiles": "{v}-{cores}-*.json", "scale": "cores", "series": ["v"]}
    folder.configure(s=keys | {"scaling": "strong"})
    text = compared(folder, status=3)["text"]
    assert (
        'loss is in "main/halo", which goes from 1 s to 8.02 s; "main/sort", which is new' in text
    )
    assert '"main/log", which took 2 s and is gone' in text
    assert '"main/halo" by a factor of 8, against 1 for "a"' in text
    assert "solve" not in text and '"main"' not in text
