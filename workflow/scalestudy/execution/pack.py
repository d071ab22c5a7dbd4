"""results/pack.tar.gz: all that rebuilds the tables and figures, anywhere, without measuring."""

import gzip
import hashlib
import io
import tarfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from scalestudy import __version__, store
from scalestudy.execution import derivations, steps, workfiles
from scalestudy.execution.freshness import Derivation, files_in
from scalestudy.execution.workfiles import Index
from scalestudy.model import digests, layout
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Outline
from scalestudy.store.staleness import programs_of

_README = f"""\
# A packed scaling study

It has the config, the pinned versions and every measurement. Nothing is measured here: no Slurm,
GPU or framework is needed. With scalestudy {__version__}, installed with the versions in
envs/pipeline.txt:

    sha256sum --check --quiet SHA256SUMS
    snakemake --cores all
    sha256sum --check --quiet REBUILT.sha256    # every table and figure, to the byte

Then open results/report.html.
"""


def derivation(index: Index) -> Derivation:
    settings = digests.of_data(msgspec.to_builtins(index))
    return Derivation("pack", settings, workfiles.set_up_files, [derivations.REPORT], [layout.PACK])


def write_pack(index: Index) -> None:
    with derivation(index).stamped():
        _write(index)


def _write(index: Index) -> None:
    studies = index.studies()
    files = set(workfiles.set_up_files())
    files |= {file for study in studies for file in _inputs_of(study)}
    rebuilt = files_in([*steps.outputs_of(studies), layout.REPORT])
    # The programs stay behind, and the tables say which of them have changed.
    paths = {path for study in studies for path in programs_of(study)}
    found = {str(path): digests.of_file_if_readable(path) for path in sorted(paths)}
    programs = index.system.programs | {name: digest for name, digest in found.items() if digest}
    system = replace(index.system, is_packed=True, programs=programs)
    made = {
        layout.DEFAULT_CONFIG: index.config.encode(),
        layout.SYSTEM: msgspec.json.format(msgspec.json.encode(system)) + b"\n",
        Path("README.md"): _README.encode(),
        Path("REBUILT.sha256"): _checksums({path: digests.of_file(path) for path in rebuilt}),
    }
    sums = {path: digests.of_file(path) for path in files}
    sums |= {path: hashlib.sha256(content).hexdigest() for path, content in made.items()}
    made[Path("SHA256SUMS")] = _checksums(sums)
    # No dates or owners, so that the pack too is the same to the byte.
    with (
        layout.PACK.open("wb") as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for path in sorted(files | made.keys()):
            entry = tarfile.TarInfo(f"study/{path}")
            entry.size = len(made[path]) if path in made else path.stat().st_size
            with io.BytesIO(made[path]) if path in made else path.open("rb") as content:
                archive.addfile(entry, content)
        link = tarfile.TarInfo("study/slurm")  # where `--profile slurm` looks
        link.type, link.linkname = tarfile.SYMTYPE, "config/slurm"
        archive.addfile(link)


def _inputs_of(study: Outline) -> Iterator[Path]:
    for path in derivations.imported_by(study):
        if path.is_absolute() or ".." in path.parts:
            raise InputError(
                f"studies.{study.name}: {path} is outside the study folder, so it cannot be "
                "packed; link or copy it into the folder, and name it by that path"
            )
        yield from files_in([path])
    for run in study.runs:
        for folder in (*store.earlier_attempts(run.run_id), store.RunFolder(run.run_id)):
            yield from files_in([folder.path]) if folder.record.exists() else []


def _checksums(sums: dict[Path, str]) -> bytes:
    """As sha256sum writes them."""
    lines = []
    for path, digest in sorted(sums.items()):
        name = str(path).replace("\\", "\\\\").replace("\n", "\\n")
        lines.append(("" if name == str(path) else "\\") + f"{digest}  {name}\n")
    return "".join(lines).encode(errors="surrogateescape")
