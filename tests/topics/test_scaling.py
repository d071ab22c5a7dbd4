import csv
import math
import random
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from helpers import LAPTOP, POSITIVE, ROOT
from scalestudy.config.loading import load_config
from scalestudy.execution import derivations, steps
from scalestudy.model.metric import Metric
from scalestudy.model.outline import Outline, PlotSettings
from scalestudy.plan.planner import make_plan
from scalestudy.topics.runs.collect import collect
from scalestudy.topics.runs.rows import RUNS, RunRow
from scalestudy.topics.scaling import intervals
from scalestudy.topics.scaling.figures import Curve, make_figure
from scalestudy.topics.scaling.points import analyse, scaling_rows
from scalestudy.topics.scaling.suspects import suspects

SAMPLE = st.lists(POSITIVE, min_size=2, max_size=8)


def outline(scaling="strong", kind="time", **keys):
    defaults = {"name": "s", "scale": "p", "series": [], "parameters": ["p"]}
    study = Outline(scaling=scaling, metric=Metric(kind=kind), runs=[], **defaults | keys)
    return steps.with_outputs(study)


def run(study, value, **parameters):
    status = "failed" if value is None else "ok"
    return RunRow(point=study.point(parameters), run_id="", status=status, value=value, unit="s")


def points(values, scaling="strong", kind="time"):
    study = outline(scaling, kind)
    runs = [run(study, value, p=p) for p, repeated in values.items() for value in repeated]
    return scaling_rows(study, runs)


def speedup_figure(rows):
    return make_figure(outline(), [Curve(outline(), "", rows)], "speedup")


@pytest.fixture
def published(folder):
    study = steps.with_outputs(make_plan(load_config(), LAPTOP).studies["published"])
    collect(study)
    analyse(study)
    return study


def test_published_speedups(folder, published):
    assert folder.speedups("published")[7::8] == pytest.approx([5.18, 4.18, 3.54], abs=0.01)
    assert set(folder.column("published", "speedup_low", "scaling.csv")) == {""}


def test_every_published_speedup(folder, published, public_data):
    with (public_data / "tables/nmt_8_gpus.csv").open() as file:
        printed = [float(row["published_speedup"] or 1) for row in csv.DictReader(file)]
    # The source's last figure, 3.51, contradicts its own throughputs.
    assert folder.speedups("published") == pytest.approx([*printed[:-1], 3.54], abs=0.01)


@pytest.mark.parametrize(
    ("scaling", "kind", "speedup"),
    [
        ("strong", "time", 0.8),
        ("weak", "time", 3.2),
        ("weak", "throughput", 1.25),
        ("strong", "throughput", 1.25),
    ],
)
def test_speedup_over_the_smallest_measured_point(scaling, kind, speedup):
    _, last = points({16: [10], 1: [None], 4: [8]}, scaling, kind)
    assert (last.baseline, last.baseline_value, last.ideal) == ("4", 8, 4)
    assert last.speedup.value == pytest.approx(speedup)
    assert last.efficiency.value == pytest.approx(speedup / 4)


def test_compare_is_against_the_first_value_and_size_has_no_speedup():
    _, last = points({"fp64": [6], "fp16": [2]}, "compare")
    assert (last.baseline, last.speedup.value, last.ideal) == ("fp64", 3, None)
    assert all(row.speedup is None for row in points({1: [1], 2: [4]}, "size"))
    (without_baseline,) = points({"fp64": [None], "fp16": [2]}, "compare")
    assert without_baseline.speedup is None


def test_mean_of_times_and_harmonic_mean_of_rates():
    assert points({1: [2, 6, None]})[0].value.value == 4
    assert points({1: [2, 6]}, kind="throughput")[0].value.value == pytest.approx(3)


def test_no_interval_from_one_run():
    baseline, single = points({1: [2, 2.2], 2: [1]})
    assert baseline.value.low < 2.1 < baseline.value.high
    assert single.value.low is single.speedup.low is single.speedup.high is None
    assert points({1: [2], 2: [1, 1.1]})[1].speedup.low is None


