"""Of the ways to divide the same cores into ranks and threads, the fastest at each size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.model.resource_names import PER_NODE, resource_named
from scalestudy.model.rows import Point
from scalestudy.render import labels
from scalestudy.render.labels import percent, rough
from scalestudy.topics.answer.comparisons import is_slower, times_by_point
from scalestudy.topics.answer.results import amount
from scalestudy.topics.answer.statements import sentence
from scalestudy.topics.answer.tables import Tables
from scalestudy.topics.scaling import intervals
from scalestudy.topics.scaling.rows import ScalingRow

_MOST_SIZES = 12
_OF_A_SPLIT = ("ranks", "threads", f"ranks{PER_NODE}")


class Split(NamedTuple):
    row: ScalingRow
    ranks: int
    threads: int
    nodes: int | None
    gpus: int

    @property
    def hardware(self) -> tuple[int, int | None, int]:
        return self.ranks * self.threads, self.nodes, self.gpus

    def __str__(self) -> str:
        return f"{counted(self.ranks, 'rank')} × {counted(self.threads, 'thread')}"


def groups(tables: Tables) -> list[list[Split]]:
    """The points that have the same hardware and problem, the fastest first."""
    study = tables.study
    rows = [row for rows in tables.points.values() for row in rows if not row.oversubscribed]
    splits = [split for row in rows if (split := _split(study, row))]
    dividing = {
        n for n in study.swept if resource_named(n) in _OF_A_SPLIT or _divides(study, n, splits)
    }
    if study.serving or (study.scale in dividing and study.kind.work(2, study.metric) != 1):
        return []  # then each split has a problem of its own
    alike = defaultdict(list)
    for split in splits:
        others = [split.row.point[name] for name in study.swept if name not in dividing]
        alike[split.hardware, *others].append(split)
    found = [own for own in alike.values() if len({s.threads for s in own}) == len(own) > 1]
    sign = -1 if study.metric.is_rate else 1
    return [
        sorted(own, key=lambda split: (sign * split.row.value.value, split.threads))
        for own in sorted(found, key=lambda own: own[0].hardware[0])
    ]


def _split(study: Outline, row: ScalingRow) -> Split | None:
    if shape := study.shape_at(row.point):
        return Split(row, shape.replicas, shape.threads, shape.nodes, shape.gpus)
    counts = {resource_named(n): int(text) for n, text in row.point.items() if text.isdecimal()}
    nodes = counts.get("nodes")
    ranks = counts.get("ranks") or counts.get(f"ranks{PER_NODE}", 0) * (nodes or 1)
    if not (ranks and counts.get("threads")):
        return None
    return Split(row, ranks, counts["threads"], nodes, counts.get("gpus", 0))


def _divides(study: Outline, name: str, splits: Sequence[Split]) -> bool:
    """Whether that parameter alone changes the threads, on the same hardware."""
    threads = defaultdict(set)
    for split in splits:
        others = [split.row.point[own] for own in study.swept if own != name]
        threads[split.hardware, *others].add(split.threads)
    return any(len(own) > 1 for own in threads.values())


def sentences(tables: Tables) -> Iterator[str]:
    found = groups(tables)
    times = times_by_point(tables) if found else {}
    for group in found[-_MOST_SIZES:]:
        yield sentence(_best(tables.study, group, times))
    if len(found) > _MOST_SIZES:
        yield f"scaling.csv has the splits of {counted(len(found) - _MOST_SIZES, 'more size')}."
    if found and tables.is_sparse:
        yield "Only the splits that were measured are compared here."
    if differing := _differing(tables.study, found):
        yield (
            f"The splits also differ in {labels.listed(differing)}; they can be compared only "
            "if that leaves the problem the same."
        )


def _best(study: Outline, group: list[Split], times: dict[Point, list[float]]) -> str:
    best, *others = group
    ratios = [intervals.ratio_of_means(times[s.row.point], times[best.row.point]) for s in others]
    alike = [str(s) for s, ratio in zip(others, ratios, strict=True) if not is_slower(ratio)]
    which = "the best mean is that of" if alike else "the best split is"
    text = f"{_where(study, group)}, {which} {best}: {amount(best.row)}"
    if alike:
        text += f", but {labels.listed(alike)} cannot be told from it"
    slower = [(s, ratio.value) for s, ratio in zip(others, ratios, strict=True) if is_slower(ratio)]
    for split, ratio in dict.fromkeys(slower[:1] + slower[-1:]):
        gap = f"has {percent(1 / ratio)} of that" if study.metric.is_rate else ""
        text += f"; {split} {gap or f'takes {rough(ratio)} times as long'}"
    return text


def _where(study: Outline, group: list[Split]) -> str:
    cores, nodes, _ = group[0].hardware
    text = f"on {counted(cores, 'core')}" + (f" of {counted(nodes, 'node')}" if nodes else "")
    shared = [
        f"{study.shown_name(name)} = {study.shown_value(name, group[0].row.point[name])}"
        for name in study.swept
        if len({split.row.point[name] for split in group}) == 1 and resource_named(name) != "nodes"
    ]
    return f"{text}, at {labels.listed(shared)}" if shared else text


def _differing(study: Outline, found: list[list[Split]]) -> list[str]:
    """Derived parameters, such as a problem's size that follows the ranks."""
    return [
        name
        for name in study.parameters
        if name not in study.swept and not resource_named(name)
        if any(len({split.row.point.get(name) for split in group}) > 1 for group in found)
    ]
