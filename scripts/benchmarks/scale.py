"""Many runs: planned beside a bare Snakemake workflow of as many jobs, and analysed."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from folders import BARE_SNAKEFILE, BIN, study_folder
from scalestudy import store
from scalestudy.execution.planning import prepare
from scalestudy.store.records import Record

SIZES, REPETITIONS = [1, 2, 4, 8, 16, 32, 64, 128], 5


def cost_of(folder: Path, program: str, *arguments: str) -> tuple[float, float]:
    """Seconds, and the megabytes of its largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [BIN / program, *arguments],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{program} {' '.join(arguments)} failed"
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def copy_one_run_to_all(folder: Path) -> None:
    """Its samples are real; the times follow a law."""
    with contextlib.chdir(folder):
        first, *others = (
            job.spec for job in prepare([], {}, through_slurm=False).survey.plan.jobs.values()
        )
        real = store.RunFolder(first.run_id)
        store.write(real.spec, first)
        subprocess.run([sys.executable, "-m", "scalestudy.measure", first.run_id], check=True)
        record = store.read(real.record, Record)
        for spec in others:
            run, size = store.RunFolder(spec.run_id), float(str(spec.parameters["n"]))
            shutil.copytree(real.path, run.path)
            store.write(run.spec, spec)
            value = (0.1 + 0.9 / size) * (1 + spec.repetition / 100)
            store.write(run.record, replace(record, run_id=spec.run_id, value=value))


def compare(runs: int) -> None:
    parameters = {"n": SIZES, "variant": list(range(runs // len(SIZES) // REPETITIONS))}
    keys = {"scale": "n", "parameters": parameters, "repetitions": REPETITIONS, "predict": 512}
    with (
        study_folder(command="sleep 1 # {n} {variant}", **keys) as folder,
        tempfile.TemporaryDirectory() as name,
    ):
        Path(name, "Snakefile").write_text(BARE_SNAKEFILE % runs)
        rounds = [
            [cost_of(at, "snakemake", "--cores", "all", "--dry-run") for at in (folder, Path(name))]
            for _ in range(5 if runs < 10_000 else 1)
        ]
        planned, bare = map(statistics.median_low, zip(*rounds, strict=True))
        copy_one_run_to_all(folder)
        analysed = cost_of(folder, "snakemake", "--cores", "all")
    print(
        f"{runs:,} runs: planned in {planned[0]:.1f} s and {planned[1]:.0f} MB; bare Snakemake "
        f"{bare[0]:.1f} s and {bare[1]:.0f} MB; {planned[0] / bare[0]:.2f} times. "
        f"Analysed in {analysed[0]:.1f} s and {analysed[1]:.0f} MB",
        flush=True,
    )


if __name__ == "__main__":
    for count in (200, 2_000, 20_000):
        compare(count)
