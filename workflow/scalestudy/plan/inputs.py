"""The files that a run's private folder starts with."""

import mmap
import os
import re
from functools import cache
from itertools import pairwise
from pathlib import Path, PurePath

from scalestudy.config.models import Study
from scalestudy.config.names import folder_names
from scalestudy.model import digests
from scalestudy.model.errors import InputError
from scalestudy.model.placeholders import BUILD_DIR, CHECKOUT, STUDY_DIR, fill, fill_bytes, names_in
from scalestudy.model.values import Parameters, as_text, label
from scalestudy.plan.fingerprints import Fingerprints
from scalestudy.store.records import LARGEST_COPY_BYTES, Input


class Inputs:
    def __init__(self, where: str, study: Study, fingerprints: Fingerprints) -> None:
        self._where, self._study, self._fingerprints = f"{where}.inputs", study, fingerprints
        self._folders = folder_names(study)
        self._read = cache(self._read_file)

    def at(self, point: Parameters) -> tuple[list[Input], dict[str, str]]:
        """Them, and by name the digests that count in the run's id."""
        paths = [(self._name(name, point), path) for name, path in self._study.inputs.items()]
        for one, other in pairwise(sorted(PurePath(name) for name, _ in paths)):
            if other.is_relative_to(one):  # it would be written through a link
                raise InputError(f'{self._where}: "{other}" would be in the place of "{one}"')
        inputs, contents = [], {}
        for name, template in paths:
            folders = names_in(template).intersection(self._folders)
            if folders & {BUILD_DIR, CHECKOUT}:
                inputs.append(Input(name=name, link=template))  # it is yet to be made
                contents[name] = template
                if CHECKOUT in folders:  # its text may name any of them; no input has such a name
                    contents |= {f"/{own}": as_text(point[own]) for own in self._study.derived}
                continue
            key = f"input {fill(template, point)} at {label(point)}"
            if (packed := self._fingerprints.packed(key)) is None:
                inputs.append(self._read(name, self._path(template, point)))
            contents[name] = self._fingerprints.note(key, packed or self._digest(inputs[-1], point))
        return inputs, contents

    def _name(self, template: str, point: Parameters) -> str:
        name = PurePath(text := fill(template, point))
        is_absolute = name.is_absolute() or names_in(template).intersection(self._folders)
        if is_absolute or ".." in name.parts or not name.parts or "\0" in text:
            at = f" at {label(point)}" if text != template else ""
            raise InputError(
                f'{self._where}: "{text}"{at} is no name within the run\'s folder; '
                "write a name such as in.run, and after it the file that it is copied from"
            )
        return str(name)

    def _path(self, template: str, point: Parameters) -> Path:
        here: Parameters = {STUDY_DIR: "."} if STUDY_DIR in self._folders else {}
        return Path(fill(template, point | here)).expanduser()

    def _read_file(self, name: str, path: Path) -> Input:
        try:
            if path.is_file() and path.stat().st_size <= LARGEST_COPY_BYTES:
                is_executable = os.access(path, os.X_OK)
                return Input(name=name, content=path.read_bytes(), is_executable=is_executable)
            if path.is_file():
                self._refuse_placeholders(name, path)
            elif not path.is_dir():
                raise InputError(
                    f'{self._where}.{name}: there is no file "{path}"; '
                    "paths start at the study folder"
                )
        except OSError as error:
            raise InputError(f"{self._where}.{name}: {path}: {error.strerror}") from None
        return Input(name=name, link=str(path))

    def _refuse_placeholders(self, name: str, path: Path) -> None:
        names = "|".join([*self._study.parameters, *self._study.derived, *self._folders])
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            is_text = content.find(b"\0", 0, LARGEST_COPY_BYTES) < 0
            found = re.findall(rf"\{{(?<!\$\{{)(?:{names})\}}".encode(), content) if is_text else []
        if found:
            raise InputError(
                f"{self._where}.{name}: {path} is over {LARGEST_COPY_BYTES >> 20} MiB and is "
                f"linked, so its {found[0].decode()} would stay; move that into a smaller file"
            )

    def _digest(self, own: Input, point: Parameters) -> str:
        """With the folders by name, so that the study can move."""
        if own.content is not None:
            return digests.of_bytes(fill_bytes(own.content, point))
        try:
            return self._fingerprints.of_sources([as_text(own.link or "")]) or ""
        except InputError as error:
            raise InputError(f"{self._where}.{own.name}: {error}") from None
