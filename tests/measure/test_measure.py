"""One local run, from its spec to its record, without Snakemake."""

import json
import signal
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from helpers import BIN, MPI_STUDY, PROBE, TAKES_TURNS, alive, commit_all, loopback_only, wait_for
from scalestudy import store
from scalestudy.measure import outcome
from scalestudy.model.shape import NodeKind
from scalestudy.store.records import Claim, Record, Spec, System

MACHINE = System(nodes=[NodeKind(cores=2, gpus={"": 4})])
# A child, and a daemon that leaves the session and ignores SIGTERM.
SPAWN = (
    "sleep 600 & echo $! >>pids; (setsid sh -c 'trap \"\" TERM; exec sleep 600' & echo $! >>pids)"
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("two_cores"), TAKES_TURNS]


def freeze(folder, system=MACHINE, **keys):
    ((run_id, job),) = folder.plan(system, **keys).jobs.items()
    store.write(store.RunFolder(run_id).spec, job.spec)
    return run_id


def start(folder, **keys):
    run_id = freeze(folder, **keys)
    return run_id, folder.start("python", "-m", "scalestudy.measure", run_id)


def measure(folder, **keys):
    run_id, process = start(folder, **keys)
    folder.finish(process)
    return folder.record(run_id)


def probe(folder, **keys):
    record = measure(folder, command=PROBE, **keys)
    assert record["status"] == "ok", record["cause"]
    return folder.probes(record["run_id"])


def test_replicas_get_their_own_cores_and_gpus(folder, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5,6")
    ranks = probe(folder, parameters={"gpus": 2}, launch="each")
    assert [
        (r["RANK"], r["LOCAL_RANK"], r["WORLD_SIZE"], r["LOCAL_WORLD_SIZE"]) for r in ranks
    ] == [
        ("0", "0", "2", "2"),
        ("1", "1", "2", "2"),
    ]
    assert {rank["CUDA_VISIBLE_DEVICES"] for rank in ranks} == {"3,5"}
    assert len({(rank["MASTER_ADDR"], rank["MASTER_PORT"]) for rank in ranks}) == 1
    (first,), (second,) = (rank["cpus"] for rank in ranks)
    assert first != second
    assert probe(folder)[0]["CUDA_VISIBLE_DEVICES"] == ""


def test_once_has_the_whole_shape_and_no_rank(folder, monkeypatch):
    monkeypatch.setenv("RANK", "7")
    (only,) = probe(folder, parameters={"replicas": 2}, launch="once")
    assert (len(only["cpus"]), only["OMP_NUM_THREADS"], only.get("RANK")) == (2, "1", None)


def test_given_gpus_and_finding_none_fails(folder):
    record = measure(folder, command="touch ran", parameters={"gpus": 1}, launch="each")
    assert record["status"] == "failed"
    assert "finds 0" in record["cause"]
    assert not Path("ran").exists()


def test_setup_runs_once_and_cannot_change_the_thread_count(folder):
    setup = "echo x >>setups; export A=1 OMP_NUM_THREADS=9 PYTHONHOME=/none; ulimit -n 321"
    command = "echo $A $B $OMP_NUM_THREADS $(ulimit -n)"
    keys = {"parameters": {"replicas": 2}, "env": {"B": "{replicas} ${HOME}"}}
    record = measure(folder, command=command, setup=setup, **keys)
    assert folder.logs(record["run_id"]) == ["1 2 ${HOME} 1 321\n"] * 2
    assert Path("setups").read_text() == "x\n"


def test_wall_time_spans_the_ranks_and_leaves_out_setup(folder):
    command = "date +%s.%N; sleep 0.$((RANK * 3)); date +%s.%N"
    record = measure(
        folder, command=command, setup="date +%s.%N >setup; sleep 1", parameters={"replicas": 2}
    )
    times = [float(line) for log in folder.logs(record["run_id"]) for line in log.split()]
    assert (
        max(times) - min(times) <= record["value"] < max(times) - float(Path("setup").read_text())
    )


def test_record_has_samples_and_provenance(folder):
    Path("prog.py").write_text("import sys; print('t=9 t=1'); print('t=3', file=sys.stderr)")
    commit = commit_all(folder.path)
    metric = {"kind": "time", "pattern": r"t=(\d)", "warmup": 1}
    keys = {"command": "python -u prog.py", "python": sys.executable, "metric": metric}
    record = measure(folder, **keys)
    assert (record["value"], record["samples"]) == (2, [[9, 1, 3]])
    assert record["git_commit"].startswith(commit)
    assert list(record["programs"]) == [str(BIN / "python"), "prog.py"]
    assert {"scalestudy", "python", "numpy"} <= set(record["versions"])
    assert record["ranks"][0]["host"]


@pytest.mark.parametrize(
    ("keys", "status", "cause"),
    [
        ({"command": "echo boom; exit 3"}, "failed", "exited with status 3: boom"),
        ({"command": "kill -SEGV $$"}, "failed", "signal 11"),
        ({"command": "false | cat"}, "failed", "status 1"),
        ({"command": "./absent"}, "failed", "No such file"),
        ({"setup": "ls absent && true"}, "failed", "setup exited with status 2"),
        ({"setup": "sleep 600", "resources": {"time": "1s"}}, "timeout", "setup ran past"),
        ({"metric": {"kind": "time", "pattern": "t=(.)"}}, "failed", "printed no metric"),
        ({"launch": "mpi", "env": {"PATH": "/none"}}, "failed", "no mpiexec"),
    ],
)
def test_failure_is_recorded_with_its_cause(folder, keys, status, cause):
    record = measure(folder, **keys)
    assert (record["status"], record["value"]) == (status, None)
    assert cause in record["cause"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("true", "ok"),
        ("sleep 600", "timeout"),
        ("[ $RANK = 0 ] && sleep 600; sleep 0.5; exit 1", "failed"),
    ],
)
def test_no_process_is_left(folder, ending, status):
    limit = "3s" if status == "timeout" else "1m"
    keys = {"parameters": {"replicas": 2}, "resources": {"time": limit}}
    record = measure(folder, command=f"{SPAWN}; {ending}", **keys)
    assert record["status"] == status
    assert alive("pids") == []
    if status == "ok":
        assert "left processes running" in record["notes"][-1]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_supervisor(folder, stop):
    run_id, process = start(folder, command=f"{SPAWN}; touch ready; sleep 600")
    wait_for(Path("ready").exists)
    assert "running" in folder.scalestudy("status")
    process.send_signal(stop)
    process.communicate()
    wait_for(lambda: not alive("pids"))
    assert "cancelled" in folder.scalestudy("status", status=1)
    assert folder.record(run_id)["status"] == "cancelled"


