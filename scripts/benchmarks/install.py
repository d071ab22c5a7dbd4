"""The first install of .venv, and the first study after it, beside a commit that used pip."""

import json
import os
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BEFORE = "037d48a"
ROOT = Path(__file__).resolve().parents[2]
STUDY = {
    "command": "sleep 0.1",
    "scale": "n",
    "scaling": "strong",
    "parameters": {"n": [1, 2]},
    "repetitions": 2,
}


@dataclass(frozen=True)
class Seconds:
    wall: float
    cpu: float

    def __add__(self, other: "Seconds") -> "Seconds":
        return Seconds(self.wall + other.wall, self.cpu + other.cpu)


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(script: str, clone: Path) -> Seconds:
    """With caches of the clone's own, which start empty. Bytecode is written as by default."""
    ignored = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "PIP_CACHE_DIR", "UV_CACHE_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in ignored}
    environment["XDG_CACHE_HOME"] = f"{clone}-cache"
    wall, cpu = time.perf_counter(), cpu_of_children()
    done = subprocess.run(
        ["bash", "-ec", script], cwd=clone, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"`{script}` failed:\n{done.stderr}")
    return Seconds(time.perf_counter() - wall, cpu_of_children() - cpu)


def megabytes(folder: Path) -> int:
    return int(subprocess.check_output(["du", "-sm", folder]).split()[0])


def measure(commit: str, clone: Path) -> tuple[Seconds, Seconds, str]:
    """The install, the first study, and the room that they take."""
    archive = subprocess.check_output(["git", "archive", "--prefix=clone/", commit], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", clone.parent], input=archive, check=True)
    (clone / "config/config.yaml").write_text(json.dumps({"studies": {"s": STUDY}}))
    install = timed("source scripts/_venv.sh; ensure_venv pipeline", clone)
    size = megabytes(clone / ".venv")
    first_study = timed("scripts/run", clone)
    return install, first_study, f"{size} MB, and {megabytes(Path(f'{clone}-cache'))} MB of caches"


def compare(what: str, now: Seconds, before: Seconds) -> None:
    print(
        f"{what}: {now.wall:.0f} s against {before.wall:.0f} s, "
        f"{now.wall / before.wall:.2f} times; "
        f"CPU {now.cpu:.0f} s against {before.cpu:.0f} s, {now.cpu / before.cpu:.2f} times"
    )


def main() -> None:
    sides = []
    for commit in ("HEAD", BEFORE):  # whatever the first warms up helps the old commit
        with tempfile.TemporaryDirectory() as name:
            sides.append(measure(commit, Path(name, "clone")))
        print(f"{commit}: {sides[-1][2]}; load average {os.getloadavg()[0]:.1f}")
    (install, study, _), (old_install, old_study, _) = sides
    compare("The first install", install, old_install)
    compare("The first study, of four runs", study, old_study)
    compare("Both", install + study, old_install + old_study)


if __name__ == "__main__":
    main()
