"""What the sampler and Slurm's accounting left in a run's folder."""

import contextlib
import csv
from pathlib import Path

from scalestudy.model.errors import InputError
from scalestudy.readers import sacct
from scalestudy.store import RunFolder

Sample = dict[str, float]  # without the unknown


def read_samples(path: Path) -> list[Sample]:
    """As far as they are whole: a killed run may have left half a row."""
    samples = []
    with contextlib.suppress(OSError, ValueError, TypeError, csv.Error), path.open() as file:
        for row in csv.DictReader(line for line in file if line.endswith("\n")):
            sample = {name: float(cell) for name, cell in row.items() if cell != ""}
            samples += [sample] if "time_s" in sample else []
    return samples


def read_accounting(folder: RunFolder) -> sacct.Job | None:
    try:
        return next(iter(sacct.parse(folder.accounting.read_text(), str(folder.accounting))), None)
    except (OSError, UnicodeDecodeError, InputError):
        return None
