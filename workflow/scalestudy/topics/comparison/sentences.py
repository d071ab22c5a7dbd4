"""A comparison in words."""

from collections.abc import Iterator, Sequence

from scalestudy.model.outline import REVISION, Outline
from scalestudy.model.quantities import counted
from scalestudy.model.rows import Point
from scalestudy.render import labels
from scalestudy.topics.comparison import repetitions
from scalestudy.topics.comparison.outcome import ComparedPoint, Outcome
from scalestudy.topics.comparison.sides import Side
from scalestudy.topics.comparison.verdicts import FALSE_ALARM, Judged, Verdict

CONFIDENCE = f"{1 - 2 * FALSE_ALARM:.0%}"
_MOST_LISTED = 4
_LONGEST_CAUSE = 200
_FAILS = {
    "timeout": "times out",
    "out_of_memory": "runs out of memory",
    "out_of_gpu_memory": "runs out of GPU memory",
}


def named(study: Outline, name: str, value: str) -> str:
    """One side, for a sentence."""
    if name == REVISION:
        return f'"{short(study, value)}"'
    if name == study.scale:
        return labels.scaled(study, study.point({name: value}))
    return labels.series_name(study, study.point({name: value}).series)


def short(study: Outline, revision: str) -> str:
    """A whole hash is cut as git cuts it."""
    shown = study.shown_value(REVISION, revision)
    return shown[:7] if len(shown) in (40, 64) and set(shown) <= set("0123456789abcdef") else shown


def names(outcome: Outcome) -> tuple[str, str]:
    study, asked = outcome.study, outcome.asked
    return named(study, asked.name, asked.old), named(study, asked.name, asked.new)


def place(study: Outline, point: Point) -> str:
    series = labels.series_name(study, point.series)
    return labels.place(study, point) if point.scaled else series


def at(outcome: Outcome, points: Sequence[ComparedPoint]) -> str:
    """With a space before it, or empty if the study has but the one point."""
    study = outcome.study
    if len(points) > _MOST_LISTED:
        total = len(outcome.points)
        return f" at {'all' if len(points) == total else f'{len(points)} of'} {total} points"
    if outcome.has_counts and len({point.point.series for point in points}) == 1:
        series = labels.series_name(study, points[0].point.series)
        sizes = labels.sizes(study, *(point.point.size for point in points))
        return f" at {sizes}" + (f" with {series}" if series else "")
    places = labels.listed([text for point in points if (text := place(study, point.point))])
    return f" {'at' if points[0].point.scaled else 'with'} {places}" if places else ""


def times(ratio: float) -> str:
    return f"{ratio:.3f}" if 0.1 <= ratio < 2 else labels.rough(ratio)


def threshold(outcome: Outcome) -> str:
    return f"{outcome.threshold * 100:.4g}%"


def clearest(
    outcome: Outcome, verdict: Verdict, *, of_scaling: bool = False
) -> list[ComparedPoint]:
    """The points with that verdict, the one that has changed most first."""
    judged = [(p.scaling if of_scaling else p.speed, p) for p in outcome.in_state("compared")]
    found = [(own.ratio.value, p) for own, p in judged if own and own.verdict == verdict]
    found.sort(key=lambda pair: pair[0], reverse=verdict != "faster")
    return [point for _, point in found]


def _interval(judged: Judged, *, inverted: bool = False) -> str:
    ratio = judged.ratio.inverted() if inverted else judged.ratio
    if ratio.low is None or ratio.high is None or times(ratio.low) == times(ratio.high):
        return ""
    return f" ({CONFIDENCE} interval: {times(ratio.low)} to {times(ratio.high)})"


def speed_change(outcome: Outcome, verdict: Verdict) -> str:
    """Such as: slower than "a" at 8 GPUs: it takes 1.2 times as long."""
    most, *others = points = clearest(outcome, verdict)
    assert most.speed
    where = at(outcome, [point for point in outcome.points if point in points])
    work = " for the same work" if outcome.study.metric.is_rate else ""
    return (
        f"{verdict} than {names(outcome)[0]}{where}:{at(outcome, [most]) if others else ''} it "
        f"takes {times(most.speed.ratio.value)} times as long{work}{_interval(most.speed)}"
    )


def scaling_change(outcome: Outcome, verdict: Verdict) -> str:
    study, most = outcome.study, clearest(outcome, verdict, of_scaling=True)[0]
    assert most.scaling and most.baseline
    start, ratio = labels.scaled(study, most.baseline), most.scaling.ratio.value
    how = f"scales {'worse' if verdict == 'slower' else 'better'} than {names(outcome)[0]}"
    if study.kind.scales_resources:
        return (
            f"{how}: its efficiency{at(outcome, [most])}, against {start}, is {times(1 / ratio)} "
            f"times what it was{_interval(most.scaling, inverted=True)}"
        )
    return (
        f"{how}: the ratio of their times{at(outcome, [most])} is {times(ratio)} times that at "
        f"{start}{_interval(most.scaling)}"
    )


