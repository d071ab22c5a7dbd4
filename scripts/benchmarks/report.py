"""The CPU time of `scalestudy report` on ten small tables, beside that of an earlier commit."""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
TABLES = ROOT / "tests/fixtures/answers"
EARLIER = "037d48a"
ROUNDS = 3


def unpack(commit: str, folder: Path) -> Path:
    """Gives the folder that holds its package."""
    archive = subprocess.check_output(["git", "archive", commit, "workflow"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder / "workflow"


def cpu_seconds(source: Path, folder: Path) -> float:
    """User and system time, with that of its children."""
    command = [sys.executable, "-c", "from scalestudy.cli import main; main()"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [*command, "report", "--configfile", "config.yaml"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(source)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def edit_one_table(folder: Path) -> None:
    """It gains one more run of its last point."""
    table = folder / "plateau.csv"
    rows = table.read_text().splitlines()
    table.write_text("\n".join([*rows, rows[-1], ""]))


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else ROUNDS
    times, edited, figures = defaultdict(list), [], {}
    with tempfile.TemporaryDirectory() as name:
        sources = {EARLIER: unpack(EARLIER, Path(name)), "now": ROOT / "workflow"}
        for source in sources.values():  # neither pays for compiling
            subprocess.run([sys.executable, "-m", "compileall", "-q", source], check=True)
        for number in range(rounds):
            for version, source in sources.items():
                folder = Path(shutil.copytree(TABLES, Path(name, f"{version}-{number}")))
                times[version].append(cpu_seconds(source, folder))
                figures[version] = len(list(folder.rglob("*.pdf")))
            edit_one_table(folder)
            edited.append(cpu_seconds(sources["now"], folder))
    for version, seconds in times.items():
        print(f"From nothing, {version} ({figures[version]} figures): {described(seconds)} s")
    ratios = [now / earlier for now, earlier in zip(times["now"], times[EARLIER], strict=True)]
    print(f"Ratio: {described(ratios)}")
    print(f"After an edit to one table: {described(edited)} s")


def described(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


if __name__ == "__main__":
    main()
