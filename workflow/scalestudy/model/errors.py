"""The error for bad input, and help with wording it."""

from collections.abc import Iterable


class InputError(Exception):
    """Something that the user can mend. The message names the place, the fault and the fix."""


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib  # slow to import, and needed only on the way to an error

    by_lower_case = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    names = list(known)
    if match := closest(word, names):
        return f'did you mean "{match}"?'
    return f"choose from {', '.join(names)}" if names else "there is none to choose from"
