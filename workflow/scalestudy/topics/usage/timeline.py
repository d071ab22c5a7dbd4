"""A whole run over time, from the samples of all its ranks."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from scalestudy import store
from scalestudy.model.rows import Point
from scalestudy.store.records import Record, Spec
from scalestudy.store.samples import Reading, Sample, read_samples, readings
from scalestudy.topics.usage.rows import TimelineRow
from scalestudy.topics.usage.sampled import sampled_ranks

_MOST_STEPS = 300
_SHORTEST_STEP_S = 0.2


def of_run(point: Point, run_id: str) -> Iterator[TimelineRow]:
    folder = store.RunFolder(run_id)
    record, spec = store.read(folder.record, Record), store.read(folder.spec, Spec)
    ranks = [read_samples(folder.rank_samples(rank)) for rank in range(spec.rank_count)]
    end_s = max(samples[-1].time_s if samples else 0 for samples in ranks)
    if not all(ranks) or not end_s:
        return
    edges = np.linspace(0, end_s, min(max(int(end_s / _SHORTEST_STEP_S), 1), _MOST_STEPS) + 1)
    cpu_s = sum(
        np.interp(edges, [s.time_s for s in samples], [s.cpu_s or 0 for s in samples])
        for samples in ranks
    )
    cpu_cores = np.diff(cpu_s) / np.diff(edges)
    memory = _total([_peak_memory(samples, edges) for samples in ranks])
    whole = sampled_ranks(record, folder)
    gpu_utilization = gpu_memory = np.full(len(cpu_cores), np.nan)
    if gpus := [gpu for rank in whole for gpu in rank.gpus]:
        gpu_utilization = np.mean([_mean_utilization(gpu, edges) for gpu in gpus], 0)
        gpu_memory = _total([_peak_memory(gpu, edges) for gpu in gpus])
    start, end = whole[0].window if whole and whole[0].window else (0, 0)
    for step, time_s in enumerate(edges[1:]):
        yield TimelineRow(
            point=point,
            run_id=run_id,
            time_s=time_s,
            is_timed=bool(start < time_s <= end) if end else None,
            cpu_cores=_known(cpu_cores[step]),
            memory_bytes=_known(memory[step]),
            gpu_utilization=_known(gpu_utilization[step]),
            gpu_memory_bytes=_known(gpu_memory[step]),
        )


def _known(number: float) -> float | None:
    return None if np.isnan(number) else number


def _total(parts: list[Any]) -> Any:
    """A rank that has ended holds nothing."""
    return np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts, axis=0))


def _steps(samples: list[Sample], reading: Reading, edges: Any) -> Iterator[list[float]]:
    """For each step, the values that stand for some of it: each, for the time since the last."""
    times, values = readings(samples, reading)
    for first, last in itertools.pairwise(np.searchsorted(times, edges, side="right")):
        yield values[first : max(last, first + 1)] or [np.nan]


def _peak_memory(samples: list[Sample], edges: Any) -> Any:
    return np.array([max(values) for values in _steps(samples, lambda s: s.memory_bytes, edges)])


def _mean_utilization(samples: list[Sample], edges: Any) -> Any:
    return np.array([np.mean(values) for values in _steps(samples, lambda s: s.utilization, edges)])
