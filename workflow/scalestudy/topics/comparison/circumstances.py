"""What else differs between the two sides, or limits what their comparison means."""

import statistics
from collections.abc import Callable, Iterator
from datetime import datetime

from scalestudy.model.outline import REVISION
from scalestudy.model.quantities import counted, some_of
from scalestudy.store.staleness import stale_runs
from scalestudy.topics.comparison import noise
from scalestudy.topics.comparison.outcome import ComparedPoint, Outcome
from scalestudy.topics.comparison.sentences import at, names, threshold, times
from scalestudy.topics.comparison.sides import Side
from scalestudy.topics.runs.rows import RunRow

_FAR_APART_DAYS = 7
_MOST_NAMED = 3


def notes(outcome: Outcome) -> Iterator[str]:
    yield from shared_runs(outcome)
    yield from confounders(outcome)
    yield from _left_out(outcome)
    yield from _constants(outcome)


def confounders(outcome: Outcome) -> Iterator[str]:
    """Other causes that a difference may have."""
    points = [p for p in outcome.points if p.old.ok and p.new.ok and not p.shares_runs]
    yield from _hardware(outcome, points)
    yield from _time_apart(outcome, points)
    yield from _stale(outcome, points)


def _stale(outcome: Outcome, points: list[ComparedPoint]) -> Iterator[str]:
    stale = stale_runs(outcome.study)
    sides = [point.old for point in points], [point.new for point in points]
    for name, own in zip(names(outcome), sides, strict=True):
        if found := [stale[run.run_id] for side in own for run in side.ok if run.run_id in stale]:
            changed = some_of(sorted({what for one in found for what in one}), _MOST_NAMED)
            yield (
                f"{counted(len(found), 'run')} of {name} {'is' if len(found) == 1 else 'are'} "
                f"stale, since {changed} changed; `scalestudy retry --stale` sets such runs aside."
            )


def shared_runs(outcome: Outcome) -> Iterator[str]:
    (old, new), asked = names(outcome), outcome.asked
    commits = {r.name: r.commit for r in outcome.study.revisions if asked.name == REVISION}
    if asked.old in commits and commits[asked.old] == commits.get(asked.new):
        yield (
            f"{old} and {new} are the same commit, {commits[asked.old][:7]}, and share their runs: "
            "no change has been tested."
        )
    elif shared := [point for point in outcome.points if point.shares_runs]:
        yield f"{old} and {new} share their runs{at(outcome, shared)}."


def _hardware(outcome: Outcome, points: list[ComparedPoint]) -> Iterator[str]:
    old, new = names(outcome)

    def used(side: Side, read: Callable[[RunRow], tuple[str, ...]]) -> set[str]:
        return {text for run in side.ok for text in read(run)}

    def listed(texts: set[str]) -> str:
        return some_of(sorted(texts), _MOST_NAMED)

    models: dict[str, Callable[[RunRow], tuple[str, ...]]] = {
        "CPU": lambda run: run.cpu_model,
        "GPU": lambda run: run.gpu_model,
    }
    differs = False
    for kind, read in models.items():
        both = [(used(point.old, read), used(point.new, read)) for point in points]
        if unlike := [
            (ours, theirs) for ours, theirs in both if ours and theirs and ours != theirs
        ]:
            differs = True
            yield (
                f"The two ran on different hardware, which may be all the difference: the {kind} "
                f"of {old} was {listed(unlike[0][0])}, and that of {new} was "
                f"{listed(unlike[0][1])}."
            )
    # Any scheduler mixes nodes. It matters where each side had its own, at a point that changed.
    for point in (p for p in points if p.verdict in ("slower", "faster") and not differs):
        ours, theirs = (used(side, lambda run: run.hosts) for side in (point.old, point.new))
        if ours and theirs and not ours & theirs:
            yield (
                f"The two ran on different hosts{at(outcome, [point])}: {old} on {listed(ours)}, "
                f"and {new} on {listed(theirs)}."
            )
            return


def _time_apart(outcome: Outcome, points: list[ComparedPoint]) -> Iterator[str]:
    def day(side: Side) -> float | None:
        starts = [datetime.fromisoformat(run.started_at) for run in side.ok if run.started_at]
        return statistics.median(s.timestamp() for s in starts) / 86400 if starts else None

    days = [(day(point.old), day(point.new)) for point in points]
    apart = max((abs(new - old) for old, new in days if old and new), default=0)
    if apart >= _FAR_APART_DAYS:
        old, new = names(outcome)
        yield (
            f"The runs of {old} and {new} were made up to {apart:.0f} days apart, so a change of "
            "the machine or its software would look like one of the program."
        )


def _left_out(outcome: Outcome) -> Iterator[str]:
    for index, name in enumerate(names(outcome)):
        sides = [(p, (p.old, p.new)[index]) for p in outcome.in_state("compared", "one_run")]
        if failed := [(point, side) for point, side in sides if side.failed]:
            count = sum(len(side.failed) for _, side in failed)
            total = count + sum(len(side.ok) for _, side in failed)
            where = at(outcome, [point for point, _ in failed])
            yield f"Of {total} runs of {name}{where}, {count} failed; only the others count."
        if blank := [p for p, side in sides if any(r.status == "skipped" for r in side.runs)]:
            yield f"Some runs of {name} have no value{at(outcome, blank)}; only the others count."
        if unfinished := [point for point, side in sides if side.open]:
            yield (
                f"Some runs of {name} are still to be made or were interrupted"
                f"{at(outcome, unfinished)}; only the others count."
            )
        if slow := [own for point in outcome.points for own in point.outliers(index)]:
            verb, up_to = ("was", "") if len(slow) == 1 else ("were", "up to ")
            yield (
                f"{counted(len(slow), 'run')} of {name} {verb} left out, having taken {up_to}"
                f"{times(max(ratio for _, ratio in slow))} times as long as the other repetitions: "
                f"{some_of([run.run_id for run, _ in slow], _MOST_NAMED)}."
            )


def _constants(outcome: Outcome) -> Iterator[str]:
    points = [point for point in outcome.in_state("compared") if not point.shares_runs]
    if not points or any(
        p.speed and p.speed.difference and p.speed.difference.error for p in points
    ):
        return
    values = [value for point in points for value in (*point.old.values, *point.new.values)]
    text = "The repetitions gave identical values, which are taken as exact."
    if noise.last_digit(values) / min(values) > outcome.threshold:
        text += f" If they are rounded, they have too few digits to show {threshold(outcome)}."
    yield text
