"""From the config files to a plan that has passed every check, before anything is submitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from scalestudy import store
from scalestudy.config.loading import as_yaml, load_config
from scalestudy.execution import cautions, steps
from scalestudy.execution.slurm import plugin
from scalestudy.execution.survey import Survey, take_survey
from scalestudy.execution.systems import choose_site
from scalestudy.model import layout
from scalestudy.plan.planner import Plan, make_plan


@dataclass(frozen=True)
class Prepared:
    survey: Survey
    warnings: list[str]
    config: str  # as one YAML file


def prepare(
    files: Sequence[Path],
    overrides: Mapping[str, Any],
    *,
    through_slurm: bool,
    cores: int | None = None,
    default: Path = layout.DEFAULT_CONFIG,
) -> Prepared:
    config = load_config(files, overrides, default)
    site = choose_site(config, through_slurm=through_slurm, cores=cores)
    plan = make_plan(config, site.system)
    is_there = bool(plan.jobs) and site.slurm_is_reachable
    studies = {
        name: replace(steps.with_outputs(study), is_on_its_cluster=is_there)
        for name, study in plan.studies.items()
    }
    plan = replace(plan, studies=studies)
    warnings = list(cautions.warnings(config, plan, site))
    if config.smoke:
        plan = _smoke_test(plan)
    survey = take_survey(plan, site)
    if through_slurm:
        plugin.check_requests([plan.jobs[i].spec.request for i in survey.to_measure])
    return Prepared(survey, warnings, as_yaml(config))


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
    return Plan(
        plan.sources,
        studies,
        {run_id: job for run_id, job in plan.jobs.items() if run_id in chosen},
    )
