"""estimates.csv: planted laws, and the points that must have no number."""

import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from helpers import CLUSTER, ROOT
from planted_grid import COUNTS, GRID, MEASURED, SIZES, analyse, by_point, law, runs_of
from scalestudy import store
from scalestudy.model.shape import Request
from scalestudy.store.records import Spec
from scalestudy.topics.estimates.space import Space
from scalestudy.topics.estimates.table import Estimates
from scalestudy.topics.forecast.joint import Joint
from scalestudy.topics.runs.rows import RunRow

RATE = {"kind": "throughput", "unit": "x/s", "column": "y"}


def speedup_of(count):
    return law(1, 1) / law(count, 1)


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ({}, law),
        ({"metric": RATE}, lambda count, size: 1 / law(count, size)),
        ({"scaling": "weak"}, lambda count, size: count * law(count, size)),
        ({"scaling": "weak", "metric": RATE}, lambda count, size: 1 / law(count, size)),
    ],
    ids=["strong", "strong rate", "weak", "weak rate"],
)
def test_a_planted_law_is_recovered(folder, keys, value):
    analyse(folder, runs_of(value=value), **keys)
    rows = by_point(folder)
    assert list(rows) == [(count, size) for size in SIZES for count in COUNTS]
    assert {point for point, row in rows.items() if row["basis"] == "measured"} == set(MEASURED)
    held = 0
    for (count, size), row in rows.items():
        assert float(row["value"]) == pytest.approx(value(count, size), rel=0.12)
        assert float(row["speedup"]) == pytest.approx(speedup_of(count), rel=0.15)
        assert float(row["efficiency"]) == pytest.approx(float(row["speedup"]) / count, rel=1e-4)
        assert float(row["value_low"]) < float(row["value"]) < float(row["value_high"])
        held += float(row["value_low"]) <= value(count, size) <= float(row["value_high"])
    assert held >= 0.8 * len(rows)


def test_size_scaling_has_no_speedup(folder):
    analyse(folder, runs_of(), scale="size", scaling="size")
    row = by_point(folder)[8, 200]
    assert float(row["value"]) == pytest.approx(law(8, 200), rel=0.1)
    assert row["speedup"] == row["efficiency"] == row["baseline"] == ""


def test_measurements_are_not_smoothed_and_estimates_are_rounded(folder):
    runs = runs_of()
    runs[-1]["y"] *= 1.3
    analyse(folder, runs)
    rows, measured = by_point(folder), by_point(folder, "scaling.csv")
    assert set(measured) == set(MEASURED)
    for point, row in rows.items():
        if point in measured:
            assert row["value"] == measured[point]["value"]
            assert row["repetitions"] == measured[point]["repetitions"]
        else:
            assert float(row["value"]) == float(f"{float(row['value']):.6g}")
    assert float(rows[32, 100]["speedup"]) == pytest.approx(float(measured[32, 100]["speedup"]))
    assert (rows[32, 100]["baseline"], rows[32, 100]["baseline_basis"]) == ("1", "measured")
    assert (rows[32, 400]["baseline"], rows[32, 400]["baseline_basis"]) == ("1", "estimated")
    assert measured[32, 400]["baseline"] == "2"


def test_extrapolations_are_noted(folder):
    analyse(folder, runs_of(), parameters=GRID | {"replicas": [*COUNTS, 64]})
    notes = {point: row["notes"] for point, row in by_point(folder).items()}
    assert notes[8, 200] == notes[1, 100] == ""
    assert notes[64, 400] == "is an extrapolation in replicas"
    assert notes[32, 1600] == "is an extrapolation from the measured combinations"


@pytest.mark.parametrize(
    ("points", "note"),
    [
        ([(1, 100), (2, 100)], "the model needs 3 measured points, and has 2"),
        ([(count, 100) for count in COUNTS], "size never varied"),
        ([(count, 100 * count) for count in COUNTS[:5]], "varied only in step"),
        ([], "nothing has been measured"),
    ],
)
def test_what_the_runs_do_not_determine_has_no_number(folder, points, note):
    analyse(folder, runs_of(points), budget=None if points else {"core_hours": 10})
    rows = by_point(folder)
    assert rows[2, 800]["value"] == rows[2, 800]["speedup"] == ""
    assert note in rows[2, 800]["notes"]
    assert all(rows[point]["value"] for point in points)
    assert folder.answer()[0] == ("attention" if points else "incomplete")


