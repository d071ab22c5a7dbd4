"""Print to the terminal or a pipe."""

import sys
from collections.abc import Iterable

import msgspec
from rich.console import Console

from scalestudy.execution.progress.screen import folded


def show(lines: object) -> None:
    # Users' text is no markup, and a pipe gets whole lines.
    width = None if sys.stdout.isatty() else 10_000
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    if isinstance(lines, str) and width is None:
        console.print(
            "\n".join(folded(line, console.width) for line in lines.split("\n")), soft_wrap=True
        )
    else:
        console.print(lines)


def show_all(items: Iterable[object]) -> None:
    for item in items:
        show(item)


def show_json(content: object) -> None:
    print(msgspec.json.encode(content).decode())
