"""A whole run over time, from the samples of all its ranks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scalestudy import store
from scalestudy.store.records import Record, Spec
from scalestudy.store.samples import Sample, read_samples
from scalestudy.topics.usage.sampled import sampled_ranks

_MOST_STEPS = 300
_SHORTEST_STEP_S = 0.2


def of_run(run_id: str) -> Iterator[dict[str, Any]]:
    """Each row is the step of time that ends at its `time_s`."""
    folder = store.RunFolder(run_id)
    record, spec = store.read(folder.record, Record), store.read(folder.spec, Spec)
    ranks = [read_samples(folder.rank_samples(rank)) for rank in range(spec.rank_count)]
    end_s = max(own[-1]["time_s"] if own else 0 for own in ranks)
    if not all(ranks) or not end_s:
        return
    edges = np.linspace(0, end_s, min(max(int(end_s / _SHORTEST_STEP_S), 1), _MOST_STEPS) + 1)
    cpu_s = sum(
        np.interp(edges, [s["time_s"] for s in own], [s.get("cpu_s", 0) for s in own])
        for own in ranks
    )
    columns = {
        "time_s": edges[1:],
        "cpu_cores": np.diff(cpu_s) / np.diff(edges),
        "memory_bytes": _total([_largest(own, "memory_bytes", edges) for own in ranks]),
    }
    whole = sampled_ranks(record, folder)
    if gpus := [gpu for own in whole for gpu in own.gpus]:
        columns["gpu_utilization"] = np.mean([_mean(own, "utilization", edges) for own in gpus], 0)
        columns["gpu_memory_bytes"] = _total([_largest(own, "memory_bytes", edges) for own in gpus])
    start, end = whole[0].window if whole and whole[0].window else (0, 0)
    for cells in zip(*columns.values(), strict=True):
        known = {
            name: cell for name, cell in zip(columns, cells, strict=True) if not np.isnan(cell)
        }
        yield {"run_id": run_id, "is_timed": bool(start < cells[0] <= end) if end else None} | known


def _total(parts: list[Any]) -> Any:
    """A rank that has ended holds nothing."""
    return np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts, axis=0))


def _steps(samples: list[Sample], name: str, edges: Any) -> Iterator[list[float]]:
    """For each step, the values that stand for some of it: each, for the time since the last."""
    known = [sample for sample in samples if name in sample]
    bounds = np.searchsorted([sample["time_s"] for sample in known], edges, side="right")
    for first, last in zip(bounds[:-1], bounds[1:], strict=True):  # noqa: RUF007
        yield [sample[name] for sample in known[first : max(last, first + 1)]] or [np.nan]


def _largest(samples: list[Sample], name: str, edges: Any) -> Any:
    return np.array([max(values) for values in _steps(samples, name, edges)])


def _mean(samples: list[Sample], name: str, edges: Any) -> Any:
    return np.array([np.mean(values) for values in _steps(samples, name, edges)])
