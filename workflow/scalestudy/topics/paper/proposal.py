"""For an application for compute time: what was measured, what is forecast, and the total."""

from collections.abc import Callable, Sequence

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_seconds
from scalestudy.model.resource_names import resource_named
from scalestudy.model.rows import Estimate
from scalestudy.render import labels, text_tables
from scalestudy.render.labels import percent, rough
from scalestudy.render.text_tables import TextTable, known, ranged
from scalestudy.topics.forecast import work
from scalestudy.topics.forecast.rows import CURVES, PROPOSAL, OptionRow
from scalestudy.topics.forecast.sentences import costs, ends, with_notes

_COUNTS: dict[str, Callable[[OptionRow], float | None]] = {
    "Nodes": lambda row: row.nodes,
    "Cores": lambda row: row.cores,
    "GPUs": lambda row: row.gpus,
}


class Proposal:
    def __init__(self, study: Outline) -> None:
        self._study, self._rows = work.of_a_proposal(study), PROPOSAL.read(study)
        self._chosen = [row for row in self._rows if row.recommended]
        self._unreadable = {row.point.series for row in CURVES.read(study) if row.is_unreadable}
        self._baselines: dict[tuple[str, ...], float] = {}
        for row in self._rows:
            self._baselines.setdefault(row.point.series, row.point.size)
        units = [work.hours(row).keys() for row in self._chosen or self._rows]
        shared = (unit for unit in next(iter(units), ()) if all(unit in own for own in units))
        self._units = list(shared)

    def blocks(self) -> list[str | TextTable]:
        """Paragraphs and tables, in order."""
        blocks: list[str | TextTable] = []
        for basis, opening, level in (
            ("measured", "Measured", 95),
            ("forecast", "Forecast, and not measured", 90),
        ):
            table = self._table([row for row in self._rows if row.basis == basis])
            if table.rows:
                has_intervals = any(cell.endswith("]") for row in table.rows for cell in row)
                intervals = f" In brackets: {level}% intervals." if has_intervals else ""
                blocks += [f"{opening}.{intervals}", table]
        return (
            [self._setting(), *blocks, *self._request()]
            if blocks
            else ["No point has been measured."]
        )

    def _table(self, rows: Sequence[OptionRow]) -> TextTable:
        study, own = self._study, resource_named(self._study.scale)

        def count(of: Callable[[OptionRow], float | None]) -> Callable[[OptionRow], str]:
            return lambda row: known(of(row) or None, "{:,.15g}".format)

        columns: dict[str, Callable[[OptionRow], str | None]] = {
            name: count(of) for name, of in _COUNTS.items() if name.lower() != own
        }
        if not all(row.time_s for row in rows):
            columns[study.metric_label] = lambda row: ranged(row.value, 3)
        columns |= {
            "Time": lambda row: show_seconds(row.time_s.value) if row.time_s else "",
            "Speedup": lambda row: rough(row.speedup.value) if row.speedup else "",
            "Efficiency": lambda row: percent(row.efficiency.value) if row.efficiency else "",
        }
        for unit in self._units[:1]:
            columns[labels.capitalised(unit)] = lambda row: ranged(_hours(row, self._units[0]), 3)
        return text_tables.make(study, rows, columns)

    def _setting(self) -> str:
        study, baselines = self._study, sorted(set(self._baselines.values()))
        text = ""
        if study.kind.scales_resources:
            over = (
                labels.sizes(study, *baselines)
                if len(baselines) == 1
                else "each series' smallest size"
            )
            text = f"Speedup and efficiency are for {study.scaling} scaling, relative to {over}. "
        if all(row.time_s for row in self._rows):
            named = work.named(study, baselines[0]).replace("that size", "each size")
            text += f"Times and hours are for {named}."
        return text.strip() or f"The {study.metric.kind} is in {study.metric.unit}."

    def _request(self) -> list[str]:
        study = self._study
        if not study.kind.scales_resources:
            return []
        if not self._chosen:
            return ["No size meets what was asked, so there is no total; see options.csv."]
        if any(row.point.series in self._unreadable for row in self._chosen):
            return ["The runs are too noisy or stale to ask for hours by them; measure again."]
        texts = list(map(self._choice, self._chosen))
        if not self._units:
            lacks = "the cores, GPUs or nodes of a run are not known"
            if not all(row.time_s for row in self._chosen):
                lacks = "that needs forecast.work, and a unit that names a time"
            return [*texts, f"There is no total of hours: {lacks}."]
        return [*texts, self._total()]

    def _choice(self, row: OptionRow) -> str:
        study = self._study
        text = f"We propose {labels.place(study, row.point)} ({row.basis})"
        if row.time_s:
            text += f", where {costs(study, row, self._baselines[row.point.series])}"
        return f"{with_notes(text, row.notes)}."

    def _total(self) -> str:
        """The ends are added too, which errs on the wide side."""
        totals = []
        for unit in self._units:
            parts = [hours for row in self._chosen if (hours := _hours(row, unit))]
            middle = sum(part.value for part in parts)
            low = sum(part.low or part.value for part in parts)
            high = sum(part.high or part.value for part in parts)
            interval = ends(Estimate(middle, low, high))
            totals.append(f"{rough(middle)} {unit}" + (f" (range {interval})" if interval else ""))
        bases = {row.basis for row in self._chosen}
        about = "The range is that of the forecast's 90% interval, so ask for its upper end."
        if bases == {"measured"}:
            about = "The range is the 95% interval of the measured mean, so ask for its upper end."
        if any(row.time_s and row.time_s.low is None for row in self._chosen):
            about = "It rests on a single run, so its range is not known; add a margin."
        elif "range" not in totals[0]:
            about = "Its range is too narrow to show."
        return f"The total to ask for is {', or '.join(totals)}. {about}"


def _hours(row: OptionRow, unit: str) -> Estimate | None:
    count = work.hours(row).get(unit)
    return row.time_s.times(count / row.time_s.value) if count and row.time_s else None
