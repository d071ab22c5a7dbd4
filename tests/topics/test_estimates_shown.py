"""Forecasts in several parameters; and that no estimate passes for a measurement."""

import json
from pathlib import Path

import pytest

from helpers import LAPTOP, load_config, make_plan
from planted_grid import COUNTS, GRID, MEASURED, SIZES, analyse, by_point, law, runs_of
from scalestudy.execution import steps
from scalestudy.topics.estimates.figures import make_figure
from scalestudy.topics.estimates.rows import ESTIMATES

EVERY_POINT = [(count, size) for size in SIZES for count in COUNTS]
AS_SERIES = {"parameters": None, "series": ["size"]}


def test_an_entry_is_forecast_at_new_values_with_its_hours_and_price(folder):
    forecast = {"runs": 10, "price": {"core_hour": 2}}
    entry = {"replicas": 48, "size": 3200}
    analyse(folder, runs_of(EVERY_POINT), True, predict=[entry], forecast=forecast, **AS_SERIES)
    (row,) = folder.table("s", "forecast.csv")
    value = float(row["value"])
    assert value == pytest.approx(law(48, 3200), rel=0.15)
    assert float(row["value_low"]) < law(48, 3200) < float(row["value_high"])
    assert float(row["speedup"]) == pytest.approx(law(1, 1) / law(48, 1), rel=0.15)
    assert float(row["time_s"]) == pytest.approx(10 * value)
    assert float(row["price"]) == pytest.approx(2 * 48 * 10 * value / 3600)
    assert "takes an estimate at 1 replica as its baseline" in row["notes"]
    assert "For size = 3200, at 48 replicas, expect" in folder.answer()[1]
    assert "| 1 (estimated) |" in Path("results/studies/s/paper/forecast.md").read_text()
    proposal = Path("results/studies/s/paper/proposal.md").read_text()
    assert "| 3200 | 48 |" in proposal.partition("Forecast, and not measured")[2]
    assert "The total to ask for" in proposal


def test_an_entry_has_the_numbers_of_estimates_csv_for_all_that_it_does_not_name(folder):
    analyse(folder, runs_of(), predict=[{"size": 400}])
    forecasts, estimates = by_point(folder, "forecast.csv"), by_point(folder)
    assert list(forecasts) == [(count, 400) for count in COUNTS]
    for point, row in forecasts.items():
        for column in ("value", "value_low", "value_high", "speedup", "efficiency_high"):
            assert row[column] == estimates[point][column]
    assert forecasts[8, 400]["notes"].startswith("is a measurement")


@pytest.mark.parametrize(
    ("entry", "note"),
    [
        ({"size": 200}, "no forecast: size never varied"),
        ({"size": "large"}, 'size should be a number above zero, not "large"'),
        ({"mode": "b"}, 'no forecast: mode is never "b"'),
    ],
)
def test_an_entry_that_the_data_cannot_carry_says_why(folder, entry, note):
    runs = runs_of([(count, 100) for count in COUNTS], mode="a")
    keys = {"series": ["size", "mode"], "predict": [entry | {"replicas": 64}]}
    analyse(folder, runs, parameters=None, **keys)
    (row,) = folder.table("s", "forecast.csv")
    assert row["value"] == row["core_hours"] == ""
    assert note in row["notes"]
    assert note in folder.answer()[1]


def test_a_plain_size_is_forecast_by_its_series_where_that_has_the_points(folder):
    analyse(folder, runs_of(), predict=[64], **AS_SERIES)
    alone = by_point(folder, "forecast.csv")
    analyse(folder, runs_of(), predict=[64])
    rows = by_point(folder, "forecast.csv")
    assert rows[64, 400]["value"] == alone[64, 400]["value"] != ""
    assert "smallest measured size, 2 replicas, as its baseline" in rows[64, 400]["notes"]
    assert alone[64, 800]["value"] == ""
    for size in (200, 800):
        assert float(rows[64, size]["value"]) == pytest.approx(law(64, size), rel=0.25)
        assert "comes from the model of all parameters" in rows[64, size]["notes"]


def test_the_command_takes_new_values_and_still_picks_series(folder):
    def predicted(*values):
        return json.loads(folder.scalestudy("predict", "s", "--json", *values))

    analyse(folder, runs_of(), predict=[64, {"replicas": 24, "size": 1200}], **AS_SERIES)
    stored = by_point(folder, "forecast.csv")
    assert len(predicted()) == len(stored)
    analyse(folder, runs_of(), predict=[{"replicas": 64, "size": 400}], **AS_SERIES)
    (entry,), (asked,) = folder.table("s", "forecast.csv"), predicted("replicas=64", "size=400")
    assert asked["value"] == float(entry["value"])
    analyse(folder, runs_of(), **AS_SERIES)
    (new,) = predicted("replicas=24", "size=1.2e3")
    assert new["parameters"] == {"size": "1200", "replicas": "24"}
    assert new["value"] == float(stored[24, 1200]["value"])
    (picked,) = predicted("replicas=64", "size=4e2")
    assert picked["value"] == float(stored[64, 400]["value"])
    (short,) = predicted("replicas=64", "size=800")
    assert short["value"] == float(stored[64, 800]["value"])
    assert "no series size=big" in folder.scalestudy(
        "predict", "s", "replicas=2", "size=big", status=2
    )


