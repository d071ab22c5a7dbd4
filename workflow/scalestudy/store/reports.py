"""What a run's processes reported through scalestudy_meter, or in its line format."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from scalestudy.model.metric import Metric
from scalestudy.store import RunFolder
from scalestudy.store.metric import MetricError, log_lines
from scalestudy.store.records import Report

# Launchers put a label in front: `[default0]:`, `3: `, `[1,0]<stdout>:`.
_LINE = re.compile(r"(?:\S+: ?)?scalestudy-report (.*)")


def read_reports(folder: RunFolder, rank_count: int) -> list[Report]:
    return [report for rank in range(rank_count) for report in parse(log_lines(folder, rank), rank)]


def parse(lines: Iterable[str], log_rank: int) -> list[Report]:
    """One report a process, from all its lines."""
    reports: dict[tuple[str | None, int | None], Report] = {}
    for line in lines:
        if match := _LINE.match(line):
            try:
                new = msgspec.json.decode(match[1], type=Report)
            except msgspec.DecodeError as error:
                raise MetricError(f"a scalestudy-report line is invalid: {error}") from None
            new = replace(new, rank=log_rank if new.rank is None else new.rank)
            old = reports.get((new.host, new.pid), Report())
            if old.seconds is not None and new.seconds is not None:
                raise MetricError(f"rank {new.rank} reports two timings; stop one meter, once")
            reports[new.host, new.pid] = replace(
                old if old.seconds is not None else new,
                values=old.values | new.values,
                skip=old.skip or new.skip,
            )
    return sorted(reports.values(), key=lambda report: report.rank or 0)


def value_of(reports: Sequence[Report], rank_count: int, metric: Metric) -> float:
    timed = [report for report in reports if report.seconds is not None]
    if not timed:
        raise MetricError("reported no timing; call the meter's stop() after the last step")
    expected = max(rank_count, *(report.world_size or 0 for report in timed))
    if metric.ranks == "first":
        timed = timed[:1]
    elif len(timed) < expected:
        raise MetricError(
            f"only {len(timed)} of {expected} ranks report a timing; if the first reports the "
            "whole job's work, set metric.ranks to first"
        )
    seconds = max(span for span, _ in _windows(timed))
    if metric.kind == "time":
        steps = {report.steps for report in timed}
        if len(steps) > 1 or not (count := steps.pop()):
            raise MetricError("the time of a step needs the same number of steps from every rank")
        return seconds / count
    work = [report.work for report in timed if report.work is not None]
    if len(work) < len(timed) or not any(work):
        raise MetricError("reported no work")
    return sum(work) / seconds


def overlap(reports: Sequence[Report]) -> float:
    """The share of the timed window in which all of a host's processes were timing."""
    return min((common / span for span, common in _windows(reports)), default=1)


def _windows(reports: Sequence[Report]) -> list[tuple[float, float]]:
    """By host, since only there is one clock: first start to last end, and the part in common."""
    windows, by_host = [], defaultdict(list)
    for report in reports:
        if report.seconds and report.host and report.start_s is not None:
            by_host[report.host].append((report.start_s, report.start_s + report.seconds))
        elif report.seconds:
            windows.append((report.seconds, report.seconds))
    for times in by_host.values():
        starts, ends = zip(*times, strict=True)
        windows.append((max(ends) - min(starts), max(0, min(ends) - max(starts))))
    return windows


def cpus_in(lists: Iterable[str]) -> set[int]:
    """Of lists as the kernel writes them: 0-3,8."""
    ranges = [part.split("-") for own in lists for part in own.split(",")]
    return {cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)}
