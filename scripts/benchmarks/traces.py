"""`scalestudy profile` beside HolisticTraceAnalysis, on a real trace repeated to 200 MB."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scalestudy.execution.build_environment import build

OURS = [str(Path(sys.executable).with_name("scalestudy")), "profile", "--json"]
PEER = (
    "import sys; from hta.trace_analysis import TraceAnalysis as T;"
    "T(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False)"
)
IDS = ("correlation", "External id", "Ev Idx")


def write_trace(path: Path, trace: dict[str, Any], megabytes: int, rank: int = 0) -> None:
    """Further steps are copies of the first ones, later and with ids of their own."""
    events = [event for event in trace["traceEvents"] if event["ph"] != "M"]
    shift = max(e["ts"] + e.get("dur", 0) for e in events) - min(e["ts"] for e in events)
    head = {key: value for key, value in trace.items() if key != "traceEvents"}
    head["distributedInfo"] = trace["distributedInfo"] | {"rank": rank}
    with path.open("w") as file:
        file.write(json.dumps(head)[:-1] + ', "traceEvents": [{"ph": "M", "name": "start"}')
        copy = 0
        while file.tell() < megabytes * 1e6:
            for event in events:
                file.write(",\n" + json.dumps(moved(event, copy, shift)))
            copy += 1
        file.write("]}")


def moved(event: dict[str, Any], copy: int, shift: float) -> dict[str, Any]:
    name, _, step = event["name"].partition("ProfilerStep#")
    arguments = event.get("args", {})
    return event | {
        "ts": event["ts"] + copy * shift,
        "name": f"ProfilerStep#{int(step) + 3 * copy}" if step else name,
        "args": arguments | {key: arguments[key] + copy * 10**6 for key in IDS if key in arguments},
    }


def cost(*command: str | Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes: the middle of three."""
    costs = []
    for _ in range(3):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed")
        costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6))
    return sorted(costs)[1]


def main() -> None:
    if "SCALESTUDY_PUBLIC_DATA" not in os.environ:
        sys.exit("skipped: SCALESTUDY_PUBLIC_DATA is not set")
    source = Path(os.environ["SCALESTUDY_PUBLIC_DATA"], "traces/a100_ddp_rank0_of2.json.gz")
    trace = json.loads(gzip.decompress(source.read_bytes()))
    peer = Path(os.environ["SCALESTUDY_ENVS"], "hta")
    if not build(Path(__file__).with_name("hta.txt"), peer):
        sys.exit("HolisticTraceAnalysis could not be installed")
    with tempfile.TemporaryDirectory() as name:
        write_trace(Path(name, "rank-0.json"), trace, 200)
        ours, theirs = cost(*OURS, name), cost(peer / "bin/python", "-c", PEER, name)
    print(
        f"200 MB: {ours[0]:.1f} CPU s, {ours[1]:.0f} MB; the peer {theirs[0]:.1f} CPU s, "
        f"{theirs[1]:.0f} MB; {theirs[0] / ours[0]:.1f} times as fast"
    )
    with tempfile.TemporaryDirectory() as name:
        paths = [Path(name, f"rank-{rank}.json") for rank in range(20)]
        for rank, path in enumerate(paths):
            write_trace(path, trace, 30, rank)
        few, many = cost(*OURS, *paths[:2]), cost(*OURS, *paths)
    print(
        f"2 ranks: {few[0]:.1f} CPU s, {few[1]:.0f} MB; 20 ranks: {many[0]:.1f} CPU s, "
        f"{many[1]:.0f} MB; {many[0] / few[0]:.1f} times as long"
    )


if __name__ == "__main__":
    main()
