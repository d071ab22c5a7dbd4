"""The fresh folder of a run with `workdir: private`."""

import os
from itertools import count
from pathlib import Path

from scalestudy import store
from scalestudy.measure.failure import RunFailedError
from scalestudy.model.placeholders import CHECKOUT, fill, fill_bytes, names_in
from scalestudy.store.records import LARGEST_COPY_BYTES, Input, Spec


def enter(spec: Spec, folder: Path) -> list[tuple[str, bytes]]:
    """Make it, with its inputs, and go there. Gives those that were copied."""
    work = store.RunFolder(spec.run_id, folder).work
    if work.exists():  # an earlier attempt's, which may show why it failed
        names = (work.with_name(f"{work.name}.{number}") for number in count(1))
        work.rename(next(name for name in names if not name.exists()))
    work.mkdir(parents=True)
    copied, values = [], spec.folders | spec.parameters
    for own in spec.inputs:
        path = work / own.name
        path.parent.mkdir(parents=True, exist_ok=True)
        if own.link and CHECKOUT in names_in(own.link).intersection(spec.folders):
            file = folder / fill(own.link, values)
            if not (file.exists() or spec.run_id == spec.build):  # a build may yet make it
                raise RunFailedError(f"inputs.{own.name}: this revision has no {own.link}")
            own = _from_the_checkout(own, file)
        if own.content is None:
            assert own.link
            is_planned = own.link in spec.sources  # else a template for a build's file
            path.symlink_to(folder / (own.link if is_planned else fill(own.link, values)))
            continue
        content = fill_bytes(own.content, values)
        path.write_bytes(content)
        if own.is_executable:
            path.chmod(path.stat().st_mode | 0o111)
        copied.append((own.name, content))
    os.chdir(work)
    os.environ["PWD"] = str(work)
    return copied


def _from_the_checkout(own: Input, file: Path) -> Input:
    """A small text is copied, as one in the study folder is."""
    if not file.is_file() or file.stat().st_size > LARGEST_COPY_BYTES:
        return own
    if b"\0" in (content := file.read_bytes()):  # a program may look for its libraries beside it
        return own
    return Input(name=own.name, content=content, is_executable=os.access(file, os.X_OK))
