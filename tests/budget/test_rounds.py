"""The rounds of a study that is run here, with a scripted machine that makes each run at once."""

import json
import math
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from helpers import CLUSTER, IN_A_FOLDER, commit_all, study
from scalestudy import store
from scalestudy.execution import planning
from scalestudy.execution.rounds import beyond_the_budget
from scalestudy.execution.slurm import plugin
from scalestudy.execution.systems import Site
from scalestudy.model.shape import NodeKind
from scalestudy.store.records import Rank, Record, Spec, System

pytestmark = pytest.mark.slow

GRID = {"threads": [1, 2, 4, 8, 16, 32], "n": [1, 2, 4, 8, 16]}
MACHINE = System(nodes=[NodeKind(cores=32)])


def law(threads, n):
    return 100 * n * (0.05 + 0.95 / threads)


ONCE = sum(p * law(p, n) for p in GRID["threads"] for n in GRID["n"]) / 3600


@pytest.fixture(autouse=True)
def large_machine(monkeypatch):
    monkeypatch.setattr(planning, "choose_site", lambda *_, **__: Site(MACHINE, can_measure=True))


def configure(folder, hours, within=None, top=None, **keys):
    budget = {"core_hours": hours} | ({"within": within} if within else {})
    known = {"command": "solve {n}", "parameters": GRID, "budget": budget, "repetitions": 3}
    folder.configure(top, s=study(**known | keys))


def look(**options):
    return planning.prepare([], {}, through_slurm=False, **options).survey


def begin_round():
    """As the hook at the start does. Gives the specs."""
    survey = look(may_begin_a_round=True)
    specs = [survey.job(run_id).spec for run_id in survey.to_measure]
    for spec in specs:
        if store.RunFolder(spec.run_id).record.exists():
            store.set_aside(spec.run_id)
        store.write(store.RunFolder(spec.run_id).spec, spec)
    return specs


def end(spec, seconds, status="ok"):
    """Gives its core-hours."""
    if seconds > spec.request.time_s:
        seconds, status = spec.request.time_s, "timeout"
    nothing = dict.fromkeys(["cpu_model", "omp_num_threads", "gpu_driver"])
    empty = {name: [] for name in ("cpus", "physical_cores", "gpus", "gpu_models")}
    times = {"start_s": 0, "end_s": seconds, "exit_code": 0, "left_processes": 0}
    rank = Rank(rank=0, host="h", node="h", **nothing, **empty, **times)
    record = Record(run_id=spec.run_id, status=status, ranks=[rank], started_at="2026-01-01")
    if status == "ok":
        record = replace(record, value=seconds, wall_time_s=seconds)
    store.write(store.RunFolder(spec.run_id).record, record)
    return spec.shape.cores * seconds / 3600


def finish(program=law, status=lambda **_: "ok"):
    """Gives the specs by round, and the hours."""
    rounds, hours = [], 0
    while specs := begin_round():
        rounds.append(specs)
        assert len(rounds) < 20
        hours += sum(end(s, program(**s.parameters), status(**s.parameters)) for s in specs)
    return rounds, hours


def promised(specs):
    return sum(spec.shape.cores * spec.request.time_s for spec in specs) / 3600


def printed(hours):
    return f"{float(f'{hours:.3g}'):g}"


def full_grid(answer):
    return float(answer.partition("would cost an estimated ")[2].split()[0])


def test_it_starts_with_the_smallest_point_and_spends_the_budget_in_at_most_8_rounds(folder):
    configure(folder, ONCE / 3)
    rounds, hours = finish()
    assert [spec.parameters for spec in rounds[0]] == [{"threads": 1, "n": 1}]
    assert len(rounds) <= 8
    assert 0.6 * ONCE / 3 < hours <= ONCE / 3
    status, text = folder.answer()
    assert status == "ok"
    assert f"{sum(map(len, rounds))} runs spent {printed(hours)} of the budget" in text
    assert full_grid(text) == pytest.approx(3 * ONCE, rel=0.1)


@settings(IN_A_FOLDER, max_examples=6)
@given(st.floats(0.02, 1), st.sampled_from([2, 8, 32]), st.sampled_from([1, 4, math.inf]))
def test_the_limits_of_a_round_never_pass_what_is_left(folder, share, from_threads, slowdown):
    shutil.rmtree("results", ignore_errors=True)
    configure(folder, share * ONCE, profile=share > 0.5)
    left = share * ONCE
    while specs := begin_round():
        assert promised(specs) <= left
        for spec in specs:
            factor = slowdown if spec.parameters["threads"] >= from_threads else 1
            left -= end(spec, factor * law(**spec.parameters))
    assert left >= 0


