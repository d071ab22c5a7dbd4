import math
import random
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import CLUSTER, ROOT, tabled
from scalestudy.model.scaling import KINDS
from scalestudy.topics.forecast.blend import Blend
from scalestudy.topics.forecast.forecasts import Forecasts
from scalestudy.topics.runs.rows import RunRow
from scalestudy.topics.scaling.points import scaling_rows

COUNTS = [1, 2, 4, 8]


def usl(p, contention=0.05, coherency=0.0):
    return 100 * p / (1 + contention * (p - 1) + coherency * p * (p - 1))


def forecasts(folder, *columns):
    return [float(row[name]) for row in folder.table("s", "forecast.csv") for name in columns]


def by(folder, file, column):
    return {row[column]: row for row in folder.table("s", file)}


@pytest.mark.parametrize("counts", [COUNTS, [4, 8, 16, 32]])
def test_planted_amdahl(folder, counts):
    tabled(folder, [(p, usl(p)) for p in counts], scaling="strong", predict=[64])
    laws = by(folder, "laws.csv", "law")
    assert float(laws["amdahl"]["serial_fraction"]) == pytest.approx(0.05)
    assert "5% of the work is serial, so speedup stays below 20" in laws["amdahl"]["description"]
    assert float(laws["amdahl"]["held_back_error"]) < 1e-9
    assert (laws["usl"]["peak"], "gustafson" in laws) == ("", False)
    low, value, high, speedup = forecasts(folder, "value_low", "value", "value_high", "speedup")
    assert low < value == pytest.approx(usl(64)) and value < high
    assert speedup == pytest.approx(usl(64) / usl(counts[0]))
    if counts == COUNTS:
        _, *karp_flatt = folder.column("s", "karp_flatt", "scaling.csv")
        assert list(map(float, karp_flatt)) == pytest.approx([0.05] * 3)


def test_planted_usl_and_its_decisions(folder):
    keys = {"predict": [64], "forecast": {"efficiency": 0.5, "work": 1e6}}
    tabled(folder, [(p, usl(p, 0.03, 0.002)) for p in COUNTS], **keys)
    law = by(folder, "laws.csv", "law")["usl"]
    found = [float(law[name]) for name in ("contention", "coherency", "peak")]
    assert found == pytest.approx([0.03, 0.002, math.sqrt(0.97 / 0.002)])
    assert forecasts(folder, "value") == pytest.approx([usl(64, 0.03, 0.002)], rel=0.01)
    goals = by(folder, "decisions.csv", "goal")
    assert [(goals[goal]["p"], goals[goal]["is_open"]) for goal in goals] == [
        ("16", "false"),
        ("22", "false"),
    ]
    assert float(goals["fastest"]["time_s"]) == pytest.approx(1e6 / usl(22, 0.03, 0.002), rel=0.01)


def test_planted_gustafson_as_times(folder):
    times = [(p, 10 * p / (p - 0.2 * (p - 1))) for p in COUNTS]
    tabled(
        folder, times, metric={"kind": "time", "unit": "ms"}, predict=64, forecast={"work": 6400}
    )
    assert float(by(folder, "laws.csv", "law")["gustafson"]["serial_fraction"]) == pytest.approx(
        0.2
    )
    speedup = 64 - 0.2 * 63
    assert forecasts(folder, "speedup", "time_s") == pytest.approx(
        [speedup, 64 / speedup], rel=0.01
    )


def test_a_problems_size(folder):
    times = [(n, 2 + 1e-4 * n**2) for n in (100, 200, 400, 800)]
    tabled(folder, times, metric={"kind": "time", "unit": "s"}, scaling="size", predict=3200)
    assert forecasts(folder, "value") == pytest.approx([1026], rel=0.01)
    assert folder.column("s", "speedup", "forecast.csv") == [""]


def test_jitter_in_a_flat_series_is_no_steep_growth(folder):
    times = zip(COUNTS, [10, 10.03, 10, 10.1], strict=True)
    tabled(folder, list(times), metric={"kind": "time"}, scaling="size", predict=400)
    assert 10 < forecasts(folder, "value")[0] < 20


def test_between_sparse_points(folder):
    tabled(folder, [(p, usl(p, 0.01)) for p in (1, 4, 16, 128)], scaling="strong", predict=43)
    assert forecasts(folder, "value") == pytest.approx([usl(43, 0.01)])
    assert by(folder, "decisions.csv", "goal")["efficient"]["p"] == "43"


def test_neither_unit_nor_order_matters(folder):
    randomness = random.Random(1)
    rows = [(p, usl(p) * randomness.gauss(1, 0.04)) for p in (1, 2, 3, 4, 6, 8) for _ in range(3)]
    columns = ("value", "value_low", "value_high")
    tabled(folder, rows, predict=[5, 32], scaling="strong")
    plain = np.array(forecasts(folder, *columns))
    randomness.shuffle(rows)
    tabled(folder, [(p, y * 3.7e-9) for p, y in rows], predict=[32, 5], scaling="strong")
    assert forecasts(folder, *columns) == pytest.approx(plain * 3.7e-9, rel=1e-6)
    times = [(p, 1 / y) for p, y in rows]
    tabled(folder, times, predict=[5, 32], scaling="strong", metric={"kind": "time"})
    assert forecasts(folder, "value", "value_high", "value_low") == pytest.approx(1 / plain)


