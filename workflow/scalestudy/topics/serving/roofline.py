"""roofline.csv: a request's ideal time, and the share of it reached.

Williams, Waterman and Patterson, CACM 52(4), 2009. A multiply-add is two operations.
"""

import statistics
from collections import defaultdict
from dataclasses import replace

from scalestudy.model.outline import Outline
from scalestudy.model.placeholders import fill
from scalestudy.store.records import Peaks, Record
from scalestudy.topics.serving.points import Trials
from scalestudy.topics.serving.rows import RooflineRow

_BEATS_THE_PEAK = "beats the arithmetic peak: a disturbed probe, or F is not fp32"


def _cpu_of(record: Record) -> str | None:
    return record.ranks[0].cpu_model if record.ranks else None


def peaks_by_cpu(points: list[Trials]) -> dict[str | None, set[Peaks]]:
    peaks = defaultdict(set)
    for record in (record for trials in points for record in trials.records):
        peaks[_cpu_of(record)].update(record.peaks)
    return peaks


def roofline(study: Outline, trials: Trials, peaks: dict[str | None, set[Peaks]]) -> RooflineRow:
    assert study.serving
    operations = _amount(trials, "operations", study.serving.operations)
    moved = _amount(trials, "bytes", study.serving.bytes)
    shape, seen = trials.spec.shape, peaks[_cpu_of(trials.records[0])]
    peak, bandwidth = _highest(seen, shape.cores_per_node)
    replica_peak, replica_bandwidth = _highest(seen, min(shape.threads, shape.cores_per_node))
    row = RooflineRow(
        point=trials.point,
        operations=operations,
        bytes=moved,
        cores=shape.cores_per_node,
        peak_flops=peak,
        bandwidth_bytes_per_s=bandwidth,
        replica_peak_flops=replica_peak,
        replica_bandwidth_bytes_per_s=replica_bandwidth,
    )
    if not (operations and moved and peak and bandwidth and replica_peak and replica_bandwidth):
        return row
    intensity = operations / moved
    roof = min(intensity * bandwidth, peak)
    ideal_s = operations / min(intensity * replica_bandwidth, replica_peak)
    flops = operations * statistics.harmonic_mean(trials.rates)
    beats_peak = flops > peak
    if latencies := trials.latencies():
        latency_s = statistics.fmean(latencies)
        row = replace(row, latency_share=ideal_s / latency_s)
        beats_peak |= operations / latency_s > replica_peak
    return replace(
        row,
        intensity=intensity,
        bound="arithmetic" if roof == peak else "memory",
        ideal_s=ideal_s,
        flops=flops,
        throughput_share=flops / roof,
        notes=_BEATS_THE_PEAK if beats_peak else None,
    )


def _highest(peaks: set[Peaks], cores: int) -> tuple[float | None, float | None]:
    """Operations and bytes a second. A peak is an upper bound, and noise only lowers it."""
    if all(peak.cores != cores for peak in peaks):
        return None, None
    within = [peak for peak in peaks if peak.cores <= cores]
    bandwidths = (peak.bytes_per_s for peak in within if peak.bytes_per_s)
    return max(peak.flops for peak in within), max(bandwidths, default=None)


def _amount(trials: Trials, name: str, stated: str | None) -> float | None:
    """From the config, or else as the server recorded it."""
    recorded = (report.values.get(name) for record in trials.records for report in record.reports)
    found = fill(stated, dict(trials.point)) if stated else next(filter(None, recorded), None)
    try:
        return float(found) if found and float(found) > 0 else None
    except ValueError:
        return None
