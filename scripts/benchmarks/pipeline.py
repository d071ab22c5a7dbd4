"""What the pipeline costs, and whether its clock agrees with hyperfine's."""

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

from scalestudy.driver.scaffold import write_study_folder
from scalestudy.measure import hardware

SNAKEMAKE = [str(Path(sys.executable).parent / "snakemake"), "--cores", "all"]
RUNS_CSV = "results/studies/s/runs.csv"
BARE_SNAKEFILE = """
rule all:
    input: expand("{n}.done", n=range(%d))
rule job:
    output: touch("{n}.done")
    threads: workflow.cores
    shell: "true"
"""
TIMED_COMMANDS = ["sleep 0.05", "sleep 1", "head -c 200M /dev/zero | sha256sum"]


@contextmanager
def study_folder(command: str | None = None, repetitions: int = 1) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_study_folder(folder)
        if command:
            study = {"command": command, "scale": "replicas", "scaling": "strong"}
            config = {"s": study | {"parameters": {"replicas": 1}, "repetitions": repetitions}}
            (folder / "config/config.yaml").write_text(json.dumps({"studies": config}))
        yield folder


def seconds_for(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([*SNAKEMAKE, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def overhead() -> None:
    """The slope from 1 to 41 runs of `true`, which leaves out Snakemake's own start."""

    def ours(runs: int) -> float:
        with study_folder("true", runs) as folder:
            return seconds_for(folder, RUNS_CSV)

    def bare(runs: int) -> float:
        with tempfile.TemporaryDirectory() as name:
            Path(name, "Snakefile").write_text(BARE_SNAKEFILE % runs)
            return seconds_for(Path(name))

    rounds = [[(side(41) - side(1)) / 40 for side in (ours, bare)] for _ in range(3)]
    own, peer = map(statistics.median, zip(*rounds, strict=True))
    print(f"Added to a run: {own:.3f} s; a bare Snakemake job {peer:.3f} s; {own / peer:.1f} times")


def agreement(command: str) -> None:
    """In alternating blocks, on the same core, so that both see the same drift."""
    own: list[float] = []
    peer: list[float] = []
    for _ in range(4):
        with study_folder(command, 5) as folder:
            seconds_for(folder, RUNS_CSV)
            with (folder / RUNS_CSV).open() as table:
                own += [float(row["value"]) for row in csv.DictReader(table)]
            pinned = ["taskset", "--cpu-list", str(hardware.own_cpus()[0])]
            options = ["--runs=5", "--export-json=times.json", "--style=none"]
            hyperfine = [*pinned, "hyperfine", *options, command]
            subprocess.run(hyperfine, cwd=folder, check=True, capture_output=True)
            peer += json.loads((folder / "times.json").read_text())["results"][0]["times"]
    ours, theirs = statistics.fmean(own), statistics.fmean(peer)
    noise = 2 * sum(statistics.variance(times) / len(times) for times in (own, peer)) ** 0.5
    print(
        f"`{command}`: {ours * 1000:.1f} ms; hyperfine {theirs * 1000:.1f} ms; "
        f"{ours / theirs:.3f} times; apart by {(ours - theirs) * 1000:+.1f} ± {noise * 1000:.1f} ms"
    )


def default_config() -> None:
    with study_folder() as folder:
        seconds_for(folder, "--config", "smoke=true")  # installs torch
    with study_folder() as folder:
        print(f"The default config: {seconds_for(folder):.0f} s")


if __name__ == "__main__":
    print(f"{hardware.cpu_model()}, {len(hardware.own_cpus())} cores")
    overhead()
    for timed in TIMED_COMMANDS:
        agreement(timed)
    default_config()
