import contextlib
import csv
import gzip
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from scalestudy import cli, store
from scalestudy.cli.scaffold import write_study_folder
from scalestudy.config.loading import load_config
from scalestudy.execution import derivations, steps
from scalestudy.model.shape import NodeKind
from scalestudy.plan.planner import make_plan
from scalestudy.store.records import System
from scalestudy.store.states import why_in_vain

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
LAPTOP = System(nodes=[NodeKind(cores=4, gpus={"": 2})])
CLUSTER = System(
    cluster="big",
    default_partition="main",
    nodes=[
        NodeKind(
            cores=8, gpus={"a100": 4}, mem_mib=8000, partition="main", count=4, features=("a",)
        ),
        NodeKind(cores=8, gpus={"v100": 2}, mem_mib=8000, partition="main", features=("b",)),
        NodeKind(cores=64, mem_mib=64000, partition="cpu", count=100),
    ],
)
# Eight ranks take up to 70 ms to start on two noisy cores, which must stay within 5% of the last.
AMDAHL = {
    "command": "sleep {seconds}",
    "parameters": {"replicas": [1, 2, 4, 8]},
    "derived": {"seconds": "1 + 8 / replicas"},
}
AMDAHL_SPEEDUPS = [1, 1.8, 3, 4.5]
# Prints what a rank really has, as JSON.
PROBE = (
    f"{sys.executable} -c 'import json, os; "
    "print(json.dumps(dict(os.environ, cpus=sorted(os.sched_getaffinity(0)))))'"
)
# 500 MB for 0.2 s, in a grandchild.
SPIKE = (
    "sleep 1; sh -c \"python3 -S -c 'import time; x = bytes([1]) * 500_000_000; time.sleep(0.2)'; "
    'true"; sleep 1'
)
SMALL = {
    "nmt": {
        "hidden_size": 32,
        "vocabulary_size": 20,
        "max_length": 10,
        "batch_size": 16,
        "steps": 30,
    },
    "cnn": {
        "channels": 8,
        "image_size": 7,
        "stages": 2,
        "classes": 4,
        "batch_size": 16,
        "steps": 30,
    },
}
SERVER = f"{sys.executable} {ROOT}/tests/programs/queue_server.py {{port}}"
LOAD = {"ready": "/ready", "path": "/work", "warmup_s": 0.3, "duration_s": 1}
MPI_STUDY = {
    "launch": "mpi",
    "metric": {"kind": "throughput", "unit": "x", "pattern": r"total (\d+)"},
}
# Local runs take turns on the machine, so a second worker with such tests would only wait.
TAKES_TURNS = pytest.mark.xdist_group("local-runs")
POSITIVE = st.floats(1e-6, 1e9)
AWKWARD = st.lists(
    st.sampled_from([*"a é'\"\\;$`(){}*#=+-@,~", "$(echo no)", "{v}"]), max_size=8
).map("".join)
IN_A_FOLDER = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)