def test_no_process_of_setup_outlives_a_killed_supervisor(folder):
    _, process = start(folder, setup="timeout 600 sleep 600 & echo $! $$ >pids; touch ready; wait")
    wait_for(Path("ready").exists)
    process.kill()
    process.communicate()
    wait_for(lambda: not alive("pids"), seconds=30)


def test_setup_may_wait_for_its_own_jobs_and_leave_a_daemon(folder, monkeypatch):
    monkeypatch.setenv("TMOUT", "1")  # as on many login nodes
    setup = "sleep 1.5 & wait; sleep 600 & echo $! >pids"
    record = measure(folder, setup=setup, command="kill -0 $(cat pids)", resources={"time": "30s"})
    assert record["status"] == "ok"
    assert alive("pids") == []


def test_a_program_that_exits_well_on_sigterm_has_not_finished(folder):
    record = measure(folder, command="trap 'exit 0' TERM; kill $PPID; sleep 600 & wait")
    assert (record["status"], record["value"]) == ("failed", None)


def test_sources_that_changed_since_planning_are_not_measured_under_the_old_id(folder):
    Path("a.sh").write_text("true")
    run_id = freeze(folder, command="sh a.sh", sources="a.sh")
    Path("a.sh").write_text("touch ran")
    folder.run("python", "-m", "scalestudy.measure", run_id, status=1)
    assert folder.record(run_id)["status"] == "cancelled"
    assert not Path("ran").exists()


def test_an_infinite_warmup_sample_does_no_harm(folder):
    metric = {"kind": "throughput", "unit": "x", "pattern": r"r=(\w+)", "warmup": 1}
    assert measure(folder, command="echo r=inf r=5", metric=metric)["value"] == 5
    assert "1 ok" in folder.scalestudy("status")


def test_retry_keeps_runs_whose_metric_was_later_misspelt(folder):
    measure(folder, command="echo t=5")
    folder.plan(command="echo t=5", metric={"kind": "time", "pattern": "T=(.)"})
    assert "retry" not in folder.scalestudy("status", status=1)
    assert "Set 0 runs aside" in folder.run("scalestudy", "retry")


def test_a_run_that_another_host_has_claimed_is_left_alone(folder):
    run = store.RunFolder(freeze(folder))
    store.write(run.claim, Claim(host="elsewhere", pid=1, started_at="2020-01-01T00:00:00+00:00"))
    assert "1 running" in folder.scalestudy("status")
    assert not run.record.exists()


def test_a_run_measured_on_fewer_cores_is_stale(folder):
    keys = {"parameters": {"replicas": 2}, "oversubscribe": True}
    run_id = freeze(folder, System(nodes=[NodeKind(cores=1)]), **keys)
    folder.run("python", "-m", "scalestudy.measure", run_id)
    assert "stale: placement changed" in folder.scalestudy("status")


def test_ranks_that_share_cores_are_noted(folder):
    run_id = measure(folder, parameters={"replicas": 2})["run_id"]
    run = store.RunFolder(run_id)
    spec, (first, second) = store.read(run.spec, Spec), store.read(run.record, Record).ranks
    unbound = "ranks were not bound to cores of their own"
    assert unbound not in outcome.notes(spec, [first, second])
    assert unbound in outcome.notes(spec, [first, replace(second, cpus=first.cpus)])


def test_a_finished_run_is_not_made_again(folder):
    record = measure(folder, command="echo x >>count")
    folder.run("python", "-m", "scalestudy.measure", record["run_id"])
    assert Path("count").read_text() == "x\n"


def test_runs_started_apart_take_turns(folder):
    started = [start(folder, command=f"mkdir busy; sleep 1; rmdir busy # {n}") for n in range(2)]
    for run_id, process in started:
        folder.finish(process)
        assert folder.record(run_id)["status"] == "ok"


@pytest.mark.parametrize("replicas", [1, 3])
def test_mpi_ranks_form_one_world(folder, mpi_program, replicas):
    folder.prefix = loopback_only()
    keys = {"parameters": {"replicas": replicas}, "oversubscribe": True}
    record = measure(folder, command=str(mpi_program), **MPI_STUDY, **keys)
    assert record["value"] == sum(range(replicas + 1)), json.dumps(record)
    assert len(record["ranks"]) == replicas
