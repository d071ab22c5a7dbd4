"""The names under `revision`, and what is wrong with them and with `repository`."""

import re
from collections.abc import Iterator
from typing import Any

from scalestudy.config.models import Study
from scalestudy.config.names import names_in_formula, parameter_names
from scalestudy.model.errors import closest
from scalestudy.model.outline import REVISION
from scalestudy.model.placeholders import CHECKOUT, names_in
from scalestudy.model.values import as_text

_URL = re.compile(r"[A-Za-z][\w+.-]*://|[\w.-]+@[\w.-]+:")
_KEY = f"parameters.{REVISION}"


def revision_names(study: Study) -> list[str]:
    return list(map(as_text, study.parameters.get(REVISION, []))) if study.repository else []


def with_names_as_written(study: dict[str, Any], texts: dict[str, Any]) -> dict[str, Any]:
    """To YAML the tag 1.10 is 1.1 and the commit 12e4 is 120000. `texts` has no numbers."""
    parameters = texts.get("parameters")
    if not (isinstance(parameters, dict) and REVISION in parameters):
        return study
    given = parameters[REVISION]
    names = given if isinstance(given, list) else [given]

    def name_or(value: Any, text: Any) -> Any:
        return text if text in names else value

    def entry(own: Any, text: Any) -> Any:
        return own | {REVISION: text[REVISION]} if _has(own, REVISION, object) else own

    study = study | {"parameters": study["parameters"] | {REVISION: given}}
    for key in ("exclude", "predict"):
        if _has(study, key, list):
            study[key] = list(map(entry, study[key], texts[key]))
        elif key in study:
            study[key] = entry(study[key], texts[key])
    plot: Any = study.get("plot")
    if _has(plot, "order", list):
        order = list(map(name_or, plot["order"], texts["plot"]["order"]))
        study["plot"] = study["plot"] | {"order": order}
    if _has(plot, "labels", dict):
        keys = map(name_or, plot["labels"], texts["plot"]["labels"])
        labels = dict(zip(keys, plot["labels"].values(), strict=False))
        study["plot"] = study["plot"] | {"labels": labels}
    return study


def _has(block: Any, key: str, kind: type) -> bool:
    return isinstance(block, dict) and key in block and isinstance(block[key], kind)


def revision_faults(study: Study, templates: dict[str, str]) -> Iterator[tuple[str, str]]:
    if not study.repository:
        return
    if study.workload:
        yield "repository", f"is for a command; {study.workload} is not made from it"
        return
    if _URL.match(study.repository):
        yield "repository", "should be a folder, not a URL; clone it, and name the clone"
    if REVISION not in study.parameters:
        near = closest(REVISION, study.parameters, cutoff=0.75)
        advice = f'rename "{near}" to it' if near else f"add {REVISION}: [v1.0, main], say"
        yield "repository", f"needs the parameter {REVISION}, which lists what to measure; {advice}"
        return
    yield from ((_KEY, fault) for name in study.parameters[REVISION] if (fault := _fault(name)))
    for name, formula in study.derived.items():
        if REVISION in names_in_formula(formula):
            yield f"derived.{name}", f"cannot depend on {REVISION}, since a commit has many names"
    if CHECKOUT in parameter_names(study):
        yield f"parameters.{CHECKOUT}", "is set by repository; choose another name"
    read_early = {"sources": " ".join(study.sources)}
    read_early |= {key: text for key, text in templates.items() if key.startswith("load.")}
    for key in (key for key, text in read_early.items() if CHECKOUT in names_in(text)):
        why = "the commit stands for its files" if key == "sources" else "it is made only later"
        yield key, f"cannot name {{{CHECKOUT}}}: {why}"
    used = {name for text in templates.values() for name in names_in(text)}
    if not (used & {CHECKOUT, REVISION} or study.inputs):  # whose text may name them
        yield (
            "repository",
            f"{{{CHECKOUT}}} is never used, so every revision would run the same program; "
            f"name the program's files as {{{CHECKOUT}}}/... in build or command",
        )


def _fault(name: object) -> str | None:
    if not isinstance(name, str):
        return f"{name} is not a name; put each name in quotes"
    if name.startswith("-"):
        return f'"{name}" starts with -, as no branch, tag or commit does'
    if not name.strip() or not name.isprintable():
        return f"{name!r} is not a name of a branch, tag or commit"
    if ".." in name:
        return f'"{name}" is a range; list its commits, which `git rev-list --reverse` prints'
    return None
