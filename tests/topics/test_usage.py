"""What real local runs used, and what to request for them."""

import sys
from pathlib import Path

import pytest

from helpers import SPIKE, TAKES_TURNS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("two_cores"), TAKES_TURNS]
MB = 10**6
SPIN = "import time\nend = time.monotonic() + {}\nwhile time.monotonic() < end: pass\n"


def usage(folder, script=None, **keys):
    if script:
        Path("program.py").write_text(script)
        keys.setdefault("command", f"{sys.executable} -S program.py")
    folder.measure_all(**keys)
    (row,) = folder.table("s", "usage.csv")
    assert row["status"] == "ok"
    return row


@pytest.mark.alone
def test_a_short_spike_in_a_grandchild(folder):
    row = usage(folder, command=SPIKE)
    assert int(row["peak_memory_bytes"]) == pytest.approx(500 * MB, rel=0.1)
    assert row["gpu_utilization"] == row["slurm_job_id"] == row["timed_s"] == ""
    assert "Wrote" in folder.scalestudy("timeline", row["run_id"])
    steps = folder.table("s", f"timelines/{row['run_id']}.csv")
    sizes = [float(step["memory_bytes"]) for step in steps if step["memory_bytes"]]
    assert max(sizes[0], sizes[-1]) < 30 * MB < max(sizes)


def test_a_spike_between_two_samples(folder):
    script = """import os, signal
sampler = os.getppid()
os.kill(sampler, signal.SIGSTOP)
x = b"1" * 300_000_000; del x
os.kill(sampler, signal.SIGCONT)
os._exit(0)
"""
    row = usage(folder, script)
    assert int(row["peak_memory_bytes"]) == pytest.approx(300 * MB, rel=0.1)


HOLD = f"{sys.executable} -S -c 'import time; x = bytes([1]) * 200_000_000; time.sleep(1)'"
BESIDE_ITS_PARENT = f"""import os, time
x = b"1" * 200_000_000
time.sleep(1)
os.system({HOLD.replace("sleep(1)", "sleep(0.2)")!r})
"""
FORK = """import os, time
x = bytearray(b"1") * 200_048_640
for _ in range(4):
    if not os.fork():
        time.sleep(2.5); os._exit(0)
for _ in range(4): os.wait()
"""


@pytest.mark.parametrize(
    ("keys", "megabytes"),
    [
        ({"command": f"{HOLD} & {HOLD}; wait"}, 400),
        ({"command": f"{HOLD}; {HOLD}; true"}, 200),
        ({"command": HOLD, "parameters": {"replicas": 2}}, 400),
        ({"script": FORK}, 200),
        ({"script": FORK.replace("time.sleep", "x[::4096] = x[1::4096]; time.sleep")}, 1000),
        ({"script": BESIDE_ITS_PARENT}, 400),
        ({"command": f"[ $RANK = 1 ] || {HOLD}", "parameters": {"replicas": 2}}, 200),
    ],
    ids=[
        "side by side",
        "in turn",
        "ranks",
        "forks share",
        "forks copy",
        "brief child",
        "idle rank",
    ],
)
@pytest.mark.alone
def test_memory_over_processes(folder, keys, megabytes):
    assert int(usage(folder, **keys)["peak_memory_bytes"]) == pytest.approx(
        megabytes * MB, rel=0.15
    )


@pytest.mark.alone
def test_one_thread_on_two_cores(folder):
    row = usage(folder, SPIN.format(2), parameters={"threads": 2})
    assert float(row["cpu_efficiency"]) == pytest.approx(0.5, abs=0.08)
    (request,) = folder.table("s", "requests.csv")
    assert request["cpus_per_task"] == "1" and "threads: 1" in request["config"]


@pytest.mark.alone
def test_start_up_is_kept_apart(folder):
    timed = f"meter = scalestudy_meter.Meter(0)\n{SPIN.format(1.5)}meter.step()\nmeter.stop()"
    row = usage(folder, f"import time, scalestudy_meter\ntime.sleep(1.5)\n{timed}")
    assert float(row["startup_cpu_efficiency"]) < 0.25
    assert 0.35 < float(row["whole_cpu_efficiency"]) < 0.6 < 0.8 < float(row["cpu_efficiency"])
    assert float(row["timed_s"]) == pytest.approx(1.5, abs=0.1)


@pytest.mark.alone
def test_a_daemon_counts_and_a_neighbour_does_not(folder):
    neighbour = folder.start("python", "-c", SPIN.format(60))
    try:
        Path("spin.py").write_text(SPIN.format(1))
        row = usage(folder, command=f"(setsid {sys.executable} spin.py &); sleep 2")
    finally:
        neighbour.kill()
        neighbour.communicate()
    assert 0.2 < float(row["cpu_efficiency"]) < 0.6
    assert float(row["other_load_cores"]) > 0.5


def test_work_started_elsewhere_is_unknown(folder):
    row = usage(folder, command="cp /bin/sleep srun; ./srun 0.5; true", launch="once")
    assert (row["cpu_efficiency"], row["peak_memory_bytes"]) == ("", "")
    assert "not sampled" in row["notes"]


def test_memory_is_modelled_for_a_larger_size(folder):
    keys = {"parameters": {"trials": [2e6, 4e6, 8e6, 16e6]}, "scaling": "size", "predict": 1.6e8}
    keys["parameters"]["trials"] = list(map(int, keys["parameters"]["trials"]))
    command = f"{sys.executable} config/examples/pi.py --mode hungry --trials {{trials}}"
    folder.measure_all(command=command, **keys)
    *measured, modelled = folder.table("s", "requests.csv")
    assert [row["basis"] for row in measured] == ["measured"] * 4
    assert 1 < int(modelled["mem_mib"]) * 2**20 / (17 * 1.6e8) < 2
    printed = folder.scalestudy("recommend")
    assert f"#SBATCH --mem={modelled['mem_mib']}M\n" in printed
    assert modelled["config"] in printed


def test_nothing_is_recommended_from_a_point_that_ran_out(folder):
    keys = {"parameters": {"n": [1, 2, 3, 4]}, "scaling": "size", "predict": [4, 8]}
    keys |= {"derived": {"limit": "1 if n == 4 else 60"}, "resources": {"time": "{limit}s"}}
    folder.measure_all(command="[ {n} != 4 ] || sleep 600", **keys)
    requests = folder.table("s", "requests.csv")
    assert [(row["n"], bool(row["config"])) for row in requests[2:]] == [
        ("3", True),
        ("4", False),
        ("8", False),
    ]
    assert "n = 4, where a run ended as timeout" in folder.column("s", "notes", "forecast.csv")[-1]
