"""What the answer says of curves, series and runs. Costs and choices: test_options.py."""

import html
import json
import random
import re
import shutil
from pathlib import Path

import pytest

from helpers import ROOT, analysed, make_tables, study, tabled, write_caliper
from scalestudy.config.loading import load_config
from scalestudy.execution.planning import prepare
from scalestudy.execution.steps import with_outputs
from scalestudy.execution.systems import choose_site
from scalestudy.topics.paper.provenance import Provenance

CORES = [1, 2, 4, 8, 16, 32, 64]
TIME = {"kind": "time", "unit": "s"}


def amdahl(p, serial=0.05):
    return 100 * p / (1 + serial * (p - 1))


def here():
    """The machine, as the command finds it."""
    return choose_site(load_config(), through_slurm=False, cores=None).system


def from_config(folder, name, config):
    make_tables(prepare([Path(config)], {}, through_slurm=False).survey.plan.studies[name])
    return folder.answer(name, "--configfile", config)[1]


@pytest.fixture
def case(folder):
    shutil.copytree(ROOT / "tests/fixtures/answers", folder.path, dirs_exist_ok=True)
    return lambda name: from_config(folder, name, "config.yaml")


def decided(folder, name, scale):
    return {row["goal"]: row[scale] for row in folder.table(name, "decisions.csv")}


def test_gustafson_has_no_cap(folder, case):
    text = case("gustafson")
    assert "40% of a run were serial" in text and "speedup 154" in text
    (finding,) = folder.table("gustafson", "findings.csv")
    assert finding["kind"] == "serial_fraction" and "40% of a run" in finding["message"]
    laws = " ".join(folder.column("gustafson", "description", "laws.csv"))
    assert not re.search("cap|stays below", text + laws + finding["message"])
    assert re.findall(r"\S+%(?= of [\w' ]+ is serial)", laws) == ["40%"]


def test_a_growing_cost_under_weak_scaling(folder, case):
    text = case("growing-overhead")
    assert "A cost that grows with the number of ranks" in text and "with a profiler" in text
    assert not re.search("serial|cap|faster", text)
    assert folder.column("growing-overhead", "kind", "findings.csv") == ["overhead"]


def test_a_dip(folder, case):
    text = case("dip")
    assert "dips to 60% at 2 cores and 60% at 4 cores, and recovers" in text
    assert not re.search("serial|up to|stays", text)
    assert folder.table("dip", "findings.csv") == []
    assert "lower at 2 and 4 cores" in folder.column("dip", "notes", "decisions.csv")[0]


def test_a_cliff(folder, case):
    text = case("cliff")
    assert "from 100% at 16 cores to 45% at 32 cores, on leaving the node" in text
    assert "Ask for 16 cores (1 node)" in text
    efficient = folder.table("cliff", "decisions.csv")[0]
    assert [efficient[name] for name in ("cores", "scale_low", "scale_high")] == ["16"] * 3
    arguments = ("predict", "cliff", "--configfile", "config.yaml")
    assert "changes abruptly" in folder.scalestudy(*arguments, "cores=22", status=2)
    (row,) = json.loads(folder.scalestudy(*arguments, "cores=128", "--json"))
    assert row["efficiency"] == pytest.approx(0.45)


def test_a_plateau(folder, case):
    assert "Nothing is gained past 8 cores" in case("plateau")
    assert decided(folder, "plateau", "cores")["fastest"] == "8"
    speedups = folder.column("plateau", "speedup", "options.csv")
    assert max(map(float, speedups)) == pytest.approx(8)


def test_one_level_point_may_be_a_cliff(folder):
    tabled(folder, [(1, 1), (2, 2), (4, 4), (8, 8), (16, 8)], scaling="strong", predict=32)
    assert "to tell whether it stays level or rises again" in folder.answer()[1]
    (row,) = folder.table("s", "forecast.csv")
    assert float(row["value"]) == pytest.approx(8) and float(row["value_high"]) >= 15.9


@pytest.mark.parametrize(
    ("kind", "unit", "advice"),
    [
        ("throughput", "steps/s", "Give the time of a step"),
        ("throughput", "tokens/s/GPU", "Give the throughput of the whole job"),
        ("throughput", "s/it", "Set metric.kind to time"),
        ("time", "img/s", "Set metric.kind to throughput"),
    ],
)
def test_a_unit_that_belies_the_speedup(folder, kind, unit, advice):
    tabled(folder, [(1, 2), (2, 1.9), (4, 1.8), (8, 1.7)], metric={"kind": kind, "unit": unit})
    status, text = folder.answer()
    assert status == "attention" and advice in text
    assert "Ask for" not in text and "efficiency" not in text


