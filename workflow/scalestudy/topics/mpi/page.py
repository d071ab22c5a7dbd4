"""The section with each point's MPI functions."""

from collections import defaultdict
from dataclasses import dataclass

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_size
from scalestudy.model.rows import Row
from scalestudy.render import text_tables
from scalestudy.render.page import Page
from scalestudy.render.text_tables import known
from scalestudy.topics.mpi.rows import MPI_CALLS, MPI_RANKS, Function, by_function

_MOST_FUNCTIONS = 8  # of a point


@dataclass(frozen=True, kw_only=True)
class _Line(Row):
    function: Function
    share: float


def section(page: Page, study: Outline) -> str:
    calls, run_times = defaultdict(list), defaultdict(list)
    for row in MPI_CALLS.read(study):
        calls[row.point].append(row)
    for rank in MPI_RANKS.read(study):
        run_times[rank.point].append(rank.run_time_s)
    lines = [
        _Line(point=point, function=function, share=function.time_s * len(times) / sum(times))
        for point, times in run_times.items()
        for function in by_function(calls[point], len(times))[:_MOST_FUNCTIONS]
    ]
    functions = text_tables.make(
        study,
        lines,
        {
            "Function": lambda line: line.function.name,
            "Time (ms)": lambda line: f"{line.function.time_s * 1000:,.2f}",
            "Share of the run": lambda line: f"{line.share:.1%}",
            "Calls": lambda line: f"{line.function.calls:,.1f}".removesuffix(".0"),
            "Data": lambda line: known(line.function.bytes, show_size),
        },
        source=MPI_CALLS.file,
    )
    return page.render("topics/mpi/section.html", functions=functions) if lines else ""
