"""The fast modeler beside Extra-P's own, on 10,000 regions."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import numpy as np

from scalestudy import store
from scalestudy.model import search
from scalestudy.model.metric import Metric
from scalestudy.model.outline import Outline
from scalestudy.topics.regions import extrap_bridge
from scalestudy.topics.regions.rows import REGIONS as REGIONS_TABLE
from scalestudy.topics.regions.rows import RegionRow

REGIONS, SAMPLE = 10_000, 100
POINTS = np.arange(2.0, 9) ** 3


def seconds(work: Callable[[], object]) -> float:
    """The middle of three."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return sorted(times)[1]


def from_file_to_file(series: search.Array) -> float:
    """Exclusive and inclusive time, so twice as many models."""
    study = Outline(
        name="s",
        scale="p",
        scaling="weak",
        series=[],
        parameters=["p"],
        metric=Metric(),
        runs=[],
        has_profiles=True,
        outputs=["regions.csv", "models.csv"],
    )
    rows = (
        RegionRow(
            point=study.point_at((), p),
            path=f"main/loop/region_{n}",
            time_s=t,
            inclusive_s=1 + 2 * t,
            mean_time_s=1.0,
            mean_inclusive_s=2.0,
            point_total_s=float(REGIONS),
        )
        for p, column in zip(POINTS, series.T.tolist(), strict=True)
        for n, t in enumerate(column)
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        REGIONS_TABLE.write(study, rows)
        store.write(Path("outline"), study)
        stage = ["scalestudy.execution", "model_regions", "outline"]
        return seconds(lambda: subprocess.run([sys.executable, "-m", *stage], check=True))


def main() -> None:
    random = np.random.default_rng(0)
    shapes = search.basis(search.TERMS, POINTS)[random.integers(len(search.TERMS), size=REGIONS)]
    growth = random.uniform(0, 10, (REGIONS, 1)) * shapes / shapes[:, -1:]
    series = (1 + growth) * random.lognormal(0, 0.05, shapes.shape)
    theirs = seconds(lambda: extrap_bridge.fit(POINTS, series[:SAMPLE])) * REGIONS / SAMPLE
    ours, whole = seconds(lambda: search.fit(POINTS, series)), from_file_to_file(series)
    print(
        f"Arrays to coefficients: {ours:.3f} s; Extra-P {theirs:.0f} s; {theirs / ours:,.0f} times"
    )
    print(
        f"regions.csv to models.csv: {whole:.2f} s; Extra-P {2 * theirs:.0f} s; "
        f"{2 * theirs / whole:.0f} times"
    )


if __name__ == "__main__":
    main()
