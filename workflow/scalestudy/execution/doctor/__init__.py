"""`scalestudy doctor`: try the machine or the cluster with tiny runs that are like the config's."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from scalestudy.config.loading import load_config
from scalestudy.config.models import Config, Study
from scalestudy.execution import checkouts
from scalestudy.execution.doctor import admission, jobs, reading, trials
from scalestudy.execution.doctor.checks import Check
from scalestudy.execution.systems import choose_site
from scalestudy.model import layout
from scalestudy.model.errors import InputError
from scalestudy.model.scaling import KINDS
from scalestudy.plan.planner import Plan, make_plan

_SCRATCH = Path(".snakemake")  # in the study folder, whose sharing is in question
_ANY_STUDY = {"command": "true", "scale": "replicas", "scaling": next(iter(KINDS))}


def examine(
    files: Sequence[Path],
    overrides: Mapping[str, Any],
    *,
    through_slurm: bool,
    wait_s: float,
    say: Callable[[str], None],
) -> Iterator[Check]:
    config = load_config(files, {**overrides, **({} if through_slurm else {"system": "local"})})
    config = _with_a_study_that_runs(config)
    try:
        system = choose_site(config, through_slurm=through_slurm, cores=None).system
        plan = make_plan(_without_budgets(config), system)
    except InputError as error:
        yield Check("plan", "failed", str(error))
        return
    before = list(admission.checks(plan, system))
    yield from before
    if not plan.jobs or any(check.stops_all_jobs for check in before):
        return
    _SCRATCH.mkdir(exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="doctor-", dir=_SCRATCH)).absolute()
    found: list[Check] = []
    try:
        chosen = trials.choose(plan, system, scratch)
        try:
            _check_out(chosen, plan)
        except InputError as error:
            yield Check("checkout", "failed", str(error))
            return
        endings = (jobs.on_slurm if through_slurm else jobs.here)(chosen, wait_s, say)
        for trial, ending in zip(chosen, endings, strict=True):
            told = {check.name for check in found if check.verdict == "failed"}
            found += [
                c for c in reading.checks(trial, ending) if trial.studies or c.name not in told
            ]
        if through_slurm:
            found += admission.accounting([ending.job_id for ending in endings if ending.has_run])
        yield from found
        yield from reading.unused(chosen)
    finally:
        if any(check.verdict == "failed" for check in found) and any(scratch.rglob("*.log")):
            say(f"The logs are in {scratch.relative_to(Path.cwd())}.")
        else:
            shutil.rmtree(scratch, ignore_errors=True)


def _check_out(chosen: list[trials.Trial], plan: Plan) -> None:
    """Their setup may need it."""
    for trial in chosen:
        if (job := plan.jobs[trial.spec.run_id]).spec.checkout:
            checkouts.make(trial.root / layout.CHECKOUTS / job.spec.checkout, job)


def _with_a_study_that_runs(config: Config) -> Config:
    own = {name: study for name, study in config.studies.items() if study.command or study.workload}
    if own:
        return config
    study = Study.model_validate(_ANY_STUDY | {"parameters": {"replicas": [1, 2]}})
    return config.model_copy(update={"studies": {"a plain study": study}})


def _without_budgets(config: Config) -> Config:
    """A budget may choose any of its candidates, so all are looked at."""
    whole = {"budget": None, "repetitions": 1}
    studies = {n: s.model_copy(update=whole) if s.budget else s for n, s in config.studies.items()}
    return config.model_copy(update={"studies": studies})
