"""The lines for a run that has ended, and the table of all studies."""

from collections.abc import Mapping, Sequence

from scalestudy import store
from scalestudy.execution.progress.tally import Tally, TimeLeft
from scalestudy.model.cost import Cost
from scalestudy.model.outline import Outline, PlannedRun
from scalestudy.model.quantities import show_seconds
from scalestudy.store.failures import evidence
from scalestudy.store.records import Spec
from scalestudy.store.states import RunState

_SHOWN_LINES = 10
_BAR = 16


def name_of(study: Outline, run: PlannedRun) -> str:
    which = "profiled run" if run.is_profiled else f"run {run.repetition}"
    return f"{study.name} {study.label(run.parameters)}".strip() + f", {which}"


def outcome(study: Outline, state: RunState, error: str | None) -> str:
    if state.status in ("pending", "running"):  # or a file server is slow to show its record
        return f"not measured: {error}" if error else "ended"
    if state.status != "ok":
        return ": ".join(filter(None, [state.status.replace("_", " "), state.cause]))
    if state.value is None:
        return "done"
    digits = f"{state.value:,.0f}" if 1e3 <= state.value < 1e9 else f"{state.value:.4g}"
    return f"{digits} {study.metric.unit}"


def last_output(state: RunState) -> list[str]:
    found = evidence(state.run.run_id, state.cause or "")
    if found.log is None or found.key == "build":  # which has shown its own
        return []
    if not found.log.lines:
        return [f"    Its log is empty: {found.log.path}"]
    return [*quoted(found.log.lines), f"    Its log: {found.log.path}"]


def building(build_id: str) -> str:
    spec = store.read(store.BuildFolder(build_id).spec, Spec)
    variant = " ".join(f"{name}={value}" for name, value in spec.parameters.items())
    return f"Building the program for {variant}." if variant else "Building the program."


def quoted(lines: Sequence[str]) -> list[str]:
    return [f"    | {line}" for line in lines[-_SHOWN_LINES:]]


def clock(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else show_seconds(seconds)


def duration(left: TimeLeft, side_by_side: int = 1) -> str:
    seconds = max(left.longest_s, left.seconds / max(side_by_side, 1), 1)
    return f"{'roughly' if left.is_rough else 'about'} {clock(seconds)}"


def _spent(tally: Tally, running: Sequence[Cost]) -> str:
    hours = tally.hours + sum(map(tally.hours_of, running))
    decimals = 4 if hours < 0.1 else 2 if hours < 100 else 0
    return f"{hours:,.{decimals}f} {'GPU' if tally.uses_gpus else 'core'}-hours"


def table(
    tallies: Sequence[Tally], under_way: Mapping[str, Cost], *, is_slurm: bool, width: int
) -> list[str]:
    """`under_way` has what each running run has cost so far."""
    elapsed_s = {run_id: cost.seconds or 0 for run_id, cost in under_way.items()}
    rows = [["", "", "done", "running", "queued", "failed", "time left", "spent"]]
    for tally in tallies:
        running = [under_way[run_id] for run_id in filter(tally.is_open, under_way)]
        ended, total = len(tally.done) + len(tally.failed), len(tally.runs)
        queued = total - ended - len(running)
        if ended == total:
            time_left = "none"
        elif left := tally.time_left(elapsed_s):
            time_left = duration(left, len(running)) + (" + queue" if is_slurm and queued else "")
        else:
            time_left = "unknown"
        bar = ("#" * (_BAR * ended // total)).ljust(_BAR, ".")
        counts = (len(tally.done), len(running), queued, len(tally.failed))
        rows.append([tally.study.name, bar, *map(str, counts), time_left, _spent(tally, running)])
    lines = _aligned(rows)
    return lines if max(map(len, lines)) <= width else _aligned([r[:1] + r[2:] for r in rows])


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
