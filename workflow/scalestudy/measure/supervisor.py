"""Make one run from its spec.json, and record how it ended."""

import errno
import os
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from scalestudy.measure import allocation, outcome, processes, provenance, reservations
from scalestudy.measure.agents import Agents
from scalestudy.measure.failure import RunFailedError, slurm_killed_it_for_memory
from scalestudy.measure.launchers import launcher_for
from scalestudy.measure.serving import trial
from scalestudy.measure.shell_setup import adopt_setup
from scalestudy.study import growth, metric, reports, store
from scalestudy.study.errors import InputError
from scalestudy.study.records import PROFILED, Claim, Rank, Record, Spec
from scalestudy.study.sources import digest_of_sources

_METER = Path(__file__).parent.parent / "meter"
_ROOM_BYTES = 1 << 18
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Snakemake sets most of these to its own thread count, which it caps at the submitting host's.
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)


def measure(run_id: str) -> bool:
    """False if it should go again. Any other failure, once recorded, is work done."""
    run = store.RunFolder(run_id, Path.cwd())
    try:
        return _measure(run, Path.cwd())
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        run.claim.unlink(missing_ok=True)
        print(
            f"{run_id}: {error.strerror}; make room in results/, and run this again",
            file=sys.stderr,
        )
        return False


def _check_room(run: store.RunFolder) -> None:
    """On a full disk its output may be cut short, and its failure says nothing of the program."""
    with tempfile.TemporaryFile(dir=run.path) as file:
        file.write(bytes(_ROOM_BYTES))
        file.flush()
        os.fsync(file.fileno())


def _measure(run: store.RunFolder, folder: Path) -> bool:
    spec = store.read(run.spec, Spec)
    with ExitStack() as held:
        if spec.cluster is None:
            held.enter_context(reservations.wait_for_machine())
        if run.record.exists():  # the job was requeued after it had finished
            return True
        claim = _claim(spec, run)
        record = _attempt(spec, run, folder, held)
    # Slurm knows better why it ends a job, and may requeue it; the driver asks it afterwards.
    job_id = claim.slurm_job_id
    cut_off = record.wall_time_s is None and record.status != "timeout"
    if job_id and cut_off and allocation.is_ending(job_id):
        return False
    record = replace(record, started_at=claim.started_at, slurm_job_id=job_id)
    _check_room(run)
    store.write(run.record, record, durable=True)
    run.claim.unlink(missing_ok=True)
    if record.cause:
        print(f"{spec.run_id}: {record.status}: {record.cause}", file=sys.stderr)
    return record.status != "cancelled" and not _may_get_more(record, spec)


def _may_get_more(record: Record, spec: Spec) -> bool:
    # Under cgroups the kernel kills the program alone, and only Slurm's accounting says why.
    was_killed = record.status == "failed" and any(
        rank.exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL) for rank in record.ranks
    )
    status = "out_of_memory" if was_killed else record.status
    return growth.next_request(spec.request, spec.request, status) is not None


def _claim(spec: Spec, run: store.RunFolder) -> Claim:
    claim = Claim(
        host=os.uname().nodename,
        pid=os.getpid(),
        started_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
        slurm_job_id=os.environ.get("SLURM_JOB_ID") if spec.cluster else None,
    )
    store.write(run.claim, claim)
    # A requeued job finds its first attempt's.
    for path in (run.logs, run.rank_reports, run.profiles, run.samples):
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(exist_ok=True)
    return claim


def _attempt(spec: Spec, run: store.RunFolder, folder: Path, held: ExitStack) -> Record:
    record = Record(run_id=spec.run_id, status="ok", unit=spec.metric.unit, versions=spec.software)
    processes.adopt_orphans()
    agents = Agents(spec, run)
    try:
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, _interrupt)
        _check_sources(spec)
        _prepare_environment(spec, run)
        record = replace(
            record,
            versions=provenance.versions(spec),
            programs=provenance.program_digests(spec, folder),
            git_commit=provenance.git_commit(folder) or spec.git_commit,
        )
        pipes = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="scalestudy-")))
        launcher = launcher_for(spec, folder, pipes)
        cpus, port = launcher.cpus[0] if launcher.cpus else None, _port(held) if spec.load else None
        if spec.load:
            record = replace(record, peaks=trial.measure_peaks(spec, cpus))
        agents.start(launcher, pipes)
        agents.begin_together(_port(held), port)
        if port:
            record = replace(record, served=trial.put_under_load(spec, folder, agents, port, cpus))
        else:
            agents.wait()
    except RunFailedError as failure:
        record = replace(record, status=failure.status, cause=str(failure))
    except OSError as error:
        record = replace(record, status="failed", cause=f"could not be launched: {error}")
    finally:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        agents.release()
        processes.end_descendants()
        processes.reap_orphans()
    return _with_results(record, spec, run)


def _port(held: ExitStack) -> int:
    port, holder = reservations.reserve_port(int(os.environ.get("SLURM_JOB_ID", os.getpid())))
    held.enter_context(holder)
    return port


