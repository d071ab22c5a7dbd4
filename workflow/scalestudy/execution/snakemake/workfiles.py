"""The files through which Snakemake sees our state. All of them can be deleted between invocations.

No measurement is a rule's output, so nothing that Snakemake does can rerun or delete one. A run's
job makes a marker instead, and is asked for only while the run is open. A study's inventory
changes whenever its tables would; it is content that decides, never Snakemake's own metadata.
"""

import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec

import scalestudy
from scalestudy import store
from scalestudy.model import digests
from scalestudy.model.outline import Index, Outline
from scalestudy.readers.profiles import pattern

WORK = Path(".snakemake/scalestudy")
RUN_MARKER = f"{WORK}/runs/{{run}}"
ENVIRONMENT_MARKER = f"{WORK}/envs/{{environment}}"
INVENTORY = f"{WORK}/inventories/{{study}}"
OPEN_RUNS = f"{WORK}/open/{{study}}"
INDEX = f"{WORK}/index"
_CODE = (".py", ".html", ".css", ".js")
LOGS = f"{WORK}/logs"


def freeze(outline: Outline | Index) -> Path:
    """Named by its content, so a dry run of an edited config cannot change what a job reads."""
    path = WORK / "outlines" / f"{digests.of_data(msgspec.to_builtins(outline))}.json"
    if not path.exists():
        store.write(path, outline)
    return path


def set_up_files() -> list[Path]:
    """What a pack takes of the study folder, besides the config and the measurements."""
    return sorted(
        p for name in ("Snakefile", "envs/*.txt", "config/slurm/*.*") for p in Path().glob(name)
    )


def announce_index(index: Path) -> None:
    _update(Path(INDEX), index.stem)


def update_inventory(study: Outline) -> None:
    digest = digests.of_data([msgspec.to_builtins(study), *_what_the_tables_come_from(study)])
    _update(Path(INVENTORY.format(study=study.name)), digest)


def distrust_outputs(studies: list[Outline]) -> None:
    """Not by deleting the files, which the jobs of a running driver may need."""
    for path in (INDEX, *(INVENTORY.format(study=study.name) for study in studies)):
        _write_with_time(Path(path), "made without Snakemake")


def _update(path: Path, digest: str) -> None:
    if not (path.exists() and path.read_text().startswith(digest)):
        _write_with_time(path, digest)


def announce_open_runs(study: Outline, run_ids: list[str]) -> None:
    """Snakemake makes a missing marker only when something newer asks for what lies behind it."""
    for run_id in run_ids:
        Path(RUN_MARKER.format(run=run_id)).unlink(missing_ok=True)
    _write_with_time(Path(OPEN_RUNS.format(study=study.name)), f"{len(run_ids)} runs")


def _write_with_time(path: Path, text: str) -> None:
    # Snakemake passes over a newer file whose checksum it has seen before.
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text} {time.time_ns()}\n")


def _what_the_tables_come_from(study: Outline) -> Iterator[object]:
    yield _code_digest()
    if study.table:
        yield digests.of_file(Path(study.table))
    for path in pattern.find(study).files if study.profiles else []:
        stats = [file.stat() for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
        yield str(path), [(stat.st_size, stat.st_mtime_ns) for stat in stats]
    for run in study.runs:
        folder = store.RunFolder(run.run_id)
        status = folder.record.stat() if folder.record.exists() else None
        yield (status.st_size, status.st_mtime_ns) if status else folder.claim.exists()
        yield [own.accounting.exists() for own in (*store.earlier_attempts(run.run_id), folder)]


@cache
def _code_digest() -> str:
    sources = sorted(p for p in Path(scalestudy.__file__).parent.rglob("*") if p.suffix in _CODE)
    return digests.of_data([digests.of_file(path) for path in sources])
