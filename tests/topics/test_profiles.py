"""Studies with profiles: from the files, or the profiled runs, to tables, figures and the API."""

import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from helpers import ROOT, analysed, event, study, write_caliper, write_trace
from scalestudy import notebook
from scalestudy.model import formulas
from scalestudy.model.errors import InputError
from scalestudy.readers.profiles import files

LULESH = "lulesh/lulesh-annotation-profile-{replicas}core*.json"


def planted(p):
    """Rank 0 works twice as long as the rest, which wait for it."""
    regions = {"main": [1] * p, "main/work": [7] + [3] * (p - 1), "main/work/tiny": [0.001] * p}
    return regions | ({"main/MPI_Wait": [p] + [p + 4] * (p - 1)} if p > 1 else {})


@pytest.fixture
def caliper(folder):
    for p in (1, 2, 4, 8, 16, 32):
        write_caliper(f"run-{p:03}.json", planted(p), "sec", size=p)
    return {"profiles": "run-{replicas}.json", "scale": "replicas"}


def at(folder, file, replicas):
    return [row for row in folder.table("s", file) if row["replicas"] == str(replicas)]


def times(folder, replicas):
    rows = at(folder, "regions.csv", replicas)
    return {
        row["path"]: pytest.approx((float(row["time_s"]), float(row["inclusive_s"])))
        for row in rows
    }


def test_ranks_are_reduced_and_trees_pruned_as_the_study_says(folder, caliper):
    analysed(folder, **caliper)
    largest = {"main": (1, 10.001), "main/MPI_Wait": (6, 6), "main/work": (7, 7.001)}
    assert times(folder, 2) == largest | {"main/work/tiny": (0.001, 0.001)}
    analysed(folder, **caliper, regions={"min_share": 0.01})
    assert times(folder, 2) == largest
    analysed(folder, **caliper, regions={"min_share": 0.9, "ranks": "mean"})
    assert float(folder.table("s", "models.csv")[-2]["share"]) == pytest.approx(1 / 40, rel=1e-3)
    analysed(folder, **caliper, regions={"ranks": "mean", "depth": 2})
    assert times(folder, 2) == {
        "main": (1, 10.001),
        "main/MPI_Wait": (4, 4),
        "main/work": (5.001, 5.001),
    }


@pytest.mark.parametrize("scaling", ["weak", "strong"])
def test_the_factors_multiply_to_the_profiles_efficiency(folder, caliper, scaling):
    analysed(folder, **caliper, scaling=scaling)
    (row,), (point,) = at(folder, "breakdown.csv", 4), at(folder, "scaling.csv", 4)
    factors = [
        float(row[n]) for n in ("load_balance", "communication_efficiency", "computation_scaling")
    ]
    assert factors == pytest.approx(
        [5 / 8, 8 / 12, 8 / 5 / (4 if scaling == "strong" else 1)], rel=1e-3
    )
    assert np.prod(factors) == pytest.approx(float(row["efficiency"])) == float(point["efficiency"])


def test_a_region_that_a_point_lacks_is_modelled_on_the_others(folder, caliper):
    analysed(folder, **caliper)
    first = folder.table("s", "models.csv")[0]
    assert (first["path"], first["formula"], first["status"]) == (
        "main/MPI_Wait",
        "4 + 1 * replicas",
        "absent",
    )
    analysed(folder, **caliper, exclude=[{"replicas": 1, "reason": "no MPI"}])
    assert folder.table("s", "models.csv")[0]["status"] == "ok"
    assert [(r["status"], r["cause"]) for r in at(folder, "runs.csv", 1)] == [
        ("skipped", "excluded: no MPI")
    ]
    assert folder.column("s", "baseline", "scaling.csv")[0] == "2"


def test_parameters_from_metadata_and_whole_jobs_as_repetitions(folder, caliper):
    write_caliper("run-again.json", {"main": [3_000_000, 3_000_000]}, size=2)  # whole microseconds
    analysed(folder, profiles="run-*.json", scale="replicas", metadata={"replicas": "size"})
    assert [float(row["value"]) for row in at(folder, "runs.csv", 2)] == pytest.approx([10.001, 3])
    assert times(folder, 2)["main"] == (2, 6.5005)
    analysed(folder, profiles="run-*.json", scale="sizes")
    assert 'for metadata.sizes, did you mean "size"?' in folder.column("s", "cause")[0]


