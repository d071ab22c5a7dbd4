"""The tables and figures of servers whose answers are planted."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from helpers import LOAD, SERVER, make_tables
from scalestudy import store
from scalestudy.execution import derivations
from scalestudy.execution.steps import with_outputs
from scalestudy.model import layout
from scalestudy.store.records import Peaks, Record, Served

pytestmark = pytest.mark.slow


def plant(plan, planted, peaks=None):
    """By (replicas, threads): median latency with one client, and requests/s with more."""
    for run_id, job in plan.jobs.items():
        spec, run = job.spec, store.RunFolder(run_id)
        alone_s, most = planted[spec.shape.replicas, spec.shape.threads]
        rate = (1 / alone_s if spec.load.concurrency == 1 else most) * (
            0.96 + 0.02 * spec.repetition
        )
        latency = spec.load.concurrency / rate
        found = Served(
            start_s=0,
            seconds=10,
            requests=100,
            faults={},
            requests_per_s=rate,
            latency_p50_s=latency,
            latency_p95_s=1.1 * latency,
            latency_p99_s=None,
            generator_cpu_s=0,
            send_lag_p95_s=None,
        )
        store.write(run.spec, spec)
        record = Record(run_id=run_id, status="ok", value=rate, wall_time_s=12, served=found)
        probed = peaks or [Peaks(cores=4, flops=1e9, bytes_per_s=None)]
        store.write(run.record, replace(record, peaks=probed))


@pytest.mark.parametrize(
    ("clients", "latency_s", "rate", "is_noted"),
    [(1, 0.11, None, False), (1, 0.09, None, True), (8, 1, 19, False), (8, 1, 22, True)],
)
def test_beating_the_arithmetic_peak_is_said(folder, clients, latency_s, rate, is_noted):
    """A request takes a core 0.1 s at best, and two cores serve 20 a second."""
    keys = {"load": LOAD | {"operations": 1e8, "bytes": 1e3}, "repetitions": 1}
    plan = folder.plan(command=SERVER, parameters={"concurrency": clients, "replicas": 2}, **keys)
    peaks = [Peaks(cores=cores, flops=cores * 1e9, bytes_per_s=1e9) for cores in (1, 2)]
    plant(plan, {(2, 1): (latency_s, rate)}, peaks)
    make_tables(plan.studies["s"])
    (row,) = folder.table("s", "roofline.csv")
    assert (max(float(row["latency_share"]), float(row["throughput_share"])) > 1) == is_noted
    assert ("beats the arithmetic peak" in row["notes"]) == is_noted


def test_figures_of_more_settings_than_they_can_show(folder):
    parameters = {"concurrency": [1, 8], "replicas": [*range(1, 12)], "threads": [1, 2]}
    keys = {
        "scaling": "size",
        "oversubscribe": True,
        "load": LOAD | {"operations": 1e6, "bytes": 1e5},
    }
    plan = folder.plan(command=SERVER, parameters=parameters, **keys)
    plant(plan, {(r, t): (0.1 / t, 10.0 * r) for r in range(1, 12) for t in (1, 2)})
    make_tables(plan.studies["s"], draw=True)
    for name in ("latency", "threads", "metric"):
        assert "The first 20 of 22" in Path(f"results/studies/s/figures/{name}.svg").read_text()


def test_the_best_settings_and_ties(folder):
    planted = {(1, 4): (0.080, 12.0), (4, 1): (0.211, 15.9), (2, 2): (0.082, 14.0)}
    parameters = {"concurrency": [1, 8], "replicas": [1, 2, 4]}
    keys = {"derived": {"threads": "4 // replicas"}, "repetitions": 3, "scaling": "size"}
    plan = folder.plan(
        command=SERVER, load=LOAD | {"latency_bound_s": 0.15}, parameters=parameters, **keys
    )
    plant(plan, planted)
    make_tables(plan.studies["s"], draw=True)
    derivations.make_report([with_outputs(plan.studies["s"])])
    overview, _, rest = layout.REPORT.read_text().partition("<main>")
    assert "For throughput at the highest load: replicas=4 threads=1, 15.9 requests/s." in overview
    assert "<dt>p95 (ms)</dt>" in rest and "p99 (ms)" not in rest
    assert [
        (r["goal"], r["replicas"], r["verdict"]) for r in folder.table("s", "settings.csv")
    ] == [
        *[("latency", "1", "tie"), ("latency", "2", "tie"), ("latency", "4", "worse")],
        *[("throughput", "4", "best"), ("throughput", "2", "worse"), ("throughput", "1", "worse")],
        *[("bounded_throughput", "1", "tie"), ("bounded_throughput", "2", "tie")],
    ]
