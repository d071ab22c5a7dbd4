"""Where a user's own rules meet ours."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scalestudy import RULES
from scalestudy.execution import steps
from scalestudy.model import layout
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Outline
from scalestudy.plan.planner import Plan
from scalestudy.store.sources import source_files


def is_ours(job: Any) -> bool:
    return Path(str(job.rule.snakefile)).parent == Path(RULES).parent


def about_unmade_files(dag: Any, studies: Sequence[Outline]) -> list[str]:
    """Snakemake takes a file that no rule makes for current, as a renamed study's tables."""
    readers = {Path(file): "the target" for file in dag.targetfiles}
    readers |= {Path(file): f"rule {job.rule.name}" for job in dag.jobs for file in job.input}
    made = {Path(file) for job in dag.jobs for file in job.output}
    known, warnings = {study.name: study for study in studies}, []
    for path, reader in readers.items():
        within = path.resolve().is_relative_to(root := layout.STUDIES.resolve())
        name, *parts = path.resolve().relative_to(root).parts or [""] if within else [""]
        ours = steps.OUTPUTS & {"/".join(parts), f"{parts[0]}/"} if parts else set()
        if path in made or not (ours or (name and not parts)):
            continue
        if name not in known:
            reason = f'the config has no study "{name}"'
        elif not all(map(known[name].has, ours)):
            reason = f"{name} no longer has it"
        else:
            continue
        warnings.append(f"warning: {reader} reads {path}, which is not kept up to date: {reason}")
    return warnings


def check_sources_stay(jobs: Sequence[Any], studies: Sequence[Outline], plan: Plan) -> None:
    """Runs get their ids from the files of `sources` before any job starts."""
    outputs = [(job, Path(file)) for job in jobs if not is_ours(job) for file in job.output]
    run_ids = {run.run_id for study in studies for run in study.runs} & plan.jobs.keys()
    patterns = {pattern for run_id in run_ids for pattern in plan.jobs[run_id].spec.sources}
    if not (outputs and patterns):
        return
    sources = {path.resolve() for path in (*source_files(patterns), *map(Path, patterns))}
    for job, output in outputs:
        made = output.resolve()
        if any(made.is_relative_to(source) or source.is_relative_to(made) for source in sources):
            raise InputError(
                f"rule {job.rule.name} would change {output}, which is among a study's sources; "
                f"make it first, with `snakemake --cores 1 {output}`, and then run this again"
            )