def test_each_label_has_a_model_of_its_own(folder):
    slow = runs_of(value=lambda count, size: 3 * size * (0.1 + 1 / count), mode="slow")
    parameters = GRID | {"mode": ["fast", "slow", "untried"]}
    analyse(folder, runs_of(mode="fast") + slow, parameters=parameters)
    rows = folder.table("s", "estimates.csv")
    at = {row["mode"]: row for row in rows if (row["replicas"], row["size"]) == ("8", "200")}
    assert float(at["fast"]["value"]) == pytest.approx(31, rel=0.1)
    assert float(at["slow"]["value"]) == pytest.approx(135, rel=0.1)
    assert at["untried"]["value"] == ""
    assert at["untried"]["notes"] == "no estimate: nothing has been measured with mode = untried"


def run_here(folder, points, counts=COUNTS, **keys):
    """A study on nodes of 8 cores, and rows for runs at those points."""
    keys |= {"parameters": GRID | {"replicas": counts}, "command": "echo {size}"}
    study = folder.plan(CLUSTER, resources={"partition": "main"}, **keys).studies["s"]
    placed = {(own.parameters["replicas"], own.parameters["size"]): own for own in study.runs}
    return study, [
        RunRow(
            point=study.point(placed[point].parameters),
            run_id=placed[point].run_id,
            status="ok",
            value=law(*point),
            unit="s",
        )
        for point in points
    ]


def row_at(rows, count, size):
    return next(row for row in rows if (row.point.size, row.point["size"]) == (count, str(size)))


def test_an_uncrossed_node_boundary_and_an_obstacle_are_noted(folder):
    on_a_node = [(count, size) for count in (1, 2, 8) for size in (100, 400, 1600)]
    predict = [{"replicas": 16, "size": 300}, {"replicas": 4, "size": 300}]
    study, runs = run_here(folder, on_a_node, [*COUNTS, 64], predict=predict)
    estimates, crosses = (
        Estimates(study, runs),
        "crosses a node boundary that no measurement crossed",
    )
    assert crosses in row_at(estimates.candidates, 16, 400).notes
    assert not row_at(estimates.candidates, 4, 400).notes
    assert crosses in row_at(estimates.predicted(), 16, 300).notes
    assert row_at(estimates.predicted(), 16, 300).nodes == 2
    assert not row_at(estimates.predicted(), 4, 300).notes


def test_a_failed_point_has_no_number_and_is_no_baseline(folder):
    study, (*runs, failed) = run_here(folder, [*MEASURED, (1, 1600)])
    failed = RunRow(point=failed.point, run_id=failed.run_id, status="out_of_memory", unit="s")
    rows = Estimates(study, [*runs, failed]).candidates
    assert row_at(rows, 1, 1600).value is None
    assert row_at(rows, 1, 1600).notes == ("no estimate: its run ended as out_of_memory",)
    assert row_at(rows, 8, 1600).baseline == 2
    assert row_at(rows, 8, 1600).speedup.value == pytest.approx(law(2, 1600) / law(8, 1600))


def test_what_lies_beyond_a_failure_is_noted_and_no_option(folder):
    study, (*runs, failed) = run_here(folder, [*MEASURED, (4, 200)])
    failed = RunRow(point=failed.point, run_id=failed.run_id, status="out_of_memory", unit="s")
    rows = Estimates(study, [*runs, failed]).candidates
    note = "lies beyond a failure: at 4 replicas a run ended as out_of_memory"
    assert [(r.point.size, r.point["size"]) for r in rows if note in r.notes] == [
        (1, "200"),
        (2, "200"),
    ]
    assert [row.point.size for row in Joint(study, [], rows).options()["200",]] == [8, 16, 32]


def test_a_run_that_was_cut_off_bounds_wall_time_alone(folder):
    study, (*runs, last) = run_here(folder, [*MEASURED, (32, 1600)])
    runs.append(RunRow(point=last.point, run_id=last.run_id, status="timeout", unit="s"))
    spec = Spec(run_id=last.run_id, command="true", request=Request(time_s=600))
    store.write(store.RunFolder(last.run_id).spec, spec)
    study = replace(study, cut_off=[last.run_id])
    observed = Space(study, runs).observed(())
    assert observed.times[observed.is_cut_off].tolist() == [600]
    row = row_at(Estimates(study, runs).candidates, 32, 1600)
    assert row.value is None
    assert "stopped so as to keep the budget" in row.notes[0]
    printed = replace(study, metric=replace(study.metric, pattern=r"(\d+)"))
    assert len(Space(printed, runs).observed(())) == len(MEASURED)


def test_a_study_without_estimates_fits_no_surface(folder):
    analyse(folder, runs_of(), parameters=None, series=["size"], predict=[64])
    script = (
        f"import sys; sys.path.append({str(ROOT / 'tests')!r}); from helpers import *; "
        "make_tables(make_plan(load_config(), LAPTOP).studies['s']); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "scalestudy.topics.paper.provenance" in loaded
    assert not {"sklearn", "scalestudy.topics.estimates.model"} & set(loaded)
    assert not Path("results/studies/s/estimates.csv").exists()