def test_steps_that_are_summed_over_the_replicas(folder):
    tabled(folder, [(p, 2 * p) for p in (1, 2, 4, 8)], metric={"unit": "steps/s"})
    assert folder.answer()[0] == "ok"


def test_one_disturbed_run_is_named(folder):
    rows = [(p, 1000 / p * k) for p in (1, 2, 4, 8, 16) for k in (0.99, 1, 1.01, 1.005)]
    rows += [(32, y) for y in (124, 41.2, 41, 40.5)]
    tabled(folder, rows, scaling="strong", metric=TIME)
    assert "a disturbed run at p = 32" in folder.answer()[1]


def test_a_small_step_turns_no_serial_part_into_a_growing_cost(folder):
    rows = [(2**n, amdahl(2**n, 0.025) * (0.78 if n else 1)) for n in range(10)]
    tabled(folder, rows, scaling="strong")
    text = folder.answer()[1]
    assert "cannot tell whether a serial part or" in text and "falls abruptly from 100%" in text


def test_the_fastest_point_need_not_be_the_last(folder, case):
    text = case("peaks")
    assert 'The fastest measured is 16 cores with "A": 5 s.' in text
    assert "they cross between 16 and 64 cores" in text
    assert min(map(float, folder.column("peaks", "value", "options.csv"))) == 5


def test_a_slower_version(case):
    assert '"new" is slower than "old": it has 50% of that throughput' in case("regression")


def test_a_tables_own_threads(folder, case):
    assert "948 core-hours" in case("hybrid")
    hours = folder.column("hybrid", "core_hours", "forecast.csv")
    assert float(*hours) == pytest.approx(948, abs=0.5)


def test_an_expected_crossover(folder, case):
    text = case("crossover")
    assert 'The fastest measured is 8 GPUs with "fsdp"' in text
    assert re.search('"ddp" is expected to overtake "fsdp" by (16|24|32) GPUs.* at 64 GPUs', text)
    for line in text.splitlines():
        assert not re.search("expect|speedup|Ask for", line) or "dp" in line
        assert len(re.findall("interval", line)) == len(
            re.findall("interval of|intervals ov", line)
        )
    for file in ("options.csv", "decisions.csv"):
        sizes = map(int, folder.column("crossover", "gpus", file))
        assert all(size <= 8 or size % 8 == 0 for size in sizes)


def test_the_work_is_named(folder, case):
    named = "as much work as 100,000 steps of the problem for 1 GPU takes 39.5 min"
    assert named in case("step-time")
    said = folder.scalestudy("predict", "step-time", "--configfile", "config.yaml", "--runs", 1e5)
    assert "the work of 100,000 steps at that size takes 42.1 h and 2,700 GPU-hours" in said


def test_a_study_with_failed_runs_leads_with_them(folder):
    keys = {"command": "[ {replicas} != 2 ]", "parameters": {"replicas": [1, 2, 3]}}
    folder.measure_all(here(), oversubscribe=True, repetitions=2, **keys)
    status, text = folder.answer(status=1)
    first, second, *_ = text.splitlines()
    assert (status, first) == ("failed", "The status is failed: 2 of 6 runs failed.")
    assert second.startswith("At 2 replicas, every run failed")
    assert "resources:" not in text and "`scalestudy retry`" in text
    assert "2" not in folder.column("s", "replicas", "options.csv")


def test_unmeasured_runs_and_a_request(folder):
    keys = {"command": "sleep 0.3", "parameters": {"replicas": [1, 2]}, "scaling": "weak"}
    folder.plan(**keys)
    assert folder.answer()[0] == "incomplete" and not Path("results/studies").exists()
    folder.measure_all(here(), **keys)
    assert re.search(r"For one run of \d replicas?, request `resources: {mem", folder.answer()[1])


def test_one_serial_share_and_cap_everywhere(folder):
    noise = random.Random(3)
    rows = [(p, amdahl(p, 0.2) * noise.gauss(1, 0.02)) for p in CORES[:5] for _ in range(3)]
    tabled(folder, rows, scaling="strong", predict=[32, 1024])
    (curve,) = folder.table("s", "curves.csv")
    laws = {row["law"]: row for row in folder.table("s", "laws.csv")}
    assert laws["amdahl"]["serial_fraction"] == curve["serial_fraction"]
    assert float(curve["serial_fraction_low"]) < 0.2 < float(curve["serial_fraction_high"])
    assert curve["description"] in folder.column("s", "message", "findings.csv")[0]
    assert curve["description"][1:] in folder.answer()[1]
    for row in folder.table("s", "forecast.csv"):
        assert float(row["speedup"]) <= float(curve["speedup_limit"])
        assert float(row["speedup_high"]) <= float(curve["speedup_limit_high"]) * (1 + 1e-9)


