"""The `scalestudy` command. Exit status: 0 done, 1 some run failed, 2 bad input.

What loads the config's models is imported late, since that takes a fifth of a second.
"""

import io
import os
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer
from rich.console import Console

from scalestudy import __version__, store
from scalestudy.cli import profile_listing
from scalestudy.cli.scaffold import write_study_folder
from scalestudy.execution import derivations, lock
from scalestudy.model import layout
from scalestudy.model.errors import InputError, suggest
from scalestudy.model.outline import Outline
from scalestudy.model.status import FAILURES, INTERRUPTIONS
from scalestudy.readers.profiles.files import read_as_one
from scalestudy.store.staleness import what_changed
from scalestudy.topics.answer import LAST_TABLES

if TYPE_CHECKING:
    from scalestudy.execution.planning import Prepared

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

ConfigFiles = Annotated[
    list[Path] | None,
    typer.Option("--configfile", metavar="FILE", help="Use this file's studies, as in Snakemake."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--config", metavar="KEY=VALUE", help="smoke=true or system=local."),
]
Profile = Annotated[
    str | None,
    typer.Option(metavar="slurm", help="Plan for the Slurm cluster of this host."),
]
Studies = Annotated[list[str] | None, typer.Argument(help="Default: all studies.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON; unknown values are null.")]


def _show(lines: object) -> None:
    # Users' text is no markup, and a pipe gets whole lines.
    width = None if sys.stdout.isatty() else 10_000
    Console(markup=False, highlight=False, emoji=False, width=width).print(lines)


def _show_all(items: Iterable[object]) -> None:
    for item in items:
        _show(item)


def _show_json(content: object) -> None:
    print(msgspec.json.encode(content).decode())


def _show_version(asked: bool) -> None:
    if asked:
        _show(__version__)
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Scaling studies of any program. `snakemake` runs them; these commands look after them."""


def _prepare(
    files: list[Path] | None,
    overrides: list[str] | None,
    profile: str | None,
    changes: dict[str, Any] | None = None,
    *,
    with_next_round: bool = False,
) -> "Prepared":
    from scalestudy.execution.planning import prepare

    settings = _settings(overrides, profile) | (changes or {})
    is_slurm = profile is not None
    return prepare(files or [], settings, through_slurm=is_slurm, may_begin_a_round=with_next_round)


def _settings(overrides: list[str] | None, profile: str | None) -> dict[str, Any]:
    if profile not in (None, "slurm"):
        raise InputError(f'--profile: "{profile}" is not known; the one profile is slurm')
    if wrong := [entry for entry in overrides or [] if "=" not in entry]:
        raise InputError(f'--config: "{wrong[0]}" should be KEY=VALUE, such as smoke=true')
    return dict(entry.split("=", 1) for entry in overrides or [])


def _studies(prepared: "Prepared", names: list[str] | None = None) -> list[Outline]:
    known = prepared.survey.plan.studies
    for name in names or []:
        if name not in known:
            raise InputError(f'"{name}" is not a study; {suggest(name, known)}')
    return [known[name] for name in names or known]


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write a study folder: Snakefile, config, envs and the Slurm profile."""
    write_study_folder(folder)
    _show(
        f"Wrote {folder}. In it, edit config/config.yaml, then run `snakemake --cores all` "
        "or `snakemake --profile slurm`."
    )


@app.command()
def plan(configfile: ConfigFiles = None, config: Overrides = None, profile: Profile = None) -> None:
    """Check the config, and show what would run and the most that it can cost."""
    from scalestudy.cli import listings

    prepared = _prepare(configfile, config, profile, with_next_round=True)
    _show_all([*listings.plan_listing(prepared.survey), *prepared.warnings])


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

    settings, is_slurm = _settings(config, profile), profile is not None
    checks = examine(configfile or [], settings, through_slurm=is_slurm, wait_s=wait, say=_show)
    verdicts: Counter[str] = Counter()
    _show_all(doctor_listing.lines(checks, verdicts))
    if verdicts["failed"]:
        raise typer.Exit(1)


@app.command()
def status(
    configfile: ConfigFiles = None, config: Overrides = None, profile: Profile = None
) -> None:
    """Show where each run stands."""
    from scalestudy.cli import listings
    from scalestudy.execution import problems

    survey = _prepare(configfile, config, profile).survey
    _show(f"System: {survey.site.system.name}")
    _show_all(listings.status_listing(survey))
    if problem := problems.problem(survey, list(survey.states), while_running=True):
        _show(f"\n{problem}")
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

    prepared = _prepare(configfile, config, profile)
    survey = prepared.survey
    lock.take()
    named = _studies(prepared, studies)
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
        _show(store.set_aside(run_id))
    runs = "1 run" if len(chosen) == 1 else f"{len(chosen)} runs"
    _show(f"Set {runs} aside." + (" Run snakemake to measure them." if chosen else ""))
    if beyond:
        _show(f"The budget has no room to repeat {len(beyond)} more; raise it, and retry again.")


@app.command()
def report(configfile: ConfigFiles = None, config: Overrides = None) -> None:
    """Make the tables, figures and report from the runs that have ended. It measures nothing."""
    from scalestudy.execution import problems, summary

    survey = _prepare(configfile, config, None).survey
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
    _show_all([*lines, *removed, summary.REPORT_LINE])
    if problem := problems.problem(survey, list(survey.states), while_running=True):
        _show(problem)
        raise typer.Exit(1)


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

    prepared = _prepare(configfile, config, None)
    answers = {}
    for study in _studies(prepared, studies):
        with derivations.with_current_tables(study, LAST_TABLES) as current:
            answers[study.name] = answer(current)
    if as_json:
        _show_json(
            [
                {"study": n, "status": own.status, "text": own.sentences}
                for n, own in answers.items()
            ]
        )
    else:
        _show("\n\n".join("\n  ".join([name, *own.lines]) for name, own in answers.items()))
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

    (study,) = _studies(_prepare(configfile, config, None), [name])
    asked = forecast_listing.question(study, values or [])
    settings: dict[str, float | None] = {} if efficiency is None else {"efficiency": efficiency}
    if (work, runs) != (None, None):  # either replaces both of the config's
        settings |= {"work": work, "runs": runs}

    def planned(entries: forecast_listing.Predict) -> Outline:
        changes = {"studies": {name: {"predict": entries, "forecast": settings}}}
        return _studies(_prepare(configfile, config, None, changes), [name])[0]

    found = forecast_listing.answer(study, asked, planned)
    if not any(row.value for row in found.points):
        reasons = dict.fromkeys(row.notes or "" for row in found.points)
        raise InputError(f"{name}: {'; '.join(reasons) or 'no forecast: nothing is measured'}")
    if as_json:
        _show_json(forecast_listing.as_json(found))
    else:
        _show_all(forecast_listing.as_text(found))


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
    prepared = _prepare(configfile, config, None)
    (study,) = _studies(prepared, [name])
    found = comparison_listing.listing(study, old, new, threshold, figure)
    found = comparison_listing.noting(found, prepared.about_revisions)
    if as_json:
        _show_json(comparison_listing.as_json(found))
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

    prepared = _prepare(configfile, config, profile)
    found = suggestions.of_studies(
        _studies(prepared, studies), prepared.survey, named=bool(studies)
    )
    if as_json:
        _show_json(suggestions.as_json(found))
        remarks = [*prepared.warnings, *suggestions.remarks(found)]
        print(*remarks, sep="\n", end="\n" * bool(remarks), file=sys.stderr)
    else:
        _show_all([*suggestions.as_text(found), *prepared.warnings])


@app.command()
def recommend(
    studies: Studies = None, configfile: ConfigFiles = None, config: Overrides = None
) -> None:
    """Show the memory, time and cores to request, as config lines and as #SBATCH lines."""
    from scalestudy.cli import usage_listing
    from scalestudy.topics.usage import attempts, requests  # SciPy takes a second

    for study in _studies(_prepare(configfile, config, None), studies):
        if study.runs or studies:
            made = [row for run in study.runs for row in attempts.attempts_of(study, run)]
            rows = list(requests.request_rows(study, made))
            ran_out = bool(requests.limits_reached(requests.standing(made)))
            _show_all(usage_listing.request_listing(study, rows, some_ran_out=ran_out))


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
        return _show_json(gpus) if as_json else _show_all(usage_listing.gpu_listing(gpus))
    jobs = usage_listing.jobs_in(sacct) if sacct else usage_listing.jobs_by_id(job_ids or [])
    return _show_json(jobs) if as_json else _show_all(usage_listing.job_listing(jobs))


@app.command()
def timeline(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="From runs.csv.")],
    configfile: ConfigFiles = None,
    config: Overrides = None,
) -> None:
    """Draw one run's CPU, memory and GPU over time."""
    from scalestudy.cli.timelines import draw_run  # matplotlib takes seconds

    _show(f"Wrote {draw_run(_studies(_prepare(configfile, config, None)), run_id)}")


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
        _show_json(profile_listing.as_json(profile))
    else:
        print(*profile_listing.as_text(profile), sep="\n")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
