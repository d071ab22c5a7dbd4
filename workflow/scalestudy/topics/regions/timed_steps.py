"""How long a step took without the profiler, to set a profiled step against."""

import statistics
from collections import defaultdict

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Point
from scalestudy.store.records import Record
from scalestudy.store.states import read_run


def timed_steps(study: Outline) -> dict[Point, float]:
    """The mean over a point's timed runs, where `attach` or the meter counted their steps."""
    found = defaultdict(list)
    for run in (run for run in study.runs if not run.is_profiled):
        state = read_run(run, study.metric)
        if state.status == "ok" and state.record and (seconds := _step_s(state.record)):
            found[study.point(run.parameters)].append(seconds)
    return {point: statistics.fmean(seconds) for point, seconds in found.items()}


def _step_s(record: Record) -> float | None:
    if record.training and record.training.timed.steps:
        return record.training.seconds / record.training.timed.steps
    by_rank = (rank.seconds / rank.steps for rank in record.reports if rank.seconds and rank.steps)
    return max(by_rank, default=None)