def require(condition, reason):
    """Skip, except in CI, where everything is installed and nothing may skip."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def study(**keys):
    """A valid study with `keys` changed; None removes a key."""
    parameters = keys.get("parameters") or {"replicas": [1]}
    valid = {
        "command": "true",
        "scale": next(iter(parameters)),
        "scaling": "strong",
        "parameters": parameters,
        "repetitions": 1,
    }
    return {key: value for key, value in (valid | keys).items() if value is not None}


def analysed(folder, draw=False, **keys):
    """A study of profiles made elsewhere, through its steps, without Snakemake."""
    folder.configure(s={"scaling": "weak"} | keys)
    make_tables(make_plan(load_config(), LAPTOP).studies["s"], draw)


def tabled(folder, rows, draw=False, **keys):
    """A study of a table of (p, y) or (mode, p, y)."""
    header = ["mode", "p", "y"][-len(rows[0]) :]
    with Path("table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    metric = {"kind": "throughput", "unit": "x/s", "column": "y"} | keys.pop("metric", {})
    known = {"table": "table.csv", "scale": "p", "series": header[:-2], "metric": metric}
    analysed(folder, draw, **known | keys)


def make_tables(outline, draw=False):
    outline = steps.with_outputs(outline)
    for step in steps.steps_of(outline):
        if draw or not step.name.startswith("draw"):
            derivations.make(step, outline)


def event(name, ts, dur, cat="cpu_op", tid=1, **args):
    return {
        "ph": "X",
        "cat": cat,
        "name": name,
        "pid": 1,
        "tid": tid,
        "ts": ts,
        "dur": dur,
        "args": args,
    }


def write_trace(path, events, **distributed):
    content = json.dumps({"distributedInfo": distributed, "traceEvents": events}).encode()
    Path(path).write_bytes(gzip.compress(content) if str(path).endswith(".gz") else content)
    return Path(path)


def loopback_only():
    """A command prefix for programs that would listen on every interface."""
    if os.geteuid() or not shutil.which("ip"):
        return []
    up = 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec "$@"'
    return ["unshare", "--net", "sh", "-c", up, "sh"]


def commit_all(path):
    commit = "git -c user.name=a -c user.email=a@example.org commit -qm all"
    script = f"git init -q && git add -A && {commit} && git rev-parse HEAD"
    return subprocess.check_output(script, shell=True, cwd=path, text=True).strip()


def wait_for(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return result


def alive(pid_file):
    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    pids = [int(pid) for pid in Path(pid_file).read_text().split()]
    assert pids
    return [pid for pid in pids if is_alive(pid)]


class StudyFolder:
    def __init__(self, path):
        self.path = path
        self.prefix = []
        self._started = []
        write_study_folder(path)

    def configure(self, top=None, file="config/config.yaml", **studies):
        (self.path / file).write_text(json.dumps((top or {}) | {"studies": studies}))

    def plan(self, system=LAPTOP, top=None, **keys):
        self.configure(top, s=study(**keys))
        return make_plan(load_config(), system)

    def start(self, program, *arguments):
        process = subprocess.Popen(
            [*self.prefix, BIN / program, *arguments],
            cwd=self.path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # Ctrl-C is ignored in whatever a shell starts in the background, perhaps pytest.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.keep_track_of(process)
        return process

    def keep_track_of(self, process):
        self._started.append(process)

    def end_what_is_left(self):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def run(self, program, *arguments, status=0):
        process = self.start(program, *arguments)
        return self.finish(process, status)

    def scalestudy(self, *arguments, status=0):
        """The command in this process, which spares the seconds that its imports take.

        Use `run` for what needs a process of its own: Slurm, and `retry`, whose lock is held
        until the process ends.
        """
        output = io.StringIO()
        with (
            contextlib.chdir(self.path),
            contextlib.redirect_stdout(output),
            contextlib.redirect_stderr(output),
            mock.patch.object(sys, "argv", ["scalestudy", *map(str, arguments)]),
            pytest.raises(SystemExit) as ending,
        ):
            cli.main()
        assert ending.value.code == status, output.getvalue()
        return output.getvalue()

    def answer(self, *arguments, status=0):
        """Of one study: its status, and its sentences as one text."""
        (found,) = json.loads(self.scalestudy("answer", "--json", *arguments, status=status))
        return found["status"], "\n".join(found["text"])

    def finish(self, process, status=0):
        try:
            output, _ = process.communicate(timeout=900)
        finally:
            process.kill()
        assert process.returncode == status, output
        return output

    def measure(self, spec):
        store.write(store.RunFolder(spec.run_id).spec, spec)
        self.run("python", "-m", "scalestudy.measure", spec.run_id)
        # A batch that is sure to be too large leaves no record.
        return None if why_in_vain(spec.smaller) else self.record(spec.run_id)

    def measure_all(self, system=LAPTOP, **keys):
        """Makes a study's runs and its tables, without Snakemake."""
        plan = self.plan(system, **keys)
        for job in plan.jobs.values():
            self.measure(job.spec)
        make_tables(plan.studies["s"])
        return plan

    def snakemake(self, *arguments, status=0):
        return self.run("snakemake", "--cores", "all", *arguments, status=status)

    def table(self, name, file="runs.csv"):
        with (self.path / "results/studies" / name / file).open() as lines:
            return list(csv.DictReader(lines))

    def column(self, name, column, file="runs.csv"):
        return [row[column] for row in self.table(name, file)]

    def speedups(self, name):
        return [float(cell) for cell in self.column(name, "speedup", "scaling.csv")]

    def record(self, run_id):
        return json.loads((self.path / "results/runs" / run_id / "run.json").read_text())

    def logs(self, run_id):
        logs = (self.path / "results/runs" / run_id / "logs").glob("rank-*.log")
        return [log.read_text() for log in sorted(logs, key=lambda log: int(log.stem[5:]))]

    def probes(self, run_id):
        return [json.loads(log.splitlines()[-1]) for log in self.logs(run_id)]

    def measurements(self):
        files = [path for path in (self.path / "results/runs").rglob("*") if path.is_file()]
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def write_caliper(path, regions, unit=None, **metadata):
    """`regions` has each one's exclusive times by rank; parents come first."""
    order, nodes = list(regions), []
    for name in order:
        parent, _, label = name.rpartition("/")
        nodes.append(
            {"label": label, "column": "path"} | ({"parent": order.index(parent)} if parent else {})
        )
    document = {
        "data": [
            [time, rank, order.index(n)] for n in order for rank, time in enumerate(regions[n])
        ],
        "columns": ["sum#time.duration", "mpi.rank", "path"],
        "column_metadata": [
            {"is_value": True, "attribute.unit": unit},
            {"is_value": True},
            {"is_value": False},
        ],
        "nodes": nodes,
    }
    Path(path).write_text(json.dumps(document | metadata))
    return Path(path)
