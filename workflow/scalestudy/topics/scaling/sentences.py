"""Speedups in words."""

from collections.abc import Iterator

from scalestudy.model.outline import Outline
from scalestudy.topics.scaling.rows import SCALING, ScalingRow


def speedup(study: Outline, row: ScalingRow) -> str:
    assert row.speedup
    text = f"speedup {row.speedup.value:.2f}"
    if row.speedup.low is not None:
        text += f" ({row.speedup.low:.2f} to {row.speedup.high:.2f})"
    text += f" over {study.scale}={row.baseline}"
    return f"{text}, efficiency {row.efficiency.value:.0%}" if row.efficiency else text


def summary(study: Outline) -> Iterator[str]:
    """For an invocation that made too few tables for the answer, which says more."""
    rows = [] if study.has("findings.csv") else SCALING.read(study)
    if study.kind.is_numeric:  # the end of each series
        rows = list({row.point.series: row for row in rows}.values())
    for row in rows:
        if row.speedup and not row.is_baseline:
            yield f"{study.label(row.point)}: {speedup(study, row)}"
