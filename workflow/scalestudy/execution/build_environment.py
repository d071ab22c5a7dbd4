"""`python -m scalestudy.execution.build_environment PINS FOLDER`: install a framework."""

import subprocess
import sys
import venv
from pathlib import Path

_READY = "scalestudy-ready"  # written last, so an interrupted installation starts over


def is_built(folder: Path) -> bool:
    return (folder / _READY).exists() and (folder / "bin" / "python").exists()


def build(pins: Path, folder: Path) -> bool:
    if is_built(folder):
        return True
    venv.create(folder, clear=True, symlinks=True, with_pip=True)
    install = [f"{folder}/bin/python", "-I", "-m", "pip", "install", "--requirement", str(pins)]
    if subprocess.run(install).returncode:
        return False
    (folder / _READY).write_bytes(pins.read_bytes())
    return True


if __name__ == "__main__":
    if not build(Path(sys.argv[1]), Path(sys.argv[2])):
        sys.exit(
            f"{sys.argv[1]} could not be installed. Start once from a host that reaches a "
            "package index, or name an interpreter of your own with python:"
        )
