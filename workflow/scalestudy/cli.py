"""The `scalestudy` command. Exit status: 0 done, 1 some run failed, 2 bad input."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from rich.console import Console

from scalestudy import __version__
from scalestudy.driver import listings, profile_listing, summary
from scalestudy.driver.planning import Prepared, prepare
from scalestudy.driver.scaffold import write_study_folder
from scalestudy.readers.profiles.files import read_as_one
from scalestudy.study import store
from scalestudy.study.errors import InputError, suggest
from scalestudy.study.records import FAILURES, INTERRUPTIONS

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


def _show(lines: object) -> None:
    # Users' text is no markup, and a pipe gets whole lines.
    width = None if sys.stdout.isatty() else 10_000
    Console(markup=False, highlight=False, emoji=False, width=width).print(lines)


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
    files: list[Path] | None, overrides: list[str] | None, profile: str | None
) -> Prepared:
    if profile not in (None, "slurm"):
        raise InputError(f'--profile: "{profile}" is not known; the one profile is slurm')
    if wrong := [entry for entry in overrides or [] if "=" not in entry]:
        raise InputError(f'--config: "{wrong[0]}" should be KEY=VALUE, such as smoke=true')
    settings = dict(entry.split("=", 1) for entry in overrides or [])
    return prepare(files or [], settings, through_slurm=profile is not None)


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
    prepared = _prepare(configfile, config, profile)
    for item in [*listings.plan_listing(prepared.survey), *prepared.warnings]:
        _show(item)


@app.command()
def status(
    configfile: ConfigFiles = None, config: Overrides = None, profile: Profile = None
) -> None:
    """Show where each run stands."""
    survey = _prepare(configfile, config, profile).survey
    _show(f"System: {survey.site.system.name}")
    for item in listings.status_listing(survey):
        _show(item)
    if problem := summary.problem(survey, list(survey.states), while_running=True):
        _show(f"\n{problem}")
        raise typer.Exit(1)


@app.command()
def retry(
    studies: Annotated[list[str] | None, typer.Argument(help="Default: all studies.")] = None,
    stale: Annotated[
        bool, typer.Option("--stale", help="Also the runs whose program or software has changed.")
    ] = False,
    configfile: ConfigFiles = None,
    config: Overrides = None,
    profile: Profile = None,
) -> None:
    """Set failed runs aside, in results/set-aside, so that they run again."""
    survey = _prepare(configfile, config, profile).survey
    for name in studies or []:
        if name not in survey.states:
            raise InputError(f'"{name}" is not a study; {suggest(name, survey.states)}')
    states = [state for name in studies or survey.states for state in survey.states[name]]
    # A slip in an edited metric is no reason to measure again. A run that skipped itself may
    # find other hardware next time.
    chosen = {
        s.run.run_id
        for s in states
        if (s.status in (*FAILURES, *INTERRUPTIONS) and not s.was_measured)
        or (s.status == "skipped" and s.record)
    }
    # Studies can share a run and read different metrics from it.
    chosen -= {s.run.run_id for all_ in survey.states.values() for s in all_ if s.status == "ok"}
    chosen |= {s.run.run_id for s in states if stale and survey.what_changed_since(s)}
    for run_id in sorted(chosen):
        _show(store.set_aside(run_id))
    runs = "1 run" if len(chosen) == 1 else f"{len(chosen)} runs"
    _show(f"Set {runs} aside." + (" Run snakemake to measure them." if chosen else ""))


@app.command("profile")
def show_profile(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="One, or one a rank.")],
    as_json: Annotated[bool, typer.Option("--json", help="All regions, as one object.")] = False,
) -> None:
    """Show the call tree and summary of a profile or trace. It needs no study."""
    profile = read_as_one(files)
    if as_json:
        print(msgspec.json.encode(profile_listing.as_json(profile)).decode())
    else:
        print(*profile_listing.as_text(profile), sep="\n")


def main() -> None:
    try:
        app()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
