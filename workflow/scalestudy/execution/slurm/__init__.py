"""Questions to Slurm from the submitting host."""

import os
import re
import subprocess
from collections import Counter
from datetime import date
from pathlib import Path

from msgspec import json
from msgspec.structs import replace

from scalestudy.model.errors import InputError
from scalestudy.model.quantities import parse_time
from scalestudy.model.shape import NodeKind
from scalestudy.readers import sacct
from scalestudy.store.records import System


class SlurmError(InputError):
    pass


def _ask(*command: str) -> str:
    # Users set these to filter and format their own queries.
    own = ("SINFO_", "SQUEUE_", "SACCT_", "SCANCEL_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    environment |= {"TZ": "UTC", "SLURM_TIME_FORMAT": "standard"}
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=120
        )
    except FileNotFoundError:
        raise SlurmError(
            f"Slurm is not installed here ({command[0]} is missing); "
            "use `snakemake --cores all` to run on this machine"
        ) from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"Slurm does not answer {command[0]}; try again later") from None
    if answer.returncode:
        raise SlurmError(f"{command[0]} failed: {answer.stderr.strip()}")
    return answer.stdout


def cluster_name() -> str:
    name = re.search(r"^ClusterName\s*= (\S+)", _ask("scontrol", "show", "config"), re.M)
    if name is None:
        raise SlurmError("`scontrol show config` gives no ClusterName")
    return name[1]


def has_accounting() -> bool:
    return "accounting_storage/slurmdbd" in _ask("scontrol", "show", "config")


def describe_cluster() -> System:
    nodes = _ask("sinfo", "--all", "--Node", "--noheader", "--format=%P|%X|%Y|%m|%G|%f|%l")
    return parse_nodes(cluster_name(), nodes)


def parse_nodes(cluster: str, listing: str) -> System:
    kinds: Counter[bytes] = Counter()
    default_partition = None
    for line in listing.splitlines():
        partition, sockets, cores, memory, gres, features, limit = map(str.strip, line.split("|"))
        if partition.endswith("*"):
            default_partition = partition = partition[:-1]
        gpus: Counter[str] = Counter()
        # gpu:4, gpu:a100:4(S:0-1), or several with commas between
        for gpu_type, count in re.findall(r"(?:^|,)gpu:(?:([^:,(]+):)?(\d+)(?=$|[,(])", gres):
            gpus[gpu_type] += int(count)
        kind = NodeKind(
            cores=int(sockets) * int(cores),
            gpus=dict(gpus),
            mem_mib=int(memory) if int(memory) > 1 else None,  # 1 where the site does not set it
            partition=partition,
            features=tuple(name for name in features.split(",") if name != "(null)"),
            time_limit_s=parse_time(limit)
            if re.fullmatch(r"(?=.*[1-9])(\d\d?-)?[\d:]+", limit)
            else None,
        )
        kinds[json.encode(kind)] += 1
    nodes = [replace(json.decode(kind, type=NodeKind), count=n) for kind, n in kinds.items()]
    return System(cluster=cluster, default_partition=default_partition, nodes=nodes)


def live_jobs() -> list[tuple[str, str]]:
    """The id and comment of each job of this user and study folder that waits or runs."""
    listing = _ask("squeue", "--all", "--noheader", f"--user={os.getuid()}", "--format=%i|%T|%k|%Z")
    jobs = [line.split("|", 3) for line in listing.splitlines() if line.count("|") >= 3]
    return [
        (job_id, comment)
        for job_id, state, comment, folder in jobs
        if state != "COMPLETING" and Path(folder).resolve() == Path.cwd()
    ]


def job_state(job_id: str) -> str | None:
    """None if Slurm has forgotten the job."""
    try:
        queued = _ask("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job_id}")
    except SlurmError as error:
        if "Invalid job id" not in str(error):
            raise
        queued = ""
    if queued.strip() not in ("", "COMPLETING"):
        return queued.strip()
    try:
        accounted = _ask("sacct", "-X", "--noheader", "--parsable2", "--format=State", "-j", job_id)
    except SlurmError:  # accounting is off
        accounted = ""
    return next(iter(accounted.split() or queued.split()), None)  # "CANCELLED by 1000"


def was_requeued(job_id: str) -> bool:
    """As far as the controller still remembers."""
    query = ("squeue", "--noheader", "--states=all", "--Format=RestartCnt", f"--jobs={job_id}")
    try:
        return _ask(*query).strip() not in ("", "0")
    except SlurmError:
        return False


def sacct_listing(job_ids: list[str], since: date | None = None) -> str:
    """With `since`, also the attempts before a requeue."""
    options = [f"--format={sacct.FIELDS}", f"--jobs={','.join(job_ids)}"]
    earlier = ["--duplicates", f"--starttime={since}"] if since else []
    return _ask("sacct", "--parsable2", "--noconvert", *options, *earlier)


def cancel(job_ids: list[str]) -> None:
    _ask("scancel", *job_ids)
