"""Throwaway study folders, and statistics, for the benchmarks."""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scalestudy.cli.scaffold import write_study_folder

RUNS_CSV = "results/studies/s/runs.csv"
BARE_SNAKEFILE = """
rule all:
    input: expand("{n}.done", n=range(%d))
rule job:
    output: touch("{n}.done")
    threads: workflow.cores
    shell: "true"
"""
BIN = Path(sys.executable).parent
_SNAKEMAKE = [str(BIN / "snakemake"), "--cores", "all"]


@contextmanager
def study_folder(**keys: Any) -> Iterator[Path]:
    """With one study, `s`; with no keys, the default config."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_study_folder(folder)
        if keys:
            study = {"scale": "replicas", "scaling": "strong", "parameters": {"replicas": 1}}
            config = {"studies": {"s": study | keys}}
            (folder / "config/config.yaml").write_text(json.dumps(config))
        yield folder


def seconds_for(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([*_SNAKEMAKE, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def measure(folder: Path) -> list[float]:
    seconds_for(folder, RUNS_CSV)
    with (folder / RUNS_CSV).open() as table:
        return [float(row["value"]) for row in csv.DictReader(table)]


def noise(*samples: list[float]) -> float:
    """Two standard errors of a sum or difference of their means."""
    return float(2 * sum(statistics.variance(sample) / len(sample) for sample in samples) ** 0.5)
