"""Time that is not the program's: processes that are stopped, and a clock that is set."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from helpers import LAPTOP, wait_for
from scalestudy import store
from scalestudy.execution import lost_runs
from scalestudy.execution.systems import Site
from scalestudy.store.records import Claim, Record

pytestmark = pytest.mark.slow

# One process, which ends when it is told to.
WAITS = "[ -p go ] || mkfifo go; exec 3<>go; echo $$ $PPID >p; mv p pids; read <&3"


@contextmanager
def under_way(folder, command=WAITS, **keys):
    """The run's folder, and its supervisor's process."""
    ((run_id, job),) = folder.plan(command=command, **keys).jobs.items()
    run = store.RunFolder(run_id)
    store.write(run.spec, job.spec)
    supervisor = folder.start("python", "-m", "scalestudy.measure", run_id)
    try:
        wait_for(Path("pids").exists)
        yield run, supervisor
    finally:
        go = os.open("go", os.O_RDWR | os.O_CREAT)
        os.write(go, b"\n")
        supervisor.communicate(timeout=120)
        os.close(go)
        Path("pids").unlink()


def edit_claim(run, **fields):
    store.write(run.claim, replace(store.read(run.claim, Claim), **fields))


def is_taken_for_lost(run):
    lost_runs.record_lost_runs([run.path.name], Site(LAPTOP, can_measure=True))
    return run.record.exists()


OLD_RELEASE = {"boot_id": None, "start_ticks": None}


@pytest.mark.parametrize("fields", [{}, OLD_RELEASE], ids=["claim", "old claim"])
def test_a_live_run_is_running_after_the_clock_has_stepped_forward(folder, fields):
    with under_way(folder) as (run, _):
        edit_claim(run, started_at="2020-01-01T00:00:00+00:00", **fields)
        assert lost_runs.is_running_here(run.path.name)
        assert not is_taken_for_lost(run)
    assert store.read(run.record, Record).status == "ok"


@pytest.mark.parametrize(
    "fields",
    [{"pid": os.getpid()}, {"pid": os.getpid()} | OLD_RELEASE, {"boot_id": "an earlier boot"}],
    ids=["pid used again", "pid of an old claim used again", "reboot"],
)
def test_another_process_with_its_pid_is_not_the_run(folder, fields):
    with under_way(folder) as (run, _):
        edit_claim(run, started_at="2100-01-01T00:00:00+00:00", **fields)
        assert is_taken_for_lost(run)
        assert store.read(run.record, Record).status == "cancelled"


def test_an_earlier_attempts_job_is_not_blamed_for_the_date_of_its_log(folder, monkeypatch):
    ((run_id, job),) = folder.plan().jobs.items()
    run = store.RunFolder(run_id)
    store.write(run.record, Record(run_id=run_id, status="timeout", slurm_job_id="7"))
    store.set_aside(run_id)
    store.write(run.spec, job.spec)
    log = lost_runs.plugin.log_of(run_id, "7")
    store.write_bytes(log, b"")
    os.utime(log, (time.time() + 3600,) * 2)
    monkeypatch.setattr(lost_runs.slurm, "job_state", lambda _: "TIMEOUT")
    lost_runs.record_failed_job(run_id, "7", Site(LAPTOP, can_measure=True))
    assert not run.record.exists()