def test_the_answer_of_a_sparse_grid_words_estimates_as_estimates(folder):
    analyse(folder, runs_of())
    status, text = folder.answer()
    assert status == "ok"
    assert "Of 30 candidate points, 11 are measured, and 19 are estimated by a model." in text
    results = {
        line.split(",")[0]: line for line in text.splitlines() if ", at 32 replicas the" in line
    }
    assert "was measured at" in results["For size = 100"]
    assert "estimated" not in results["For size = 100"]
    assert "is estimated at" in results["For size = 200"]
    assert "against an estimated" in results["For size = 400"]
    assert "an estimated speedup" in results["For size = 400"]
    for phrase in (
        "cannot tell",
        "too few",
        "only measured size",
        "no common size",
        "95% interval",
    ):
        assert phrase not in text


def test_the_recommendation_follows_the_estimates(folder):
    """Efficiency is 83% at 8 and 70% at 16; against a measured 2 it would be 72% at 16."""
    analyse(folder, runs_of(), forecast={"efficiency": 0.76})
    options, estimates = by_point(folder, "options.csv"), by_point(folder)
    chosen = [point for point, row in options.items() if row["recommended"] == "true"]
    assert chosen == [(8, size) for size in SIZES]
    assert all(row["efficiency"] == estimates[p]["efficiency"] for p, row in options.items())
    assert {p for p, row in options.items() if row["basis"] == "measured"} == set(MEASURED)
    assert "The choice of 8 replicas with size = 200 rests on an estimate" in folder.answer()[1]


def test_a_deadline_that_no_candidate_meets(folder):
    analyse(folder, runs_of(), forecast={"deadline": "00:00:10"})
    status, text = folder.answer()
    assert status == "attention"
    assert "For size = 200, no choice meets the deadline" in text
    assert "add larger candidates" in text


def test_the_paper_keeps_estimates_apart(folder):
    analyse(folder, runs_of(), budget={"core_hours": 1})
    paper = Path("results/studies/s/paper")
    methods = (paper / "methods.md").read_text()
    for phrase in (
        "chosen under a budget of 1 core-hour",
        "Of 30 candidate points, 11 were measured, in 15 runs",
        "the values at 19 others are estimates, not measurements",
        "smallest measured value of replicas in the same series, which differs between series",
        "itself an estimate in 3 of 5 series",
    ):
        assert phrase in methods
    heading, _, *lines = (paper / "scaling.md").read_text().partition("\n\n")[0].splitlines()
    assert "Baseline" in heading
    assert len(lines) == len(MEASURED)
    measured = (paper / "proposal.md").read_text().partition("Forecast, and not")[0].splitlines()
    speedups = {line.split("|")[1]: line.split("|")[5] for line in measured if line[:2] == "| "}
    assert speedups[" 100 "].strip()
    assert not speedups[" 400 "].strip()


def test_the_figure_fills_only_measured_points_and_the_page_marks_estimates(folder):
    analyse(folder, runs_of())
    study = steps.with_outputs(make_plan(load_config(), LAPTOP).studies["s"])
    (axes,) = make_figure(study, {"": ESTIMATES.read(study)}, "size").axes
    marked = [line for line in axes.lines if line.get_marker() != "None"]
    filled = [x for own in marked if own.get_markerfacecolor() != "white" for x in own.get_xdata()]
    assert sorted(filled) == sorted(count for count, _ in MEASURED)
    assert sum(len(line.get_xdata()) for line in marked) == 30
    folder.scalestudy("report")
    table = Path("results/report.html").read_text().partition("All candidate points")[2]
    rows = table.partition("</table>")[0].split("<tr>")[2:]
    assert sum(">estimated<" in row and "]*</td>" in row for row in rows) == 19


@pytest.mark.parametrize(
    ("runs", "parameters", "drawn"),
    [
        ([], GRID, 0),
        (runs_of(), GRID | {"size": list(range(100, 1601, 100))}, 96),
        (runs_of(MEASURED[:1]), {"replicas": [1], "size": list(range(100, 1601, 100))}, 16),
        (runs_of(mode="a") + runs_of(mode="b"), GRID | {"mode": ["a", "b", "c"]}, 60),
    ],
    ids=["nothing", "map", "one column", "labels"],
)
def test_every_figure_can_be_drawn(folder, runs, parameters, drawn):
    analyse(folder, runs, True, parameters=parameters, budget={"core_hours": 1}, predict=[64])
    assert len(folder.table("s", "figures/surface.csv")) == drawn
    assert Path("results/studies/s/figures/surface.pdf").stat().st_size
