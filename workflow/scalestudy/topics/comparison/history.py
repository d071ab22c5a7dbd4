"""The steps in a history of revisions, and history.csv."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from scalestudy.model.outline import REVISION, Outline
from scalestudy.model.rows import Estimate, Point
from scalestudy.topics.comparison import sides
from scalestudy.topics.comparison.outcome import Outcome, compare
from scalestudy.topics.comparison.rows import HISTORY, HistoryRow
from scalestudy.topics.comparison.sides import Question, Side
from scalestudy.topics.comparison.verdicts import OF_SCALING, Verdict
from scalestudy.topics.runs.rows import RUNS, RunRow
from scalestudy.topics.scaling.rows import SCALING, ScalingRow

Span = tuple[int, int]  # two places in the order of history
Aspect = Literal["failure", "speed", "scaling"]


@dataclass(frozen=True)
class Change:
    """It came after the revision at `span[0]`, and no later than that at `span[1]`."""

    span: Span
    outcome: Outcome
    is_failure: bool  # and not a change of speed or scaling

    @property
    def shown(self) -> list[tuple[Point, Aspect, Verdict]]:
        if self.is_failure:
            return [(own.point, "failure", "slower") for own in self.outcome.in_state("fails")]
        aspects: tuple[Aspect, ...] = ("speed", "scaling")
        return [
            (own.point, aspect, judged.verdict)
            for own in self.outcome.points
            for aspect, judged in zip(aspects, (own.speed, own.scaling), strict=True)
            if judged and judged.verdict in ("slower", "faster")
        ]

    def explains(self, point: Point, aspect: Aspect, verdict: Verdict) -> bool:
        """What a wider span shows. As runs are noisy, this one need only lean that way there."""
        if self.is_failure or aspect == "failure":
            return (point, aspect, verdict) in self.shown
        there = (getattr(own, aspect) for own in self.outcome.points if own.point == point)
        ratios = [judged.ratio.value for judged in there if judged]
        least = 1 + self.outcome.threshold / 4
        return any(ratio > least if verdict == "slower" else ratio < 1 / least for ratio in ratios)


class History:
    """Each revision is compared with the one before it, and the last with the first.

    All these comparisons share one chance of a false alarm.
    """

    def __init__(self, study: Outline, runs: Sequence[RunRow]) -> None:
        self.study = study
        runs = [run for run in runs if run.point.scaled and not study.exclusion(run.point)]
        listed = sides.values_of(runs, REVISION)
        self.names = [own.name for own in study.revisions if own.name in listed] or listed
        place = {name: index for index, name in enumerate(self.names)}
        of_revision: dict[int, list[RunRow]] = defaultdict(list)
        # By the point without its revision, then by the revision's place.
        self.runs: dict[Point, dict[int, list[RunRow]]] = defaultdict(lambda: defaultdict(list))
        for run in (run for run in runs if run.point[REVISION] in place):
            index = place[run.point[REVISION]]
            of_revision[index].append(run)
            self.runs[sides.rest_of(study, run.point, REVISION)][index].append(run)
        self.previous = {point: dict(_previous(own)) for point, own in self.runs.items()}
        spans = {(old, new) for own in self.previous.values() for new, old in own.items()}
        self.measured = [i for i in sorted(of_revision) if Side(of_revision[i], False).ok]
        self.whole = (self.measured[0], self.measured[-1]) if len(self.measured) > 1 else None
        spans |= {self.whole} if self.whole else set()
        # Twice, for speed and for scaling. Two revisions are judged as by `scalestudy compare`.
        comparisons = 2 * len(spans) if len(spans) > 1 else 1
        self.outcomes = {
            (old, new): compare(
                study,
                of_revision[old] + of_revision[new],
                Question(REVISION, self.names[old], self.names[new]),
                comparisons=comparisons,
            )
            for old, new in spans
        }

    @property
    def changes(self) -> list[Change]:
        """Each as narrowly placed as the runs allow, the oldest first."""
        found: list[Change] = []
        for span in sorted(self.outcomes, key=lambda span: (span[1] - span[0], span)):
            outcome = self.outcomes[span]
            inside = [c for c in found if span[0] <= c.span[0] and c.span[1] <= span[1]]
            for change in (Change(span, outcome, is_failure=own) for own in (True, False)):
                if not all(any(c.explains(*shown) for c in inside) for shown in change.shown):
                    found.append(change)
        return sorted(found, key=lambda change: (change.span[1], not change.is_failure))


def _previous(runs: dict[int, list[RunRow]]) -> Iterator[tuple[int, int]]:
    """For each revision of a point, the last before it that can be compared with."""
    last, was_repeated = None, False
    for index in sorted(runs):
        side = Side(runs[index], is_rate=False)
        if last is not None and (side.ok or side.failed):
            yield index, last
        if len(side.ok) > 1 or (side.ok and not was_repeated):
            last, was_repeated = index, len(side.ok) > 1


def write(study: Outline) -> None:
    HISTORY.write(study, history_rows(History(study, RUNS.read(study)), SCALING.read(study)))


def history_rows(history: History, scaling: Sequence[ScalingRow]) -> list[HistoryRow]:
    """In the order of history."""
    study, rows = history.study, []
    commits = {revision.name: revision.commit for revision in study.revisions}
    measured = {(sides.rest_of(study, r.point, REVISION), r.point[REVISION]): r for r in scaling}
    has_efficiency = study.kind.scales_resources and study.scale != REVISION
    baselines: dict[tuple[str, ...], float] = {}
    for point, _ in measured if has_efficiency else ():
        baselines[point.series] = min(point.size, baselines.get(point.series, point.size))
    for point, runs in history.runs.items():
        first = None
        for index in sorted(runs):
            name = history.names[index]
            row = HistoryRow(point=runs[index][0].point, commit=commits.get(name))
            if own := measured.get((point, name)):
                first = first or own.value.value
                row = replace(row, repetitions=own.repetitions, speed=_speed(study, own, first))
                # Against another baseline, it would look like a step.
                if (
                    own.baseline
                    and has_efficiency
                    and float(own.baseline) == baselines[point.series]
                ):
                    row = replace(row, efficiency=own.efficiency)
            rows.append((index, _against_the_previous(history, row, point, index)))
    return [row for _, row in sorted(rows, key=lambda pair: pair[0])]


def _speed(study: Outline, row: ScalingRow, first: float) -> Estimate:
    share = row.value.times(1 / first)
    return share if study.metric.is_rate else share.inverted()


def _against_the_previous(history: History, row: HistoryRow, point: Point, new: int) -> HistoryRow:
    if (old := history.previous[point].get(new)) is None:
        return row
    compared = next(own for own in history.outcomes[old, new].points if own.point == point)
    return replace(
        row,
        previous=history.names[old],
        ratio=compared.speed.ratio if compared.speed else None,
        verdict=compared.verdict,
        scaling=OF_SCALING[compared.scaling.verdict] if compared.scaling else None,
    )
