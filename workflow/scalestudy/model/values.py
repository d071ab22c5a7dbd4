"""The values of parameters, and their one spelling as text."""

import json
import re
from collections.abc import Mapping

Scalar = bool | int | float | str
Value = Scalar | list[Scalar]
Parameters = dict[str, Value]


def as_text(value: Value) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_texts(point: Mapping[str, Value]) -> dict[str, str]:
    return {name: as_text(value) for name, value in point.items()}


def normal(text: str) -> str:
    """One spelling of a whole number: 8 for 008 and 8.0. A version such as 3.10 stays."""
    return f"{float(text):.15g}" if re.fullmatch(r"\d{1,15}(\.0*)?(e\+?\d)?", text) else text


def is_a_number(text: str) -> bool:
    return bool(re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text))


def is_a_size(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= 1e15


def label(point: Mapping[str, Value]) -> str:
    return " ".join(f"{name}={as_text(value)}" for name, value in point.items())


def number_in(text: str) -> float | None:
    """If it is one and nothing else. Fortran may write 1.5D+03, or 0.15-100."""
    text = re.sub(r"^([+-]?\d?\.\d+)([+-][1-3]\d\d)$", r"\1e\2", text)
    try:
        return float(re.sub(r"(?<=[\d.])[dD](?=[+-]?\d)", "e", text))
    except ValueError:
        return None