def test_the_published_series_have_no_cap_and_one_size_to_ask_for(folder):
    text = from_config(folder, "published", "config/config.yaml")
    laws = " ".join(folder.column("published", "description", "laws.csv"))
    assert not re.search("serial|cap|stays below", text + laws)
    assert re.findall("Ask for .*?:", text) == [
        'Ask for 5 GPUs with "parameter_server_cudnn_lstm" (1 node):'
    ]
    assert all(line.startswith('For "') for line in text.splitlines() if "expect" in line)


def test_nothing_is_concluded_from_noise(folder):
    tabled(folder, [(1, 1), (1, 1.05), (2, 0.7), (2, 1.6)], scaling="strong", predict=4)
    status, text = folder.answer()
    assert status == "attention" and "vary too much to tell" in text
    assert "too early to choose" in text and "Measure every size" in text
    assert not re.search(r"\bgain|Ask for|serial", text)
    assert "there is no total" in Path("results/studies/s/paper/proposal.md").read_text()
    assert "true" not in folder.column("s", "recommended", "options.csv")
    assert ", expect " not in folder.answer()[1]


def test_two_points_name_no_cause(folder):
    tabled(folder, [(1, 1), (2, 1.2)], scaling="strong")
    status, text = folder.answer()
    assert status == "attention" and "Too few sizes" in text and "p = 4 and 8 too" in text


def test_the_regions_of_lulesh(folder, public_data):
    Path("lulesh").symlink_to(public_data / "lulesh")
    text = from_config(folder, "lulesh", "config/examples/lulesh.yaml")
    assert "at 512 MPI ranks is MPI_Allreduce (in TimeIncrement): 15.4 s, or 21%" in text
    assert re.search(r"32,768 MPI ranks is expected to be MPI_Allreduce .*: 21.1 s, or 26%", text)
    sizes = map(int, folder.column("lulesh", "replicas", "options.csv"))
    assert all(round(size ** (1 / 3)) ** 3 == size for size in sizes)


def test_a_profile_names_the_cause_and_the_curve_sizes_it(folder):
    for p in CORES[1:6]:
        times = {"main": 0, "main/solve": 64 / p, "main/read": 1, "main/sort": p / 64}
        write_caliper(f"p{p}.json", {name: [s, s] for name, s in times.items()}, unit="s")
    analysed(folder, profiles="p{ranks}.json", scale="ranks", scaling="strong", predict=256)
    text = folder.answer()[1]
    assert "65% of the time that is lost between 2 and 32 ranks in read (in main)" in text
    assert "41% of the time at 32 ranks is lost" in text and "serial" not in text
    assert "at 32 ranks is solve (in main): 2 s, or 57%" in text
    assert "at 256 ranks is expected to be sort (in main): 4 s, or 76%" in text


def test_a_shared_core_that_nobody_waits_for_is_no_cause(folder):
    keys = {"parameters": {"replicas": [1, 8]}, "derived": {"s": "0.4 + 0.4 / replicas"}}
    folder.measure_all(here(), command="sleep {s}", oversubscribe=True, **keys)
    assert "Too few sizes are measured to tell what holds it back" in folder.answer()[1]


def test_the_methods_name_the_parameter_and_the_studys_command(folder):
    from_config(folder, "threads", "config/examples/paper.yaml")
    assert "Excluded: Threads = 32" in Path("results/studies/threads/paper/methods.md").read_text()
    plan = folder.measure_all(command="echo {n}", parameters={"n": [7, 8]}, scaling="size")
    assert Provenance(with_outputs(plan.studies["s"])).facts()["Source"] == "echo {n}"


@pytest.mark.slow
def test_the_command_the_summary_and_the_page_show_one_answer(folder):
    rows = [(mode, p, k * amdahl(p)) for mode, k in (("a", 1), ("<b>", 2)) for p in CORES]
    tabled(folder, rows, plot={"labels": {"a": "Plain"}}, predict=128)
    summary, page = folder.scalestudy("report"), Path("results/report.html").read_text()
    sentences = folder.answer()[1].splitlines()
    shown = re.search('<dl class="answer.*?</dl>', page, re.S)[0]
    assert list(map(html.unescape, re.findall("<p>(.*?)</p>", shown))) == sentences
    assert all(text in summary and text in folder.scalestudy("answer") for text in sentences)
    assert '"Plain" is slower than "<b>" at every size' in summary and "<b>" not in shown


