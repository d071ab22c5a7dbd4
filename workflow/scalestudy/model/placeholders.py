"""`{name}` in commands and settings."""

import re
import shlex
from collections.abc import Collection

from scalestudy.model.errors import closest
from scalestudy.model.values import Parameters, as_text

PROFILE_DIR = "profile_dir"
PORT = "port"
STUDY_DIR, RUN_DIR, BUILD_DIR = FOLDERS = ("study_dir", "run_dir", "build_dir")
CHECKOUT = "checkout"  # a folder too, in a study with a repository
SHAPE_NAMES = ("replicas", "threads", "gpus", "nodes")

_MOST_COMPARED = 200
_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_]\w*)\}")
_ALMOST_A_PLACEHOLDER = re.compile(r"(?<!\$)\{ *([A-Za-z_][\w-]*) *\}")
# What changes the shell's quoting: escapes, quotes, parentheses, comments and here-documents.
_SHELL_SYNTAX = re.compile(r"""\\|['"`]|\$\(|[()]|(?<!\S)#|<<<|<<""")


def names_in(template: str) -> set[str]:
    return set(_PLACEHOLDER.findall(template))


def check(template: str, declared: Collection[str], folders: Collection[str] = ()) -> None:
    """Refuse what was probably meant as a placeholder, since it would pass through unreplaced.

    What is only near one of the `folders` passes: released configs may have such text.
    """
    for match in _ALMOST_A_PLACEHOLDER.finditer(template):
        name = match[1]
        if name in (*declared, *folders) and _PLACEHOLDER.fullmatch(match[0]):
            continue
        if name == PROFILE_DIR:
            raise ValueError(
                f"{match[0]} needs profile: true, and is for command, wrapper, setup and env"
            )
        if meant := closest(name, declared, cutoff=0.75):
            raise ValueError(f"{match[0]} is not a parameter; did you mean {{{meant}}}?")
        if meant := closest(name, SHAPE_NAMES, cutoff=0.85):
            raise ValueError(f"{match[0]} is not a parameter; declare {meant} under parameters")


def near_misses(text: str, declared: Collection[str]) -> list[str]:
    """Of a text in which other braces are at home, so that none is an error."""
    written = dict.fromkeys(match[0] for match in _ALMOST_A_PLACEHOLDER.finditer(text))
    undeclared = [
        f"{{{name}}} stays as it is; declare {name} under parameters"
        for name in SHAPE_NAMES
        if name not in declared and name in names_in(text)
    ]
    return undeclared + [
        f"{word} stays as it is; did you mean {{{meant}}}?"
        for word in list(written)[:_MOST_COMPARED]
        if word[1:-1] not in declared and (meant := closest(word.strip("{ }"), declared, 0.8))
    ]


def fill_bytes(template: bytes, parameters: Parameters) -> bytes:
    """Its encoding and its line ends stay. What is no text stays whole."""
    if b"\0" in template:
        return template
    text = fill(template.decode(errors="surrogateescape"), parameters)
    return text.encode(errors="surrogateescape")


def fill(template: str, parameters: Parameters) -> str:
    def text(match: re.Match[str]) -> str:
        return as_text(parameters[match[1]]) if match[1] in parameters else match[0]

    return _PLACEHOLDER.sub(text, template)


def fill_for_shell(template: str, parameters: Parameters) -> str:
    """Each value stays literal text, whether or not its placeholder stands inside quotes."""

    def quoted(match: re.Match[str]) -> str:
        if match[1] not in parameters:
            return match[0]
        text = as_text(parameters[match[1]])
        if shlex.quote(text) == text:
            return text
        quote = _open_quote(template[: match.start()])
        if quote is None:
            raise ValueError(
                f'"{text}" cannot be quoted safely where {match[0]} stands (in a comment, a '
                "here-document or backticks); pass it through env"
            )
        return f"{quote}{shlex.quote(text)}{quote}"

    return _PLACEHOLDER.sub(quoted, template)


def _open_quote(script: str) -> str | None:
    """The quote that is open at the end of `script`: "" for none, None if we cannot tell."""
    nesting, position = [""], 0
    while match := _SHELL_SYNTAX.search(script, position):
        token, inside, position = match[0], nesting[-1], match.end()
        if token == inside or (token == ")" and inside == "("):
            nesting.pop()
        elif inside == "'":
            continue
        elif token == "\\":
            position += 1
        elif token in ("$(", "`"):
            nesting.append(token[-1])
        elif inside == '"':
            continue
        elif token in ("'", '"', "("):
            nesting.append(token)
        elif token == "#":
            position = script.find("\n", position)
            if position < 0:
                return None
        elif token == "<<":
            return None
    if "`" in nesting or position > len(script):
        return None
    return nesting[-1].replace("(", "")
