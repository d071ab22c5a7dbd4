"""Make one run from its spec.json, and record how it ended."""

import errno
import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from scalestudy import store
from scalestudy.measure import allocation, private_folder, proc, processes, provenance, reservations
from scalestudy.measure.agents import Agents
from scalestudy.measure.attempts import earlier_records
from scalestudy.measure.environment import prepare_environment
from scalestudy.measure.failure import RunFailedError
from scalestudy.measure.inputs import Inputs
from scalestudy.measure.judging import with_results
from scalestudy.measure.launchers import launcher_for
from scalestudy.measure.serving import trial
from scalestudy.measure.stop_after import wait_for_steps
from scalestudy.measure.stops import with_stops
from scalestudy.measure.written_files import WrittenFiles
from scalestudy.model import growth, layout
from scalestudy.model.status import PROFILED
from scalestudy.store.failures import keep_failed_build
from scalestudy.store.records import Claim, Record, Spec
from scalestudy.store.states import failure_of_build, why_in_vain

_ROOM_BYTES, _NO_ROOM = 1 << 16, (errno.ENOSPC, errno.EDQUOT)
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def measure(run_id: str) -> bool:
    """False if it should go again. Any other failure, once recorded, is work done."""
    run = store.RunFolder(run_id, Path.cwd())
    try:
        return _measure(run, Path.cwd())
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        run.claim.unlink(missing_ok=True)
        print(
            f"{run_id}: {error.strerror}; make room in results/, and run this again",
            file=sys.stderr,
        )
        return False


def _check_room(run: store.RunFolder) -> None:
    """On a full disk its output may be cut short, and its failure says nothing of the program."""
    try:
        with tempfile.TemporaryFile(dir=run.path) as file:
            file.write(os.urandom(_ROOM_BYTES))  # zeros may be compressed away
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise


def _measure(run: store.RunFolder, folder: Path) -> bool:
    spec = store.read(run.spec, Spec)
    if why_in_vain(spec.smaller):
        return True
    if cause := failure_of_build(spec.build):
        if not run.record.exists():
            keep_failed_build(run, spec.build or "")
            store.write(run.record, Record(run_id=spec.run_id, status="failed", cause=cause))
        return True
    with ExitStack() as held:
        if spec.cluster is None:
            held.enter_context(reservations.wait_for_machine())
        if run.record.exists():  # the job was requeued after it had finished
            return True
        claim = _claim(spec, run)
        _check_room(run)
        start_s = time.monotonic()
        record = _attempt(spec, run, folder, held)
        record = replace(record, held_s=time.monotonic() - start_s)
    # Slurm knows better why it ends a job, and may requeue it; the driver asks it afterwards.
    job_id = claim.slurm_job_id
    cut_off = record.wall_time_s is None and record.status != "timeout"
    if job_id and cut_off and allocation.is_ending():
        return False
    record = replace(record, started_at=claim.started_at, slurm_job_id=job_id)
    if record.status != "ok" or spec.metric.pattern or spec.repetition == PROFILED:
        _check_room(run)
    store.write(run.record, record, durable=True)
    run.claim.unlink(missing_ok=True)
    if record.cancelled_for:  # which is no reason to keep the other runs from being made
        return record.cancelled_for != "stop"
    return record.status != "cancelled" and not _may_get_more(record, spec)


def _may_get_more(record: Record, spec: Spec) -> bool:
    # Under cgroups the kernel kills the program alone, and only Slurm's accounting says why.
    was_killed = record.status == "failed" and any(
        rank.exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL) for rank in record.ranks
    )
    status = "out_of_memory" if was_killed else record.status
    return growth.next_request(spec.request, spec.request, status) is not None


def _claim(spec: Spec, run: store.RunFolder) -> Claim:
    process = proc.stat("self")
    claim = Claim(
        host=os.uname().nodename,
        pid=os.getpid(),
        started_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
        slurm_job_id=os.environ.get("SLURM_JOB_ID") if spec.cluster else None,
        boot_id=proc.boot_id(),
        start_ticks=process.start_ticks if process else None,
    )
    store.write(run.claim, claim)
    # A requeued job finds its first attempt's.
    for path in (run.logs, run.rank_results, run.signals, run.profiles, run.samples):
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(exist_ok=True)
    for path in (run.inputs, run.outputs):
        shutil.rmtree(path, ignore_errors=True)
    return claim


def _attempt(spec: Spec, run: store.RunFolder, folder: Path, held: ExitStack) -> Record:
    record = Record(run_id=spec.run_id, status="ok", unit=spec.metric.unit, versions=spec.software)
    processes.adopt_orphans()
    agents, inputs = Agents(spec, run), Inputs(spec, folder, held)
    last = next(reversed(earlier_records(spec.run_id)), None)
    continuations: list[int] = []
    signal.signal(signal.SIGCONT, lambda number, _frame: continuations.append(number))
    timed_out_after_a_stop, written = False, None
    try:
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, _interrupt)
        _take_its_place(spec, run, folder)
        inputs.before_setup()
        prepare_environment(spec, run, folder)
        inputs.before_command()
        written = WrittenFiles(spec, run)
        record = replace(
            record,
            private_folder=written.private_folder(),
            versions=provenance.versions(spec),
            git_commit=provenance.git_commit(folder) or spec.git_commit,
        )
        pipes = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="scalestudy-")))
        launcher = launcher_for(spec, folder, pipes)
        record = replace(record, mpi_plugin=launcher.mpi_plugin)
        cpus, port = launcher.cpus[0] if launcher.cpus else None, _port(held) if spec.load else None
        if spec.load:
            record = replace(record, peaks=trial.measure_peaks(spec, cpus))
        agents.start(launcher, pipes)
        agents.begin_together(_port(held, os.environ.get("MASTER_PORT", "")), port)
        if port:
            record = replace(record, served=trial.put_under_load(spec, folder, agents, port, cpus))
        elif spec.stop_after:
            wait_for_steps(spec, run, agents)
        else:
            agents.wait()
    except RunFailedError as failure:
        record = replace(record, status=failure.status, cause=str(failure))
        # Asked here, since setup has no agent, and an agent that is still stopped cannot report.
        timed_out_after_a_stop = failure.status == "timeout" and (
            bool(continuations) or processes.any_descendant_is_stopped()
        )
    except OSError as error:
        record = replace(record, status="failed", cause=f"could not be launched: {error}")
    finally:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        agents.release()
        processes.end_descendants()
        processes.reap_orphans()
    if written and record.status == "ok":
        written.keep()
    record = inputs.judged(with_results(record, spec, run), last)
    return with_stops(record, last, timed_out_after_a_stop)


def _take_its_place(spec: Spec, run: store.RunFolder, folder: Path) -> None:
    if spec.checkout and not (folder / layout.CHECKOUTS / spec.checkout).is_dir():
        raise RunFailedError("its checkout was removed while it waited", "cancelled")
    if spec.build and not store.is_built(spec, folder):
        raise RunFailedError("its build was removed while it waited", "cancelled")
    for name, content in private_folder.enter(spec, folder) if spec.is_private else ():
        store.write_bytes(run.inputs / name, content)


def _port(held: ExitStack, wish: str = "") -> int:
    start = int(os.environ.get("SLURM_JOB_ID") or os.getpid())
    port, holder = reservations.reserve_port(start, int(wish) if wish.isdecimal() else None)
    held.enter_context(holder)
    return port


def _interrupt(number: int, _frame: object) -> None:
    raise RunFailedError(f"interrupted by {signal.Signals(number).name}", "cancelled")