def failure(outcome: Outcome) -> str:
    """Such as: times out at 8 GPUs, where "a" worked."""
    points = outcome.in_state("fails")
    failed = [run for point in points for run in point.new.failed]
    statuses = {run.status for run in failed}
    does = _FAILS.get(statuses.pop(), "fails") if len(statuses) == 1 else "fails"
    worked = sum(len(point.new.ok) for point in points)
    some = f" in {len(failed)} of {len(failed) + worked} runs" if worked else ""
    cause = " ".join((failed[0].cause or "").split())
    if len(cause) > _LONGEST_CAUSE:
        cause = f"{cause[:_LONGEST_CAUSE]}…"
    before = sum(len(point.old.failed) for point in points)
    in_all = before + sum(len(point.old.ok) for point in points)
    did = f"failed in only {before} of {in_all}" if before else "worked"
    where = f"{at(outcome, points)}, where {names(outcome)[0]} {did}"
    return f"{does}{some}{where}" + (f" ({cause})" if cause else "")


def about_speed(outcome: Outcome) -> Iterator[str]:
    (old, new), limit = names(outcome), threshold(outcome)
    if outcome.in_state("fails"):
        yield f"{new} {failure(outcome)}. That is a regression."
    changes: tuple[Verdict, ...] = ("slower", "faster")
    for verdict in (verdict for verdict in changes if clearest(outcome, verdict)):
        yield f"{new} is {speed_change(outcome, verdict)}."
    slow = sum(len(point.outliers(1)) for point in outcome.points)
    nowhere = f"But for {counted(slow, 'slow run')}, at no point" if slow else "At no point"
    if outcome.verdict == "faster":
        yield f"{nowhere} does it take over {limit} longer."
    elif outcome.verdict == "same":
        yield (
            f"{nowhere} does {new} take over {limit} longer than {old}, and none shows a gain "
            "beyond that."
        )
    elif outcome.verdict == "undecided" and (unsure := clearest(outcome, "undecided")):
        most = max(unsure, key=lambda point: (point.speed and point.speed.at_most) or 0)
        assert most.speed and most.speed.at_most
        yield (
            f"No loss beyond {limit} is shown, but the runs cannot rule one out:"
            f"{at(outcome, [most])} {new} may take up to {times(most.speed.at_most)} times as "
            f"long as {old}."
        )
    yield from _about_gaps(outcome)


def _why_not(side: Side) -> str:
    if not side.runs:
        return "has no run"
    if side.failed:
        return "fails"
    if any(run.status in ("pending", "running") for run in side.runs):
        return "has not been measured yet"
    return "has no run that gave a result" if side.open else "was skipped"


def _about_gaps(outcome: Outcome) -> Iterator[str]:
    gaps: dict[str, list[ComparedPoint]] = {}
    for point in outcome.in_state("missing", "only_new", "neither"):
        both = zip(names(outcome), (point.old, point.new), strict=True)
        reasons = [f"{name} {_why_not(side)}" for name, side in both if not side.ok]
        gaps.setdefault(" and ".join(reasons), []).append(point)
    for reason, points in gaps.items():
        yield f"Nothing can be compared{at(outcome, points)}: {reason}."
    if single := outcome.in_state("one_run"):
        yield f"A side has only one run{at(outcome, single)}, which says nothing of its noise."
    if not outcome.points:
        yield "Nothing can be compared: every point is excluded."


def about_scaling(outcome: Outcome) -> Iterator[str]:
    study, new, limit = outcome.study, names(outcome)[1], threshold(outcome)
    changes: tuple[Verdict, ...] = ("slower", "faster")
    for verdict in (own for own in changes if clearest(outcome, own, of_scaling=True)):
        yield f"{new} {scaling_change(outcome, verdict)}."
    loss = f"a loss of over {limit} in efficiency"
    if not study.kind.scales_resources:
        loss = f"that the ratio grows by over {limit} with {study.x_label}"
    if outcome.scaling == "same":
        yield f"The runs rule out {loss}."
    elif outcome.scaling != "undecided":
        return
    elif not outcome.has_counts:
        yield "The two sides are not curves over a count, so there is no scaling to compare."
    elif all(len(curve) < 2 for curve in outcome.curves.values()):
        yield f"There is only one value of {study.x_label}, so there is no scaling to compare."
    elif unsure := clearest(outcome, "undecided", of_scaling=True):
        yield f"The runs cannot rule out {loss}{at(outcome, unsure[:1])}."
    else:
        yield "Not every point could be compared."


def repetitions_needed(outcome: Outcome) -> int | None:
    if outcome.verdict != "undecided":
        return None
    if clearest(outcome, "undecided"):
        return repetitions.to_decide(outcome)
    return repetitions.FIRST_GUESS if outcome.in_state("one_run") else None


def next_steps(outcome: Outcome, needed: int | None) -> Iterator[str]:
    if outcome.verdict != "undecided":
        return
    if outcome.in_state("missing"):
        how = " with snakemake" if outcome.study.is_run_here else ""
        yield f"Measure the points that could not be compared{how}, or exclude them."
    elif outcome.points and not outcome.in_state("compared", "one_run"):
        yield f"Mend the runs of {names(outcome)[0]}, or compare with another version."
    if not clearest(outcome, "undecided"):
        if needed:
            yield f"Measure {needed} repetitions, which will show how many are needed."
    elif needed:
        yield (
            f"{counted(needed, 'repetition')} of each point in all would probably decide it, "
            f"unless the true loss is close to {threshold(outcome)}."
        )
    else:
        yield (
            f"No number of repetitions up to {repetitions.MOST} can be relied on to decide it: "
            f"for this noise, the loss may lie too near the threshold of {threshold(outcome)}. "
            "Choose another threshold, or make the runs less noisy."
        )
