"""What each step and the report are made from, and the making of them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from scalestudy import store
from scalestudy.execution import freshness, steps
from scalestudy.execution.freshness import Derivation
from scalestudy.model import digests, layout
from scalestudy.model.outline import Outline
from scalestudy.model.steps import Step
from scalestudy.readers.profiles import pattern
from scalestudy.store.staleness import programs_of

REPORT = "write_report"


def name_of(step: Step, study: Outline) -> str:
    return f"{step.name}/{study.name}"


def of_study(study: Outline) -> dict[str, Derivation]:
    """By step."""
    settings = _digest([study])
    return {step.name: _of_step(step, study, settings) for step in steps.steps_of(study)}


def _of_step(step: Step, study: Outline, settings: str) -> Derivation:
    inputs = steps.inputs_of(step, study)
    return Derivation(
        name_of(step, study),
        settings,
        lambda: [owner.file(file) for owner, file in inputs] or measurements_of(study),
        [
            name_of(maker, owner)
            for owner, file in inputs
            for maker in steps.steps_of(owner)
            if file in maker.outputs
        ],
        [study.file(file) for file in step.outputs],
    )


def of_report(studies: Sequence[Outline]) -> Derivation:
    upstream = [name_of(step, study) for study in studies for step in steps.steps_of(study)]
    return Derivation(
        REPORT, _digest(studies), lambda: steps.outputs_of(studies), upstream, [layout.REPORT]
    )


def of_all(studies: Sequence[Outline]) -> list[Derivation]:
    """Step by step, since a figure may need another study's tables."""
    by_study = list(map(of_study, studies))
    in_order = [found[name] for name in steps.STEPS for found in by_study if name in found]
    return [*in_order, of_report(studies)]


def measurements_of(study: Outline) -> Iterator[Path]:
    """The files that can change. The rest of a run's folder is written before its record."""
    if study.table:
        yield Path(study.table)
    if study.profiles:
        yield from pattern.find(study).files
    for run in study.runs:
        folder = store.RunFolder(run.run_id)
        for attempt in (*store.earlier_attempts(run.run_id), folder):
            yield from (attempt.claim, attempt.record, attempt.accounting)
        if run.is_profiled and folder.record.exists():
            yield folder.profiles
    yield from dict.fromkeys(programs_of(study))


def _digest(studies: Sequence[Outline]) -> str:
    return digests.of_data(msgspec.to_builtins(studies))


def make(step: Step, study: Outline) -> None:
    derivation = _of_step(step, study, _digest([study]))
    with derivation.stamped():
        freshness.remove(study.file(file) for file in step.outputs if file.endswith("/"))
        steps.function_of(step)(study)


def make_report(studies: Sequence[Outline]) -> None:
    from scalestudy.render.page import write_page  # only this job needs Jinja

    with of_report(studies).stamped():
        write_page(studies, steps.sections())


def make_all(studies: Sequence[Outline]) -> None:
    """Without Snakemake."""
    for step in steps.STEPS.values():
        for study in filter(step.applies, studies):
            make(step, study)
    make_report(studies)
    freshness.remove(leftovers(studies))


def leftovers(studies: Iterable[Outline]) -> list[Path]:
    """Where an earlier config of a study may have put files that this one does not make."""
    return [study.file(name) for study in studies for name in steps.OUTPUTS if not study.has(name)]
