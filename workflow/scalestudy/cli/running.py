"""The commands that set a study folder up and look after its runs."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from scalestudy import store
from scalestudy.cli.options import (
    ConfigFiles,
    Overrides,
    Profile,
    Studies,
    named_studies,
    prepared_from,
    settings_from,
)
from scalestudy.cli.printing import show, show_all
from scalestudy.cli.scaffold import write_study_folder
from scalestudy.execution import derivations, lock, thrift
from scalestudy.model import layout
from scalestudy.model.errors import InputError
from scalestudy.model.status import FAILURES, INTERRUPTIONS
from scalestudy.store.staleness import what_changed

app = typer.Typer()


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write a study folder: Snakefile, config, envs and the Slurm profile."""
    write_study_folder(folder)
    show(
        f"Wrote {folder}. In it, edit config/config.yaml, then run `snakemake --cores all` "
        "or `snakemake --profile slurm`."
    )


@app.command()
def plan(configfile: ConfigFiles = None, config: Overrides = None, profile: Profile = None) -> None:
    """Check the config, and show what would run and the most that it can cost."""
    from scalestudy.cli import listings

    prepared = prepared_from(configfile, config, profile, with_next_round=True)
    show_all([*listings.plan_listing(prepared.survey), *prepared.warnings])


@app.command()
def doctor(
    configfile: ConfigFiles = None,
    config: Overrides = None,
    profile: Profile = None,
    wait: Annotated[
        int, typer.Option(min=1, metavar="SECONDS", help="For a job to begin, at the most.")
    ] = 90,
) -> None:
    """Try this machine or the cluster with a few tiny runs, and say what to put into the config."""
    from scalestudy.cli import doctor_listing
    from scalestudy.execution.doctor import examine

    settings, is_slurm = settings_from(config, profile), profile is not None
    checks = examine(configfile or [], settings, through_slurm=is_slurm, wait_s=wait, say=show)
    verdicts: Counter[str] = Counter()
    show_all(doctor_listing.lines(checks, verdicts))
    if verdicts["failed"]:
        raise typer.Exit(1)


@app.command()
def status(
    configfile: ConfigFiles = None, config: Overrides = None, profile: Profile = None
) -> None:
    """Show where each run stands."""
    from scalestudy.cli import listings
    from scalestudy.execution import problems

    survey = prepared_from(configfile, config, profile).survey
    show(f"System: {survey.site.system.name}")
    show_all(listings.status_listing(survey))
    if problem := problems.problem(survey, list(survey.states), while_running=True):
        show(f"\n{problem}")
        raise typer.Exit(1)


@app.command()
def retry(
    studies: Studies = None,
    stale: Annotated[
        bool, typer.Option("--stale", help="Also the runs whose program or software has changed.")
    ] = False,
    configfile: ConfigFiles = None,
    config: Overrides = None,
    profile: Profile = None,
) -> None:
    """Set failed runs aside, in results/set-aside, so that they run again."""
    from scalestudy.execution import rounds

    prepared = prepared_from(configfile, config, profile)
    survey = prepared.survey
    lock.take()
    named = named_studies(prepared, studies)
    states = [state for study in named for state in survey.states[study.name]]
    # A slip in an edited metric is no reason to measure again. A run that skipped itself may
    # find other hardware next time.
    chosen = {
        s.run.run_id
        for s in states
        if (s.status in (*FAILURES, *INTERRUPTIONS) and not s.was_measured)
        or (s.status == "skipped" and s.record)
    }
    chosen -= {run_id for study in named for run_id in study.cut_off}  # the budget's to decide
    # Studies can share a run and read different metrics from it.
    chosen -= {s.run.run_id for all_ in survey.states.values() for s in all_ if s.status == "ok"}
    for study in named if stale else []:
        chosen |= {s.run.run_id for s in survey.states[study.name] if what_changed(study, s)}
    beyond = rounds.beyond_the_budget(survey, chosen)
    chosen -= beyond
    for run_id in sorted(chosen):
        show(store.set_aside(run_id))
    runs = "1 run" if len(chosen) == 1 else f"{len(chosen)} runs"
    show(f"Set {runs} aside." + (" The next snakemake measures again." if chosen else ""))
    if beyond:
        show(f"The budget has no room to repeat {len(beyond)} more; raise it, and retry again.")


@app.command()
def report(configfile: ConfigFiles = None, config: Overrides = None) -> None:
    """Make the tables, figures and report from the runs that have ended. It measures nothing."""
    thrift.tune_process()
    from scalestudy.execution import problems, summary

    survey = prepared_from(configfile, config, None).survey
    studies = list(survey.plan.studies.values())
    try:
        derivations.make_all(studies)
        lines = summary.closing_lines(survey, list(survey.states))
    except FileNotFoundError as error:
        if not Path(error.filename or "").is_relative_to(layout.STUDIES):
            raise
        raise InputError(
            f"{error.filename} has just been deleted, as it is when snakemake makes it again; "
            "run this again, or wait for that report"
        ) from None
    removed = summary.about_outdated(derivations.remove_leftovers(studies), kept=[])
    show_all([*lines, *removed, summary.REPORT_LINE])
    if problem := problems.problem(survey, list(survey.states), while_running=True):
        show(problem)
        raise typer.Exit(1)