@pytest.mark.parametrize(
    ("unit", "is_exclusive", "charged"),
    [
        ("gpu_hours", False, lambda gpus: gpus),
        ("gpu_hours", True, lambda gpus: max(gpus, 4)),
        ("node_hours", False, lambda gpus: math.ceil(gpus / 4)),
        ("core_hours", True, lambda gpus: 8 * math.ceil(gpus / 4)),
    ],
)
def test_gpus_and_whole_nodes_are_charged(folder, monkeypatch, unit, is_exclusive, charged):
    site = Site(replace(CLUSTER, nodes=CLUSTER.nodes[:1]), can_measure=True)
    monkeypatch.setattr(planning, "choose_site", lambda *_, **__: site)
    monkeypatch.setattr(Site, "slurm_is_reachable", False)
    parameters = {"gpus": [1, 2, 4, 8, 16], "n": GRID["n"]}
    once = sum(charged(gpus) * law(gpus, n) for gpus in parameters["gpus"] for n in GRID["n"])
    keys = {"scale": "gpus", "launch": "each", "cluster": {"exclusive": is_exclusive}}
    configure(folder, 0, parameters=parameters, budget={unit: once / 2 / 3600}, **keys)
    left_s = once / 2
    while specs := begin_round():
        assert sum(charged(spec.shape.gpus) * spec.request.time_s for spec in specs) <= left_s
        for spec in specs:
            end(spec, seconds := law(spec.shape.gpus, spec.parameters["n"]))
            left_s -= charged(spec.shape.gpus) * min(seconds, spec.request.time_s)
    assert 0 <= left_s < once / 4
    text = folder.answer()[1]
    assert f"spent {printed((once / 2 - left_s) / 3600)} of the budget" in text
    assert full_grid(text) == pytest.approx(3 * once / 3600, rel=0.1)


def test_failed_and_profiled_runs_count_as_spent(folder):
    configure(folder, ONCE / 2, profile=True)
    rounds, hours = finish(status=lambda threads, n: "failed" if threads == 4 else "ok")
    specs = [spec for specs in rounds for spec in specs]
    failed = [(s.grant.round, s.parameters["n"]) for s in specs if s.parameters["threads"] == 4]
    assert failed
    assert len({n for _, n in failed}) == len(set(failed))  # none is chosen in a second round
    timed = {tuple(s.parameters.values()) for s in specs if s.repetition}
    assert {tuple(s.parameters.values()) for s in specs if not s.repetition} == timed
    assert f"{len(specs)} runs spent {printed(hours)} of" in folder.answer(status=1)[1]


def test_an_interrupted_round_is_finished_first_and_its_lost_hours_count(folder):
    configure(folder, ONCE / 3)
    spent = sum(end(s, law(**s.parameters)) for _ in range(2) for s in begin_round())
    done, lost, *unstarted = begin_round()
    spent += end(done, law(**done.parameters)) + end(lost, lost.grant.needs_s / 2, "cancelled")
    again = begin_round()
    assert {spec.run_id for spec in again} == {spec.run_id for spec in (lost, *unstarted)}
    assert {spec.grant.round for spec in again} == {3}
    assert promised(again) <= ONCE / 3 - spent


def test_a_lowered_budget_drops_the_runs_that_have_not_begun(folder):
    configure(folder, ONCE)
    spent = sum(end(s, law(**s.parameters)) for _ in range(3) for s in begin_round())
    assert begin_round()
    configure(folder, spent)
    assert not begin_round()
    assert {state.status for state in look().states["s"]} == {"ok"}


def test_a_larger_budget_continues_and_measures_nothing_again(folder):
    configure(folder, ONCE / 10)
    _, first = finish()
    before = folder.measurements()
    configure(folder, ONCE)
    assert folder.answer()[0] == "incomplete"
    rounds, more = finish()
    assert rounds[0][0].grant.round == 1
    assert 0.6 * ONCE < first + more <= ONCE
    assert folder.measurements().items() >= before.items()


