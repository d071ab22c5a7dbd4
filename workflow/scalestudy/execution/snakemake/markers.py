"""Snakemake goes by dates, so each of our jobs has a marker among its inputs that we date.

A marker is newer than the job's outputs when the job is due, and older than anything otherwise.
"""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from scalestudy.execution import workfiles
from scalestudy.execution.freshness import Derivation

_LONG_AGO_S = 1  # Snakemake takes 0 for no date
_YEAR_S = 365 * 86400


def announce(
    derivations: Iterable[Derivation], outdated: Iterable[str], *, is_dry_run: bool
) -> None:
    due = set(outdated)
    for derivation in derivations:
        marker = workfiles.DUE / derivation.name
        if derivation.name in due:
            # A user's output that is dated ahead can hide a missing one of ours. But a dry run
            # may be beside a real one, whose jobs would fail on a marker from the future.
            ahead = (
                max(map(_date, derivation.outputs)) + 0.001 if is_dry_run else time.time() + _YEAR_S
            )
            _mark_due(marker, ahead)
        else:
            _mark_old(marker)


def announce_runs(study: str, open_runs: list[str] | None) -> None:
    """Snakemake makes a missing marker only when something newer asks for what lies behind it."""
    _mark_old(Path(workfiles.CLOSED_RUNS.format(study=study)))
    if open_runs is not None:
        for run_id in open_runs:
            Path(workfiles.RUN_MARKER.format(run=run_id)).unlink(missing_ok=True)
        _mark_due(Path(workfiles.OPEN_RUNS.format(study=study)))


def bring_back_from_the_future(paths: Iterable[Path]) -> None:
    """Snakemake fails a job whose input is dated later than its output. Keeps the paths' order."""
    clock = workfiles.WORK / "clock"  # the file system's, which may not be ours
    clock.touch()
    now = clock.stat().st_mtime
    for path in paths:
        if _date(path) > now:
            for dated in filter(Path.exists, [path, path / ".snakemake_timestamp"]):
                os.utime(dated)


def _mark_due(marker: Path, not_before: float = 0) -> None:
    marker.parent.mkdir(parents=True, exist_ok=True)
    # Snakemake passes over a newer file whose checksum it has seen before.
    marker.write_text(f"{time.time_ns()}\n")
    if not_before > _date(marker):
        os.utime(marker, (not_before, not_before))


def _mark_old(marker: Path) -> None:
    if _date(marker) != _LONG_AGO_S:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.write_text(f"{time.time_ns()}\n")
        os.utime(marker, (_LONG_AGO_S, _LONG_AGO_S))


def _date(path: Path) -> float:
    dated = filter(Path.exists, [path, path / ".snakemake_timestamp"])
    return max((file.stat().st_mtime for file in dated), default=0)