def test_noise_and_distance_widen_the_interval(folder):
    def widths(spread):
        rows = [(p, usl(p) * (1 + spread * turn)) for p in COUNTS for turn in (-1, 0, 1)]
        tabled(folder, rows, predict=[12, 16, 64])
        return np.divide(forecasts(folder, "value_high"), forecasts(folder, "value_low"))

    quiet, noisy = widths(0.001), widths(0.1)
    assert all(quiet < noisy) and all(np.diff(quiet) > 0)


@given(
    st.sampled_from(["weak", "strong", "size"]),
    st.lists(st.integers(1, 10**6), min_size=3, max_size=9, unique=True),
    st.data(),
)
def test_always_positive_finite_and_in_order(scaling, counts, data):
    sizes = np.array(sorted(counts), float) / data.draw(st.sampled_from([1, 1, 1000]))
    costs = np.array([data.draw(st.floats(1e-9, 1e9)) for _ in counts])
    targets = np.array([sizes[0], sizes.mean(), 2 * sizes[-1], 1e15])
    found = Blend(KINDS[scaling], sizes, costs).at(targets)
    assert np.all((found.low > 0) & (found.low <= found.middle) & (found.middle <= found.high))
    assert np.isfinite(found.high).all()


def test_superlinear_flat_falling_and_too_short(folder):
    laws = {"super": lambda p: p**1.3, "flat": lambda p: 5, "falling": lambda p: 9 / p**0.5}
    rows = [(mode, p, law(p)) for mode, law in laws.items() for p in COUNTS]
    tabled(folder, [*rows, ("short", 1, 1), ("short", 2, 2)], draw=True, predict=16)
    found = by(folder, "forecast.csv", "mode")
    assert float(found["super"]["value"]) == pytest.approx(2 * 8**1.3)
    assert float(found["flat"]["value"]) == pytest.approx(5)
    assert 1 < float(found["falling"]["value"]) < 9 / 8**0.5
    assert found["short"]["value"] == ""
    assert "needs 3 measured points, and has 2" in found["short"]["notes"]
    assert (
        "Forecast, 90% interval"
        in (folder.path / "results/studies/s/figures/speedup.svg").read_text()
    )


def test_a_contaminated_point_is_flagged_and_can_be_excluded(folder):
    rows = list(zip([1, 2, 4, 8, 16, 32], [3.658, 5.042, 7.099, 9.222, 9.316, 1.393], strict=True))
    tabled(folder, rows, scaling="strong", predict=64)
    assert [bool(cell) for cell in folder.column("s", "suspect", "scaling.csv")] == [False] * 5 + [
        True
    ]
    assert "suspect point, p = 32" in folder.column("s", "notes", "forecast.csv")[0]
    assert forecasts(folder, "value")[0] < 2
    tabled(folder, rows, scaling="strong", predict=64, exclude=[{"p": 32, "reason": "other load"}])
    assert forecasts(folder, "value")[0] > 7
    tabled(folder, [(p, usl(p) / (3 if p == 4 else 1)) for p in [*COUNTS, 16]])
    assert [bool(cell) for cell in folder.column("s", "suspect", "scaling.csv")] == [0, 0, 1, 0, 0]


@pytest.mark.parametrize(("hosts", "crosses"), [("n1", [False, True]), ("n1; n2", [False, False])])
def test_a_node_boundary_and_core_hours(folder, hosts, crosses):
    keys = {"parameters": {"replicas": [1, 2, 3], "threads": 2}, "predict": [4, 16]}
    study = folder.plan(CLUSTER, **keys).studies["s"]
    runs = [
        RunRow(
            point=study.point({"replicas": p, "threads": 2}),
            run_id="",
            status="ok",
            value=3600 / p,
            unit="s",
            hosts=tuple(hosts.split("; ")),
        )
        for p in (1, 2, 3)
    ]
    rows = list(Forecasts(study, runs, scaling_rows(study, runs)).points())
    assert ["node boundary" in (row.notes or "") for row in rows] == crosses
    _, fastest = Forecasts(study, runs, scaling_rows(study, runs)).decisions()
    assert ("node boundary" in (fastest.notes or "")) == crosses[1]
    assert [row.core_hours for row in rows] == pytest.approx([2, 2])


def test_accuracy_on_published_tables(public_data, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT / "scripts/benchmarks")])
    import forecasts as benchmark

    cases, _ = benchmark.read_cases(public_data / "tables")
    shipped = {case.family: benchmark.CONSTANTS for case in cases}
    found = benchmark.figures(cases, shipped)
    assert (len(cases), len(shipped), round(found["Extra-P's error"], 3)) == (71, 17, 0.127)
    assert found["ratio"] <= 0.79 and found["ratio of means"] <= 0.79
    assert found["coverage"] >= 0.85
    assert found["width"] <= 2.5 and found["width where efficient"] <= 1.6

    development = [case for case in cases if case.file == benchmark.DEVELOPMENT]
    assert benchmark.figures(development, shipped)["ratio"] <= 0.75
    # No constant was chosen with these families.
    new = [case for case in cases if case.family not in {seen.family for seen in development}]
    assert len(new) == 48
    assert benchmark.figures(new, shipped)["coverage"] >= 0.85


def test_a_forecast_at_a_size_that_failed_says_so_also_between_measured_ones(folder):
    rows = [(1, 10), (2, 19), (4, "OOM"), (8, 60), (16, 100), (32, "timeout")]
    tabled(folder, rows, predict=[4, 6, 32, 64])
    notes = folder.column("s", "notes", "forecast.csv")
    assert "lies at p = 4, where a run ended as out_of_memory" in notes[0]
    assert "where a run ended" not in notes[1]
    assert "lies at p = 32," in notes[2] and "lies beyond p = 32," in notes[3]
