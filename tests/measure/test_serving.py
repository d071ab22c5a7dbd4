"""Real servers on loopback, under real load."""

import gzip
import math
import os
import random
import signal
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import LOAD, SERVER, TAKES_TURNS, make_tables, wait_for
from scalestudy import store
from scalestudy.measure.serving.generator import percentile
from scalestudy.model.shape import NodeKind
from scalestudy.store.records import System

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("two_cores"), TAKES_TURNS]
TWO_CORES = System(nodes=[NodeKind(cores=2)])
BUILT_IN = {"command": None, "workload": "serve-torch"}


def served(folder, options="", load=None, **parameters):
    keys = {"command": f"{SERVER} {options}", "load": LOAD | (load or {}), "parameters": parameters}
    (job,) = folder.plan(TWO_CORES, **keys).jobs.values()
    return folder.measure(job.spec)


@pytest.mark.alone
def test_closed_loop_obeys_littles_law(folder):
    """A clerk of 50 ms serves 20 a second, and each of N clients waits N * 50 ms."""
    load = LOAD | {"duration_s": 2, "operations": 2e6, "bytes": "{size}"}
    parameters = {"concurrency": [1, 4], "size": 1000}
    folder.measure_all(
        TWO_CORES, command=f"{SERVER} --service 0.05", load=load, parameters=parameters
    )
    for clients, row in zip((1, 4), folder.table("s", "serving.csv"), strict=True):
        assert float(row["requests_per_s"]) == pytest.approx(20, rel=0.08)
        assert float(row["latency_p50_s"]) == pytest.approx(clients * 0.05, rel=0.08)
        assert row["latency_p95_s"] == row["latency_p99_s"] == ""  # of 40 requests
        assert float(row["server_cores"]) < 0.2 > float(row["generator_cores"]) > 0
        assert (row["errors"], row["generator_limited"]) == ("0", "false")
    roof = folder.table("s", "roofline.csv")[0]
    assert (roof["intensity"], roof["bound"]) == ("2000.0", "arithmetic")
    assert float(roof["ideal_s"]) == pytest.approx(2e6 / float(roof["peak_flops"]))


@pytest.mark.alone
def test_open_loop_obeys_queueing_theory(folder):
    # A noisy host adds some milliseconds to each latency, so the service is slow beside that.
    record = served(folder, "--service 0.04", {"duration_s": 16, "warmup_s": 0}, rate=15)
    with gzip.open(store.RunFolder(record["run_id"]).requests, "rt") as file:
        due, latencies = zip(
            *sorted(tuple(map(float, r.split(","))) for r in list(file)[1:]), strict=True
        )
    # Lindley's recursion gives each request's latency from the arrivals alone.
    free_at = 0
    expected = [(free_at := max(free_at, arrival) + 0.04) - arrival for arrival in due]
    assert sum(latencies) == pytest.approx(sum(expected), rel=0.15)
    # Pollaczek and Khinchine, for M/D/1 at a utilization of 0.6.
    assert sum(latencies) / len(due) == pytest.approx(0.04 * (1 + 0.6 / 0.8), rel=0.3)
    assert record["served"]["requests_per_s"] == pytest.approx(15, rel=0.15)
    assert record["value"] == record["served"]["latency_p50_s"]


@pytest.mark.alone
def test_a_stall_shows_in_the_open_loop_and_hides_in_the_closed(folder):
    options, load = "--service 0.004 --fault stall --every 300", {"duration_s": 4.5}
    found = served(folder, options, load, rate=90)["served"]
    assert found["latency_p50_s"] < 0.1 < 0.85 < found["latency_p99_s"] < 1.3
    assert served(folder, options, load, concurrency=1)["served"]["latency_p99_s"] < 0.5


@pytest.mark.alone
def test_overload_is_said_and_is_no_answer_for_latency(folder):
    folder.measure_all(TWO_CORES, command=SERVER, load=LOAD, parameters={"rate": 100})
    (row,) = folder.table("s", "settings.csv")
    assert (row["goal"], row["overloaded"]) == ("throughput", "true")
    assert float(row["requests_per_s"]) == pytest.approx(50, rel=0.1)
    assert folder.column("s", "kind", "findings.csv") == ["overloaded"]
    text = folder.answer()[1]
    assert "a lower rate" in text and "200 and 400" not in text


@pytest.mark.alone
def test_a_slow_server_that_never_queues_is_not_overloaded(folder):
    record = served(folder, "--service 1.5 --clerks", rate=40)
    assert record["served"]["requests_per_s"] == pytest.approx(record["served"]["requests"], abs=2)
    assert not any("overloaded" in note for note in record["notes"])


def test_a_generator_that_cannot_keep_up_says_so(folder):
    load = {"duration_s": 0.2, "warmup_s": 0, "max_errors": 1, "timeout_s": 120}
    record = served(folder, "--service 0", load, rate=100_000)
    assert record["status"] == "ok", record["cause"]
    assert "generator was the limit" in record["notes"][0]


