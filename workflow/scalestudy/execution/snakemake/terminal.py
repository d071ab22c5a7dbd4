"""How we speak from within Snakemake's process."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import NoReturn

from scalestudy.execution.progress import screen
from scalestudy.model.errors import InputError


def say(lines: list[str]) -> None:
    if sys.stderr.isatty():
        lines = [screen.folded(line, screen.width()) for line in lines]
    if lines:
        with contextlib.suppress(OSError):  # nobody reads on
            print("\n".join(lines), file=sys.stderr, flush=True)


def on_ctrl_c(note: Callable[[], None]) -> None:
    """Snakemake does not tell Ctrl-C from a failed job, so we listen too."""
    if callable(theirs := signal.getsignal(signal.SIGINT)):

        def both(number: int, frame: FrameType | None) -> None:
            note()
            theirs(number, frame)

        signal.signal(signal.SIGINT, both)


def fail(message: str) -> NoReturn:
    # Snakemake would bury a WorkflowError's message under our stack.
    raise SystemExit(message)


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        fail(str(error))
