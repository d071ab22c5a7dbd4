"""The output of `sacct -P`, as jobs with their steps. Efficiencies are computed as by seff."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from scalestudy.model.errors import InputError

FIELDS = (
    "JobID,Start,End,State,ExitCode,Elapsed,TotalCPU,AllocCPUS,NNodes,NTasks,ReqMem,MaxRSS,"
    "AllocTRES,TRESUsageInTot,JobName"
)
_HAS_NOT_ENDED = {"PENDING", "RUNNING", "SUSPENDED", "COMPLETING", "REQUEUED", "RESIZING"}
_NO_VALUE = {"", "unknown", "none", "invalid", "n/a", "unlimited", "0?", "16?"}
_DURATION = re.compile(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+(?:\.\d+)?)")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)([KMGTP]?)([nc]?)")
_OTHER_NAMES = {"ncpus": "alloccpus", "allocnodes": "nnodes"}
_HEADER_WITHIN_LINES = 100


@dataclass(frozen=True)
class Job:
    """None is unknown."""

    job_id: str
    state: str | None
    exit_code: str | None
    elapsed_s: float | None
    cpu_efficiency: float | None
    peak_memory_bytes: int | None
    requested_memory_bytes: int | None
    memory_efficiency: float | None
    core_hours: float | None
    gpu_hours: float | None
    out_of_memory: bool
    has_ended: bool  # and so have its steps, whose rows can lag


@dataclass(frozen=True)
class _Row:
    where: str
    cells: dict[str, str]

    def text(self, name: str) -> str | None:
        cell = self.cells.get(name.lower(), "")
        return None if cell.lower() in _NO_VALUE else cell

    def _parts(self, name: str, pattern: re.Pattern[str], text: str | None) -> re.Match[str] | None:
        if text is None:
            return None
        if match := pattern.fullmatch(text):
            return match
        raise InputError(f'{self.where}: {name} is "{text}", which sacct does not print')

    def seconds(self, name: str) -> float | None:
        parts = self._parts(name, _DURATION, self.text(name))
        units = (86400, 3600, 60, 1)
        return parts and sum(float(n or 0) * u for n, u in zip(parts.groups(), units, strict=True))

    def amount(self, name: str, text: str | None = None) -> float | None:
        """A size in bytes, or a count: sacct writes 2,048 CPUs as 2K."""
        parts = self._parts(name, _SIZE, text or self.text(name))
        return parts and float(parts[1]) * 1024 ** " KMGTP".index(parts[2] or " ")

    def resource(self, name: str, key: str) -> float | None:
        listed = dict(entry.partition("=")[::2] for entry in (self.text(name) or "").split(","))
        return self.amount(name, listed[key]) if listed.get(key) else None

    @property
    def state(self) -> str | None:
        state = (self.text("State") or "").upper().partition(" ")[0]  # CANCELLED by 1000
        return "OUT_OF_MEMORY" if state.startswith("OUT_OF_ME") else state.rstrip("+") or None


def parse(text: str, source: str) -> list[Job]:
    """A requeued job is its last attempt, with the hours of all."""
    attempts: dict[str, list[list[_Row]]] = {}
    for row in _rows(text, source):
        name = row.text("JobID") or row.text("JobIDRaw") or ""
        job_id, _, step = name.partition(".")
        if not re.fullmatch(r"\d+(\+\d+|_\d+|_\[.*)?", job_id):
            raise InputError(f'{row.where}: "{name}" is not the id of a job')
        if not step:
            attempts.setdefault(job_id, []).append([row])
        elif job_id in attempts:
            attempts[job_id][-1].append(row)
        else:
            raise InputError(f"{row.where}: step {name} comes without its job's own row")
    return [_job(job_id, own) for job_id, own in attempts.items()]


def _rows(text: str, source: str) -> Iterator[_Row]:
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip(" \t|;,")]
    index, separator, names = _header([line for _, line in lines[:_HEADER_WITHIN_LINES]], source)
    # Users name their jobs, and sacct quotes nothing.
    free = next((i for i, name in enumerate(names) if name in ("jobname", "comment")), None)
    for number, line in lines[index + 1 :]:
        cells = [cell.strip() for cell in line.split(separator)]
        surplus = len(cells) - len(names)
        if surplus > 0 and free is not None and separator == "|":
            cells[free : free + surplus + 1] = [""]
        if len(cells) != len(names):
            raise InputError(
                f"{source}, line {number}: {len(cells)} fields under {len(names)} names; "
                "save the output of sacct -P as it is"
            )
        if line != lines[index][1]:  # several outputs in one file
            yield _Row(f"{source}, line {number}", dict(zip(names, cells, strict=True)))


def _header(lines: list[str], source: str) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines):
        for separator in "|;\t,":  # --delimiter
            names = [name.strip().lower() for name in line.split(separator)]
            if len(names) > 1 and {"jobid", "jobidraw"} & set(names):
                return index, separator, [_OTHER_NAMES.get(name, name) for name in names]
    raise InputError(
        f"{source} has no header with JobID between | signs; save it by "
        f"`sacct -P --format={FIELDS}`, without --noheader"
    )


def _job(job_id: str, attempts: list[list[_Row]]) -> Job:
    # A file that was saved twice over has no more attempts.
    distinct = {tuple(rows[0].cells.values()): rows[0] for rows in attempts}.values()
    own, *steps = attempts[-1]
    has_ended = own.state not in _HAS_NOT_ENDED
    elapsed_s, cpus, cpu_s = _elapsed_s(own), _cpus(own), _cpu_s(own)
    # CPU time is that of the steps that have ended, and so 0 in a listing without steps.
    knows_cpu = has_ended and cpu_s is not None and (cpu_s or steps)
    peak, requested = _peak_bytes(steps), _requested_bytes(own)
    return Job(
        job_id=job_id,
        state=own.state,
        exit_code=own.text("ExitCode") if has_ended else None,
        elapsed_s=elapsed_s,
        cpu_efficiency=(cpu_s or 0) / (cpus * elapsed_s)
        if knows_cpu and cpus and elapsed_s
        else None,
        peak_memory_bytes=round(peak) if peak else None,
        requested_memory_bytes=round(requested) if requested else None,
        memory_efficiency=peak / requested if peak and requested else None,
        core_hours=_hours([(_cpus(row), _elapsed_s(row)) for row in distinct]),
        gpu_hours=_hours([(_gpus(row), _elapsed_s(row)) for row in distinct]),
        out_of_memory=any(row.state == "OUT_OF_MEMORY" for row in attempts[-1])
        or _was_killed_by_polling(own, steps, requested),
        has_ended=has_ended and not any(step.state in _HAS_NOT_ENDED for step in steps),
    )


def _elapsed_s(row: _Row) -> float | None:
    return row.seconds("Elapsed") if row.text("Elapsed") else row.amount("ElapsedRaw")


def _cpus(row: _Row) -> float | None:
    return row.resource("AllocTRES", "cpu") or row.amount("AllocCPUS")


def _gpus(row: _Row) -> float | None:
    """None where it lists none, since a site need not account for GPUs at all."""
    typed = re.findall(r"gres/gpu:[^=,]+", row.text("AllocTRES") or "")
    counts = [row.resource("AllocTRES", name) or 0 for name in typed]
    return row.resource("AllocTRES", "gres/gpu") or sum(counts) or None


def _cpu_s(row: _Row) -> float | None:
    if row.text("TotalCPU"):
        return row.seconds("TotalCPU")
    user, system = row.seconds("UserCPU"), row.seconds("SystemCPU")
    return None if user is None or system is None else user + system


def _hours(attempts: list[tuple[float | None, float | None]]) -> float | None:
    known = [count * s for count, s in attempts if count is not None and s is not None]
    return sum(known) / 3600 if known else None


def _peak_bytes(steps: list[_Row]) -> float | None:
    """Of the largest step: its largest task, times its tasks. 0 means that no sample was taken."""
    sizes = [
        (step.amount("MaxRSS") or 0) * (step.amount("NTasks") or 0)
        or step.resource("TRESUsageInTot", "mem")
        or step.amount("MaxRSS")
        or 0
        for step in steps
    ]
    return max(sizes, default=0) or None


def _requested_bytes(row: _Row) -> float | None:
    """Before Slurm 21.08, ReqMem is a CPU's or a node's, and says which."""
    text = row.text("ReqMem") or ""
    counts = {"c": _cpus(row) or row.amount("ReqCPUS"), "n": row.amount("NNodes")}
    size = (row.amount("ReqMem") or 0) * (1 if re.search("[KMGTP]", text) else 2**20)
    return row.resource("AllocTRES", "mem") or size * (counts.get(text[-1:], 1) or 0) or None


def _was_killed_by_polling(job: _Row, steps: list[_Row], requested: float | None) -> bool:
    """Without cgroups, Slurm cancels a step that it finds too large, and the job merely fails."""
    killed = [
        s for s in steps if (s.text("State"), s.text("ExitCode")) == ("CANCELLED by 0", "0:9")
    ]
    beside = [s for s in steps if s not in killed and (s.text("JobID") or "").endswith(".batch")]
    used = sum(_peak_bytes([step]) or 0 for step in killed + beside)
    return job.state == "FAILED" and bool(killed and requested and used > requested)
