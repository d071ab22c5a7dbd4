"""From the config files to a plan that has passed every check, before anything is submitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from scalestudy.driver import slurm_plugin
from scalestudy.driver.survey import Survey, take_survey
from scalestudy.driver.systems import Site, choose_site
from scalestudy.readers.table import read_table
from scalestudy.study import identity, store, sweep
from scalestudy.study.checks import names_in, request_templates
from scalestudy.study.config import Config, Study
from scalestudy.study.loading import DEFAULT_CONFIG, load_config
from scalestudy.study.outline import StudyPlan
from scalestudy.study.placeholders import SHAPE_NAMES
from scalestudy.study.plan import Plan, make_plan


@dataclass(frozen=True)
class Prepared:
    survey: Survey
    warnings: list[str]


def prepare(
    files: Sequence[Path],
    overrides: Mapping[str, Any],
    *,
    through_slurm: bool,
    cores: int | None = None,
    default: Path = DEFAULT_CONFIG,
) -> Prepared:
    config = load_config(files, overrides, default)
    site = choose_site(config, through_slurm=through_slurm, cores=cores)
    plan = make_plan(config, site.system)
    if config.smoke:
        plan = _smoke_test(plan)
    warnings = list(_warnings(config, plan, site))
    survey = take_survey(plan, site)
    if through_slurm:
        slurm_plugin.check_requests([plan.jobs[i].spec.request for i in survey.to_measure])
    return Prepared(survey, warnings)


def _smoke_test(plan: Plan) -> Plan:
    """One run a study. What is measured already stays in the tables."""
    studies, chosen = {}, set()
    for name, study in plan.studies.items():
        first = next((run for run in study.runs if not run.skipped), None) or next(
            iter(study.runs), None
        )
        chosen.add(first and first.run_id)
        kept = [r for r in study.runs if r is first or store.RunFolder(r.run_id).record.exists()]
        studies[name] = replace(study, runs=kept)
    return Plan(studies, {run_id: job for run_id, job in plan.jobs.items() if run_id in chosen})


def _warnings(config: Config, plan: Plan, site: Site) -> Iterator[str]:
    """What is allowed, but often a slip that leads to a wrong figure."""
    for name, study in config.studies.items():
        found = _about_table(plan.studies[name]) if study.table else _about_runs(study, site)
        yield from (f"studies.{name}: {warning}" for warning in found)


def _about_table(study: StudyPlan) -> Iterator[str]:
    for column in read_table(study).possible_series:
        yield (
            f'rows that differ in "{column}" are averaged as repetitions; '
            "if they are different experiments, add it to series"
        )


def _about_runs(study: Study, site: Site) -> Iterator[str]:
    used = identity.names_that_reach_the_program(study) | sweep.names_in_formulas(study)
    if site.system.cluster:
        used |= names_in(request_templates(study))
    for name, values in study.parameters.items():
        if len(values) > 1 and name not in used:
            yield f"{name} is swept but never used, so its points all run the same thing"
    shaped = {*study.parameters, *study.derived} & set(SHAPE_NAMES)
    if not shaped and study.scaling in ("weak", "strong"):
        yield "every run gets one core; declare threads or replicas to give it more"
    has_gpus = any(any(kind.gpus.values()) for kind in site.system.nodes)
    if has_gpus and site.system.cluster is None and "gpus" not in shaped:
        yield "runs see none of this machine's GPUs; declare gpus to give them some"