def test_the_answer_is_current_and_changes_no_file(folder):
    tabled(folder, [(p, amdahl(p)) for p in CORES], scaling="strong")
    files = {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}
    Path("table.csv").write_text("p,y\n1,1\n2,2\n4,4\n")
    assert "almost ideal" in folder.answer()[1]
    assert files == {p: p.read_bytes() for p in Path("results").rglob("*") if p.is_file()}
    assert "is not a study" in folder.scalestudy("answer", "t", status=2)


@pytest.mark.parametrize("scaling", ["strong", "weak"])
@pytest.mark.parametrize("seed", range(4))
def test_neither_rates_nor_unit_nor_order_change_the_answer(folder, scaling, seed):
    noise = random.Random(seed)
    laws = {"a": amdahl, "b": lambda p: 130 * min(p, 8), "c": lambda p: 90 * p / (1 + (p > 16))}
    rows = [
        (name, p, law(p) * noise.lognormvariate(0, 0.05))
        for name, law in laws.items()
        for p in CORES
        for _ in range(3)
    ]

    def said(rows, **metric):
        keys = {"predict": 128, "forecast": {"work": 1e6, "deadline": "1h"} if seed % 2 else {}}
        tabled(folder, rows, scaling=scaling, metric=metric, **keys)
        chosen = [row for row in folder.table("s", "options.csv") if row["recommended"] == "true"]
        curves = {row["mode"]: row["description"] for row in folder.table("s", "curves.csv")}
        return folder.answer(), curves, [(row["mode"], row["p"]) for row in chosen]

    plain = said(rows)
    noise.shuffle(rows)
    assert said(rows) == plain
    by_minute = said([(name, p, 60 * y) for name, p, y in rows], unit="x/min")
    in_ms = [(name, p, 1000 / y * (p if scaling == "weak" else 1)) for name, p, y in rows]
    for other in (by_minute, said(in_ms, kind="time", unit="ms")):
        assert (other[0][0], *other[1:]) == (plain[0][0], *plain[1:])
        figures = r"(?:speedup|efficiency|has) [\d.]+%?|overtake \S+ by \S+|is slower than \S+"
        assert re.findall(figures, other[0][1]) == re.findall(figures, plain[0][1])


@pytest.mark.parametrize(
    ("runs", "verdict"),
    [
        ({"a": [10, 11, 12], "b": [10.5, 11.5, 12]}, '"b" cannot be told from "a"'),
        ({"a": [10], "b": [10.1]}, '"b" cannot be told from "a"'),
        ({"a": [10, 10.1], "b": [5, 5.1]}, '"a" is slower than "b": it takes 1.99 times as long'),
    ],
)
def test_a_comparison_claims_only_what_the_runs_show(folder, runs, verdict):
    rows = [(name, seconds) for name, own in runs.items() for seconds in own]
    for ordered in (rows, rows[::-1]):
        tabled(folder, ordered, scaling="compare", metric=TIME)
        assert verdict in folder.answer()[1]


def test_series_that_are_numbers_are_compared_and_each_gets_a_size(folder):
    tabled(folder, [(v, p, amdahl(p) / v) for v in (1, 2) for p in CORES], scaling="strong")
    text = folder.answer()[1]
    assert "mode = 2 is slower than mode = 1 at every size" in text
    assert re.findall("Ask for (.*?):", text) == ["p = 9 with mode = 1", "p = 9 with mode = 2"]


def test_a_problems_size_has_no_recommendation(folder):
    rows = [(name, n, k * n**e) for name, k, e in (("a", 1, 2), ("b", 20, 1)) for n in CORES]
    tabled(folder, rows, scaling="size", metric=TIME, predict=128)
    text = folder.answer()[1]
    assert "cross between p = 16 and 32" in text and "expect 16,400 s" in text
    assert "Ask for" not in text


def test_nothing_that_fits(folder):
    folder.configure(s=study(parameters={"threads": 4096}))
    status, text = folder.answer()
    assert status == "incomplete" and "Not run: 4,096 threads" in text


def test_the_next_step_covers_each_way_in_which_runs_failed(folder):
    command = "[ {n} = 3 ] && sleep 60"
    resources = {"time": "1s"}
    folder.measure_all(
        command=command, parameters={"n": [2, 3]}, scaling="size", resources=resources
    )
    _, text = folder.answer(status=1)
    assert "For n = 2: Mend what failed" in text and "For n = 3: Raise resources.time" in text
