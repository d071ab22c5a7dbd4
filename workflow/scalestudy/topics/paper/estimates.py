"""What the methods paragraph says of a study's candidates, and of the model that estimates them."""

from collections.abc import Iterator

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.render import labels
from scalestudy.topics.estimates.rows import ESTIMATES, EstimateRow, is_sparse
from scalestudy.topics.estimates.space import Space
from scalestudy.topics.runs.rows import RunRow


def sentences(study: Outline, runs: list[RunRow]) -> Iterator[str]:
    rows, space = ESTIMATES.read(study), Space(study, runs)
    if budget := study.budget:
        how = "chosen round by round" if study.is_run_here else "chosen"
        unit = budget.shown_unit.removesuffix("s") if budget.hours == 1 else budget.shown_unit
        amount = f"{budget.hours:,.15g} {unit}"
        yield f"The points to measure were {how} under a budget of {amount}."
    estimated = sum(bool(row.value) and not row.is_measured for row in rows)
    if is_sparse(study) or estimated:
        yield _coverage(rows, estimated)
    if not (estimated or study.predict_points or study.predict):
        return
    names = labels.listed(list(map(study.shown_name, space.numeric)))
    text = (
        f"Estimates and their 90% intervals come from a regression of time on {names}: a sum of "
        "power laws, with a Gaussian process for how the logarithm of time departs from it"
    )
    each = labels.listed(list(map(study.shown_name, space.labels)))
    yield text + (f", fitted separately for each value of {each}." if each else ".")
    baselines = {row.point.series: row.baseline_basis for row in rows if row.baseline}
    if baselines:
        text = "Among the estimates, speedup is relative to the smallest candidate of the series"
        text += " that has a value" * any(not row.value for row in rows)
        if count := sum(basis == "estimated" for basis in baselines.values()):
            text += ", which is itself an estimate"
            text += f" in {count:,} of {len(baselines):,} series" if len(baselines) > 1 else ""
        yield f"{text}."


def _coverage(rows: list[EstimateRow], estimated: int) -> str:
    counts = [row.repetitions for row in rows if row.is_measured]
    text = f"Of {counted(len(rows), 'candidate point')}, {len(counts):,} "
    text += "was measured" if len(counts) == 1 else "were measured"
    text += f", in {counted(sum(counts), 'run')}" if counts else ""
    if estimated:
        text += f"; the values at {counted(estimated, 'other')} are estimates, not measurements"
    if lacking := len(rows) - len(counts) - estimated:
        text += f"; {lacking:,} {'has' if lacking == 1 else 'have'} no value"
    return f"{text}."