@pytest.mark.workflow
def test_a_damaged_profile_is_named_and_the_rest_stands(folder):
    for p in (1, 2, 4):
        for rank in range(p):
            write_trace(f"{p}-{rank}.json", [event("ProfilerStep#1", 1, 100 / p)], rank=rank)
    whole = Path("2-1.json").read_text()
    Path("2-1.json").write_text(whole[:-9])
    folder.configure(s={"profiles": "{p}-*.json", "scale": "p", "scaling": "strong"})
    assert "The first: 2-1.json is cut off" in folder.snakemake(status=1)
    assert folder.speedups("s") == pytest.approx([1, 4])
    assert folder.column("s", "p", "regions.csv") == ["1", "4"]
    assert set(folder.column("s", "status", "models.csv")) == {"too_few_points"}
    Path("2-1.json").write_text(whole)
    folder.snakemake("results/studies/s/scaling.csv")
    assert folder.speedups("s") == pytest.approx([1, 2, 4])


@pytest.mark.workflow
@pytest.mark.slow
def test_a_commands_profiled_runs_are_extra_and_never_timings(folder):
    Path("prog.py").write_text(
        "import cProfile, os\n"
        "def work(): print('t=', 9 if 'OUT' in os.environ else 1)\n"
        "cProfile.run('work()', os.environ['OUT']) if 'OUT' in os.environ else work()\n"
    )
    keys = {"command": f"{sys.executable} prog.py", "parameters": {"n": [1, 2]}, "scaling": "size"}
    keys["metric"] = {"kind": "time", "pattern": r"t= (\d)"}
    folder.configure(s=study(**keys))
    folder.snakemake("results/studies/s/runs.csv")
    timed = folder.measurements()
    folder.configure(s=study(**keys, profile=True, env={"OUT": "{profile_dir}/out.prof"}))
    folder.snakemake("results/studies/s/runs.csv", "results/studies/s/regions.csv")
    assert timed.items() < folder.measurements().items()
    assert len(list(Path("results/runs").iterdir())) == 4
    assert folder.column("s", "value") == ["1.0", "1.0"]
    assert (
        sum(path.endswith("/prog.py:work") for path in folder.column("s", "path", "regions.csv"))
        == 2
    )


def test_a_damaged_rank_takes_its_own_run_with_it_and_no_other(folder):
    for run, size in [("a", 1), ("b", 2), ("c", 2)]:
        Path(run).mkdir()
        Path(run, "settings.json").write_text('{"lr": 1}')
        for rank in range(size):
            write_trace(
                f"{run}/{rank}.json", [event("op", 1, 10 + rank)], rank=rank, world_size=size
            )
    Path("c/1.json").write_text("{")
    analysed(folder, profiles="?", scale="p", metadata={"p": "world_size"})
    assert [(r["p"], r["status"], r["ranks"]) for r in folder.table("s", "profiles.csv")] == [
        ("1", "ok", "1"),
        ("2", "ok", "2"),
        ("", "failed", ""),
    ]


def test_profiling_at_the_wrong_time_is_noticed(folder):
    def records(command):
        jobs = folder.plan(command=command, profile=True).jobs
        return [folder.measure(job.spec) for job in jobs.values()]

    timed, profiled = records("touch {profile_dir}/a.prof")
    assert "wrote a profile while it was timed" in timed["notes"][0]
    assert profiled["notes"] == []
    timed, profiled = records('echo "${SCALESTUDY_PROFILE_DIR:-none}"')
    assert (timed["status"], folder.logs(timed["run_id"])) == ("ok", ["none\n"])
    assert profiled["cause"].startswith("wrote nothing into {profile_dir}")
    assert folder.logs(profiled["run_id"])[0].endswith("/profiles\n")


def test_from_a_notebook(folder, caliper):
    analysed(folder, **caliper)
    results = notebook.Study("results/studies/s")
    alone, *_, largest = results.graphframes
    assert (alone.metadata, largest.metadata) == ({"replicas": 1}, {"replicas": 32})
    assert alone.graph == largest.graph
    assert (
        dict(zip(alone.dataframe["name"], alone.dataframe["present"], strict=True))["MPI_Wait"]
        is False
    )
    difference = (largest - alone).dataframe.set_index("path")["time"]
    assert (difference["main/MPI_Wait"], difference["main/work"]) == (36, 0)
    assert "MPI_Wait" in largest.tree()

    model = results.model("main/MPI_Wait")
    assert model(replicas=[64, 128]) == pytest.approx([68, 132])
    assert list(model.plot().lines[0].get_ydata()) == [6, 8, 12, 20, 36]
    assert model._repr_png_().startswith(b"\x89PNG")
    assert results._repr_html_().count("<img") == 4
    with pytest.raises(ValueError, match="does not hold"):
        model(replicas=-10)
    assert notebook.read_profile("run-002.json").dataframe["time (inc)"].max() == pytest.approx(
        10.001
    )


