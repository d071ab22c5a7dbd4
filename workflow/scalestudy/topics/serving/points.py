"""serving.csv: each point's throughput and latency, and what they took."""

import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from scalestudy import store
from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate, Point
from scalestudy.store.records import (
    GENERATOR_LIMITED,
    OVERLOADED,
    OVERSUBSCRIBED,
    SHARED_GPUS,
    Record,
    Served,
    Spec,
)
from scalestudy.topics.scaling import intervals
from scalestudy.topics.serving.rows import Performance, ServingRow
from scalestudy.topics.usage.rows import USAGE, UsageRow


@dataclass(frozen=True, eq=False)
class Trials:
    """The runs of one point that count."""

    point: Point
    spec: Spec
    records: list[Record]
    usage: list[UsageRow]

    @property
    def load(self) -> float:
        assert self.spec.load
        return self.spec.load.rate or self.spec.load.concurrency or 0

    @property
    def served(self) -> list[Served]:
        return [record.served for record in self.records if record.served]

    @property
    def rates(self) -> list[float]:
        return [run.requests_per_s for run in self.served]

    def latencies(self, percentile: str = "p50") -> list[float]:
        """One a run, or none if any run lacks it."""
        by_run = [
            {"p50": run.latency_p50_s, "p95": run.latency_p95_s, "p99": run.latency_p99_s}
            for run in self.served
        ]
        known = [latency for run in by_run if (latency := run[percentile]) is not None]
        return known if len(known) == len(by_run) else []

    def seconds_a_request(self) -> list[float]:
        """As for latencies, less is better."""
        return [1 / rate for rate in self.rates]

    def has(self, note: str) -> bool:
        return any(note in record.notes for record in self.records)

    @property
    def _busy_cores(self) -> list[float]:
        """One a run, or none if any run was not sampled."""
        busy = [
            run.cpu_efficiency * run.cores
            for run in self.usage
            if run.cpu_efficiency is not None and run.cores
        ]
        return busy if len(busy) == len(self.usage) else []

    def performance(self) -> Performance:
        memory = max(run.peak_memory_bytes or 0 for run in self.usage)
        return Performance(
            point=self.point,
            requests_per_s=intervals.harmonic_mean(self.rates),
            latency_p50_s=_mean(self.latencies("p50")),
            latency_p95_s=_mean(self.latencies("p95")),
            latency_p99_s=_mean(self.latencies("p99")),
            peak_memory_bytes=memory if memory and self._busy_cores else None,
            oversubscribed=self.has(OVERSUBSCRIBED) or self.has(SHARED_GPUS),
            generator_limited=self.has(GENERATOR_LIMITED),
            overloaded=self.has(OVERLOADED),
        )

    def row(self) -> ServingRow:
        served, busy = self.served, self._busy_cores
        return ServingRow(
            **vars(self.performance()),
            repetitions=len(served),
            requests=sum(run.requests for run in served),
            errors=sum(sum(run.faults.values()) for run in served),
            server_cores=statistics.fmean(busy) if busy else None,
            generator_cores=sum(r.generator_cpu_s for r in served) / sum(r.seconds for r in served),
        )


Times = Callable[[Trials], list[float]]  # Trials.latencies or Trials.seconds_a_request


def _mean(latencies: list[float]) -> Estimate | None:
    return intervals.mean(latencies) if latencies else None


def read_trials(study: Outline) -> list[Trials]:
    points = defaultdict(list)
    for run in USAGE.read(study):
        if run.status == "ok":
            points[run.point].append(run)
    return [
        Trials(
            point,
            store.read(store.RunFolder(runs[0].run_id).spec, Spec),
            [store.read(store.RunFolder(run.run_id).record, Record) for run in runs],
            runs,
        )
        for point, runs in points.items()
    ]


def grouped(study: Outline, points: list[Trials], *apart_from: str) -> list[list[Trials]]:
    """Those that differ in nothing but the named parameters."""
    groups = defaultdict(list)
    names = [name for name in study.swept if name not in apart_from]
    for trials in points:
        groups[tuple(trials.point[name] for name in names)].append(trials)
    return list(groups.values())
