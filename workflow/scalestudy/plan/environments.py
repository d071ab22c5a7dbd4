"""Which framework environment a built-in workload runs in."""

import os
import sys
from pathlib import Path

from msgspec import Struct

from scalestudy.model import digests
from scalestudy.model.errors import InputError


class Environment(Struct, frozen=True):
    pins: str  # the requirements file
    digest: str
    folder: str

    @property
    def name(self) -> str:
        return Path(self.folder).name

    @property
    def python(self) -> str:
        return f"{self.folder}/bin/python"


def environment_for(framework: str, *, gpus: bool) -> Environment:
    """Chosen by the run's GPUs, since the login node that builds it has none."""
    pins = Path("envs") / f"{framework}-{'cuda' if gpus else 'cpu'}.txt"
    if not pins.exists():
        raise InputError(
            f"{pins} is missing; copy it from a folder made by `scalestudy init`, "
            "or name an interpreter with python:"
        )
    lines = [line.partition("#")[0].strip() for line in pins.read_text().splitlines()]
    digest = digests.of_data(sorted(filter(None, lines)))[:12]
    home = Path(os.environ.get("SCALESTUDY_ENVS") or ".envs")
    name = f"{pins.stem}-py{sys.version_info.major}{sys.version_info.minor}-{digest}"
    return Environment(str(pins), digest, str(home / name))
