"""What an invocation says about its studies, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from scalestudy import store
from scalestudy.execution import steps
from scalestudy.execution.survey import Survey
from scalestudy.execution.systems import Site
from scalestudy.model import layout
from scalestudy.model.outline import Outline
from scalestudy.model.quantities import some_of
from scalestudy.model.shape import Request
from scalestudy.store.staleness import what_changed
from scalestudy.store.states import RunState

REPORT_LINE = f"The report: {layout.REPORT}"
_MOST_LINES = 8  # of one kind, for one study


def about_site(site: Site) -> list[str]:
    if site.can_measure:
        return []
    if site.system.is_packed:
        return [
            "This study was packed, so nothing is measured. "
            "--config system=local or --profile slurm would."
        ]
    return [
        f"These results were measured on the Slurm cluster {site.system.cluster}, so they are only "
        "analysed here and nothing is measured. Use --profile slurm to measure there, or "
        "--config system=local to measure on this machine."
    ]


def about_outdated(removed: Sequence[Path], kept: Sequence[Path]) -> Iterator[str]:
    def named(files: Sequence[Path]) -> str:
        return some_of(sorted(map(str, files), key=lambda name: (name.count("/"), name)), 3)

    if removed:
        yield f"Removed as outdated: {named(removed)}."
    if kept:
        yield f"Not asked for, and may be outdated: {named(kept)}."


def counts(states: list[RunState]) -> str:
    return ", ".join(f"{n} {status}" for status, n in Counter(s.status for s in states).items())


def limits(request: Request) -> str:
    memory = f"mem {request.mem_mib}M" if request.mem_mib else ""
    return " and ".join(
        filter(None, [memory, f"time {request.time_s:g}s" if request.time_s else ""])
    )


def closing_lines(survey: Survey, studies: list[str]) -> list[str]:
    lines = []
    for name in studies:
        study, states = survey.plan.studies[name], survey.states[name]
        lines += [
            "",
            f"{name}: {study.imported or counts(states) or 'no runs'} -> {study.folder}",
        ]
        lines += [f"  {line}" for line in _answer(study)]
        of_topics = [lines_about(study) for lines_about in steps.summaries()]
        for kind in (*of_topics, _failures(study, states), _doubts(study, states)):
            found = list(dict.fromkeys(kind))
            more = [f"and {len(found) - _MOST_LINES} more"] if len(found) > _MOST_LINES else []
            lines += [f"  {line}" for line in found[:_MOST_LINES] + more]
    return [*lines, ""]


def _answer(study: Outline) -> list[str]:
    if not study.has("findings.csv"):  # fewer tables were asked for than it quotes
        return []
    from scalestudy.topics.answer.compose import answer  # SciPy takes a second

    return answer(study).lines


def _failures(study: Outline, states: list[RunState]) -> Iterator[str]:
    for state in sorted(states, key=lambda state: state.status == "skipped"):
        if state.cause and state.run.run_id not in study.cut_off:  # which the answer names
            where = (
                "" if state.status == "skipped" else f" ({store.RunFolder(state.run.run_id).path})"
            )
            yield f"{study.label(state.run.parameters)}: {state.status}: {state.cause}{where}"


def _doubts(study: Outline, states: list[RunState]) -> Iterator[str]:
    records = [state.record for state in states if state.record and state.status == "ok"]
    for note, count in Counter(note for record in records for note in record.notes).items():
        yield f"note on {count} of {len(records)} runs: {note}"
    for note, count in Counter(note for state in states for note in state.notes).items():
        yield f"note on {count} of {len(states)} runs: {note}"
    ranks = [rank for record in records for rank in record.ranks]
    for models in ({r.cpu_model for r in ranks}, {m for r in ranks for m in r.gpu_models}):
        if len(known := sorted(filter(None, models))) > 1:
            yield f"note: measured on different hardware: {'; '.join(known)}"
    stale = [changed for state in states if (changed := what_changed(study, state))]
    if stale:
        changes = ", ".join(dict.fromkeys(name for changed in stale for name in changed))
        advice = "`scalestudy retry --stale` lets them run again"
        yield f"{len(stale)} stale ({changes} changed); {advice}"
