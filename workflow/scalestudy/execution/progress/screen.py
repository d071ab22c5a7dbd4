"""Standard error: lines that stay, and on a terminal some below them that are drawn anew."""

import os
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.live import Live

# A program's output could move the cursor, or change the terminal's settings.
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def has_the_terminal() -> bool:
    """Not in the background, where redrawing would write over the user's prompt."""
    try:
        is_in_front = os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:
        return False
    return is_in_front and os.environ.get("TERM", "dumb") not in ("dumb", "unknown")


def width() -> int:
    return os.get_terminal_size(sys.stderr.fileno()).columns or 80


def folded(line: str, columns: int) -> str:
    """Between words, and under the text's start, so that labels such as "Result" stand out."""
    start = re.match(r" +\w+(?: \w+)? {2,}| *", line)
    assert start
    indent = " " * len(start[0])
    if len(line) <= columns or "\n" in line or len(indent) > columns // 2:
        return line
    whole_words: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(line, columns, subsequent_indent=indent, **whole_words)


class Screen:
    def __init__(self) -> None:
        self._live: Live | None = None

    def say(self, lines: Iterable[str]) -> None:
        if not (text := _CONTROL.sub("", "\n".join(lines))):
            return
        with suppress(OSError):  # nobody reads on, which is no reason to end a study
            if self._live and has_the_terminal():
                self._live.console.print(text, soft_wrap=True)
            else:
                print(text, file=sys.stderr, flush=True)

    def draw(self, lines: Sequence[str]) -> None:
        from rich.console import Console  # a dry run and a log need none of it
        from rich.live import Live
        from rich.text import Text

        if self._live is None:
            console = Console(stderr=True, markup=False, highlight=False, emoji=False)
            self._live = Live(
                console=console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            console.show_cursor()  # after Ctrl-Z or a kill, nobody would bring it back
        text = Text(_CONTROL.sub("", "\n".join(lines)), no_wrap=True, overflow="crop")
        self._live.update(text, refresh=True)

    def clear(self) -> None:
        if self._live and has_the_terminal():
            with suppress(OSError):
                self._live.stop()
        self._live = None
