"""The options that the commands share, and the studies that they select."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scalestudy.model.errors import InputError, suggest
from scalestudy.model.outline import Outline

if TYPE_CHECKING:
    from scalestudy.execution.planning import Prepared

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


def prepared_from(
    files: list[Path] | None,
    overrides: list[str] | None,
    profile: str | None,
    changes: dict[str, Any] | None = None,
    *,
    with_next_round: bool = False,
) -> "Prepared":
    from scalestudy.execution.planning import prepare

    settings = settings_from(overrides, profile) | (changes or {})
    is_slurm = profile is not None
    return prepare(files or [], settings, through_slurm=is_slurm, may_begin_a_round=with_next_round)


def settings_from(overrides: list[str] | None, profile: str | None) -> dict[str, Any]:
    if profile not in (None, "slurm"):
        raise InputError(f'--profile: "{profile}" is not known; the one profile is slurm')
    if wrong := [entry for entry in overrides or [] if "=" not in entry]:
        raise InputError(f'--config: "{wrong[0]}" should be KEY=VALUE, such as smoke=true')
    return dict(entry.split("=", 1) for entry in overrides or [])


def named_studies(prepared: "Prepared", names: list[str] | None = None) -> list[Outline]:
    known = prepared.survey.plan.studies
    for name in names or []:
        if name not in known:
            raise InputError(f'"{name}" is not a study; {suggest(name, known)}')
    return [known[name] for name in names or known]
