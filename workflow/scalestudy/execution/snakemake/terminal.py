"""How we speak from within Snakemake's process."""

import contextlib
import sys
from collections.abc import Iterator
from typing import NoReturn

from scalestudy.model.errors import InputError


def say(lines: list[str]) -> None:
    if lines:
        print("\n".join(lines), file=sys.stderr, flush=True)


def fail(message: str) -> NoReturn:
    # Snakemake would bury a WorkflowError's message under our stack.
    raise SystemExit(message)


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        fail(str(error))
