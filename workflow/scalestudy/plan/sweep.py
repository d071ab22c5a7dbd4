"""From a study's parameters to its points."""

import itertools
import math
from collections.abc import Iterator, Sequence

from scalestudy.config.models import Study
from scalestudy.model.arithmetic import evaluate
from scalestudy.model.errors import InputError
from scalestudy.model.placeholders import SHAPE_NAMES
from scalestudy.model.values import Parameters, Value, as_text, label


def run_count(study: Study) -> int:
    """A point to forecast counts as one, and so does a candidate of a budget."""
    series = math.prod(len(own) for name, own in study.parameters.items() if name != study.scale)
    sizes = len(study.parameters.get(study.scale, [1]))
    each = 1 if study.budget else study.repetitions + study.profile
    return series * (sizes * each + len(study.predict))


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
            point[name] = evaluate(formula, point)
        except ValueError as error:
            raise InputError(f"{where}.derived.{name}: {error}") from None
    _check_shape(where, study, point)
    return point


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
