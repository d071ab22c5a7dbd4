"""Where a user's own rules meet ours."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scalestudy import RULES
from scalestudy.execution import derivations, steps
from scalestudy.model import layout
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Outline
from scalestudy.plan.planner import Plan
from scalestudy.store.sources import source_files


def is_ours(job: Any) -> bool:
    return Path(str(job.rule.snakefile)).parent == Path(RULES).parent


def studies_of(dag: Any) -> set[str]:
    """Those that the targets need."""
    return {job.wildcards.get("study") for job in dag.jobs if is_ours(job)} - {None}


def about_unmade_files(dag: Any, studies: Mapping[str, Outline], outdated: set[Path]) -> list[str]:
    """Snakemake takes a file that no job makes for current, as a renamed study's tables."""
    readers = {Path(file): "the target" for file in dag.targetfiles}
    readers |= {Path(file): f"rule {job.rule.name}" for job in dag.jobs for file in job.input}
    made = {Path(file) for job in dag.jobs for file in job.output}
    return [
        f"warning: {reader} reads {path}, which is not kept up to date: {reason}"
        for path, reader in readers.items()
        if path not in made and (reason := _why_it_may_be_old(path, studies, outdated))
    ]


def _why_it_may_be_old(
    path: Path, studies: Mapping[str, Outline], outdated: set[Path]
) -> str | None:
    if layout.STUDIES.resolve() not in path.resolve().parents:
        return None
    name, *within = path.resolve().relative_to(layout.STUDIES.resolve()).parts
    # As a step names it: the file, or the folder that it is in.
    ours = steps.OUTPUTS & {"/".join(within), f"{within[0]}/"} if within else set()
    if name not in studies:
        return f'the config has no study "{name}"' if ours or path.is_dir() else None
    for file in ours:
        if not studies[name].has(file):
            return f"the study {name} has no such file now"
        if studies[name].file(file) in outdated:
            return "it is outdated, and no rule that was asked for makes it"
    return None


def check_inputs_stay(jobs: Sequence[Any], studies: Sequence[Outline], plan: Plan) -> None:
    """A study is planned from its sources, table or profiles before any job starts."""
    outputs = [(job, Path(file)) for job in jobs if not is_ours(job) for file in job.output]
    if not outputs:
        return
    run_ids = {run.run_id for study in studies for run in study.runs} & plan.jobs.keys()
    patterns = {pattern for run_id in run_ids for pattern in plan.jobs[run_id].spec.sources}
    imported = (path for study in studies for path in derivations.imported_by(study))
    inputs = {path.resolve() for path in (*source_files(patterns), *map(Path, patterns), *imported)}
    for job, output in outputs:
        made = output.resolve()
        if any(made.is_relative_to(path) or path.is_relative_to(made) for path in inputs):
            raise InputError(
                f"rule {job.rule.name} would change {output}, which a study is planned from; "
                f"make it first, with `snakemake --cores 1 {output}`, and then run this again"
            )
