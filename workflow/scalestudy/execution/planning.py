"""From the config files to a plan that has passed every check, before anything is submitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from scalestudy import store
from scalestudy.config.loading import as_yaml, load_config
from scalestudy.config.models import Config
from scalestudy.execution import cautions, repositories, rounds, steps
from scalestudy.execution.slurm import plugin
from scalestudy.execution.survey import Survey, take_survey
from scalestudy.execution.systems import Site, choose_site
from scalestudy.model import layout
from scalestudy.plan.chosen import Granted
from scalestudy.plan.planner import Plan, make_plan
from scalestudy.store.records import Repository


@dataclass(frozen=True)
class Prepared:
    survey: Survey
    warnings: list[str]
    config: str  # as one YAML file
    is_a_smoke_test: bool
    about_revisions: list[str]  # those of the warnings that bear on a comparison


def prepare(
    files: Sequence[Path],
    overrides: Mapping[str, Any],
    *,
    through_slurm: bool,
    cores: int | None = None,
    default: Path = layout.DEFAULT_CONFIG,
    may_begin_a_round: bool = False,
    resolved: Sequence[Repository] = (),
) -> Prepared:
    """A study with a budget gets its next round only if asked: no table is to show it yet."""
    config = load_config(files, overrides, default)
    site = choose_site(config, through_slurm=through_slurm, cores=cores)
    site, about_revisions = repositories.with_commits(config, site, resolved)
    plan, survey = _plan(config, site, {})
    if rounds.budgeted(survey):
        may_begin_a_round = may_begin_a_round and site.can_measure
        allowed = rounds.allowances(survey, may_begin_a_round=may_begin_a_round)
        if config.smoke:
            allowed = {n: [a for a in own if a.grant.is_first][:1] for n, own in allowed.items()}
        if may_begin_a_round and any(allowed.values()):
            granted = {n: [(a.parameters, a.repetition) for a in own] for n, own in allowed.items()}
            plan, survey = _plan(config, site, granted)
        survey = rounds.allowing(survey, allowed)
    warnings = [*about_revisions, *cautions.warnings(config, plan, site)]
    if through_slurm:
        plugin.check_requests([survey.job(i).spec.request for i in survey.to_measure])
    return Prepared(survey, warnings, as_yaml(config), config.smoke, about_revisions)


def _plan(config: Config, site: Site, granted: Mapping[str, Granted]) -> tuple[Plan, Survey]:
    """The plan is whole, also where the survey is of a smoke test."""
    plan = make_plan(config, site.system, granted)
    has_runs = plan.jobs or any(study.choices for study in plan.studies.values())
    is_there = bool(has_runs) and site.slurm_is_reachable
    studies = {
        name: replace(steps.with_outputs(study), is_on_its_cluster=is_there)
        for name, study in plan.studies.items()
    }
    plan = replace(plan, studies=studies)
    survey = take_survey(_smoke_test(plan) if config.smoke else plan, site)
    return plan, rounds.with_budgets(survey)


def _smoke_test(plan: Plan) -> Plan:
    """One run a study. What is measured already stays in the tables."""
    studies, chosen = {}, set[str]()
    for name, study in plan.studies.items():
        if study.budget:  # which begins with one run anyway
            studies[name] = study
            chosen |= {run.run_id for run in study.runs}
            continue
        first = next((run for run in study.runs if not run.skipped), None) or next(
            iter(study.runs), None
        )
        chosen |= {first.run_id} if first else set()
        kept = [r for r in study.runs if r is first or store.RunFolder(r.run_id).record.exists()]
        studies[name] = replace(study, runs=kept)
    return Plan(
        plan.sources,
        studies,
        {run_id: job for run_id, job in plan.jobs.items() if run_id in chosen},
    )
