"""The manual's pages and their examples. docs/development.md says how an example is written."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from helpers import ROOT
from scalestudy import store

PAGES = [ROOT / "README.md", ROOT / "config/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_NUMBER = r"\d+(?:[.,]\d+)*(?:e[-+]?\d+)?"


@dataclass(frozen=True)
class Block:
    language: str
    options: dict[str, str]
    text: str


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language=None):
    found = re.findall(r"^```(\w*)([^\n]*)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [
        Block(written_in, dict(word.partition("=")[::2] for word in options.split()), text)
        for written_in, options, text in found
        if language in (None, written_in)
    ]


def texts(page, language):
    return [block.text for block in blocks(page, language)]


def transcript(block):
    """Each command, and what is shown below it."""
    before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", block.text, flags=re.M)
    assert parts and not before, f"a console block starts with `$ `:\n{block.text}"
    return list(zip(parts[::2], parts[1::2], strict=True))


def is_shown_truly(printed, shown, *, is_measured=False):
    def plain(text):
        return " ".join((re.sub(_NUMBER, "#", text) if is_measured else text).split())

    pattern = ".*?".join(re.escape(plain(part)) for part in shown.split("..."))
    return re.fullmatch(pattern, plain(printed)) is not None


def follow(page, prefix=()):
    """Does what the page says, in the working directory."""
    folder = Path.cwd()
    for block in blocks(page):
        if "file" in block.options:
            store.write_bytes(folder / block.options["file"], block.text.encode())
        if block.language != "console":
            continue
        commands = transcript(block)
        is_measured = bool({"measured", "slurm"} & set(block.options))
        for number, (command, shown) in enumerate(commands, 1):
            if moved := re.fullmatch(r"cd (\S+)", command):
                folder /= moved[1]
                assert folder.is_dir() and not shown
                continue
            done = subprocess.run(
                [*prefix, "bash", "-o", "pipefail", "-c", command],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=900,
            )
            status = int(block.options.get("status", 0)) if number == len(commands) else 0
            said = f"$ {command}\n{done.stdout}"
            assert done.returncode == status, said
            assert is_shown_truly(done.stdout, shown, is_measured=is_measured), (
                f"{said}\nThe manual shows:\n{shown}"
            )
    return folder
