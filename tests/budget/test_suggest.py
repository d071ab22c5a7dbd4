"""`scalestudy suggest`, for those who submit their own jobs."""

import json
import random
from pathlib import Path

import pytest

GRID = {"replicas": [1, 2, 4, 8, 16, 32], "size": [1000, 2000, 4000, 8000, 16000]}
HEADER = "replicas,size,time_s\n"


def law(replicas, size):
    return size / 10 * (0.05 + 0.95 / replicas)


ONCE = sum(p * law(p, n) for p in GRID["replicas"] for n in GRID["size"]) / 3600


def configure(folder, rows="1,1000,100\n", header=HEADER, top=None, **keys):
    Path("times.csv").write_text(header + rows)
    known = {
        "table": "times.csv",
        "scale": "replicas",
        "scaling": "strong",
        "series": ["size"],
        "parameters": GRID,
        "metric": {"kind": "time", "column": "time_s"},
        "budget": {"core_hours": ONCE / 3},
    }
    folder.configure(top, s={key: value for key, value in (known | keys).items() if value})


def suggested(folder):
    return json.loads(folder.scalestudy("suggest", "--json").partition("\n")[0])


def follow(folder):
    """Gives the rounds, and the hours."""
    rounds, hours = [], 0
    while runs := suggested(folder):
        rounds.append(runs)
        assert len(rounds) <= 8
        with Path("times.csv").open("a") as table:
            for point in (run["parameters"] for run in runs):
                table.write(f"{point['replicas']},{point['size']},{law(**point)}\n")
                hours += point["replicas"] * law(**point) / 3600
    return rounds, hours


def test_following_it_from_an_empty_table_recovers_the_law_within_the_budget(folder):
    configure(folder, rows="")
    rounds, hours = follow(folder)
    assert rounds[0] == [{"study": "s", "parameters": {"size": 1000, "replicas": 1}, "hours": None}]
    assert 0.6 * ONCE / 3 < hours <= ONCE / 3
    for run in rounds[-1]:
        point = run["parameters"]
        assert run["hours"] == pytest.approx(point["replicas"] * law(**point) / 3600, rel=0.15)
    assert not Path("results").exists()
    folder.scalestudy("report")
    for row in folder.table("s", "estimates.csv"):
        truth = law(float(row["replicas"]), float(row["size"]))
        assert float(row["value"]) == pytest.approx(truth, rel=0.1)
    (balance,) = folder.table("s", "budget.csv")
    assert (balance["state"], float(balance["spent"])) == ("spent", pytest.approx(hours))


def test_a_table_that_does_not_exist_yet_gets_a_first_run_and_a_warning(folder):
    configure(folder)
    Path("times.csv").unlink()
    assert len(suggested(folder)) == 1
    assert "times.csv does not exist" in folder.scalestudy("suggest")


def test_the_order_and_spelling_of_the_rows_change_nothing(folder):
    points = [(1, 1000), (2, 1000), (1, 2000), (4, 2000), (8, 1000), (2, 4000)]
    configure(folder, "".join(f"{p},{n},{law(p, n)}\n" for p, n in points))
    first = suggested(folder)
    assert first
    random.Random(0).shuffle(points)
    configure(folder, "".join(f"{p}.0,{n / 1000:g}e3,{law(p, n)}\n" for p, n in points))
    assert [run["parameters"] for run in suggested(folder)] == [run["parameters"] for run in first]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (HEADER, '1,"1,000",100.5\n1,"2,000",201.5\n'),
        (HEADER.replace(",", ";"), "1;1.000;100,5\n1;2.000;201,5\n"),
        (HEADER.replace(",", ";"), "1;1 000;100,5\n1;2 000;201,5\n"),
    ],
)
def test_a_size_with_its_thousands_grouped_is_the_candidate(folder, header, rows):
    configure(folder, "1,1000,100.5\n1,2000,201.5\n")
    clean = suggested(folder)
    configure(folder, rows, header)
    assert suggested(folder) == clean


