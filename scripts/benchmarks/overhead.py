"""What the pipeline costs, and whether its clock agrees with hyperfine's."""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from folders import BARE_SNAKEFILE, RUNS_CSV, measure, noise, seconds_for, study_folder
from scalestudy.measure import hardware

TIMED_COMMANDS = ["sleep 0.05", "sleep 1", "head -c 200M /dev/zero | sha256sum"]


def overhead() -> None:
    """The slope from 1 to 41 runs of `true`, which leaves out Snakemake's own start."""

    def ours(runs: int) -> float:
        with study_folder(command="true", repetitions=runs) as folder:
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
        with study_folder(command=command, repetitions=5) as folder:
            own += measure(folder)
            pinned = ["taskset", "--cpu-list", str(hardware.own_cpus()[0])]
            options = ["--runs=5", "--export-json=times.json", "--style=none"]
            hyperfine = [*pinned, "hyperfine", *options, command]
            subprocess.run(hyperfine, cwd=folder, check=True, capture_output=True)
            peer += json.loads((folder / "times.json").read_text())["results"][0]["times"]
    ours, theirs = statistics.fmean(own), statistics.fmean(peer)
    apart = f"{(ours - theirs) * 1000:+.1f} ± {noise(own, peer) * 1000:.1f} ms"
    print(
        f"`{command}`: {ours * 1000:.1f} ms; hyperfine {theirs * 1000:.1f} ms; "
        f"{ours / theirs:.3f} times; apart by {apart}"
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
