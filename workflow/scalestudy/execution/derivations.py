"""What each step and the report are made from, and the making of them."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from scalestudy import store
from scalestudy.execution import freshness, steps
from scalestudy.execution.freshness import Derivation
from scalestudy.model import digests, layout
from scalestudy.model.outline import Outline
from scalestudy.model.steps import Step
from scalestudy.readers.profiles import pattern
from scalestudy.store import logs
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
        listed=lambda: [] if inputs else _ended_runs(study),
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


def imported_by(study: Outline) -> list[Path]:
    if study.table:
        return [Path(study.table)]
    if study.logs:
        return logs.files_of(study)
    return list(pattern.find(study).files) if study.profiles else []


def measurements_of(study: Outline) -> Iterator[Path]:
    yield from imported_by(study)
    for attempt in _attempts(study):
        yield from (attempt.claim, attempt.record, attempt.accounting)
        if attempt.record.exists():
            yield from (attempt.spec, attempt.profiles)
    yield from dict.fromkeys(programs_of(study))


def _ended_runs(study: Outline) -> Iterator[Path]:
    """A copy of the results may bring their logs and samples later than their records."""
    return (attempt.path for attempt in _attempts(study) if attempt.record.exists())


def _attempts(study: Outline) -> Iterator[store.RunFolder]:
    for run in study.runs:
        yield from store.attempts(run.run_id)


def _digest(studies: Sequence[Outline]) -> str:
    return digests.of_data(msgspec.to_builtins(studies))


def make(step: Step, study: Outline) -> None:
    derivation = _of_step(step, study, _digest([study]))
    with derivation.stamped():
        steps.function_of(step)(study)


def make_report(studies: Sequence[Outline]) -> None:
    from scalestudy.render.page import write_page  # only this job needs Jinja

    with of_report(studies).stamped():
        write_page(studies, steps.sections())


def make_all(studies: Sequence[Outline]) -> None:
    """Without Snakemake. What is current is left alone."""
    make_again(freshness.outdated(of_all(studies)), studies)


def make_again(names: Iterable[str], studies: Sequence[Outline]) -> None:
    """The derivations of those names, in that order."""
    by_name = {name_of(s, study): (s, study) for study in studies for s in steps.steps_of(study)}
    for name in names:
        if name == REPORT:
            make_report(studies)
        else:
            make(*by_name[name])


@contextmanager
def with_current_tables(study: Outline, wanted: Sequence[str]) -> Iterator[Outline]:
    """The study with those files and all before them up to date, and nothing in results/ changed.

    What is outdated is made in a temporary folder, so this is safe beside a running workflow.
    """
    files, needed = set(wanted), list[Step]()
    for step in reversed(steps.steps_of(study)):
        if files.intersection(step.outputs):
            needed.insert(0, step)
            files.update(step.inputs)
    made = of_study(study)
    if not (outdated := freshness.outdated(made[step.name] for step in needed)):
        yield study
        return
    with tempfile.TemporaryDirectory() as scratch:
        aside = msgspec.structs.replace(study, scratch=scratch)
        for step in needed:
            if name_of(step, study) in outdated:
                steps.function_of(step)(aside)
            else:
                for file in step.outputs:
                    store.write_bytes(aside.file(file), study.file(file).read_bytes())
        yield aside


def remove_leftovers(studies: Iterable[Outline]) -> list[Path]:
    """The files of steps that only an earlier config of a study had."""
    return [
        file
        for study in studies
        for step in steps.STEPS.values()
        if not step.applies(study)
        for file in freshness.take_back(name_of(step, study), kept=steps.outputs_of([study]))
    ]
