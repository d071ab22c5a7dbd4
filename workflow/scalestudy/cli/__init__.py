"""The `scalestudy` command. Exit status: 0 done, 1 some run failed, 2 bad input.

What loads the config's models is imported late, since that takes a fifth of a second.
"""

import io
import sys
from typing import Annotated

import typer

from scalestudy import __version__
from scalestudy.cli import questions, running
from scalestudy.cli.printing import show
from scalestudy.model.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.add_typer(running.app)
app.add_typer(questions.app)


def _show_version(asked: bool) -> None:
    if asked:
        show(__version__)
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Scaling studies of any program. `snakemake` runs them; these commands look after them."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
