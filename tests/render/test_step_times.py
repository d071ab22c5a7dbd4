"""Where the time of a training step goes, in the report and its figures."""

from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from call_tree import WEAK, analyse, drawn, outlines, seconds, share, write_report
from helpers import (
    event,
    make_tables,
    write_trace,
)
from scalestudy.model import layout
from scalestudy.topics.training.figures import draw as draw_steps
from scalestudy.topics.training.rows import STEPS, StepRow

pytestmark = pytest.mark.slow


def test_a_step_is_set_against_its_regions_and_the_timed_runs(folder, tree_of):
    events = [event("ProfilerStep#1", 0, 213_000), event("aten::mm", 1000, 200_000)]
    write_trace("trace.json", [*events, event("gloo:all_reduce", 5000, 39_000, tid=2)])
    Path("train.sh").write_text(
        """echo 'scalestudy-report {"steps": 10, "work": 10, "seconds": 1.9}'\n"""
        '[ -z "$SCALESTUDY_PROFILE_DIR" ] || cp trace.json "$SCALESTUDY_PROFILE_DIR"\n'
    )
    metric = {"kind": "throughput", "unit": "x/s", "meter": True}
    folder.measure_all(command="sh train.sh", profile=True, metric=metric)
    write_report()
    tree = tree_of(folder)
    assert tree.find(".tree-note").text == (
        "In the timed runs, without the profiler, a step took 190 ms. Times are per step, and a "
        "profiled step took 213 ms. Its regions add up to 252 ms, because threads or GPUs work "
        "at the same time. Shares are of 252 ms, the sum of all exclusive times."
    )
    assert "per step" in tree.find("thead").text
    assert {row["name"]: row["figures"][1] for row in tree.rows()} == {
        "ProfilerStep": "13.0 ms 5.2%",
        "aten::mm": "200 ms 79.4%",
        "gloo:all_reduce": "39.0 ms 15.5%",
    }
    texts = drawn("regions")
    for text in ("per profiled step (ms)", "of a profiled step", "without the profiler", "Threads"):
        assert text in texts
    marks = folder.table("s", "figures/regions.csv")[0]
    assert [float(marks["run_time_s"]), float(marks["timed_step_s"])] == pytest.approx(
        [0.213, 0.19]
    )
    factors = outlines()["s"].figure("breakdown", "svg").read_text()
    assert "<!-- Factors of efficiency -->" in factors and "<!-- Efficiency -->" not in factors


def test_a_real_traces_shares_add_up(folder, public_data, tree_of):
    Path("1.json.gz").symlink_to(public_data / "traces/resnet50_workers0.json.gz")
    folder.configure(s={"profiles": "{p}.json.gz", **WEAK})
    analyse()
    tree = tree_of(folder)
    assert "step took 178 ms. Its regions add up to 304 ms" in tree.find(".tree-note").text
    tree.use("collapse").click()
    held = [row["figures"][0] for row in tree.rows()]
    assert sum(map(share, held)) == pytest.approx(1, abs=0.004)
    assert sum(map(seconds, held)) == pytest.approx(0.304, abs=0.001)


def test_the_parts_of_a_step_have_shares(folder, browser):
    folder.plan(command="python train.py", attach="torch", profile=True)
    make_tables(study := outlines()["s"])
    parts = {"input_s": 0.02, "forward_s": 0.05, "backward_s": 0.1, "optimizer_s": 0.01}
    parts |= {"communication_s": 0.015, "waiting_s": 0.0, "other_s": 0.005}
    known = {"host": "a", "steps": 8, "step_s": 0.2, "late_s": None, "late_steps": None}
    STEPS.write(study, [StepRow(point=study.point({"replicas": "1"}), rank=0, **known, **parts)])
    assert "Profiled step (ms)" in drawn("steps", draw_steps)
    write_report()
    browser.get(layout.REPORT.absolute().as_uri())
    table = browser.find_element(By.XPATH, "//h3[.='A training step']/following::table")
    assert table.find_element(By.TAG_NAME, "tbody").text.endswith(
        "20.00 ms (10.0%) 50.00 ms (25.0%) 100.00 ms (50.0%) 10.00 ms (5.0%) 15.00 ms (7.5%) "
        "5.00 ms (2.5%) 200.00 ms"
    )
