"""From a study's parameters to its points."""

import ast
import itertools
import math
from collections.abc import Iterator, Sequence

from simpleeval import InvalidExpression, NameNotDefined, SimpleEval

from scalestudy.config.models import Study
from scalestudy.model.errors import InputError, suggest
from scalestudy.model.placeholders import SHAPE_NAMES
from scalestudy.model.values import Parameters, Value, as_text, label

_FUNCTIONS = {
    "min": min,
    "max": max,
    "round": round,
    "int": int,
    "ceil": math.ceil,
    "floor": math.floor,
    "sqrt": math.sqrt,
    "log2": math.log2,
}


def run_count(study: Study) -> int:
    """A point to forecast counts as one."""
    series = math.prod(len(own) for name, own in study.parameters.items() if name != study.scale)
    sizes = len(study.parameters.get(study.scale, [1]))
    return series * (sizes * (study.repetitions + study.profile) + len(study.predict))


def points(where: str, study: Study) -> list[Parameters]:
    """Series by series, each from its baseline on."""
    scaled = study.parameters[study.scale]
    in_order = sorted(scaled) if study.kind.is_numeric else scaled
    return [completed(where, study, chosen) for chosen in combinations(study, in_order)]


def combinations(study: Study, scaled: Sequence[Value]) -> Iterator[Parameters]:
    sweeps = {name: values for name, values in study.parameters.items() if name != study.scale}
    for *values, size in itertools.product(*sweeps.values(), scaled):
        chosen = dict(zip(sweeps, values, strict=True)) | {study.scale: size}
        yield {name: chosen[name] for name in study.parameters}


def completed(where: str, study: Study, chosen: Parameters) -> Parameters:
    """With the derived parameters."""
    point = dict(chosen)
    for name, formula in study.derived.items():
        try:
            point[name] = _evaluate(formula, point)
        except ValueError as error:
            raise InputError(f"{where}.derived.{name}: {error}") from None
    _check_shape(where, study, point)
    return point


def _evaluate(formula: str, point: Parameters) -> Value:
    evaluator = SimpleEval(names=point, functions=_FUNCTIONS)
    del evaluator.operators[ast.BitXor]  # 2^n would silently be an exclusive or
    try:
        result = evaluator.eval(formula)
    except NameNotDefined as error:
        raise ValueError(
            f'"{error.name}" is not a parameter, or is derived further down; '
            f"{suggest(error.name, point)}"
        ) from None
    except (ArithmeticError, ValueError) as error:
        raise ValueError(f'"{formula}" has no value at {label(point)}: {error}') from None
    except (InvalidExpression, SyntaxError, TypeError):
        result = None
    if not isinstance(result, int | float) or not abs(result) < 2**63:
        raise ValueError(
            f'"{formula}" does not give a number at {label(point)}; write names without braces, '
            f"+ - * / // % ** and {', '.join(_FUNCTIONS)}"
        )
    if isinstance(result, float) and not result.is_integer():
        result = float(f"{result:.15g}")  # 0.4 + 0.8 is 1.2
    return int(result) if result == int(result) else result


def _check_shape(where: str, study: Study, point: Parameters) -> None:
    for name in SHAPE_NAMES:
        value, least = point.get(name, 1), 0 if name == "gpus" else 1
        if type(value) is not int or value < least:
            key, at = (
                ("derived", f" at {label(point)}") if name in study.derived else ("parameters", "")
            )
            raise InputError(
                f"{where}.{key}.{name}: must be a whole number, {least} or more, "
                f'not "{as_text(value)}"{at}'
            )
