"""roofline.csv: a request's ideal time, and the share of it reached.

Williams, Waterman and Patterson, CACM 52(4), 2009. A multiply-add is two operations.
"""

import statistics
from typing import Any

from scalestudy.analysis.serving.points import Point
from scalestudy.study.outline import StudyPlan
from scalestudy.study.placeholders import fill


def roofline(study: StudyPlan, point: Point) -> dict[str, Any]:
    operations, moved = (_amount(study, point, name) for name in ("operations", "bytes"))
    shape, cells = point.spec.shape, dict[str, Any]()
    cores = {"replica_": min(shape.threads, shape.cores_per_node), "": shape.cores_per_node}
    roofs = {}
    for whose, count in cores.items():
        # The highest of the point's runs: a peak is an upper bound, and noise only lowers it.
        found = [peak for record in point.records for peak in record.peaks if peak.cores == count]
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
    if latencies := point.values("latency_p50_s"):
        cells["latency_share"] = cells["ideal_s"] / statistics.fmean(latencies)
    return cells


def _amount(study: StudyPlan, point: Point, name: str) -> float | None:
    """From the config, or else as the server recorded it."""
    assert study.serving
    recorded = (report.values.get(name) for record in point.records for report in record.reports)
    stated = getattr(study.serving, name)
    found = fill(stated, dict(point.parameters)) if stated else next(filter(None, recorded), None)
    try:
        return float(found) if found and float(found) > 0 else None
    except ValueError:
        return None
