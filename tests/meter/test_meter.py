"""scalestudy_meter, from a user's script to the tables."""

import ast
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from helpers import ROOT, study
from scalestudy import store
from scalestudy.model.metric import Metric
from scalestudy.store import reports
from scalestudy.store.states import read_run

RATE = Metric(kind="throughput", meter=True)
METERED = {"metric": {"kind": "throughput", "unit": "x/s", "meter": True}}
# Its clock is scripted: warm-up steps take 100 s, and the others `seconds`.
SCRIPT = """
import os, sys, time, scalestudy_meter
precision, rank, now = sys.argv[1], int(os.environ["RANK"]), [0]
if precision == "fp8":
    scalestudy_meter.skip("no fp8 here") if rank == 0 else time.sleep(600)
seconds, loss = {"fp32": (4, 2.0), "fp16": (1, 2.5), "fp4": (0.5, float("nan"))}[precision]
time.monotonic = lambda: now[0]
meter = scalestudy_meter.Meter(warmup=2)
for step in range(7):
    now[0] += 100 if step < 2 else seconds
    print("a progress bar", end="", flush=True)
    meter.step(work=8)
meter.stop()
scalestudy_meter.record(final_loss=loss, own=rank, peak_own=rank, name="=a")
"""


def test_the_meter_needs_only_the_standard_library_of_python_3_8():
    source = (ROOT / "workflow/scalestudy/meter/scalestudy_meter.py").read_text()
    nodes = list(ast.walk(ast.parse(source, feature_version=(3, 8))))
    modules = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    modules += [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
    assert {name.partition(".")[0] for name in modules} <= sys.stdlib_module_names


@pytest.mark.workflow
def test_a_users_script_gets_the_precision_table_and_figure(folder, two_cores):
    Path("train.py").write_text(SCRIPT)
    parameters = {"replicas": [1, 2], "precision": ["fp16", "fp32", "fp8", "fp4"]}
    command = f"{sys.executable} -S train.py {{precision}}"
    folder.configure(s=study(command=command, parameters=parameters, scaling="weak", **METERED))
    assert "skipped: no fp8 here" in folder.snakemake()

    runs = {(run["precision"], run["replicas"]): run for run in folder.table("s")}
    assert {key: run["value"] for key, run in runs.items() if key[0] != "fp4"} == {
        ("fp16", "1"): "8.0",
        ("fp16", "2"): "16.0",
        ("fp32", "1"): "2.0",
        ("fp32", "2"): "4.0",
        ("fp8", "1"): "",
        ("fp8", "2"): "",
    }
    columns = ["steps", "work", "reported.own", "reported.peak_own", "reported.name"]
    assert [runs["fp32", "2"][name] for name in columns] == ["5", "80.0", "0.5", "1.0", "'=a"]
    compared = [
        [row[name] for name in ("replicas", "precision", "speedup", "loss_change")]
        for row in folder.table("s", "precision.csv")
    ]
    assert compared == [
        [replicas, *row]
        for replicas in "12"
        for row in (["fp32", "1.0", "0.0"], ["fp16", "4.0", "0.25"], ["fp4", "8.0", "nan"])
    ]
    assert Path("results/studies/s/figures/precision.pdf").exists()
    assert "Set 2 runs aside" in folder.run("scalestudy", "retry")


def test_a_collapsed_affinity_mask_is_noted_and_the_meter_can_be_chosen_later(folder, two_cores):
    Path("narrow.py").write_text(
        "import os, scalestudy_meter\n"
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "meter = scalestudy_meter.Meter(0); meter.step(); meter.stop()\n"
    )
    keys = {"command": f"{sys.executable} narrow.py", "parameters": {"threads": 2}}
    ((run_id, job),) = folder.plan(**keys).jobs.items()
    run = store.RunFolder(run_id)
    store.write(run.spec, job.spec)
    folder.run("python", "-m", "scalestudy.measure", run_id)
    assert "bound to fewer cores than it was given" in folder.scalestudy("status")
    (planned,) = folder.plan(**keys, **METERED).studies["s"].runs
    seconds = folder.record(run_id)["reports"][0]["seconds"]
    assert read_run(planned, RATE).value == pytest.approx(1 / seconds, rel=1e-3)


@pytest.mark.parametrize("framework", ["torch", "tensorflow"])
def test_the_clock_is_read_after_the_gpu_has_finished(monkeypatch, capfd, framework):
    """A stand-in for the GPU, whose queued work takes time only when it is waited for."""
    monkeypatch.syspath_prepend(ROOT / "workflow/scalestudy/meter")
    import scalestudy_meter

    clock = {"now": 0, "queued": 0}

    def wait(*_):
        clock.update(now=clock["now"] + clock["queued"], queued=0)

    library = MagicMock()
    library.cuda.device_count.return_value = 1
    library.config.get_visible_devices.return_value = ["GPU"]
    library.cuda.synchronize = library.raw_ops.SyncDevice = wait
    monkeypatch.setitem(sys.modules, framework, library)
    monkeypatch.setattr(scalestudy_meter, "time", SimpleNamespace(monotonic=lambda: clock["now"]))
    meter = scalestudy_meter.Meter(warmup=1)
    for seconds in (100, 2, 3):
        clock["queued"] += seconds
        meter.step()
    meter.stop()
    assert reports.parse(capfd.readouterr().out.splitlines(), 0)[0].seconds == 5


def test_reused_arrays_and_workers_without_cores(folder):
    Path("work.py").write_text(
        "import numpy, scalestudy_meter\n"
        "meter, work = scalestudy_meter.Meter(0), numpy.zeros(())\n"
        "for size in (16, 2): work.fill(size); meter.step(work)\n"
        "meter.stop()\n"
    )
    command = f"{sys.executable} work.py & {sys.executable} work.py; wait"
    metric = METERED["metric"] | {"ranks": "first"}
    (job,) = folder.plan(command=command, launch="once", metric=metric).jobs.values()
    record = folder.measure(job.spec)
    assert [report["work"] for report in record["reports"]] == [18, 18]
    assert "more workers than it had cores" in record["notes"][0]
    assert "counts only the first" in record["notes"][1]


@pytest.mark.parametrize(("reporting", "is_named"), [(2, True), (1, False)])
def test_a_hang_after_all_meters_have_stopped_is_named(folder, two_cores, reporting, is_named):
    line = """echo 'scalestudy-report {"steps": 1, "work": 1, "seconds": 1}'"""
    command = f"[ $RANK -lt {reporting} ] && {line}; sleep 600"
    keys = {"parameters": {"replicas": 2}, "resources": {"time": "3s"}}
    (job,) = folder.plan(command=command, **keys, **METERED).jobs.values()
    record = folder.measure(job.spec)
    assert (record["status"], record.get("value")) == ("timeout", None)
    assert ("after its meter had stopped" in record["cause"]) is is_named