def test_figures_are_drawn_for_several_series_and_for_none(folder):
    for mode in ("a", "$b^"):
        for p in (1, 2, 4, 8, 16):
            write_caliper(f"{mode}-{p}.json", {"main": [1.5], "main/=$x^": [p * 0.5]})
    analysed(folder, draw=True, profiles="{mode}-{p}.json", scale="p")
    assert len(folder.table("s", "figures/models.csv")) == 2 * 2 * 5
    assert len(folder.table("s", "figures/regions.csv")) == 2 * 3 * 5
    assert len(list(Path("results/studies/s/extra-p").iterdir())) == 2
    Path("bad-1.prof").write_text("?")
    analysed(folder, draw=True, profiles="bad-{p}.prof", scale="p")
    assert folder.table("s", "figures/breakdown.csv") == []


def test_lulesh(folder, public_data):
    Path("lulesh").symlink_to(public_data / "lulesh")
    assert LULESH in (ROOT / "config/examples/lulesh.yaml").read_text()
    analysed(folder, profiles=LULESH, scale="replicas")
    tables = [Path("results/studies/s", f"{n}.csv") for n in ("regions", "models", "breakdown")]
    assert not any("nan" in table.read_text().lower() for table in tables)
    assert all(folder.column("s", "formula", "models.csv"))

    analysed(
        folder, profiles=LULESH, scale="replicas", exclude=[{"replicas": 1, "reason": "no MPI"}]
    )
    found = {
        r["path"]: r["formula"] for r in folder.table("s", "models.csv") if r["metric"] == "time_s"
    }
    assert len(found) == 45
    for path, constant, slope in [
        ("main", 63699.1117, 3283.33375),
        ("main/MPI_Finalize", 59538.2387, 12229.44195),
        ("main/lulesh.cycle/TimeIncrement/MPI_Allreduce", 7784032.546, 890021.3687),
    ]:
        microseconds = formulas.evaluate(found[path], {"replicas": [1, 2, 1024]}) * 1e6
        assert microseconds == pytest.approx(constant + slope * np.array([0, 1, 10]), rel=1e-8)
    for replicas, factors in {8: (0.9439, 0.7252), 512: (0.9030, 0.7981)}.items():
        (row,) = at(folder, "breakdown.csv", replicas)
        ours = float(row["load_balance"]), float(row["communication_efficiency"])
        assert ours == pytest.approx(factors, abs=5e-5)


def test_public_cali_cube_and_hpctoolkit(folder, public_data):
    analysed(
        folder, profiles=f"{public_data}/lulesh-cali/*.cali", scale="p", metadata={"p": "jobsize"}
    )
    assert folder.column("s", "p") == ["27", "64", "125", "216", "343"]
    assert len(folder.table("s", "regions.csv")) == 5 * 45
    assert all(30 < float(seconds) < 70 for seconds in folder.column("s", "value"))

    lines = next((public_data / "lulesh-cali").iterdir()).read_text().splitlines(keepends=True)
    Path("cut.cali").write_text("".join(lines[:80]))
    with pytest.raises(InputError, match=r"cut\.cali is cut off"):
        files.read(Path("cut.cali"))

    analysed(
        folder, profiles=f"{public_data}/extrap/cube/mm.x{{x}}y1z1.r*", scale="x", scaling="size"
    )
    assert len(folder.table("s", "regions.csv")) == 9 * 4
    assert all(folder.column("s", "formula", "models.csv"))

    with tarfile.open(public_data / "kripke-hpctoolkit-64.tar.gz") as archive:
        archive.extractall("kripke", filter="data")
    profile = files.read_as_one([Path("kripke")])
    assert (profile.rank_count, profile.communicates) == (64, True)
    assert profile.run_time_s == pytest.approx(191.937425)  # the root's, in Hatchet
