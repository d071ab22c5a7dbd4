"""Which build a point needs."""

import re
from contextlib import suppress
from pathlib import Path

from scalestudy.config.models import Study
from scalestudy.config.names import folder_names, names_in_formula
from scalestudy.model import digests
from scalestudy.model.errors import InputError
from scalestudy.model.layout import CHECKOUTS
from scalestudy.model.outline import REVISION
from scalestudy.model.placeholders import (
    BUILD_DIR,
    CHECKOUT,
    SHAPE_NAMES,
    STUDY_DIR,
    fill,
    names_in,
)
from scalestudy.model.values import Parameters, as_text
from scalestudy.plan import commands, identity
from scalestudy.plan.fingerprints import Fingerprints
from scalestudy.store import BuildFolder
from scalestudy.store.build_sources import build_sources, is_recipe
from scalestudy.store.sources import digest_of_contents, source_files

_ASSIGNMENT = re.compile(r"\b(\w+)=([^;\n]*)")
_VARIABLE = re.compile(r"\$(?:ENV)?[({]?(\w+)")  # as a shell, Make or CMake reads one
_OF_A_COMPILER = re.compile(r"CC|CXX|FC|F77|F90|\w*FLAGS")


class Builds:
    """Of a study that has `build`."""

    def __init__(
        self, where: str, study: Study, cluster: str | None, fingerprints: Fingerprints
    ) -> None:
        self._where, self._study, self._cluster = where, study, cluster
        self._fingerprints = fingerprints
        self._names: list[str] | None = None

    def variant_at(self, point: Parameters) -> list[str]:
        if self._names is None:
            self._names = self._names_of_a_variant(point)
        return self._names

    def id_at(self, point: Parameters) -> str:
        study, variant = self._study, {name: point[name] for name in self.variant_at(point)}
        choices = {
            "build": study.build and study.build.strip(),
            "parameters": variant,
            "setup": study.setup and study.setup.strip(),
            "env": {name: as_text(value) for name, value in study.env.items()},
            "python": study.python,
            "sources": [self._fingerprints.of_sources(study.sources), self.sources_at(point)],
            "cluster": self._cluster,
        }
        if study.repository:
            choices["repository"] = "any"  # the commit is among the parameters
        return f"{identity.prefix(study, 'build', variant)}_{digests.of_data(choices)[:12]}"

    def sources_at(self, point: Parameters) -> str:
        """The digest of the files that the build names; empty if it names none."""
        key = f"build {fill(self._study.build or '', point)} {as_text(list(self._study.sources))}"
        known = self._fingerprints.taken.get(key, self._fingerprints.packed(key))
        return self._fingerprints.note(key, self._digest(point) if known is None else known)

    def _digest(self, point: Parameters) -> str:
        files = self._files(point)
        return digest_of_contents({file: digests.of_version(file) for file in files}) or ""

    def _files(self, point: Parameters) -> set[Path]:
        folders = {STUDY_DIR: Path.cwd(), BUILD_DIR: BuildFolder("any", Path.cwd()).path}
        folders[CHECKOUT] = Path.cwd() / CHECKOUTS / "any"
        values = {name: str(folders[name]) for name in folders.keys() & folder_names(self._study)}
        script = commands.filled(self._where, self._study, "build", point | values) or ""
        try:
            return build_sources(script, source_files(self._study.sources))
        except (InputError, OSError) as error:
            raise InputError(f"{self._where}.build: {error}") from None

    def _names_of_a_variant(self, point: Parameters) -> list[str]:
        """Also those that may reach the compiler by way of setup or env."""
        study = self._study
        variables = [(name, as_text(value)) for name, value in study.env.items()]
        variables += _ASSIGNMENT.findall(study.setup or "")
        around = [study.setup or "", study.python or "", *(text for _, text in variables)]
        named = names_in("\n".join(around)) - _sizes(study)
        recipes = [study.build or ""]
        with suppress(InputError):  # a pack has no sources, and builds nothing
            files = filter(is_recipe, self._files(point) | source_files(study.sources))
            recipes += (file.read_text(errors="replace") for file in files)
        read = set(_VARIABLE.findall("\n".join(recipes)))
        for name, text in variables:
            if name in read or _OF_A_COMPILER.fullmatch(name):
                named |= names_in(text)
        named |= names_in(study.build or "") | ({REVISION} if study.repository else set())
        return [name for name in (*study.parameters, *study.derived) if name in named]


def _sizes(study: Study) -> set[str]:
    """The parameters that size a run, which is most often all that they do."""
    sizes = {*SHAPE_NAMES, *([study.scale] if study.kind.is_numeric else [])}
    for name, formula in study.derived.items():
        if sizes.intersection(names_in_formula(formula)):
            sizes.add(name)
    return sizes
