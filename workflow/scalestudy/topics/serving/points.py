"""serving.csv: each point's throughput and latency, and what they took."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from scalestudy import store
from scalestudy.model.outline import Outline
from scalestudy.model.values import as_texts
from scalestudy.store.records import (
    GENERATOR_LIMITED,
    OVERLOADED,
    OVERSUBSCRIBED,
    SHARED_GPUS,
    Record,
    Spec,
)
from scalestudy.store.states import read_run
from scalestudy.topics.scaling import intervals
from scalestudy.topics.usage import sampled

LATENCIES = ("latency_p50_s", "latency_p95_s", "latency_p99_s")


@dataclass(frozen=True)
class Point:
    parameters: dict[str, str]
    spec: Spec
    records: list[Record]

    @property
    def load(self) -> float:
        assert self.spec.load
        return self.spec.load.rate or self.spec.load.concurrency or 0

    def values(self, name: str) -> list[float]:
        """One a run, or none if any run lacks it."""
        values = [getattr(record.served, name) for record in self.records]
        return [] if None in values else values

    def costs(self, name: str) -> list[float]:
        """Less is better."""
        return [1 / value if name == "requests_per_s" else value for value in self.values(name)]

    def has(self, note: str) -> bool:
        return any(note in record.notes for record in self.records)

    def cells(self) -> dict[str, Any]:
        used = [sampled.summary(r, self.spec, store.RunFolder(r.run_id)) for r in self.records]
        cells: dict[str, Any] = {
            "repetitions": len(self.records),
            "requests": sum(self.values("requests")),
            "errors": sum(sum(r.served.faults.values()) for r in self.records if r.served),
            "generator_cores": sum(self.values("generator_cpu_s")) / sum(self.values("seconds")),
            "generator_limited": self.has(GENERATOR_LIMITED),
            "overloaded": self.has(OVERLOADED),
            "oversubscribed": self.has(OVERSUBSCRIBED) or self.has(SHARED_GPUS),
        }
        if all("cpu_efficiency" in own for own in used):
            cells["server_cores"] = statistics.fmean(u["cpu_efficiency"] * u["cores"] for u in used)
            cells["peak_memory_bytes"] = (
                max(own.get("peak_memory_bytes", 0) for own in used) or None
            )
        for name in ("requests_per_s", *LATENCIES):
            if values := self.values(name):
                mean = intervals.mean if name in LATENCIES else intervals.harmonic_mean
                cells |= mean(values).cells(name)
        return cells


def read_points(study: Outline) -> list[Point]:
    records = defaultdict(list)
    for run in study.runs:
        state = read_run(run, study.metric)
        if state.status == "ok" and state.record and state.record.served:
            records[tuple(as_texts(run.parameters).items())].append(state.record)
    return [
        Point(dict(point), store.read(store.RunFolder(own[0].run_id).spec, Spec), own)
        for point, own in records.items()
    ]


def grouped(study: Outline, points: list[Point], *apart_from: str) -> list[list[Point]]:
    """Those that differ in nothing but the named parameters."""
    groups = defaultdict(list)
    names = [name for name in study.swept if name not in apart_from]
    for point in points:
        groups[tuple(point.parameters[name] for name in names)].append(point)
    return list(groups.values())
