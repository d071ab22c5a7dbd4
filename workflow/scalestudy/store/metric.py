"""A run's value, from what its ranks printed."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

from scalestudy.model.metric import Metric
from scalestudy.store import RunFolder

# Text beside the group that shows it to be only a part of a number: 1.5 of 1.5e-3, 5 of 12.75.
_NUMBER_GOES_ON = re.compile(r"([eE][+-]?|\.)?\d")
_NUMBER_BEGAN = re.compile(r"\d([eE][+-]?|\.)?$")
# 12 of 12,345, 1 of 1:02 or 1m2s, 2.5 of 2.5k. Where the pattern itself matches such text, it is
# taken for a separator of fields.
_MAY_GO_ON = re.compile(r"[,:hm]\d|[dD][+-]\d| \d{3}(?![\d.])|[kKMG]\b")
_MAY_HAVE_BEGUN = re.compile(r"\d[,:hm]$")


class MetricError(Exception):
    """The output does not give one certain value."""


def find_samples(lines: Iterable[str], pattern: str) -> list[float | None]:
    expression = re.compile(pattern)
    return [_number(match) for line in lines for match in expression.finditer(line)]


def _number(match: re.Match[str]) -> float:
    line, (start, end) = match.string, match.span(1)
    before = line[max(0, start - 3) : start]
    cut_short = _NUMBER_GOES_ON.match(line, end) or (
        end == match.end() and _MAY_GO_ON.match(line, end)
    )
    begun_late = _NUMBER_BEGAN.search(before) or (
        start == match.start() and _MAY_HAVE_BEGUN.search(before)
    )
    excerpt = line[max(0, start - 40) : end + 40].strip()
    if cut_short or begun_late:
        raise MetricError(
            f'metric.pattern takes "{match[1]}", only a part of the number in "{excerpt}"; '
            "make the group take all of it, or the pattern match what stands beside it"
        )
    try:
        return float(match[1])
    except (TypeError, ValueError):
        raise MetricError(
            f'metric.pattern takes "{match[1]}" from "{excerpt}", which is not a plain number'
        ) from None


def log_lines(folder: RunFolder, rank: int) -> Iterator[str]:
    try:
        with folder.rank_log(rank).open(encoding="utf-8", errors="replace") as log:
            yield from log
    except FileNotFoundError:
        raise MetricError(f"the metric cannot be read: rank {rank}'s log is gone") from None


def read_matches(folder: RunFolder, rank_count: int, metric: Metric) -> list[list[float | None]]:
    if metric.pattern is None:
        return []
    return [find_samples(log_lines(folder, rank), metric.pattern) for rank in range(rank_count)]


def value_of(
    samples: Sequence[Sequence[float | None]], wall_time_s: float, metric: Metric
) -> float:
    if metric.pattern is None:
        return wall_time_s
    printed = {rank: values for rank, values in enumerate(samples) if values}
    if not printed:
        raise MetricError(f"printed no metric: nothing matches {metric.pattern}")
    if len(printed) > 1 and metric.ranks is None:
        raise MetricError(
            f"{len(printed)} ranks print the metric; set metric.ranks to first, sum or max"
        )
    if metric.ranks == "sum" and len(printed) < len(samples):
        raise MetricError(
            f"metric.ranks is sum, but only {len(printed)} of {len(samples)} ranks print the metric"
        )
    counted = [min(printed)] if metric.ranks == "first" else list(printed)
    means = [_mean_after_warmup(printed[rank], metric.warmup) for rank in counted]
    value = sum(means) if metric.ranks == "sum" else max(means)
    if not 0 < value < math.inf:
        raise MetricError(f"the metric is {value}, and a {metric.kind} must be above zero")
    return value


def _mean_after_warmup(values: Sequence[float | None], warmup: int) -> float:
    kept = [math.nan if value is None else value for value in values[warmup:]]
    if not kept:
        raise MetricError(
            f"printed the metric {len(values)} times, and metric.warmup drops the first {warmup}"
        )
    for value in kept:
        if not 0 <= value < math.inf:
            raise MetricError(f"printed {value} as its metric")
    return sum(kept) / len(kept)
