"""The files that `metric`, `values` and `check` name, and their copies in a run's folder."""

import glob
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath

from scalestudy import store
from scalestudy.model.metric import Metric
from scalestudy.model.outline import REVISION
from scalestudy.model.placeholders import CHECKOUT, FOLDERS, RUN_DIR, fill
from scalestudy.model.values import Parameters
from scalestudy.store.metric import MetricError, Output
from scalestudy.store.records import Record

# A copy stays within the run's folder, wherever the file lay.
_IN_A_COPY = {"/": "{root}", "//": "{root}", "..": "{up}"}


class NotKeptError(MetricError):
    pass


class Named:
    """A `file` of the config, at one point. Only a * in the config itself is a wildcard."""

    def __init__(self, template: str, parameters: Parameters) -> None:
        first, _, rest = template.partition("/")
        folders = (*FOLDERS, CHECKOUT) if REVISION in parameters else FOLDERS
        is_folder = first in [f"{{{name}}}" for name in folders if name not in parameters]
        self.folder = first[1:-1] if is_folder else None
        self.text = fill(template, parameters)
        pieces = (rest if is_folder else template).split("*")
        self._wildcard = "*".join(glob.escape(fill(piece, parameters)) for piece in pieces)

    def within(self, folder: Path) -> list[str]:
        return _files(self._wildcard, folder)

    def written(self, start: Path, folders: Mapping[str, str]) -> Iterator[tuple[Path, PurePath]]:
        """Each file of a run that started in `start`, and its name among the copies."""
        home = Path(folders[self.folder]) if self.folder else start
        return ((home / name, self._as_copied(name)) for name in self.within(home))

    def kept(self, run: store.RunFolder) -> list[Path]:
        names = _files(str(self._as_copied(self._wildcard)), run.outputs)
        return [run.outputs / name for name in names]

    def _as_copied(self, name: str) -> PurePath:
        home = f"{{{self.folder}}}" if self.folder else ""
        return PurePath(home, *(_IN_A_COPY.get(part, part) for part in PurePath(name).parts))


def _files(wildcard: str, folder: Path) -> list[str]:
    found = glob.glob(wildcard, root_dir=folder)  # noqa: PTH207
    # By length first, so that rank 2's comes before rank 10's.
    return sorted((n for n in found if (folder / n).is_file()), key=lambda name: (len(name), name))


def of_run(run: store.RunFolder, rank_count: int, parameters: Parameters) -> Output:
    def files(template: str | None) -> list[Path]:
        if template is None:
            return list(map(run.rank_log, range(rank_count)))
        named = Named(template, parameters)
        if not (kept := named.kept(run)):
            raise NotKeptError(f"the run wrote no {named.text}, or it was not kept")
        return kept

    return files


def keep(file: Path, copy: Path, skipped_bytes: int = 0) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    partial = copy.with_name(f".{copy.name}.partial")
    with file.open("rb") as source, partial.open("wb") as target:
        source.seek(skipped_bytes)
        shutil.copyfileobj(source, target)
    partial.replace(copy)


def keep_newly_named(run_id: str, parameters: Parameters, metric: Metric) -> None:
    """From a private folder that is still there, so that removing it afterwards loses nothing."""
    run = store.RunFolder(run_id)
    if not (metric.files and run.record.exists() and run.work.is_dir()):
        return
    wanted = [Named(template, parameters) for template in metric.files]
    work = run.work.resolve()
    # Others may look at results that they cannot write to.
    with suppress(OSError, store.DamagedFileError):
        for named in (n for n in wanted if n.folder in (None, RUN_DIR) and not n.kept(run)):
            if (before := store.read(run.record, Record).private_folder) is None:
                return
            files = dict(named.written(work / before.start, {RUN_DIR: str(work)}))
            # All or none, since a part of the ranks' files would give another value.
            if all(_is_new(file.resolve(), work, before.files) for file in files):
                for file, name in files.items():
                    keep(file, run.outputs / name)


def _is_new(file: Path, work: Path, present: list[str]) -> bool:
    """One that lies elsewhere may be any run's."""
    return file.is_relative_to(work) and str(file.relative_to(work)) not in present
