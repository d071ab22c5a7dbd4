"""The commands that answer a question from what has been measured."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from scalestudy.cli import profile_listing
from scalestudy.cli.options import (
    AsJson,
    ConfigFiles,
    Overrides,
    Profile,
    Studies,
    named_studies,
    prepared_from,
)
from scalestudy.cli.printing import show, show_all, show_json
from scalestudy.execution import derivations
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Outline
from scalestudy.readers.profiles.files import read_as_one
from scalestudy.topics.answer import LAST_TABLES

app = typer.Typer()


@app.command("answer")
def show_answer(
    studies: Studies = None,
    as_json: AsJson = False,
    configfile: ConfigFiles = None,
    config: Overrides = None,
) -> None:
    """Say what happened, why, what to ask for and what that costs, from the results on disk."""
    from scalestudy.execution import problems
    from scalestudy.topics.answer.compose import answer  # SciPy takes a second

    prepared = prepared_from(configfile, config, None)
    answers = {}
    for study in named_studies(prepared, studies):
        with derivations.with_current_tables(study, LAST_TABLES) as current:
            answers[study.name] = answer(current)
    if as_json:
        show_json(
            [
                {"study": n, "status": own.status, "text": own.sentences}
                for n, own in answers.items()
            ]
        )
    else:
        show("\n\n".join("\n  ".join([name, *own.lines]) for name, own in answers.items()))
    if problems.problem(prepared.survey, list(answers), while_running=True):
        raise typer.Exit(1)


@app.command()
def predict(
    name: Annotated[str, typer.Argument(metavar="STUDY")],
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=VALUE...",
            help="gpus=16,32; other names say which series.",
        ),
    ] = None,
    work: Annotated[float | None, typer.Option(help="As forecast.work in the config.")] = None,
    runs: Annotated[float | None, typer.Option(help="As forecast.runs.")] = None,
    efficiency: Annotated[float | None, typer.Option(help="As forecast.efficiency.")] = None,
    as_json: AsJson = False,
    configfile: ConfigFiles = None,
    config: Overrides = None,
) -> None:
    """Forecast a study at any size, from the results on disk."""
    from scalestudy.cli import forecast_listing  # SciPy takes a second

    (study,) = named_studies(prepared_from(configfile, config, None), [name])
    asked = forecast_listing.question(study, values or [])
    settings: dict[str, float | None] = {} if efficiency is None else {"efficiency": efficiency}
    if (work, runs) != (None, None):  # either replaces both of the config's
        settings |= {"work": work, "runs": runs}

    def planned(entries: forecast_listing.Predict) -> Outline:
        changes = {"studies": {name: {"predict": entries, "forecast": settings}}}
        return named_studies(prepared_from(configfile, config, None, changes), [name])[0]

    found = forecast_listing.answer(study, asked, planned)
    if not any(row.value for row in found.points):
        reasons = dict.fromkeys(row.notes or "" for row in found.points)
        raise InputError(f"{name}: {'; '.join(reasons) or 'no forecast: nothing is measured'}")
    if as_json:
        show_json(forecast_listing.as_json(found))
    else:
        show_all(forecast_listing.as_text(found))


@app.command()
def compare(
    name: Annotated[str, typer.Argument(metavar="STUDY")],
    old: Annotated[str, typer.Argument(metavar="NAME=OLD", help="Such as revision=v1.0.")],
    new: Annotated[str, typer.Argument(metavar="NAME=NEW", help="Such as revision=main.")],
    threshold: Annotated[float, typer.Option(help="The share of time that may be lost.")] = 0.05,
    as_json: AsJson = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="For a pull request.")] = False,
    figure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw both curves: .pdf, .svg or .png.")
    ] = None,
    configfile: ConfigFiles = None,
    config: Overrides = None,
) -> None:
    """Compare two values of a parameter. Exit status: 0 faster or same, 3 slower, 4 undecided."""
    from scalestudy.cli import comparison_listing  # SciPy takes a second

    if as_json and markdown:
        raise InputError("give --json or --markdown, not both")
    prepared = prepared_from(configfile, config, None)
    (study,) = named_studies(prepared, [name])
    found = comparison_listing.listing(study, old, new, threshold, figure)
    found = comparison_listing.noting(found, prepared.about_revisions)
    if as_json:
        show_json(comparison_listing.as_json(found))
    else:
        lines = comparison_listing.as_markdown if markdown else comparison_listing.as_text
        print(*lines(found), sep="\n")
    raise typer.Exit(comparison_listing.EXIT_STATUS[found.outcome.verdict])


@app.command("suggest")
def show_suggestions(
    studies: Studies = None,
    as_json: AsJson = False,
    configfile: ConfigFiles = None,
    config: Overrides = None,
    profile: Profile = None,
) -> None:
    """Name the next round of runs within a study's budget. It launches nothing."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small
    from scalestudy.cli import suggestions  # scikit-learn takes a second

    prepared = prepared_from(configfile, config, profile)
    found = suggestions.of_studies(
        named_studies(prepared, studies), prepared.survey, named=bool(studies)
    )
    if as_json:
        show_json(suggestions.as_json(found))
        remarks = [*prepared.warnings, *suggestions.remarks(found)]
        print(*remarks, sep="\n", end="\n" * bool(remarks), file=sys.stderr)
    else:
        show_all([*suggestions.as_text(found), *prepared.warnings])


