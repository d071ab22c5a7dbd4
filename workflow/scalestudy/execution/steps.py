"""The topics' steps: their order, and the files that each reads and writes for a study."""

import pkgutil
from collections.abc import Callable, Iterable
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from scalestudy.model.outline import Outline
from scalestudy.model.steps import Step, Topic
from scalestudy.topics import TOPICS

DECLARED: dict[str, Topic] = {
    name: import_module(f"scalestudy.topics.{name}").TOPIC for name in TOPICS
}


def _in_order(steps: list[Step]) -> dict[str, Step]:
    """Each comes after those that make its inputs."""
    by_name, order = {step.name: step for step in steps}, TopologicalSorter[str]()
    for step in steps:
        order.add(step.name)
        for file in step.inputs:
            if not (makers := [other.name for other in steps if file in other.outputs]):
                raise LookupError(f"the step {step.name} reads {file}, which no step makes")
            order.add(step.name, *makers)
    return {name: by_name[name] for name in order.static_order()}


STEPS = _in_order([step for topic in DECLARED.values() for step in topic.steps])
OUTPUTS = {file for step in STEPS.values() for file in step.outputs}  # of any study


def steps_of(study: Outline) -> list[Step]:
    return [step for step in STEPS.values() if step.applies(study)]


def with_outputs(study: Outline) -> Outline:
    outputs = [file for step in steps_of(study) for file in step.outputs]
    return replace(study, outputs=outputs, overlays=list(map(with_outputs, study.overlays)))


def outputs_of(studies: Iterable[Outline]) -> list[Path]:
    return [study.file(name) for study in studies for name in study.outputs]


def inputs_of(step: Step, study: Outline) -> list[tuple[Outline, str]]:
    """Each file, and the study that has it."""
    owners = [study, *study.overlays] if step.reads_overlays else [study]
    return [(owner, file) for owner in owners for file in step.inputs if owner.has(file)]


def function_of(step: Step) -> Callable[[Outline], None]:
    topic = next(name for name, topic in DECLARED.items() if step in topic.steps)
    return _resolved(topic, step.function)


def sections() -> list[Callable[..., str]]:
    return [_resolved(name, topic.section) for name, topic in DECLARED.items() if topic.section]


def summaries() -> list[Callable[[Outline], Iterable[str]]]:
    return [_resolved(name, topic.summary) for name, topic in DECLARED.items() if topic.summary]


def _resolved(topic: str, function: str) -> Callable[..., Any]:
    found: Callable[..., Any] = pkgutil.resolve_name(f"scalestudy.topics.{topic}.{function}")
    return found
