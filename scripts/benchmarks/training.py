"""Whether a workload is as fast under the pipeline as when it is started by hand."""

import os
import shlex
import statistics
import subprocess
from pathlib import Path

import scalestudy
from folders import measure, noise, study_folder
from scalestudy import store
from scalestudy.store import reports
from scalestudy.store.records import Spec

ROUNDS = 10
POINTS: dict[str, dict[str, int | str]] = {
    "nmt-torch": {"replicas": 2},
    # This mode opens no port.
    "nmt-tensorflow": {"replicas": 2, "variable_update": "parameter_server"},
}


def by_hand(spec: Spec) -> float:
    """With the variables that torchrun would set, and no binding."""
    variables = os.environ | {
        "PYTHONPATH": str(Path(scalestudy.__file__).with_name("meter")),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "29500",
        "OMP_NUM_THREADS": "1",
    }
    ranks = [
        subprocess.Popen(
            shlex.split(spec.command),
            env=variables | {"RANK": str(rank)},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        for rank in range(spec.rank_count)
    ]
    logs = [rank.communicate()[0].splitlines() for rank in ranks]
    said = [report for rank, log in enumerate(logs) for report in reports.parse(log, rank)]
    return reports.value_of(said, spec.rank_count, spec.metric)


def compare(workload: str) -> None:
    own, peer = [], []
    for _ in range(ROUNDS):
        keys = {"parameters": POINTS[workload] | {"steps": 40}, "repetitions": 1}
        with study_folder(workload=workload, **keys) as folder:
            own += measure(folder)
            (spec,) = folder.glob("results/runs/*/spec.json")
            peer.append(by_hand(store.read(spec, Spec)))
    ours, theirs = statistics.fmean(own), statistics.fmean(peer)
    print(
        f"{workload}: {ours:,.0f} words/s; by hand {theirs:,.0f}; "
        f"{ours / theirs:.3f} ± {noise(own, peer) / theirs:.3f} times"
    )


if __name__ == "__main__":
    for name in POINTS:
        compare(name)
