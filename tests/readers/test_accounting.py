"""sacct's listings and nvidia-smi's logs."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalestudy.cli.usage_listing import gpus_in, jobs_in
from scalestudy.model.errors import InputError
from scalestudy.readers import nvidia_smi, sacct

GIB, MIB = 2**30, 2**20
LISTING = """\
JobID|State|AllocCPUS|NNodes|NTasks|Elapsed|TotalCPU|ReqMem|MaxRSS|JobName
7|COMPLETED|8|2||00:10:00|01:00:00|{}||a job
7.batch|COMPLETED|4|1|1|00:10:00|00:00.585||9000K|batch
7.0|COMPLETED|8|2|8|00:09:58|59:59.415||1947276K|solver
"""
LOG = """\
index, utilization.gpu [%], memory.used [MiB]
0, 10 %, 5 MiB
1, [N/A], 7 MiB
0, 30 %, 9 MiB
"""


def job(text):
    (only,) = sacct.parse(text, "f")
    return only


@pytest.mark.parametrize("request_", ["16000M", "2000Mc", "8000Mn", "15.625G"])
def test_memory_over_several_tasks(request_):
    found = job(LISTING.format(request_))
    assert found.peak_memory_bytes / GIB == pytest.approx(14.86, abs=0.005)
    assert found.requested_memory_bytes == 16000 * MIB
    assert found.memory_efficiency == pytest.approx(0.9508, abs=1e-4)
    assert (found.cpu_efficiency, found.core_hours) == (0.75, pytest.approx(8 / 6))


@given(st.randoms(), st.sampled_from(["|", ";", "\t"]), st.booleans())
def test_columns_in_any_order(randomness, separator, ends_with_it):
    rows = [line.split("|") for line in LISTING.format("16000M").splitlines()]
    order = randomness.sample(range(len(rows[0])), len(rows[0]))
    lines = [separator.join(row[i] for i in order) + separator * ends_with_it for row in rows]
    assert job("\r\n".join(["$ sacct", "", *lines])) == job(LISTING.format("16000M"))


@pytest.mark.parametrize(
    "text",
    [
        "JobID|State|AllocCPUS|Elapsed|TotalCPU|ReqMem|MaxRSS\n1|COMPLETED|||||\n1.0|COMPLETED|||||0",
        "JobID|State|AllocCPUS|Elapsed|TotalCPU|ReqMem\n1|RUNNING|4|01:00:00|00:00:00|0n",
        "JobID|State|AllocCPUS|Elapsed|TotalCPU\n1|COMPLETED|4|01:00:00|00:00:00",  # sacct -X
    ],
)
def test_empty_is_unknown(text):
    found = job(text)
    assert (found.cpu_efficiency, found.peak_memory_bytes, found.memory_efficiency) == (None,) * 3


def test_gpus_and_tasks_as_sites_record_them():
    listing = "JobID|Elapsed|AllocTRES|MaxRSS|TRESUsageInTot\n1|01:00:00|cpu=1{}||\n1.0|||1G|mem=8G"
    assert job(listing.format("")).gpu_hours is None
    typed = job(listing.format(",gres/gpu:a100=4,gres/gpumem=9"))
    assert (typed.gpu_hours, typed.peak_memory_bytes) == (4, 8 * GIB)


def test_a_bar_in_a_jobs_name():
    assert job(LISTING.format("1G").replace("a job", "a|b")).cpu_efficiency == 0.75


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("JobID   State\n------ -----\n1 COMPLETED", "sacct -P"),
        ("1|COMPLETED", "without --noheader"),
        (LISTING.format("lots"), 'line 2: ReqMem is "lots"'),
        (LISTING.format("1G")[:-20], "line 4: 7 fields under 10 names"),
        ("JobID|State\n1.0|COMPLETED", "without its job"),
    ],
)
def test_listings_that_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        sacct.parse(text, "f")


@given(st.integers(0, 10**6), st.text("0123456789.:-|KMn c%,[]\n", max_size=4))
def test_a_damaged_file_is_read_or_refused(seed, junk):
    for text, parse in [
        (LISTING.format("1G"), sacct.parse),
        (LOG, lambda text, name: nvidia_smi.parse(text.splitlines(keepends=True), name)),
    ]:
        at = random.Random(seed).randrange(len(text))
        try:
            assert isinstance(parse(text[:at] + junk + text[at + 1 :], "f"), list)
        except InputError as error:
            assert str(error).startswith("f")


def test_gpu_log(folder):
    Path("log.csv").write_text(LOG + LOG + "0, 9 %, 1")
    first, second = json.loads(folder.scalestudy("usage", "--nvidia-smi", "log.csv", "--json"))
    assert (first["gpu"], first["gpu_utilization"], first["peak_gpu_memory_bytes"]) == (
        "0",
        0.2,
        9 * MIB,
    )
    assert (second["gpu_utilization"], second["mean_power_w"]) == (None, None)
    assert "give job ids" in folder.scalestudy("usage", status=2)


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_gpu_log_from_a_spreadsheet(separator):
    lines = LOG.splitlines(keepends=True)
    saved = [line.replace(",", separator) for line in lines]
    assert nvidia_smi.parse(saved, "f") == nvidia_smi.parse(lines, "f")


def test_public_listings(public_data):
    jobs = {path.stem: jobs_in(path) for path in (public_data / "sacct").iterdir()}
    assert all(jobs.values())
    (many,), (late,) = jobs["many_steps"], jobs["timeout_cancelled_batch"]
    assert (many.cpu_efficiency, many.memory_efficiency) == pytest.approx(
        (0.9862, 0.2406), abs=5e-5
    )
    assert many.peak_memory_bytes / GIB == pytest.approx(7.70, abs=0.005)
    assert late.state == "TIMEOUT"
    assert (late.cpu_efficiency, late.memory_efficiency) == pytest.approx((0.505, 0.473), abs=5e-4)
    assert [job.peak_memory_bytes for job in jobs["slurm22_spike_30s_sampling"]] == [None]
    (requeued,) = jobs["slurm22_requeued_duplicates"]
    assert (requeued.state, requeued.core_hours) == ("COMPLETED", pytest.approx(36 / 3600))
    assert jobs["slurm22_multinode"] == jobs["slurm22_multinode_noconvert"]
    killed = [job.job_id for own in jobs.values() for job in own if job.out_of_memory]
    assert sorted(killed) == ["16", "17", "1956882"]
    assert all(job.cpu_efficiency is None for job in jobs["gpu_cluster"] if not job.has_ended)


def test_public_logs(public_data):
    logs = public_data / "nvidia-smi"
    (v100,), (mig,) = (gpus_in(logs / name, None) for name in ("v100_log.csv", "h100_mig.csv"))
    assert (round(v100.gpu_utilization, 4), v100.peak_gpu_memory_bytes) == (0.0367, 1094 * MIB)
    assert (mig.gpu_utilization, mig.peak_gpu_memory_bytes) == (None, 11125 * MIB)
    with pytest.raises(InputError, match=r"header is missing.*--fields"):
        gpus_in(logs / "no_header.csv", None)
    fields = "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free,t,power.draw"
    assert gpus_in(logs / "no_header.csv", fields)[0].samples == 1923
