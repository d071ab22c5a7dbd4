"""The section with the parts of a step, and FLOP utilization."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Row
from scalestudy.render import labels, text_tables
from scalestudy.render.page import Page
from scalestudy.render.text_tables import TextTable, known
from scalestudy.topics.regions.timed_steps import timed_steps
from scalestudy.topics.training.rows import (
    FLOPS,
    HEADINGS,
    STEPS,
    UNDIVIDED,
    StepRow,
    mean_parts,
    unknown_parts,
)


@dataclass(frozen=True, kw_only=True)
class _MeanStep(Row):
    parts: dict[str, float]
    timed_s: float | None


def _part(name: str, step: _MeanStep) -> str:
    seconds = step.parts[name]
    return f"{_in_ms(seconds)} ({seconds / sum(step.parts.values()):.1%})" if seconds else ""


def _in_ms(seconds: float) -> str:
    return f"{seconds * 1000:,.2f} ms"


def _mean_steps(study: Outline, steps: list[StepRow]) -> TextTable:
    points, timed = defaultdict(list), timed_steps(study)
    for row in steps:
        points[row.point].append(row)
    return text_tables.make(
        study,
        (
            _MeanStep(point=point, parts=mean_parts(ranks), timed_s=timed.get(point))
            for point, ranks in points.items()
        ),
        {heading: partial(_part, name) for name, heading in HEADINGS.items()}
        | {
            "Profiled step": lambda step: _in_ms(sum(step.parts.values())),
            "Step without the profiler": lambda step: known(step.timed_s, _in_ms),
        },
        source=STEPS.file,
    )


def _milliseconds(column: str, row: StepRow) -> str:
    return known(getattr(row, column), lambda seconds: f"{seconds * 1000:,.2f}")


def section(page: Page, study: Outline) -> str:
    steps, flops = STEPS.read(study), FLOPS.read(study)
    if not (steps or flops):
        return ""
    columns = {"step_s": "Step", **HEADINGS}
    by_rank = text_tables.make(
        study,
        steps,
        {"Rank": lambda row: str(row.rank), "Host": lambda row: row.host}
        | {name: partial(_milliseconds, column) for column, name in columns.items()},
        source=STEPS.file,
    )
    utilization = text_tables.make(
        study,
        flops,
        {
            "Device": lambda row: row.device,
            "Precision": lambda row: row.precision,
            "A step": lambda row: known(row.flops_per_step, labels.flops),
            "A device, a second": lambda row: known(row.flops_per_device_s, labels.flops),
            "Its peak": lambda row: known(row.peak_flops_per_s, labels.flops),
            "Utilization": lambda row: known(row.utilization, labels.percent),
            "Source of the peak": lambda row: row.peak_source,
            "Unknown, since": lambda row: row.cause,
        },
        source=FLOPS.file,
    )
    return page.render(
        "topics/training/section.html",
        images=page.images(study, ["steps"] if steps else []),
        means=_mean_steps(study, steps),
        undivided=[text for name, text in UNDIVIDED.items() if name in unknown_parts(steps)],
        by_rank=by_rank,
        utilization=utilization,
    )
