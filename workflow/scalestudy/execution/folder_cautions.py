"""Slips about where a run's files lie: they would make runs solve each other's problems."""

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from scalestudy.config.checks import names_in_all, program_templates
from scalestudy.config.models import Study
from scalestudy.config.names import folder_names, parameter_names
from scalestudy.measure.named_files import named_files, written_files
from scalestudy.model import placeholders
from scalestudy.model.outline import Outline
from scalestudy.model.placeholders import CHECKOUT
from scalestudy.model.quantities import some_of
from scalestudy.model.shell_words import simple_commands
from scalestudy.plan.planner import Plan
from scalestudy.store import RunFolder
from scalestudy.store.outputs import Named
from scalestudy.store.records import LARGEST_COPY_BYTES, Spec

_MOST_RUNS = 300  # that are looked at, of one study
_MOST_FILES = 200  # likewise, of one linked folder


def specs_of(study: Outline, plan: Plan) -> list[Spec]:
    return [plan.jobs[run.run_id].spec for run in study.runs if run.run_id in plan.jobs]


def about_shared_files(plan: Plan) -> Iterator[tuple[str, str]]:
    """By study. Local runs take turns, and so do jobs that wait for each other."""
    writers: dict[Path, set[str]] = defaultdict(set)
    files: dict[str, set[Path]] = defaultdict(set)
    for name, study in plan.studies.items():
        for spec in specs_of(study, plan)[:_MOST_RUNS]:
            if spec.cluster and "singleton" not in " ".join(spec.request.sbatch):
                for file in _written_by(spec):
                    writers[file].add(spec.run_id)
                    files[name].add(file)
    for name, own in files.items():
        if shared := sorted(_shown(file) for file in own if len(writers[file]) > 1):
            is_private = specs_of(plan.studies[name], plan)[0].is_private
            remedy = "write into {run_dir}" if is_private else "set workdir: private"
            yield (
                name,
                (
                    f"runs that can overlap seem to write the same file ({some_of(shared, 3)}), so "
                    f"one may get another's problem or result; {remedy}"
                ),
            )


def _written_by(spec: Spec) -> Iterator[Path]:
    start = RunFolder(spec.run_id, Path.cwd()).work if spec.is_private else Path.cwd()
    script = f"{spec.setup or ''}\n{spec.command}"
    files = list(written_files(script, start))
    here = [start, *(command.folder for command in simple_commands(script, start))][-1]
    for named in (Named(template, spec.parameters) for template in spec.kept_files):
        files.append(here / placeholders.fill(named.text, dict(spec.folders)))
    # A name with a variable in it may well be each job's own.
    plain = (Path(os.path.normpath(file)) for file in files if not set("$`") & set(str(file)))
    return (file for file in plain if not file.is_relative_to("/dev"))


def _shown(file: Path) -> str:
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def names_in_inputs(specs: list[Spec]) -> set[str]:
    return {name for _, text in _texts(specs) for name in placeholders.names_in(text)}


def _texts(specs: list[Spec]) -> list[tuple[str, str]]:
    contents = {own.content: own.name for spec in specs for own in spec.inputs if own.content}
    return [(name, c.decode(errors="replace")) for c, name in contents.items() if b"\0" not in c]


def about_folders(study: Study, specs: list[Spec]) -> Iterator[str]:
    known = [*parameter_names(study), *folder_names(study)]
    for name, text in _texts(specs):
        yield from (
            f"in the input {name}, {slip}" for slip in placeholders.near_misses(text, known)
        )
    for link in dict.fromkeys(own.link for spec in specs for own in spec.inputs if own.link):
        yield from islice(_unreplaced(Path(link), known), 1)
    if specs and study.build and not (study.sources or study.repository or specs[0].built_from):
        yield "build names no source file, so an edit would go unnoticed; list them under sources"
    if specs and study.is_private:
        yield from _left_behind(specs[0])
    if specs and study.repository:
        yield from _about_checkouts(study, specs)


def _about_checkouts(study: Study, specs: list[Spec]) -> Iterator[str]:
    is_packed = study.inputs and not specs[0].inputs
    if not (
        is_packed or CHECKOUT in names_in_all(program_templates(study)) | names_in_inputs(specs)
    ):
        yield f"{{{CHECKOUT}}} is never used, so the runs get none of a revision's files"
    script = f"{study.setup or ''}\n{study.command}"
    lines = [line for line in script.splitlines() if CHECKOUT in placeholders.names_in(line)]
    if any(named_files(line, Path.cwd()).builds for line in lines):
        yield (
            f"runs seem to compile in {{{CHECKOUT}}}, which they share, so one may get another's "
            "program; move that to build"
        )


def _unreplaced(folder: Path, known: list[str]) -> Iterator[str]:
    for file in islice(folder.rglob("*") if folder.is_dir() else (), _MOST_FILES):
        if (
            file.is_file()
            and file.stat().st_size <= LARGEST_COPY_BYTES
            and os.access(file, os.R_OK)
        ):
            text = file.read_text(errors="replace")
            for name in () if "\0" in text else sorted(placeholders.names_in(text) & set(known)):
                yield (
                    f"{folder} is linked, so {{{name}}} in {file} stays as it is; list the "
                    "folder's files under inputs one by one"
                )


def _left_behind(spec: Spec) -> Iterator[str]:
    home, given = Path.cwd(), {Path(own.name).parts[0] for own in spec.inputs}
    script = f"{spec.setup or ''}\n{spec.command}"
    made = {*written_files(script, home), *(home / name for name in spec.kept_files)}
    commands = (command for command in simple_commands(script, home) if command.folder == home)
    words = dict.fromkeys(word for own in commands for word in (*own.words, *own.reads))
    for path in (Path(word) for word in words if os.path.isfile(word)):  # noqa: PTH113
        if not (path.is_absolute() or path.parts[0] in given or home / path in made):
            yield (
                f"{path} is in the study folder, and a run starts in its own; add it to inputs, "
                f"or write {{study_dir}}/{path}"
            )
