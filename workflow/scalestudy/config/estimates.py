"""Rules for `budget`, the entries of `predict`, and the candidates of imported measurements."""

import math
from collections.abc import Iterator

from scalestudy.config.models import Study
from scalestudy.config.names import parameter_names, series_names
from scalestudy.model.errors import suggest
from scalestudy.model.placeholders import SHAPE_NAMES
from scalestudy.model.values import Scalar, as_text, is_a_size

MOST_CANDIDATES = 100_000


def estimate_faults(study: Study) -> Iterator[tuple[str, str]]:
    if not study.kind.is_numeric:
        if study.parameters and not _is_run_here(study):
            yield "parameters", "lists points to estimate, and scaling: compare has no model"
        return
    yield from _budget_faults(study)
    yield from () if _is_run_here(study) else _candidate_faults(study)
    for entry in study.predict:
        named: dict[str, Scalar] = entry if isinstance(entry, dict) else {study.scale: entry}
        yield from (("predict", fault) for fault in _entry_faults(study, named))


def _is_run_here(study: Study) -> bool:
    return bool(study.workload or study.command)


def _budget_faults(study: Study) -> Iterator[tuple[str, str]]:
    if study.budget is None:
        return
    if len(study.budget.amounts) != 1:
        yield "budget", "needs exactly one of core_hours, gpu_hours and node_hours"
    if study.load:
        yield "budget", "cannot be used for a server, whose runs all take as long; remove it"


def _candidate_faults(study: Study) -> Iterator[tuple[str, str]]:
    known = parameter_names(study)
    for name, values in study.parameters.items():
        if alike := [own for own in known if own != name and own.lower() == name.lower()]:
            yield f"parameters.{name}", f'is also written "{alike[0]}"; use one spelling'
        elif name not in known:
            yield f"parameters.{name}", f"is not in the path; {suggest(name, known)}"
        if wrong := [v for v in values if name == study.scale and not is_a_size(v)]:
            yield f"parameters.{name}", f'needs numbers above zero, not "{as_text(wrong[0])}"'
    if (count := math.prod(map(len, study.parameters.values()))) > MOST_CANDIDATES:
        yield "parameters", f"lists {count:,} points, and the limit is {MOST_CANDIDATES:,}"


def _entry_faults(study: Study, entry: dict[str, Scalar]) -> Iterator[str]:
    swept = [*series_names(study), study.scale]
    if not entry:
        yield f"has an empty entry; write one like {{{study.scale}: 64}}"
    for name, value in entry.items():
        listed = study.parameters.get(name, [])
        is_listed = as_text(value) in map(as_text, listed)
        if name in study.derived:
            yield f'"{name}" is derived; name the parameters that it comes from'
        elif name not in swept and not listed:
            yield f'"{name}" is not a parameter; {suggest(name, swept)}'
        elif name not in swept and not is_listed:
            yield f'"{name}" has one value only, so nothing tells what another does; sweep it'
        elif name == study.scale or (listed and all(map(is_a_size, listed))):
            if not is_a_size(value):
                yield f'{name} should be a number above zero, not "{as_text(value)}"'
            elif name in SHAPE_NAMES and not float(value).is_integer():
                yield f"needs whole numbers of {name}"
        elif listed and not is_listed:
            yield (
                f'{name} is never "{as_text(value)}", and only a parameter whose values are all '
                "numbers above zero can take a new one"
            )