def _interrupt(number: int, _frame: object) -> None:
    raise RunFailedError(f"interrupted by {signal.Signals(number).name}", "cancelled")


def _check_sources(spec: Spec) -> None:
    """The id stands for the files as they were when the run was planned."""
    with suppress(InputError):
        if digest_of_sources(spec.sources) == spec.sources_digest:
            return
    raise RunFailedError("the files under sources changed after it was planned", "cancelled")


def _prepare_environment(spec: Spec, run: store.RunFolder) -> None:
    if spec.cluster:
        allocation.restore_job_variables()
    variables = dict.fromkeys(_THREAD_VARIABLES, str(spec.shape.threads)) | spec.env
    os.environ.pop("SCALESTUDY_PROFILE_DIR", None)
    if spec.repetition == PROFILED:
        variables["SCALESTUDY_PROFILE_DIR"] = str(run.profiles)
    os.environ.update(variables)
    if spec.setup:
        adopt_setup(spec.setup, run.setup_log, spec.request.time_s)
        # Again: sites' modules like to set OMP_NUM_THREADS=1, which would flatten the curve.
        os.environ.update(variables)
    # Last, so that a copy of the user's own comes first.
    python_path = [os.environ.get("PYTHONPATH"), str(_METER)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, python_path))
    if spec.python and not spec.workload:
        _put_first_on_path(spec.python)


def _put_first_on_path(python: str) -> None:
    interpreter = shutil.which(python)
    if interpreter is None:
        raise RunFailedError(f"python: {python} is not a program")
    home = Path(interpreter).absolute().parent
    os.environ["PATH"] = f"{home}{os.pathsep}{os.environ['PATH']}"
    found = [path for name in ("python", "python3") if (path := shutil.which(name))]
    if not any(Path(path).samefile(interpreter) for path in found):
        raise RunFailedError(
            f"{python} is not what python3 in {home} starts; name it in the command"
        )


def _with_results(record: Record, spec: Spec, run: store.RunFolder) -> Record:
    files = [run.rank_report(rank) for rank in range(spec.rank_count)]
    ranks = [store.read(file, Rank) for file in files if file.exists()]
    shutil.rmtree(run.rank_reports, ignore_errors=True)
    record = replace(record, ranks=ranks)
    has_profile = any(path.is_file() for path in run.profiles.rglob("*"))
    if not has_profile:
        shutil.rmtree(run.profiles, ignore_errors=True)
    if reason := _why_it_skipped(run, spec):
        return replace(record, status="skipped", cause=reason)
    if record.status != "ok":
        if spec.cluster and slurm_killed_it_for_memory(run.launcher_log):
            limit = "max_mem" if spec.request.max_mem_mib else "resources.mem, or set max_mem"
            cause = f"exceeded the job's memory; raise {limit}"
            return replace(record, status="out_of_memory", cause=cause)
        return record
    if len(ranks) < spec.rank_count:
        cause = "some ranks' reports are missing; is the study folder shared between the nodes?"
        return replace(record, status="failed", cause=cause)
    if record.served and (fault := trial.fault_of(record.served, spec)):
        return replace(record, status="failed", cause=fault)
    notes = outcome.notes(spec, ranks)
    if spec.repetition == PROFILED and not has_profile:
        return replace(record, status="failed", cause="wrote nothing into {profile_dir}")
    if spec.repetition != PROFILED and has_profile:
        notes.append(
            "wrote a profile while it was timed; profile only if SCALESTUDY_PROFILE_DIR is set"
        )
    return _with_value(
        replace(record, wall_time_s=outcome.wall_time_s(ranks), notes=notes), spec, run
    )


def _with_value(record: Record, spec: Spec, run: store.RunFolder) -> Record:
    assert record.wall_time_s is not None
    wall_time_s = record.wall_time_s
    try:
        said = reports.read_reports(run, spec.rank_count)
    except metric.MetricError as error:
        if spec.metric.meter:
            return replace(record, status="failed", cause=str(error))
        said = []
    if served := record.served:
        notes = [*record.notes, *trial.notes(served, spec)]
        value = served.latency_p50_s if spec.metric.kind == "time" else served.requests_per_s
        return replace(record, value=value, reports=said, notes=notes)
    notes = [*record.notes, *outcome.notes_on_reports(spec, said)]
    record = replace(record, reports=said, notes=notes)
    try:
        if spec.metric.meter:
            return replace(record, value=reports.value_of(said, spec.rank_count, spec.metric))
        record = replace(record, samples=metric.read_samples(run, spec.rank_count, spec.metric))
        return replace(record, value=metric.value_of(record.samples, wall_time_s, spec.metric))
    except metric.MetricError as error:
        return replace(record, status="failed", cause=str(error))


def _why_it_skipped(run: store.RunFolder, spec: Spec) -> str | None:
    with suppress(metric.MetricError):
        return next((r.skip for r in reports.read_reports(run, spec.rank_count) if r.skip), None)
    return None