@pytest.mark.parametrize("framing", ["chunked", "close"])
def test_the_request_and_other_framings(folder, framing):
    Path("é b").write_bytes(b"\xff\x00")
    load = {"path": "/a b?q={text}", "body_file": "{text}", "headers": {"X-Key": "{rate}"}}
    record = served(folder, f"--framing {framing}", load, rate=20, text="é b")
    assert (record["status"], record["served"]["faults"]) == ("ok", {})
    request = Path("request").read_bytes()
    assert request.startswith(b"POST /a%20b?q=%C3%A9%20b HTTP/1.1\r\n")
    assert b"x-key: 20\r\n" in request and request.endswith(b"\r\n\r\n\xff\x00")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--fault unready", "not ready within 5 s; GET /ready: HTTP 503"),
        ("--fault die --every 30", "the server exited with status 3"),
        ("--fault 500", "requests failed: HTTP 500"),
        ("--fault drop --every 3", "the connection closed before the whole answer"),
        ("--service 5", "requests failed: timed out"),
        ("--nonsense", "unrecognized arguments"),
        ("&", "must stay in the foreground"),
    ],
)
def test_a_failing_server_fails_the_run(folder, options, cause):
    limits = {"--fault unready": {"start_limit_s": 5}, "--service 5": {"timeout_s": 0.5}}
    limits["--fault die --every 30"] = {"duration_s": 60}  # its death ends the run
    record = served(folder, options, limits.get(options), concurrency=2)
    assert (record["status"], record["value"]) == ("failed", None)
    assert cause in record["cause"]
    assert not running_in(folder)


@pytest.mark.alone
def test_a_failed_request_is_no_throughput(folder):
    record = served(
        folder, "--fault 500 --every 4", {"max_errors": 0.5, "duration_s": 2}, concurrency=2
    )
    assert record["value"] == pytest.approx(50 * 0.75, rel=0.08)
    assert record["served"]["latency_p95_s"] is None


def running_in(folder):
    return [
        process
        for process in psutil.process_iter(["cwd"])
        if process.info["cwd"] == str(folder.path) and process.pid != os.getpid()
    ]


@pytest.mark.training
@pytest.mark.alone
def test_serve_torch_at_four_settings(folder, frameworks):
    parameters = {
        "threads": [1, 2],
        "replicas": [1, 2],
        "concurrency": 2,
        "thread_binding": "close",
    }
    keys = {"load": {"warmup_s": 0.5, "duration_s": 2}, "oversubscribe": True} | BUILT_IN
    plan = folder.measure_all(TWO_CORES, parameters=parameters | {"image_width": 64}, **keys)
    assert folder.column("s", "status") == ["ok"] * 4, folder.column("s", "cause")
    assert folder.column("s", "reported.intra_op_threads") == ["1", "2", "1", "2"]
    assert folder.column("s", "affinity", "usage.csv")[2].count("-") <= 1
    points = folder.table("s", "serving.csv")
    assert [row["oversubscribed"] for row in points] == ["false", "false", "false", "true"]
    assert int(points[2]["peak_memory_bytes"]) > 1.3 * int(points[0]["peak_memory_bytes"])
    # Pixels, input and output channels, and kernel size of each layer.
    layers = [(32 * 64, 1, 32, 9), (16 * 32, 32, 64, 9), (128, 64, 128, 9), (128, 128, 128, 9)]
    layers += [(64, 128, 256, 9), (64, 256, 256, 9), (16, 256, 37, 2)]
    for row in folder.table("s", "roofline.csv"):
        assert float(row["operations"]) == 2 * sum(map(math.prod, layers))
        assert 0 < float(row["flops"]) < float(row["peak_flops"])
    make_tables(plan.studies["s"], draw=True)
    assert not running_in(folder)


@pytest.mark.training
@pytest.mark.parametrize("how", ["ctrl-c", "kill -9", "a worker dies"])
def test_no_worker_outlives_a_run(folder, frameworks, how):
    keys = {"parameters": {"replicas": 2, "concurrency": 2}, "load": {"duration_s": 60}} | BUILT_IN
    ((run_id, job),) = folder.plan(TWO_CORES, **keys).jobs.items()
    run = store.RunFolder(run_id)
    store.write(run.spec, job.spec)
    supervisor = folder.start("python", "-m", "scalestudy.measure", run_id)
    wait_for(lambda: run.rank_log(0).exists() and "operations" in run.rank_log(0).read_text())
    if how == "a worker dies":
        below = psutil.Process(supervisor.pid).children(recursive=True)
        max(below, key=lambda process: process.memory_info().rss).kill()
    else:
        supervisor.send_signal(signal.SIGINT if how == "ctrl-c" else signal.SIGKILL)
    supervisor.communicate(timeout=50)
    wait_for(lambda: not running_in(folder), seconds=20)
    if how != "kill -9":
        assert ("SIGINT" if how == "ctrl-c" else "has died") in folder.record(run_id)["cause"]


@given(st.integers(0, 700), st.sampled_from([0.5, 0.95, 0.99]))
def test_a_percentile_needs_enough_requests(count, share):
    latencies = sorted(random.Random(count).random() for _ in range(count))
    latencies = [latency + index for index, latency in enumerate(latencies)]
    found = percentile(latencies, share)
    assert (found is None) == (count < {0.5: 5, 0.95: 59, 0.99: 299}[share])
    if found is not None:
        assert (
            sum(x < found for x in latencies) < share * count <= sum(x <= found for x in latencies)
        )
