"""Region models: against Extra-P itself, and against planted laws."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from extrap.entities.experiment import Experiment
from extrap.fileio import experiment_io
from extrap.fileio.file_reader.text_file_reader import TextFileReader
from extrap.modelers import single_parameter
from extrap.modelers.model_generator import ModelGenerator

from helpers import BIN, analysed
from scalestudy.model import formulas, search
from scalestudy.topics.regions import extrap_bridge
from scalestudy.topics.regions.fitting import Problem

POINTS = np.array([2.0, 4, 8, 16, 32])


def models(series, points=POINTS, strong=False, modeler="fast"):
    problem = Problem(["p"], np.array([4 * points[-1]]), strong, modeler)
    return problem.models(points[:, None], np.atleast_2d(series))


def write_experiment(regions, points=POINTS, name="p"):
    lines = [f"PARAMETER {name}", f"POINTS {' '.join(map(str, points))}", "METRIC time"]
    for path, times in regions.items():
        lines += [f"REGION {path}", *(f"DATA {time}" for time in times)]
    Path("in.txt").write_text("\n".join(lines) + "\n")


def test_the_terms_are_extraps():
    blocks = single_parameter.Default().hypotheses_building_blocks
    assert [extrap_bridge._term(block) for block in blocks] == search.TERMS


def random_series(random, points, count):
    terms = search.usable(search.TERMS, points)
    shapes = search.basis(terms, points)[random.integers(len(terms), size=count)]
    shapes /= shapes.max(axis=1, keepdims=True)
    kind = np.arange(count)[:, None] % 10
    sizes = 10 ** random.uniform(-6, 3, (2, count, 1))
    series = sizes[0] * (kind != 0) + sizes[0] * random.uniform(0, 20, (count, 1)) * shapes * (
        kind > 2
    )
    noise = random.choice([0, 0.01, 0.05, 0.3], (count, 1)) * (kind != 1)
    series = series * random.lognormal(0, 1, series.shape) ** noise
    series[9::20, 0] = 0  # and kind 0 is all zeros, 1 a constant, 2 a constant with noise
    return series


@pytest.mark.slow
def test_the_fast_modeler_agrees_with_extrap_on_2000_series():
    random, agreed = np.random.default_rng(0), 0
    grids = [
        POINTS,
        [1, 2, 3, 4, 5],
        [0.5, 1, 2, 4, 8],
        [1e3, 1e4, 1e5, 1e6, 1e7],
        [8, 27, 64, 125, 216, 343],
    ]
    for grid, count in zip(grids, [800, 400, 400, 200, 200], strict=True):
        points = np.array(grid, float)
        series = random_series(random, points, count)
        ours, theirs = search.fit(points, series), extrap_bridge.fit(points, series)
        agreed += np.sum(
            np.array([a == b for a, b in zip(ours.terms, theirs.terms, strict=True)])
            & np.isclose(ours.coefficients, theirs.coefficients, rtol=1e-6, atol=0)
            & np.isclose(
                ours.constants, theirs.constants, rtol=1e-6, atol=1e-12 * series.max(axis=1)
            )
        )
    print(f"agreed on {agreed} of 2000")
    assert agreed >= 1980


def test_it_is_one_of_extraps_modelers(folder):
    write_experiment({"a": 3 + 2 * POINTS**1.5, "b": [7] * 5})
    experiment: Experiment = TextFileReader().read_experiment("in.txt")
    generator = ModelGenerator(experiment, modeler="Vectorised")
    generator.model_all()
    experiment_io.write_experiment(experiment, "saved.extra-p")
    (saved,) = experiment_io.read_experiment("saved.extra-p").modelers
    at_64 = {
        path.name: m.hypothesis.function.evaluate(64.0) for (path, _), m in saved.models.items()
    }
    assert at_64 == pytest.approx({"a": 1027, "b": 7})


@pytest.mark.parametrize("modeler", ["fast", "extrap"])
@pytest.mark.parametrize(
    ("times", "strong", "formula"),
    [
        (100 / POINTS, True, "100 / p"),
        (100 / POINTS + 5, True, "100 / p + 5"),
        (100 / POINTS + np.log2(POINTS), True, "100 / p + 1 * log2(p)"),
        (0 * POINTS + 5, True, "5"),
        (2 + POINTS**0.75 * np.log2(POINTS) ** 2, False, "2 + 1 * p^(3/4) * log2(p)^2"),
        (100 / POINTS, False, "100 / p"),  # Extra-P's own model is negative from 16 on
        (0 * POINTS, False, "0"),
    ],
)
def test_planted_laws_are_recovered(modeler, times, strong, formula):
    (model,) = models(times, strong=strong, modeler=modeler)
    assert (model.formula, model.status) == (formula, "ok")
    assert formulas.evaluate(formula, {"p": POINTS}) == pytest.approx(times)


@pytest.mark.parametrize("strong", [False, True])
@pytest.mark.parametrize("points", [POINTS, np.arange(1.0, 6), np.arange(2.0, 9) ** 3])
def test_noise_seldom_passes_for_growth(points, strong):
    flat = np.random.default_rng(1).lognormal(0, 0.05, (2000, len(points)))
    trusted = [
        model for model in models(flat, points, strong) if model.status in ("ok", "uncertain")
    ]
    far = points[-1] * np.array([1, 4])
    growing = sum(np.diff(formulas.evaluate(m.formula, {"p": far}))[0] > 1e-9 for m in trusted)
    print(f"passed as growing: {growing / 2000:.1%}")
    assert growing <= 100


def test_growth_in_one_parameter_does_not_vouch_for_another():
    grid = np.array([(p, n) for p in POINTS for n in 10 * POINTS])
    series = grid[:, 1] * np.random.default_rng(4).lognormal(0, 0.05, (100, 25))
    problem = Problem(["p", "lambda"], np.array([128.0, 320]), False, "fast")
    found = problem.models(grid, series)
    trusted = [model.formula for model in found if model.status == "ok"]
    times = [formulas.evaluate(text, {"p": [32, 128], "lambda": 320}) for text in trusted]
    assert len(trusted) > 50
    assert sum(later > now for now, later in times) <= 5
    together = np.column_stack([POINTS, 10 * POINTS])
    assert problem.models(together, POINTS[None])[0].status == "poor_fit"


def test_real_growth_passes_under_the_same_noise():
    noisy = (1 + POINTS / 16) * np.random.default_rng(2).lognormal(0, 0.05, (500, 5))
    assert sum(model.status in ("ok", "uncertain") for model in models(noisy)) > 475


@pytest.mark.parametrize("strong", [False, True])
def test_no_model_is_negative_or_nan_anywhere(strong):
    random = np.random.default_rng(3)
    wild = random.lognormal(0, 2, (300, 5)) * (random.random((300, 5)) > 0.2)
    found = models(np.vstack([wild, random_series(random, POINTS, 300)]), strong=strong)
    for model in found:
        times = formulas.evaluate(model.formula, {"p": np.geomspace(2, 1e9, 30)})
        assert (times >= -1e-9 * times.max()).all(), model
        assert model.predicted_s >= 0
    assert {model.status for model in found} == {"ok", "noise", "poor_fit", "uncertain"}


def test_too_few_points_give_no_formula():
    (model,) = models([1, 2, 3, 4], POINTS[:4])
    assert (model.status, model.formula) == ("too_few_points", None)


@pytest.mark.parametrize("seed", range(5))
def test_a_small_region_that_grows_ranks_first(folder, seed):
    points, random = np.array([8.0, 12, 16, 24, 32]), np.random.default_rng(seed)
    laws = {
        "main->solve": 60,
        "main->io": 25 + np.log2(points),
        "main": 11,
        "main->bug": points**2 / 64,
    }
    write_experiment({k: law * random.lognormal(0, 0.02, 5) for k, law in laws.items()}, points)
    analysed(folder, profiles="in.txt", scale="p")
    first = folder.table("s", "models.csv")[0]
    assert (first["path"], first["rank"], first["target"]) == ("main/bug", "1", "128")
    assert float(first["share"]) < 0.15 < 0.5 < float(first["predicted_share"])


def test_two_parameters_under_strong_scaling(folder):
    lines = [
        {"params": {"p": p, "n": n}, "callpath": "main", "metric": "time", "value": 3 * n**2 / p}
        for p in (1, 2, 4, 8, 16)
        for n in (10, 20, 30, 40, 50)
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    keys = {"profiles": "in.jsonl", "scale": "p", "series": "n", "scaling": "strong"}
    analysed(folder, **keys, regions={"parameters": ["p", "n"]})
    formula = folder.column("s", "formula", "models.csv")[0]
    assert formulas.evaluate(formula, {"p": 64, "n": 1000}) == pytest.approx(3e6 / 64)
    analysed(folder, **keys)
    assert folder.column("s", "formula", "models.csv")[::2] == [
        f"{3 * n**2} / p" for n in range(10, 60, 10)
    ]


def test_extraps_own_program_opens_the_export(folder):
    write_experiment({"main": [7] * 5, "main->a": 3 + 2 * POINTS})
    analysed(folder, profiles="in.txt", scale="p")
    command = [BIN / "extrap", "--json", "results/studies/s/extra-p/experiment.json"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Callpath: main->a" in printed
    assert "* p^(1)" in printed


def test_relearn_gives_extraps_own_two_parameter_models(folder, public_data):
    file = public_data / "extrap/relearn.txt"
    analysed(folder, profiles=str(file), scale="p", series="n", regions={"parameters": "n"})
    experiment = TextFileReader().read_experiment(file)
    generator = ModelGenerator(experiment)
    generator.model_all()
    ours = {
        row["path"]: row for row in folder.table("s", "models.csv") if row["metric"] == "time_s"
    }
    assert len(ours) == len(generator.models) == 14
    for (callpath, _), model in generator.models.items():
        row, function = ours[callpath.name.replace("/", "\\/")], model.hypothesis.function
        at = [(32.0, 5000.0), (512.0, 9000.0), (2048.0, 9000.0), (100.0, 20000.0)]
        theirs = [function.evaluate(dict(enumerate(point))) for point in at]
        found = [formulas.evaluate(row["formula"], {"p": p, "n": n}) for p, n in at]
        assert found == pytest.approx(theirs, rel=1e-6)
