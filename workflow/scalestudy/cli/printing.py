"""Print to the terminal or a pipe."""

import sys
from collections.abc import Iterable

import msgspec
from rich.console import Console


def show(lines: object) -> None:
    # Users' text is no markup, and a pipe gets whole lines.
    width = None if sys.stdout.isatty() else 10_000
    Console(markup=False, highlight=False, emoji=False, width=width).print(lines)


def show_all(items: Iterable[object]) -> None:
    for item in items:
        show(item)


def show_json(content: object) -> None:
    print(msgspec.json.encode(content).decode())
