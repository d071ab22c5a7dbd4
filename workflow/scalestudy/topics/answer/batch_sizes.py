"""Over a sweep of batch sizes: the largest that fitted a GPU's memory, and the fastest."""

from collections import defaultdict
from collections.abc import Iterator

from scalestudy.model.outline import BATCH_SIZE, Outline
from scalestudy.model.rows import Point, Row
from scalestudy.model.status import FAILURES
from scalestudy.model.values import is_a_number
from scalestudy.render import labels
from scalestudy.store.states import read_run
from scalestudy.topics.answer.results import amount
from scalestudy.topics.answer.statements import MOST_SERIES, sentence
from scalestudy.topics.answer.tables import Tables
from scalestudy.topics.runs.rows import RunRow
from scalestudy.topics.scaling.rows import ScalingRow

Others = tuple[tuple[str, str], ...]  # the other swept parameters


def sentences(tables: Tables) -> Iterator[str]:
    study = tables.study
    if BATCH_SIZE not in study.swept or not all(
        is_a_number(run.point[BATCH_SIZE]) for run in tables.runs
    ):
        return
    fitted, runs = defaultdict(list), defaultdict(list)
    for row in (row for rows in tables.points.values() for row in rows):
        fitted[_others(study, row.point)].append(row)
    for run in tables.runs:
        runs[_others(study, run.point)].append(run)
    too_large = {others for others, own in runs.items() if _sizes(own, "out_of_gpu_memory")}
    if not (too_large or study.attach):
        return
    samples = dict(_samples_of_a_step(study)) if study.attach else {}
    # Those that met the limit first, and of them the largest jobs.
    groups = sorted(fitted, key=lambda others: others in too_large)[::-1]
    for others in sorted(groups[:MOST_SERIES], key=list(fitted).index):
        text = _of_a_sweep(study, fitted[others], runs[others], samples)
        named = labels.point_label(study, dict(others))
        yield f"With {named}, {text}." if others else sentence(text)
    if more := len(groups[MOST_SERIES:]):
        yield f"scaling.csv has the batch sizes of {more} more settings."
    if groups and tables.is_sparse:
        yield "Only the batch sizes that were run are compared here."


def _samples_of_a_step(study: Outline) -> Iterator[tuple[Point, float]]:
    """With accumulation, they need not grow with the batch."""
    for run in (run for run in study.runs if not run.is_profiled):
        record = read_run(run, study.metric).record
        if record and record.training and (timed := record.training.timed).samples:
            yield study.point(run.parameters), timed.samples / timed.steps


def _others(study: Outline, point: Point) -> Others:
    return tuple((name, point[name]) for name in study.swept if name != BATCH_SIZE)


def _size(row: Row) -> float:
    return float(row.point[BATCH_SIZE])


def _sizes(runs: list[RunRow], status: str) -> list[float]:
    return [_size(run) for run in runs if run.status == status]


def _of_a_sweep(
    study: Outline, rows: list[ScalingRow], runs: list[RunRow], samples: dict[Point, float]
) -> str:
    largest, too_large = max(map(_size, rows)), _sizes(runs, "out_of_gpu_memory")
    text = f"the largest batch that fitted is {largest:,.15g}"
    if above := [size for size in too_large if size > largest]:
        text += f", and {min(above):,.15g} ran out of GPU memory"
    elif above := [size for size in _sizes(runs, "out_of_memory") if size > largest]:
        text += f", and {min(above):,.15g} ran out of the host's memory"
    elif too_large:
        text += f", though a run with {min(too_large):,.15g} ran out of GPU memory"
    elif above := [_size(run) for run in runs if run.status in FAILURES and _size(run) > largest]:
        text += f", and {min(above):,.15g} failed for another reason"
    else:
        text += ", and none was found to be too large"
    is_comparable = study.metric.is_rate and not study.metric.counts_runs
    # A time may be a step's or a whole run's, unless attach took it.
    if len(rows) < 2 or not (is_comparable or all(row.point in samples for row in rows)):
        return text

    def speeds(row: ScalingRow) -> list[float]:
        """Its mean, and then the ends of its interval, in samples a second where need be."""
        value = row.value if study.metric.is_rate else row.value.inverted()
        value = value.times(1 if is_comparable else samples[row.point])
        return [value.value, value.low or value.value, value.high or value.value]

    best, *others = sorted(rows, key=lambda row: (-speeds(row)[0], _size(row)))
    by = "" if is_comparable else " for each sample"
    text += f"; the fastest{by} is {_size(best):,.15g}, at {amount(best)}"
    if close := sorted(_size(row) for row in others if speeds(row)[2] >= speeds(best)[1]):
        text += (
            f", but its interval overlaps that of {labels.listed([f'{s:,.15g}' for s in close])}"
        )
    return text