def test_another_name_or_an_exclusion_does_not_give_the_hours_back(folder):
    configure(folder, ONCE / 5)
    rounds, hours = finish()
    text = Path("config/config.yaml").read_text()
    Path("config/config.yaml").write_text(text.replace('"s":', '"t":'))
    assert not begin_round()
    largest = max(rounds[-1], key=lambda spec: spec.shape.cores * law(**spec.parameters))
    configure(folder, ONCE / 5, exclude=[largest.parameters | {"reason": "a bad node"}])
    assert f"spent {printed(hours)} of" in folder.answer()[1]


def test_within_stops_early(folder):
    configure(folder, 3 * ONCE, within=0.1)
    assert finish()[1] < ONCE
    assert "within the 10% that was asked for, so no more is spent" in folder.answer()[1]


def test_no_point_gets_more_than_its_repetitions(folder):
    configure(folder, 1000, parameters={"threads": [1, 2, 4], "n": [1]}, repetitions=2)
    assert sum(map(len, finish()[0])) == 6
    assert "has all the repetitions that it may have" in folder.answer()[1]


def test_a_budget_too_small_for_a_first_run_spends_nothing(folder):
    configure(folder, 1e-5)
    assert finish() == ([], 0)
    assert "too small for a first run" in folder.answer()[1]


def test_a_first_run_gets_a_third_of_the_budget_and_goes_again_with_a_larger_one(folder):
    configure(folder, 90 / 3600)
    ((first,),), hours = finish()
    assert hours == pytest.approx(30 / 3600, rel=0.05)
    assert "the smallest point did not end within its share" in folder.answer()[1]
    configure(folder, ONCE / 3)
    rounds, more = finish()
    assert rounds[0][0].run_id == first.run_id
    assert hours + more <= ONCE / 3
    assert folder.answer()[0] == "ok"


def test_a_budget_too_small_for_a_model_stops_after_the_first_run(folder):
    configure(folder, 330 / 3600)
    assert finish()[1] == pytest.approx(100 / 3600)
    status, text = folder.answer()
    assert status == "attention"
    assert "too small for a model of all points, which needs about" in text


def test_a_first_run_that_fails_stops_the_study_until_it_is_retried(folder):
    configure(folder, ONCE / 3)
    ((first,),), _ = finish(status=lambda **_: "failed")
    assert "No more is spent, since its first runs gave no" in folder.answer(status=1)[1]
    store.set_aside(first.run_id)
    assert finish()[0][0][0].run_id == first.run_id
    assert folder.answer()[0] == "ok"


def test_a_first_point_that_does_not_fit_gives_way_to_the_next(folder):
    configure(folder, ONCE / 3)
    rounds, _ = finish(status=lambda threads, n: "out_of_memory" if threads * n == 1 else "ok")
    assert len(rounds) > 3


def test_no_run_is_chosen_that_would_pass_the_time_of_the_config(folder):
    configure(folder, 3 * ONCE, resources={"time": "300s"})
    specs = [spec for specs in finish()[0] for spec in specs]
    assert max(spec.request.time_s for spec in specs) == 300
    assert all(law(**spec.parameters) < 800 for spec in specs)


def test_a_profile_that_is_asked_for_later_is_made_within_the_budget(folder):
    configure(folder, ONCE / 10)
    rounds, _ = finish()
    configure(folder, ONCE / 10, profile=True)
    _, more = finish()
    assert more < ONCE / 20
    configure(folder, ONCE, profile=True)
    finish()
    runs = look().plan.studies["s"].runs
    profiled = [run.parameters for run in runs if run.is_profiled]
    assert all(spec.parameters in profiled for specs in rounds for spec in specs)


def test_labels_get_a_model_each_from_one_budget(folder):
    parameters = {"threads": GRID["threads"], "solver": ["cg", "lu"]}
    configure(folder, 0.6, command="solve {solver}", parameters=parameters)
    rounds, hours = finish(lambda threads, solver: law(threads, 1 + (solver == "lu")))
    assert sorted(spec.parameters["solver"] for spec in rounds[0]) == ["cg", "lu"]
    assert hours <= 0.6


@pytest.mark.parametrize("hours", [0.3, 0.35, 0.4, 0.5])
def test_a_tight_budget_gives_every_estimate_or_says_that_it_is_too_small(folder, hours):
    configure(folder, hours)
    assert finish()[1] <= hours
    text = folder.answer()[1]
    assert ("too small for a model" in text) != ("At nine points in ten" in text)