def test_interval_is_students_when_noise_is_small():
    times = [100, 100.2, 99.9, 100.1]
    (row,) = points({1: times})
    expected = stats.ttest_1samp(times, 0).confidence_interval()
    assert (row.value.low, row.value.high) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("repetitions", [3, 10])
@pytest.mark.parametrize("kind", ["time", "throughput"])
def test_intervals_cover_the_truth(kind, repetitions):
    noise = random.Random(repetitions)
    truth = {1: 3.0, 4: 1.0} if kind == "time" else {1: 1.0, 4: 3.0}
    covered = 0
    for _ in range(2000):
        noisy = {
            p: [v * noise.lognormvariate(0, 0.05) for _ in range(repetitions)]
            for p, v in truth.items()
        }
        row = points(noisy, kind=kind)[1]
        covered += row.speedup.low <= 3 <= row.speedup.high
    print(f"coverage: {covered / 2000:.1%}")
    assert 0.93 <= covered / 2000 <= 0.98


def test_speedup_figure_has_the_ideal_line_error_bars_and_the_baseline():
    rows = points({2: [7.9, 8.1], 4: [5, 5.2]})
    figure = speedup_figure(rows)
    (axes,) = figure.axes
    assert axes.lines[-1].get_xydata().tolist() == [[2, 1], [4, 2]]
    bar = axes.containers[0].lines[2][0].get_segments()[1][:, 1]
    assert bar == pytest.approx([rows[1].speedup.low, rows[1].speedup.high])
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == ["s (baseline: 8 s at 2)", "Ideal linear scaling"]


@pytest.mark.parametrize("scaling", ["compare", "size"])
@pytest.mark.parametrize("measured", [[], [1, 2, 4]])
def test_every_figure_is_drawn_whatever_the_names(folder, scaling, measured):
    plot = PlotSettings(title=r"$\nonsense{$")
    study = outline(scaling, series=["m"], parameters=["m", "p"], plot=plot, predict=[8.0])
    runs = [run(study, 2.0, m="_$a^$", p=p) for p in measured]
    RUNS.write(study, runs + [run(study, 2.0, m="late", p=p) for p in measured[1:]])
    for step in steps.steps_of(study):
        if step.name in ("analyse_scaling", "forecast", "draw_comparison", "draw_sizes"):
            derivations.make(step, study)
            assert all(study.file(name).exists() for name in step.outputs)
    assert b"Type3" not in study.figure("metric", "pdf").read_bytes()


@pytest.mark.parametrize("counts", [(1, 2), (1, 2, 4, 8)])
def test_one_wide_interval_does_not_flatten_the_curve(counts):
    rows = points({p: [1 / p, 9 / p] for p in counts})
    assert rows[-1].speedup.high > 100
    assert counts[-1] < speedup_figure(rows).axes[0].get_ylim()[1] < 3 * counts[-1]


def test_shipped_table_is_the_public_one(public_data):
    shipped = (ROOT / "config/data/nmt_8_gpus.csv").read_text().splitlines()
    public = (public_data / "tables/nmt_8_gpus.csv").read_text().splitlines()
    assert shipped == [line.rpartition(",")[0] for line in public]


@given(SAMPLE, SAMPLE, st.floats(1e-3, 1e3))
def test_intervals_hold_their_estimate_and_ignore_unit_and_direction(above, below, unit):
    ratio, inverse = intervals.ratio_of_means(above, below), intervals.ratio_of_means(below, above)
    assert 0 < ratio.low <= ratio.value <= ratio.high < math.inf
    assert ratio.low * inverse.high == pytest.approx(1)
    scaled = intervals.mean([value * unit for value in above])
    assert scaled.high == pytest.approx(intervals.mean(above).high * unit, rel=1e-6)
    assert intervals.harmonic_mean(above).value <= statistics.fmean(above) * (1 + 1e-12)


@given(st.floats(0, 1), st.floats(0, 0.1), st.lists(st.integers(1, 512), min_size=3, unique=True))
def test_no_point_of_a_smooth_law_is_suspect(contention, coherency, counts):
    p = np.array(sorted(counts), float)
    assert (
        suspects(p, p / (1 + contention * (p - 1) + coherency * p * (p - 1)), of_resources=True)
        == {}
    )
