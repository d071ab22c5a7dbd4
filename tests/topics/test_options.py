"""What can be chosen, what it costs, and the proposal."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import CLUSTER, analysed, require, study, tabled
from scalestudy.model.cost import Cost
from scalestudy.topics.forecast.forecasts import Forecasts
from scalestudy.topics.runs.rows import RunRow
from scalestudy.topics.scaling.points import scaling_rows

TIME = {"kind": "time", "unit": "s", "column": "y"}


def hours(p):
    return 0.5 + 9.5 / p


def from_table(folder, columns, rows, scaling="strong", **keys):
    lines = [",".join(map(str, row)) for row in rows]
    Path("table.csv").write_text("\n".join([f"{columns},y", *lines]))
    scale = columns.partition(",")[0]
    analysed(folder, table="table.csv", scale=scale, scaling=scaling, metric=TIME, **keys)


def amdahl(folder, draw=False, **forecast):
    rows = [(p, 3600 * hours(p)) for p in (1, 2, 4, 8, 16)]
    from_table(folder, "gpus", rows, draw=draw, forecast={"per_node": 4} | forecast)


def chosen(folder, *columns):
    rows = [row for row in folder.table("s", "options.csv") if row["recommended"] == "true"]
    return [row[column] for row in rows for column in columns]


@pytest.mark.parametrize(
    ("keys", "size"),
    [
        ({}, "8"),
        ({"efficiency": 0.5}, "20"),
        ({"deadline": "1h"}, "20"),
        ({"deadline": "10:00:00", "runs": 10}, "20"),
        ({"deadline": "6h"}, "2"),
        ({"deadline": "6h", "price": {"node_hour": 9}}, "4"),
        ({"sizes": [2, 6, 50]}, "6"),
    ],
)
def test_the_recommendation(folder, keys, size):
    amdahl(folder, **keys)
    assert chosen(folder, "gpus") == [size]
    assert f"Ask for {size} GPUs" in folder.answer()[1]
    offered = keys.get("sizes") or [1, 2, 3, *range(4, 65, 4)]
    assert list(map(int, folder.column("s", "gpus", "options.csv"))) == offered
    assert set(map(int, folder.column("s", "gpus", "decisions.csv"))) <= set(offered)


@pytest.mark.parametrize(
    ("keys", "sentence"),
    [
        ({"deadline": "30m"}, "deadline of 30.0 min; the nearest is 64 GPUs, .* take 38.9 min"),
        ({"sizes": [32, 64]}, "keeps 70% efficiency; the nearest is 32 GPUs, .* reach 39%"),
    ],
)
def test_nothing_meets_what_was_asked(folder, keys, sentence):
    amdahl(folder, **keys)
    status, text = folder.answer()
    assert status == "attention" and re.search(sentence, text) and chosen(folder, "gpus") == []


@pytest.mark.parametrize(
    ("keys", "sentence"),
    [
        ({"deadline": "20m"}, "it takes at least 30.0 min at any size"),
        ({"deadline": "35m"}, "Nothing past 64 GPUs was considered; add a larger size to predict"),
        ({"deadline": "35m", "sizes": [4]}, "Add larger sizes to forecast.sizes"),
        ({"sizes": [64]}, "Lower forecast.efficiency"),
        ({"per_node": 6, "deadline": "35m"}, "whole nodes are offered, which leaves out 8 and 16"),
    ],
)
def test_the_way_on_where_nothing_will_do(folder, keys, sentence):
    amdahl(folder, **keys)
    assert sentence in folder.answer()[1]


def test_a_missed_deadline_with_few_points(folder):
    from_table(folder, "cores", [(4, 100)], forecast={"deadline": "1m"})
    assert "No choice meets the deadline" in folder.answer()[1]
    from_table(folder, "cores", [(4, 100), (8, 52)], forecast={"deadline": "1m", "sizes": [4, 64]})
    text = folder.answer()[1]
    assert "No choice that can be judged" in text and "At 64 cores there is no forecast" in text


def test_a_tie_in_cost_goes_to_a_small_measured_size(folder):
    from_table(folder, "nodes", [(p, 960 / p) for p in (1, 2, 8, 16)], forecast={"deadline": "5m"})
    assert chosen(folder, "nodes", "basis") == ["8", "measured"]
    assert "The deadline is also met at 16 nodes, for at most 3% more" in folder.answer()[1]


def test_an_excluded_size_is_no_option_even_if_listed(folder):
    rows = [(p, 1000 / p) for p in (1, 2, 4, 8, 16)]
    exclude = [{"cores": 16, "reason": "wrong results"}]
    from_table(folder, "cores", rows, exclude=exclude, forecast={"sizes": [8, 16]})
    assert chosen(folder, "cores") == ["8"] and "it is excluded" in folder.answer()[1]


def test_cubes_come_before_whole_nodes(folder):
    rows = [(n**3, 1000 / n**3) for n in range(2, 7)]
    from_table(folder, "ranks", rows, forecast={"per_node": 128})
    assert folder.column("s", "ranks", "options.csv") == [str(n**3) for n in range(2, 11)][:8]
    assert chosen(folder, "ranks", "nodes") == ["729", "6"]


def test_series_to_choose_between_do_the_same_work(folder):
    rows = [(p, "slow", 120) for p in (1, 2, 4, 8, 16)] + [(p, "fast", 100) for p in (8, 16, 32)]
    asked = {"work": 3600, "deadline": "8h"}
    from_table(folder, "ranks,code", rows, "weak", series="code", forecast=asked)
    assert chosen(folder, "code", "ranks") == ["fast", "16"]
    assert float(*chosen(folder, "core_hours")) == pytest.approx(100)
    (row,) = json.loads(folder.scalestudy("predict", "s", "ranks=64", "code=fast", "--json"))
    assert row["core_hours"] == pytest.approx(100)


def test_no_total_leaves_a_problem_out(folder):
    rows = [(p, n, n * 3600 * hours(p)) for n in (1, 100) for p in (1, 2, 4, 8)]
    from_table(folder, "cores,n", rows, series="n", forecast={"deadline": "6h"})
    text = Path("results/studies/s/paper/proposal.md").read_text()
    assert "No size meets what was asked for n = 100, so there is no total" in text
    assert "n = 100 is slower than n = 1 at every size" in folder.answer()[1]
    assert "it takes 100 times as long" in folder.answer()[1]


def test_series_on_unequal_hardware(folder):
    rows = [(p, threads, 1000 / p / threads**0.5) for threads in (4, 16) for p in (1, 2, 4)]
    from_table(folder, "ranks,threads", rows, series="threads")
    assert "at 4 ranks, threads = 16 has 64 cores and threads = 4 has 16" in folder.answer()[1]


def test_ways_to_share_out_the_same_cores_have_no_efficiency(folder):
    rows = [(1, 64, 120), (2, 32, 105), (4, 16, 100), (8, 8, 110)]
    from_table(folder, "threads,ranks", rows)
    status, text = folder.answer()
    assert status == "attention" and "best mean is at 4 threads" in text and "compare" in text
    assert "%" not in text and chosen(folder, "threads") == []


def test_hours_and_money(folder):
    amdahl(folder, runs=100, price={"gpu_hour": 2})
    found = chosen(folder, "time_s", "gpu_hours", "node_hours", "price")
    assert list(map(float, found)) == pytest.approx([100 * hours(8) * k for k in (3600, 8, 2, 16)])
    assert chosen(folder, "core_hours") == [""]
    assert "1,350 GPU-hours (338 node-hours), which cost 2,700 at 2 a" in folder.answer()[1]
    amdahl(folder, price={"core_hour": 2})
    assert "its price is unknown" in folder.answer()[1]


def test_runs_under_weak_scaling_are_of_the_size_in_question(folder):
    rows = [(p, 36) for p in (8, 64, 512)]
    for asked, expected in (({"runs": 100}, 512), ({"work": 100}, 8)):
        from_table(folder, "ranks", rows, "weak", predict=512, forecast=asked)
        assert float(*folder.column("s", "core_hours", "forecast.csv")) == pytest.approx(expected)
    (row,) = json.loads(folder.scalestudy("predict", "s", "--runs", 100, "--json"))
    assert row["core_hours"] == pytest.approx(512)
    from_table(folder, "ranks", rows, "weak", forecast={"sizes": 512})
    assert "one run at that size takes 36 s and 5.12 core-hours" in folder.answer()[1]


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("ranks,Threads", lambda p: [p, 16], [1024, None, None]),
        ("ranks,threads,nodes", lambda p: [p, 2, max(p // 4, 1)], [128, None, 16]),
        ("ranks,num_gpus", lambda p: [p, 2 * p], [64, 128, None]),
        ("threads,ranks", lambda p: [p, 3], [192, None, None]),
        ("threads,gpus", lambda p: [p, 1], [64, 1, None]),
        ("nodes,gpus", lambda p: [p, 4 * p], [None, 256, 64]),
        ("nodes,gpus_per_node", lambda p: [p, 4], [None, 256, 64]),
        ("cores,threads", lambda p: [p, 1], [64, None, None]),
        ("ranks,nodes", lambda p: [p, 1], [64, None, None]),
        ("ranks,gpus", lambda p: [p, p / 4], [64, 16, None]),
        ("ranks,threads", lambda p: [p, 2.0], [128, None, None]),
        # What is in doubt stays unknown.
        ("ranks,threads", lambda p: [p, 16 // p], [None, None, None]),
        ("ranks,cores", lambda p: [p, 16], [None, None, None]),
        ("workers,tasks", lambda p: [p, 1000], [None, None, None]),
        ("nodes,gpus", lambda p: [p, 16], [None, None, 64]),
        ("ranks,threads", lambda p: [p, "n/a"], [None, None, None]),
        ("ranks,threads", lambda p: [p, 4 if p < 8 else 3], [None, None, None]),
        ("p,threads", lambda p: [p, 4], [None, None, None]),
        ("ranks,gpu", lambda p: [p, 1], [64, None, None]),
    ],
)
def test_a_tables_own_columns_count(folder, columns, cells, expected):
    rows = [(*cells(p), 3600 * 64 / p) for p in (1, 2, 4, 8, 16)]
    from_table(folder, columns, rows, predict=64)
    (row,) = folder.table("s", "forecast.csv")
    found = [row[name] for name in ("core_hours", "gpu_hours", "node_hours")]
    assert [round(float(cell), 6) if cell else None for cell in found] == expected


@pytest.mark.parametrize(
    ("choose", "expected"),
    [(None, ["a32", "a64"]), (["code", "batch"], ["a64"]), ([], ["a32", "a64", "b32", "b64"])],
)
def test_what_one_is_free_to_choose(folder, choose, expected):
    rows = [
        (p, code, batch, k * hours(p) / batch)
        for code, k in (("a", 1), ("b", 2))
        for batch in (32, 64)
        for p in (1, 2, 4)
    ]
    asked = {"choose": choose}
    from_table(folder, "gpus,code,batch", rows, series=["code", "batch"], forecast=asked)
    assert (
        list(map("".join, zip(chosen(folder, "code"), chosen(folder, "batch"), strict=True)))
        == expected
    )


def test_a_better_series_that_efficiency_rules_out_is_named(folder):
    rows = [("quick", p, 10 * p**0.5) for p in (1, 2, 4, 8)] + [
        ("slow", p, 2 * p) for p in (1, 2, 4, 8)
    ]
    tabled(folder, rows, forecast={"sizes": [4, 8]})
    assert 'Consider p = 8 with "quick" too' in folder.answer()[1]


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [
        ({"parameters": {"replicas": [1, 2, 8], "threads": 2}}, [1, 2, 3, 4, 8, 12, 16, 20]),
        ({"parameters": {"gpus": [1, 2, 8]}, "launch": "each"}, [1, 2, 3, 4, 8, 12, 16]),
        ({"parameters": {"threads": [1, 2, 4]}}, [1, 2, 3, 4, 5, 6, 7, 8]),
        ({"parameters": {"replicas": [2, 4, 8], "nodes": 2}}, [2, 4, 6, 8, 10, 12, 14, 16]),
        ({"parameters": {"nodes": [1, 2, 4]}}, [1, 2, 3, 4, 5]),
    ],
)
def test_only_sizes_that_can_be_placed(folder, keys, sizes):
    outline = folder.plan(CLUSTER, **keys).studies["s"]
    points = [outline.point(run.parameters) for run in outline.runs]
    runs = [RunRow(point=at, run_id="", status="ok", value=1 / at.size, unit="s") for at in points]
    rows = list(Forecasts(outline, runs, scaling_rows(outline, runs)).options())
    assert [row.point.size for row in rows] == sizes
    assert [row.recommended for row in rows] == [size == sizes[-1] for size in sizes]


def test_exclusive_nodes_are_charged_whole(folder):
    outline = folder.plan(CLUSTER, resources={"exclusive": True}).studies["s"]
    assert outline.cost_at(outline.point({"replicas": 1})) == Cost(8, 4, 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"forecast": {"work": 1, "runs": 1}}, "forecast.runs: and forecast.work are both"),
        ({"forecast": {"price": {"core_hour": 1, "gpu_hour": 1}}}, "price: needs exactly one"),
        ({"forecast": {"price": {"gpu_hours": 1}}}, "gpu_hour"),
        ({"forecast": {"deadline": "soon"}}, 'forecast.deadline: "soon" is not a time'),
        ({"forecast": {"choose": "replica"}}, 'forecast.choose: "replica" is not swept'),
        ({"forecast": {"sizes": [1.5]}}, "forecast.sizes: needs whole numbers"),
        ({"forecast": {"deadline": 5}, "scaling": "size"}, "deadline: has no meaning"),
        ({"forecast": {"runs": 5}, "workload": "nmt-torch", "command": None}, "amount of words"),
        ({"forecast": {"deadline": 5}, "workload": "nmt-torch", "command": None}, "forecast.work"),
    ],
)
def test_questions_without_an_answer_are_refused(folder, keys, message):
    folder.configure(s=study(**keys))
    assert message in folder.scalestudy("answer", status=2)


@pytest.mark.slow
def test_the_figure_and_the_proposal(folder):
    amdahl(folder, draw=True, runs=100, deadline="100h")
    figure = Path("results/studies/s/figures/options.svg").read_text()
    assert "Recommended: 20 GPUs" in figure and "Cost (GPU-hours)" in figure
    text = Path("results/studies/s/paper/proposal.md").read_text()
    measured, forecast = text.split("Forecast, and not measured")
    assert "| 8 | 2 | 7.0 days | 5.93 | 74% | 1,350 |" in measured and "| 20 |" not in measured
    assert "| 20 | 5 | 4.1 days | 10.3 | 51% | 1,950 [" in forecast
    low, high = re.search(r"ask for is 1,950 GPU-hours \(range (\S+) to (\S+)\)", text).groups()
    assert float(low.replace(",", "")) < 1950 < float(high.replace(",", ""))

    require(shutil.which("pdflatex"), "LaTeX is not installed")
    body = r"\begin{document}\input{results/studies/s/paper/proposal.tex}\end{document}"
    Path("a.tex").write_text(r"\documentclass{article}\usepackage{booktabs}" + body)
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "a.tex"], text=True)
    assert "Overfull" not in log
    assert "1,950 GPU-hours" in subprocess.check_output(["pdftotext", "a.pdf", "-"], text=True)