def test_excluded_and_failed_points_are_not_suggested_and_their_rows_count(folder):
    exclude = [{"replicas": 2, "reason": "a bad node"}]
    configure(folder, "1,1000,100\n2,1000,1800\n4,1000,failed\n", exclude=exclude)
    text = folder.scalestudy("suggest")
    known = (100 + 2 * 1800) / 3600
    assert known < float(text.partition("3 runs spent ")[2].split()[0]) < known + 4 * 100 / 3600
    assert "the cost of 1 failed run with no time is estimated" in text
    configure(folder, "1,1000,100\n4,1000,failed\n", exclude=exclude)
    points = [run["parameters"] for runs in follow(folder)[0] for run in runs]
    assert points
    assert not [p for p in points if p["replicas"] == 2 or p == {"replicas": 4, "size": 1000}]


def test_rows_that_are_no_candidates_count_as_spent(folder):
    configure(folder, f"1,1000,100\n64,1000,{ONCE * 3600 / 64}\n")
    assert suggested(folder) == []


def test_a_budget_too_small_for_a_model_suggests_nothing_and_says_so(folder):
    configure(folder, budget={"core_hours": 200 / 3600})
    output = folder.scalestudy("suggest", "--json")
    assert output.startswith("[]\n")
    assert "too small for a model" in output


def test_an_empty_cell_is_said_to_count_as_not_run(folder):
    configure(folder, "1,1000,100\n2,1000,\n")
    assert "1 row with no value, taken as not yet run" in folder.scalestudy("suggest")


@pytest.mark.parametrize(("name", "values"), [("cuda_version", [11, 12]), ("solver", ["1", "2"])])
def test_numbers_that_are_labels_get_a_model_each(folder, name, values):
    parameters = {"replicas": GRID["replicas"], name: values}
    configure(folder, "", f"replicas,{name},time_s\n", parameters=parameters, series=None)
    assert [run["parameters"]["replicas"] for run in suggested(folder)] == [1, 1]


def test_a_run_past_the_node_is_suggested(folder):
    configure(folder, forecast={"per_node": 16})
    assert any(run["parameters"]["replicas"] == 32 for runs in follow(folder)[0] for run in runs)


@pytest.mark.parametrize(
    ("keys", "header", "row", "spent"),
    [
        ({}, "replicas,size,threads,time_s", "2,1000,4,1800", "4 of"),
        ({"budget": {"gpu_hours": 99}}, "replicas,size,gpus,time_s", "2,1000,8,1800", "4 of"),
        ({"budget": {"gpu_hours": 99}}, "replicas,size,time_s", "2,1000,1800", "1 of"),
        ({"budget": {"node_hours": 99}}, "replicas,size,nodes,time_s", "8,1000,2,1800", "1 of"),
        (
            {"budget": {"node_hours": 99}, "forecast": {"per_node": 3}},
            *("replicas,size,time_s", "8,1000,1800", "1.5 of"),
        ),
        (
            {"metric": {"kind": "time", "column": "t", "unit": "min"}},
            *("replicas,size,t", "2,1000,30", "1 of"),
        ),
        (
            {"metric": {"kind": "throughput", "column": "y", "unit": "words/s"}}
            | {"forecast": {"work": 3600}},
            *("replicas,size,y", "2,1000,0.5", "4 of"),
        ),
    ],
)
def test_a_row_costs_its_resources_times_its_time(folder, keys, header, row, spent):
    configure(folder, f"{row}\n", f"{header}\n", **keys)
    assert f"1 run spent {spent}" in folder.scalestudy("suggest")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"budget": None}, "has no budget"),
        ({"budget": {"node_hours": 9}}, "nothing tells how many nodes"),
        (
            {"metric": {"kind": "throughput", "column": "time_s", "unit": "x/s"}},
            "a throughput does not say how long a run takes",
        ),
        ({"rows": "1,large,100\n"}, 'size is "large", which is not a number'),
        ({"scale": "Replicas"}, 'is also written "Replicas"'),
        ({"parameters": {"replicas": [0, 1]}}, "needs numbers above zero"),
        ({"parameters": {"replicas": [1], "sise": [1]}}, 'no column "sise"'),
        (
            {"parameters": {name: list(range(1, 400)) for name in GRID}},
            "the limit is 100,000",
        ),
    ],
)
def test_what_cannot_be_budgeted_is_refused(folder, keys, message):
    configure(folder, **keys)
    assert message in folder.scalestudy("suggest", status=2)
