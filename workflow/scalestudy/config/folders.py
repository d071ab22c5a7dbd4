"""What is wrong with `workdir`, `inputs` and `build`."""

from collections.abc import Iterator

from scalestudy.config.models import Study
from scalestudy.config.names import folder_names, parameter_names
from scalestudy.model.placeholders import BUILD_DIR, CHECKOUT, FOLDERS, RUN_DIR, names_in

_NEEDS = {RUN_DIR: "workdir: private", BUILD_DIR: "build"}


def folder_faults(study: Study, templates: dict[str, str]) -> Iterator[tuple[str, str]]:
    if study.workload:
        for key in ("inputs", "build", "is_private"):
            if getattr(study, key):
                name = "workdir" if key == "is_private" else key
                yield name, f"is for a command; {study.workload} needs none"
        return
    if study.inputs and not study.is_private:
        yield "inputs", "needs workdir: private, a folder to put them in"
    own = [BUILD_DIR, CHECKOUT] if study.repository else [BUILD_DIR]
    if study.build and RUN_DIR in names_in(study.build) & set(folder_names(study)):
        yield "build", f"serves many runs, so it has no {{{RUN_DIR}}}; use {{{BUILD_DIR}}}"
    elif study.build and not names_in(study.build).intersection(own):
        places = " or ".join(f"{{{name}}}" for name in own)
        lacks = CHECKOUT in names_in(study.build) - set(parameter_names(study))
        advice = f"; {{{CHECKOUT}}} needs the key repository" if lacks else ""
        yield (
            "build",
            f"must put the program into {places}, where no other build replaces it{advice}",
        )
    if study.is_private or study.build:  # a released config may have such braces for its own ends
        known = {*folder_names(study), *parameter_names(study)}
        for key, template in templates.items():
            for name in sorted(names_in(template).intersection(FOLDERS) - known):
                yield key, f"{{{name}}} needs {_NEEDS[name]}"
