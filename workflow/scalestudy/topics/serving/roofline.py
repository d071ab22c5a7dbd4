"""roofline.csv: a request's ideal time, and the share of it reached.

Williams, Waterman and Patterson, CACM 52(4), 2009. A multiply-add is two operations.
"""

import statistics
from collections import defaultdict
from typing import Any

from scalestudy.model.outline import Outline
from scalestudy.model.placeholders import fill
from scalestudy.store.records import Peaks, Record
from scalestudy.topics.serving.points import Point


def _cpu_of(record: Record) -> str | None:
    return record.ranks[0].cpu_model if record.ranks else None


def peaks_by_cpu(points: list[Point]) -> dict[str | None, set[Peaks]]:
    peaks = defaultdict(set)
    for record in (record for point in points for record in point.records):
        peaks[_cpu_of(record)].update(record.peaks)
    return peaks


def roofline(study: Outline, point: Point, peaks: dict[str | None, set[Peaks]]) -> dict[str, Any]:
    operations, moved = (_amount(study, point, name) for name in ("operations", "bytes"))
    shape, cells = point.spec.shape, dict[str, Any]()
    cores = {"replica_": min(shape.threads, shape.cores_per_node), "": shape.cores_per_node}
    roofs = {}
    for whose, count in cores.items():
        # The highest that the study has seen: a peak is an upper bound, and noise only lowers it.
        found = [peak for peak in peaks[_cpu_of(point.records[0])] if peak.cores <= count]
        found *= any(peak.cores == count for peak in found)
        flops = max((peak.flops for peak in found), default=None)
        bandwidth = max(filter(None, (peak.bytes_per_s for peak in found)), default=None)
        cells |= {f"{whose}peak_flops": flops, f"{whose}bandwidth_bytes_per_s": bandwidth}
        if operations and moved and flops and bandwidth:
            roofs[whose] = min(operations / moved * bandwidth, flops)
    cells |= {"cores": shape.cores_per_node, "operations": operations, "bytes": moved}
    if not (operations and moved and len(roofs) == 2):
        return cells
    flops = operations * statistics.harmonic_mean(point.values("requests_per_s"))
    cells |= {
        "intensity": operations / moved,
        "bound": "arithmetic" if roofs[""] == cells["peak_flops"] else "memory",
        "ideal_s": operations / roofs["replica_"],
        "flops": flops,
        "throughput_share": flops / roofs[""],
    }
    beats_peak = flops > cells["peak_flops"]
    if latencies := point.values("latency_p50_s"):
        latency_s = statistics.fmean(latencies)
        cells["latency_share"] = cells["ideal_s"] / latency_s
        beats_peak |= operations / latency_s > cells["replica_peak_flops"]
    if beats_peak:
        cells["notes"] = "beats the arithmetic peak: a disturbed probe, or F is not fp32"
    return cells


def _amount(study: Outline, point: Point, name: str) -> float | None:
    """From the config, or else as the server recorded it."""
    assert study.serving
    recorded = (report.values.get(name) for record in point.records for report in record.reports)
    stated = getattr(study.serving, name)
    found = fill(stated, dict(point.parameters)) if stated else next(filter(None, recorded), None)
    try:
        return float(found) if found and float(found) > 0 else None
    except ValueError:
        return None
