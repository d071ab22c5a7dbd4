"""What the answer says of a history of revisions."""

from collections.abc import Iterator, Sequence

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted, some_of
from scalestudy.topics.comparison import circumstances, has_history, regions, sentences
from scalestudy.topics.comparison.history import Change, History
from scalestudy.topics.comparison.outcome import Outcome
from scalestudy.topics.comparison.sentences import clearest, names
from scalestudy.topics.comparison.verdicts import Verdict
from scalestudy.topics.regions.rows import REGIONS
from scalestudy.topics.runs.rows import RunRow

_MOST_STEPS = 4
_LONGEST_SUBJECT = 72


def about_history(study: Outline, runs: Sequence[RunRow]) -> Iterator[str]:
    if not has_history(study):
        return
    history = History(study, runs)
    changes, profiles = history.changes, REGIONS.read(study)
    for change in changes[-_MOST_STEPS:]:
        yield from _about_change(history, change)
        if not change.is_failure:
            yield from regions.sentences(change.outcome, profiles)
            yield from circumstances.confounders(change.outcome)
    if earlier := len(changes[:-_MOST_STEPS]):
        yield f"history.csv has {counted(earlier, 'earlier step')}."
    if all(change.is_failure for change in changes):
        yield from _without_a_step(history)


def _described(outcome: Outcome) -> str:
    """The new side, with its commit and subject."""
    name = names(outcome)[1]
    for own in (own for own in outcome.study.revisions if own.name == outcome.asked.new):
        subject = " ".join(own.subject.split())
        if len(subject) > _LONGEST_SUBJECT:
            subject = f"{subject[:_LONGEST_SUBJECT]}…"
        commit = "" if own.commit.startswith(own.name) else own.commit[:7]
        if details := ", ".join(filter(None, [commit, subject and f'"{subject}"'])):
            return f"{name} ({details})"
    return name


def _is_its_only_parent(outcome: Outcome) -> bool:
    by_name = {own.name: own for own in outcome.study.revisions}
    return by_name[outcome.asked.new].parents == (by_name[outcome.asked.old].commit,)


def _about_change(history: History, change: Change) -> Iterator[str]:
    outcome, (start, end) = change.outcome, change.span
    (old, new), described = names(outcome), _described(outcome)
    if change.is_failure:
        yield f"Revision {described} {sentences.failure(outcome)}."
        return
    if between := history.names[start + 1 : end]:
        listed = some_of([f'"{sentences.short(history.study, name)}"' for name in between], 3)
        yield (
            f"There is a change somewhere after {old} and up to {described}; the runs of "
            f"{listed} do not show where."
        )
    elif _is_its_only_parent(outcome):
        yield f"There is a step at revision {described}, the commit that follows {old}."
    else:
        yield (
            f"There is a step at revision {described}; if commits after {old} were left out of "
            "the study, it may lie in one of those."
        )
    verdicts: tuple[Verdict, ...] = ("slower", "faster")
    for verdict in (own for own in verdicts if clearest(outcome, own)):
        yield f"{new} is {sentences.speed_change(outcome, verdict)}."
    for verdict in (own for own in verdicts if clearest(outcome, own, of_scaling=True)):
        yield f"{new} {sentences.scaling_change(outcome, verdict)}."


def _without_a_step(history: History) -> Iterator[str]:
    if history.whole is None:
        return
    outcome = history.outcomes[history.whole]
    if not any(own.in_state("compared") for own in history.outcomes.values()):
        yield "No step can be told from noise without at least two runs of each point."
        return
    yield (
        f"No step in speed or scaling beyond {sentences.threshold(outcome)} is shown among the "
        f"{len(history.measured)} measured revisions."
    )
    if not outcome.in_state("fails"):
        yield from sentences.about_speed(outcome)
        yield from circumstances.shared_runs(outcome)
