"""A model as text, which is the one form in which it is stored: 0.5 + 2 * p^(3/4) * log2(p)."""

import ast
import operator
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from simpleeval import SimpleEval

# By parameter: its exponent, and that of its logarithm.
Factors = Mapping[str, tuple[Fraction, int]]
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.USub: operator.neg,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: np.float_power,
}


def suffix(factors: Factors) -> str:
    """What follows a term's coefficient."""
    parts = []
    for name, (power, log_power) in factors.items():
        if power:
            parts.append(f" {'*' if power > 0 else '/'} {name}{_raised(abs(power))}")
        if log_power:
            parts.append(f" * log2({name}){_raised(Fraction(log_power))}")
    return "".join(parts)


def _raised(power: Fraction) -> str:
    return "" if power == 1 else f"^{power}" if power.denominator == 1 else f"^({power})"


def write(terms: Iterable[tuple[float, str]]) -> str:
    """From coefficients and suffixes."""
    # A leading minus would look like a formula to a spreadsheet.
    ordered = sorted(terms, key=lambda term: term[0] < 0)
    text = " + ".join(f"{number:.10g}{rest}" for number, rest in ordered if number)
    return text.replace("+ -", "- ") or "0"


def rounded(formula: str) -> str:
    return re.sub(r"\b\d+\.\d+(e[+-]\d+)?", lambda number: f"{float(number[0]):.3g}", formula)


def evaluate(formula: str, point: Mapping[str, Any]) -> Any:
    """At numbers, or at arrays of them."""
    # With a prefix, since a parameter may be called lambda.
    names = {f"_{name}": np.asarray(value, dtype=float) for name, value in point.items()}
    python = re.sub(r"(?<![\w.])(?!log2\()(?=[A-Za-z_])", "_", formula).replace("^", "**")
    evaluator = SimpleEval(names=names, functions={"log2": np.log2}, operators=_OPERATORS)
    return evaluator.eval(python) + 0 * sum(names.values())
