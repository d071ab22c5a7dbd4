"""A region's path: its names from the root down, joined by /, with \\/ and \\\\ inside a name."""

import re
from collections.abc import Iterable

_NAME = re.compile(r"(?:^|/)((?:\\.|[^\\/])*)", re.S)


def escape(name: str) -> str:
    return name.replace("\\", "\\\\").replace("/", "\\/")


def join(names: Iterable[str]) -> str:
    return "/".join(map(escape, names))


def split(path: str) -> list[str]:
    if "\\" not in path:
        return path.split("/")
    return [re.sub(r"\\(.)", r"\1", name, flags=re.S) for name in _NAME.findall(path)]