@app.command()
def recommend(
    studies: Studies = None, configfile: ConfigFiles = None, config: Overrides = None
) -> None:
    """Show the memory, time and cores to request, as config lines and as #SBATCH lines."""
    from scalestudy.cli import usage_listing
    from scalestudy.topics.usage import attempts, requests  # SciPy takes a second

    for study in named_studies(prepared_from(configfile, config, None), studies):
        if study.runs or studies:
            made = [row for run in study.runs for row in attempts.attempts_of(study, run)]
            rows = list(requests.request_rows(study, made))
            ran_out = bool(requests.limits_reached(requests.standing(made)))
            show_all(usage_listing.request_listing(study, rows, some_ran_out=ran_out))


@app.command()
def usage(
    job_ids: Annotated[list[str] | None, typer.Argument(metavar="JOBID...")] = None,
    sacct: Annotated[Path | None, typer.Option(metavar="FILE", help="Saved from sacct.")] = None,
    nvidia_smi: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A log of nvidia-smi --query-gpu or dmon.")
    ] = None,
    fields: Annotated[
        str | None, typer.Option(metavar="A,B", help="The fields of a log with no header.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the efficiency of any Slurm job or GPU log. It needs no study."""
    from scalestudy.cli import usage_listing

    if sum(map(bool, (job_ids, sacct, nvidia_smi))) != 1:
        raise InputError("give job ids, or --sacct FILE, or --nvidia-smi FILE")
    if fields and not nvidia_smi:
        raise InputError("--fields is for --nvidia-smi; save sacct's output with its header")
    if nvidia_smi:
        gpus = usage_listing.gpus_in(nvidia_smi, fields)
        return show_json(gpus) if as_json else show_all(usage_listing.gpu_listing(gpus))
    jobs = usage_listing.jobs_in(sacct) if sacct else usage_listing.jobs_by_id(job_ids or [])
    return show_json(jobs) if as_json else show_all(usage_listing.job_listing(jobs))


@app.command()
def timeline(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="From runs.csv.")],
    configfile: ConfigFiles = None,
    config: Overrides = None,
) -> None:
    """Draw one run's CPU, memory and GPU over time."""
    from scalestudy.cli.timelines import draw_run  # matplotlib takes seconds

    show(f"Wrote {draw_run(named_studies(prepared_from(configfile, config, None)), run_id)}")


@app.command("profile")
def show_profile(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="One, or one a rank.")],
    as_json: Annotated[bool, typer.Option("--json", help="All regions, as one object.")] = False,
) -> None:
    """Show the call tree and summary of a profile or trace. It needs no study."""
    # Else NumPy starts a thread for each core, and none is used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    profile = read_as_one(files)
    if as_json:
        show_json(profile_listing.as_json(profile))
    else:
        print(*profile_listing.as_text(profile), sep="\n")
