"""The sizes to choose from, and the one to recommend."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from scalestudy.model.candidates import REACH, candidate_sizes, steps_for
from scalestudy.model.outline import REVISION, Outline
from scalestudy.model.rows import Row, Series
from scalestudy.model.values import is_a_number
from scalestudy.render import labels
from scalestudy.topics.forecast.rows import OptionRow
from scalestudy.topics.forecast.series import Measurements

_STEPS_IN_ALL = 12_800
_SLACK = 1e-9  # rounding must neither miss a bound nor break a tie


def candidates(series: Measurements, placed: Iterable[float], all_series: int) -> list[float]:
    """`placed` has the sizes that the plan allows, for a study that is run here."""
    study, measured = series.study, series.sizes.tolist()
    if not (measured and study.kind.scales_resources):
        return []
    if study.forecast.sizes:
        return study.forecast.sizes
    sizes = sorted(placed)
    if not study.is_run_here:
        steps = steps_for(all_series, _STEPS_IN_ALL)
        sizes = candidate_sizes(measured, study.predict, series.allocation.node_size, steps)
    reach = max(REACH * measured[-1], *study.predict, 0)
    return [
        size
        for size in sizes
        if size in series.row_at
        or not (size > reach or series.obstacle(size) or _barred(series, size))
    ]


def _barred(series: Measurements, size: float) -> str | None:
    """Why a size that has no measurement may not be chosen."""
    study = series.study
    if study.exclude and study.exclusion(series.point_at(size)):
        return "it is excluded"
    for failed in series.failures:
        if size == failed or series.sizes[-1] < failed < size:
            return f"every run at {labels.sizes(study, failed)} failed"
    return None


def unless_barred(series: Measurements, row: OptionRow) -> OptionRow:
    """forecast.sizes may list any size."""
    if series.study.forecast.sizes and row.basis != "measured":
        reason = _barred(series, row.point.size)
        return (
            OptionRow(point=row.point, unit=row.unit, notes=f"no option: {reason}")
            if reason
            else row
        )
    return row


def chosen_parameters(study: Outline, keys: Sequence[Series]) -> list[str]:
    """Those of the series that the user is free to choose."""
    if study.forecast.choose is not None:
        return [name for name in study.series if name in study.forecast.choose]
    return [
        name
        for place, name in enumerate(study.series)
        if not all(is_a_number(key[place]) for key in keys)
        if not (study.revisions and name == REVISION)  # nobody is free to choose an old commit
    ]


def choices(study: Outline, keys: Sequence[Series]) -> dict[Series, list[Series]]:
    """The series that one may choose between, by what they share. The rest of that is empty."""
    free, groups = chosen_parameters(study, keys), defaultdict(list)
    for key in keys:
        pairs = zip(study.series, key, strict=True)
        groups[tuple("" if name in free else text for name, text in pairs)].append(key)
    return groups


def work_baselines(study: Outline, rows: Iterable[Row]) -> dict[Series, float]:
    """Whose problem `work` counts: the smallest measured size among the series of one choice."""
    smallest: dict[Series, float] = {}
    for point in (row.point for row in rows):
        smallest[point.series] = min(point.size, smallest.get(point.series, point.size))
    shared: dict[Series, float] = {}
    for keys in choices(study, list(smallest)).values():
        shared |= dict.fromkeys(keys, min(smallest[key] for key in keys))
    return shared


def speed(study: Outline, row: OptionRow) -> float:
    assert row.value
    return study.kind.speed(row.point.size, row.value.value, study.metric)


def expense(study: Outline, rows: Sequence[OptionRow]) -> tuple[str, Callable[[OptionRow], float]]:
    """What the rows are cheap or expensive in: the first measure that all of them have."""
    measures: dict[str, Callable[[OptionRow], float]] = {
        "price": lambda row: row.price or 0,
        "GPU-hours": lambda row: row.gpu_hours or 0,
        "core-hours": lambda row: row.core_hours or 0,
        "node-hours": lambda row: row.node_hours or 0,
    }
    for name, measure in measures.items():
        if all(map(measure, rows)):
            return name, measure
    if all(row.time_s for row in rows):
        return f"{study.x_label} × hours", lambda row: row.point.size * seconds(row) / 3600
    return "", lambda row: row.point.size / speed(study, row)


def seconds(row: OptionRow) -> float:
    assert row.time_s
    return row.time_s.value


def efficiency(row: OptionRow) -> float:
    assert row.efficiency
    return row.efficiency.value


def recommend(study: Outline, rows: Sequence[OptionRow]) -> OptionRow | None:
    """The cheapest that meets the deadline; with none set, the fastest that is efficient."""
    known = [row for row in rows if row.value]
    cost = expense(study, known)[1]

    def slowness(row: OptionRow) -> float:
        return 1 / speed(study, row)

    if deadline := study.forecast.deadline_s:
        in_time = [row for row in known if seconds(row) <= deadline * (1 + _SLACK)]
        return least(in_time, cost)
    wanted = study.forecast.efficiency * (1 - _SLACK)
    return least([row for row in known if efficiency(row) >= wanted], slowness, cost)


def least(rows: Sequence[OptionRow], *measures: Callable[[OptionRow], float]) -> OptionRow | None:
    """By the first measure; a tie goes to the next, and at last to a measurement."""
    for measure in measures if rows else ():
        lowest = min(map(measure, rows))
        rows = [row for row in rows if measure(row) <= lowest * (1 + _SLACK)]
    return min(
        rows,
        key=lambda row: (row.basis != "measured", row.point.size, row.point.series),
        default=None,
    )