def test_each_of_two_studies_pays_for_the_shared_runs_that_it_chose(folder):
    small = study(command="solve {n}", parameters=GRID, repetitions=3, budget={"core_hours": 1})
    unlimited = study(
        command="solve {n}", parameters={"threads": [1], "n": [16]}, resources={"time": "1h"}
    )
    folder.configure(a=small, b=small | {"budget": {"core_hours": 2}}, c=unlimited)
    _, hours = finish()
    folder.scalestudy("report")
    a, b = (float(folder.column(name, "spent", "budget.csv")[0]) for name in "ab")
    assert (a <= 1, b <= 2) == (True, True)
    assert a + b + law(1, 16) / 3600 == pytest.approx(hours)


def test_retry_keeps_what_the_budget_could_not_repeat(folder):
    configure(folder, ONCE / 3)
    made, hours = finish()
    run_ids = {spec.run_id for specs in made for spec in specs}
    configure(folder, 1.5 * hours)
    kept = beyond_the_budget(look(), run_ids)
    assert set() < kept < run_ids
    for run_id in run_ids - kept:
        store.set_aside(run_id)
    assert {spec.run_id for spec in begin_round()} == run_ids - kept


def test_a_run_that_is_not_made_again_is_no_obstacle_to_its_point(folder):
    configure(folder, ONCE / 3)
    made, hours = finish()
    store.set_aside(made[-1][-1].run_id)
    configure(folder, hours)
    status, text = folder.answer()
    assert (status, "Not run" in text, "could not run" in text) == ("ok", False, False)


def test_suggest_names_the_runs_that_the_next_round_makes(folder):
    configure(folder, ONCE, profile=True)
    for _ in range(3):
        named = json.loads(folder.scalestudy("suggest", "--json"))
        specs = begin_round()
        assert sorted(str(run["parameters"]) for run in named) == sorted(
            str(spec.parameters) for spec in specs
        )
        for spec in specs:
            end(spec, law(**spec.parameters))


def test_two_names_of_one_commit_are_charged_once_and_are_no_sizes(folder):
    commit_all(folder.path)
    for tag in ("1.1", "1.10"):
        subprocess.run(["git", "tag", tag], check=True)
    parameters = {"threads": [1, 2, 4], "revision": ["1.1", "1.10"]}
    keys = {"repository": ".", "command": "{checkout}/solve", "repetitions": 1}
    configure(folder, 10, parameters=parameters, **keys)
    finish(lambda threads, revision: law(threads, 1))
    text = folder.answer()[1]
    assert "3 runs spent" in text
    assert "6 of 6 points are measured" in text


def test_no_batch_is_chosen_above_one_that_was_out_of_gpu_memory(folder):
    parameters = {"threads": [1, 2, 4], "batch_size": [1, 2, 4, 8, 16]}
    configure(folder, 100, command="train {batch_size}", parameters=parameters, repetitions=1)
    too_large = {}
    while specs := begin_round():
        points = [spec.parameters for spec in specs]
        assert all(p["batch_size"] < too_large.get(p["threads"], math.inf) for p in points)
        for spec, point in zip(specs, points, strict=True):
            fits = point["batch_size"] < 4
            end(spec, law(point["threads"], 1), "ok" if fits else "out_of_gpu_memory")
            if not fits:
                too_large[point["threads"]] = min(
                    point["batch_size"], too_large.get(point["threads"], math.inf)
                )
    assert too_large == {1: 4, 2: 4, 4: 4}


def test_a_smoke_test_makes_the_first_run_alone(folder):
    configure(folder, ONCE, top={"smoke": True})
    assert list(map(len, finish()[0])) == [1]


def test_a_job_is_never_requeued_and_has_its_limit(folder):
    configure(folder, ONCE)
    (spec,) = begin_round()
    assert "--no-requeue" in plugin.resources(spec)["slurm_extra"]
    assert plugin.resources(spec)["runtime"] == math.ceil(spec.request.time_s / 60)
    assert "requeue" not in plugin.resources(Spec(run_id="", command=""))["slurm_extra"]


def test_hours_that_slurm_charges_beyond_the_request_are_planned_for(folder):
    """As on nodes with two hardware threads a core."""
    configure(folder, left := ONCE / 2)
    while specs := begin_round():
        assert 2 * promised(specs) <= left
        for spec in specs:
            seconds = min(round(law(**spec.parameters)), int(spec.request.time_s))
            left -= 2 * end(spec, seconds)
            store.RunFolder(spec.run_id).accounting.write_text(
                f"JobID|State|ElapsedRaw|AllocCPUS\n1|COMPLETED|{seconds}|{2 * spec.shape.cores}\n"
            )
    assert 0 <= left < ONCE / 4
