"""Where a planned run stands, from its folder."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from scalestudy import store
from scalestudy.model.metric import Metric
from scalestudy.model.outline import BATCH_SIZE, PlannedRun
from scalestudy.model.shape import Shape
from scalestudy.model.status import Status
from scalestudy.store import metric, outputs, reports, searches
from scalestudy.store.records import Record, Spec
from scalestudy.store.samples import read_accounting
from scalestudy.store.training import rate


@dataclass(frozen=True)
class RunState:
    run: PlannedRun
    status: Status
    cause: str | None = None
    value: float | None = None
    record: Record | None = None
    shape: Shape | None = None  # as it was measured
    samples: int = 0  # matches of the pattern, with the warm-up
    values: dict[str, list[str]] = field(default_factory=dict)  # by name and rank
    notes: tuple[str, ...] = ()  # about those
    lacks_a_file: bool = False  # that has been named since, so only a new run can give it

    @property
    def ended_well(self) -> bool:
        return self.record is not None and self.record.wall_time_s is not None

    @property
    def was_measured(self) -> bool:
        """By the metric that it was run with, which may since have been changed."""
        return self.record is not None and self.record.status == "ok" and not self.lacks_a_file


def ending_of(record: Record, folder: store.RunFolder) -> tuple[Status, str | None]:
    """A run sees only that its program was killed; Slurm's accounting knows why."""
    if record.status == "failed" and (job := read_accounting(folder)) and job.out_of_memory:
        return "out_of_memory", f"Slurm job {job.job_id} exceeded its memory: {record.cause}"
    return record.status, record.cause


def why_in_vain(smaller: Iterable[str]) -> str | None:
    """Never stored, so that these runs are open again once that one has been set aside."""
    for folder in map(store.RunFolder, smaller):
        with suppress(FileNotFoundError, store.DamagedFileError):
            if store.read(folder.record, Record).status == "out_of_gpu_memory":
                size = store.read(folder.spec, Spec).parameters[BATCH_SIZE]
                return f"a batch of {size} was already out of GPU memory"
    return None


def failure_of_build(build_id: str | None) -> str | None:
    failure = store.BuildFolder(build_id or "").failure
    return failure.read_text() if build_id and failure.exists() else None


def read_run(run: PlannedRun, wanted: Metric) -> RunState:
    folder = store.RunFolder(run.run_id)
    if run.is_excluded or not folder.record.exists():
        if run.skipped:
            return RunState(run, "skipped", run.skipped)
        if folder.claim.exists():
            return RunState(run, "running")
        if reason := why_in_vain(run.smaller):
            return RunState(run, "skipped", reason)
        return RunState(run, "pending")
    try:
        record = store.read(folder.record, Record)
        if record.wall_time_s is None:
            return RunState(run, *ending_of(record, folder), record=record)
        spec = store.read(folder.spec, Spec)
    except (store.DamagedFileError, FileNotFoundError) as error:
        return RunState(run, "failed", str(error))
    output = outputs.of_run(folder, spec.rank_count, run.given)
    state = RunState(run, "ok", record=record, shape=spec.shape)
    try:
        if run.is_profiled or (spec.attach and not record.training):
            if record.status != "ok" and not record.failed_check:
                return replace(state, status=record.status, cause=record.cause)
        else:
            state = _with_value(state, spec, wanted, output)
        if state.status == "ok":
            found = searches.Searcher(output, record.found)
            state = replace(state, values=found.values(wanted), notes=tuple(found.notes))
            found.check(wanted, run.given)
    except metric.MetricError as error:
        lacks_a_file = isinstance(error, outputs.NotKeptError)
        return replace(
            state, status="failed", cause=str(error), value=None, lacks_a_file=lacks_a_file
        )
    return state


def _with_value(state: RunState, spec: Spec, wanted: Metric, output: metric.Output) -> RunState:
    """The metric is no part of a run's id: a corrected one is applied to what was kept."""
    record, folder = state.record, store.RunFolder(spec.run_id)
    assert record and record.wall_time_s is not None
    if spec.metric == wanted and record.status == "ok":
        return replace(state, value=record.value, samples=sum(map(len, record.samples)))
    if record.served:
        value = record.served.value(wanted)
        return replace(state, status="ok" if value else "failed", value=value)
    if record.training:
        return replace(state, value=rate.value_of(record.training, wanted, state.run.parameters))
    if wanted.meter:
        found = record.reports or reports.read_reports(folder, spec.rank_count)
        return replace(state, value=reports.value_of(found, spec.rank_count, wanted))
    samples = record.samples
    if (wanted.pattern, wanted.file) != (spec.metric.pattern, spec.metric.file) or not any(samples):
        samples = metric.read_matches(output, wanted)
    value = metric.value_of(samples, record.wall_time_s, wanted)
    return replace(state, value=value, samples=sum(map(len, samples)))
