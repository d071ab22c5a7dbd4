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
from scalestudy.execution import stages
from scalestudy.model.metric import Metric
from scalestudy.model.outline import Outline, PlotSettings
from scalestudy.plan.planner import make_plan
from scalestudy.render.marks import drawn_series
from scalestudy.store.tables import RUNS_TABLE, SCALING_TABLE, Row
from scalestudy.topics.runs.collect import collect
from scalestudy.topics.scaling import intervals
from scalestudy.topics.scaling.figures import make_figure
from scalestudy.topics.scaling.points import analyse, scaling_rows
from scalestudy.topics.scaling.suspects import suspects

SAMPLE = st.lists(POSITIVE, min_size=2, max_size=8)


def outline(scaling="strong", kind="time", **keys):
    defaults = {"name": "s", "scale": "p", "series": [], "parameters": ["p"]}
    return Outline(scaling=scaling, metric=Metric(kind=kind), runs=[], **defaults | keys)


def points(values, scaling="strong", kind="time"):
    runs = [
        Row({"p": str(p)}, {"status": "failed" if value is None else "ok", "value": value})
        for p, repeated in values.items()
        for value in repeated
    ]
    return [row.cells for row in scaling_rows(outline(scaling, kind), runs)]


@pytest.fixture
def published(folder):
    study = make_plan(load_config(), LAPTOP).studies["published"]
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
    assert (last["baseline"], last["baseline_value"], last["ideal"]) == ("4", 8, 4)
    assert last["speedup"] == pytest.approx(speedup)
    assert last["efficiency"] == pytest.approx(speedup / 4)


def test_compare_is_against_the_first_value_and_size_has_no_speedup():
    _, last = points({"fp64": [6], "fp16": [2]}, "compare")
    assert (last["baseline"], last["speedup"], last.get("ideal")) == ("fp64", 3, None)
    assert all("speedup" not in cells for cells in points({1: [1], 2: [4]}, "size"))
    (without_baseline,) = points({"fp64": [None], "fp16": [2]}, "compare")
    assert "speedup" not in without_baseline


def test_mean_of_times_and_harmonic_mean_of_rates():
    assert points({1: [2, 6, None]})[0]["value"] == 4
    assert points({1: [2, 6]}, kind="throughput")[0]["value"] == pytest.approx(3)


def test_no_interval_from_one_run():
    baseline, single = points({1: [2, 2.2], 2: [1]})
    assert baseline["value_low"] < 2.1 < baseline["value_high"]
    assert single["value_low"] is single["speedup_low"] is single["speedup_high"] is None
    assert points({1: [2], 2: [1, 1.1]})[1]["speedup_low"] is None


def test_interval_is_students_when_noise_is_small():
    times = [100, 100.2, 99.9, 100.1]
    (cells,) = points({1: times})
    expected = stats.ttest_1samp(times, 0).confidence_interval()
    assert (cells["value_low"], cells["value_high"]) == pytest.approx(expected, abs=0.001)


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
        cells = points(noisy, kind=kind)[1]
        covered += cells["speedup_low"] <= 3 <= cells["speedup_high"]
    print(f"coverage: {covered / 2000:.1%}")
    assert 0.93 <= covered / 2000 <= 0.98


def test_speedup_figure_has_the_ideal_line_error_bars_and_the_baseline(tmp_path):
    study, path = outline(), tmp_path / "scaling.csv"
    rows = [Row({"p": str(2**n)}, c) for n, c in enumerate(points({2: [7.9, 8.1], 4: [5, 5.2]}), 1)]
    SCALING_TABLE.write(path, ["p"], rows)
    figure = make_figure(study, drawn_series(study, SCALING_TABLE.read(path, ["p"])), "speedup")
    (axes,) = figure.axes
    assert axes.lines[-1].get_xydata().tolist() == [[2, 1], [4, 2]]
    bar = axes.containers[0].lines[2][0].get_segments()[1][:, 1]
    assert bar == pytest.approx([rows[1].cells["speedup_low"], rows[1].cells["speedup_high"]])
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == ["s (baseline: 8 s at 2)", "Ideal linear scaling"]


@pytest.mark.parametrize("scaling", ["compare", "size"])
@pytest.mark.parametrize("measured", [[], [1, 2, 4]])
def test_every_figure_is_drawn_whatever_the_names(folder, scaling, measured):
    plot = PlotSettings(title=r"$\nonsense{$")
    study = outline(scaling, series=["m"], parameters=["m", "p"], plot=plot, predict=[8.0])
    cells = {"status": "ok", "value": 2}
    runs = [Row({"m": "_$a^$", "p": str(p)}, cells) for p in measured]
    runs += [Row({"m": "late", "p": str(p)}, cells) for p in measured[1:]]
    RUNS_TABLE.write(study.file("runs.csv"), study.parameters, runs)
    for stage in stages.STAGES:
        if stage.name in ("analyse_scaling", "forecast", f"draw_{scaling}") and stage.applies(
            study
        ):
            stages.run(stage.function, study)
            assert all(study.file(name).exists() for name in stage.outputs)
    assert b"Type3" not in study.figure("metric", "pdf").read_bytes()


@pytest.mark.parametrize("counts", [(1, 2), (1, 2, 4, 8)])
def test_one_wide_interval_does_not_flatten_the_curve(folder, counts):
    runs = [Row({"p": str(p)}, {"status": "ok", "value": t / p}) for p in counts for t in (1, 9)]
    study = outline()
    SCALING_TABLE.write(study.file("scaling.csv"), study.parameters, scaling_rows(study, runs))
    rows = SCALING_TABLE.read(study.file("scaling.csv"), study.parameters)
    assert float(rows[-1].cells["speedup_high"]) > 100
    assert (
        counts[-1]
        < make_figure(study, drawn_series(study, rows), "speedup").axes[0].get_ylim()[1]
        < 3 * counts[-1]
    )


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
