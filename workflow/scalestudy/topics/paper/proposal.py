"""For an application for compute time: what was measured, what is forecast, and the total."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_seconds, some_of
from scalestudy.model.resource_names import resource_named
from scalestudy.model.rows import Estimate, Series
from scalestudy.render import labels, text_tables
from scalestudy.render.labels import percent, rough
from scalestudy.render.text_tables import TextTable, known, ranged
from scalestudy.topics.estimates.rows import is_sparse
from scalestudy.topics.forecast import options, work
from scalestudy.topics.forecast.joint import Joint
from scalestudy.topics.forecast.rows import CURVES, PROPOSAL, OptionRow
from scalestudy.topics.forecast.sentences import costs, ends, with_notes
from scalestudy.topics.scaling.rows import SCALING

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
        scaling = SCALING.read(study)
        joint = Joint.read(study, scaling)
        self._work_baselines = joint.work_baselines
        self._baselines: dict[Series, float] = {}
        for measured in scaling:
            self._baselines.setdefault(measured.point.series, measured.point.size)
        if is_sparse(study):
            self._baselines = {r.point.series: r.baseline for r in joint.candidates if r.baseline}
        rows = [*joint.candidates, *joint.predicted] if is_sparse(study) else []
        self._on_estimates = {row.point for row in rows if row.baseline_basis == "estimated"}
        self._measured_level = 90 if is_sparse(study) else 95
        units = [work.hours(row).keys() for row in self._chosen or self._rows]
        shared = (unit for unit in next(iter(units), ()) if all(unit in own for own in units))
        priced = [f"{per.replace('_', '-')}s" for per in study.forecast.price]
        self._units = sorted(shared, key=lambda unit: unit.lower() not in priced)

    def blocks(self) -> list[str | TextTable]:
        """Paragraphs and tables, in order."""
        blocks: list[str | TextTable] = []
        for basis, opening, level in (
            ("measured", "Measured", self._measured_level),
            ("forecast", "Forecast, and not measured", 90),
        ):
            table = self._table([self._shown(row) for row in self._rows if row.basis == basis])
            if table.rows:
                has_intervals = any(cell.endswith("]") for row in table.rows for cell in row)
                intervals = f" In brackets: {level}% intervals." if has_intervals else ""
                blocks += [f"{opening}.{intervals}", table]
        return (
            [self._setting(), *blocks, *self._request()]
            if blocks
            else ["No point has been measured."]
        )

    def _shown(self, row: OptionRow) -> OptionRow:
        """A speedup over an estimate has no place among the measurements."""
        is_mixed = row.basis == "measured" and row.point in self._on_estimates
        return replace(row, speedup=None, efficiency=None) if is_mixed else row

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
            if self._on_estimates:
                text += "Where that baseline is an estimate, only forecasts are set against it. "
            elif study.predict_points and not is_sparse(study):
                text += "A forecast may have an estimated baseline; its note in forecast.csv says. "
        if all(row.time_s for row in self._rows):
            sizes = sorted(set(self._work_baselines.values()))
            works = dict.fromkeys(work.named(study, size) for size in sizes)
            named = " or ".join(works).replace("that size", "each size")
            each = ", whichever is the series' smallest problem" if len(works) > 1 else ""
            text += f"Times and hours are for {named}{each}."
        return text.strip() or f"The {study.metric.kind} is in {study.metric.unit}."

    def _request(self) -> list[str]:
        study = self._study
        if not study.kind.scales_resources:
            return []
        groups = options.choices(study, list(self._baselines))
        proposed = {row.point.series for row in self._chosen}
        lacking = {shared: keys for shared, keys in groups.items() if proposed.isdisjoint(keys)}
        if lacking:
            reason = "No size meets what was asked"
            if any(key in self._unreadable for keys in lacking.values() for key in keys):
                reason = "The measurements do not yet allow a choice"
            if names := [name for key in lacking if (name := labels.series_name(study, key))]:
                reason += f" for {some_of(names, 4)}"
            lacks = f"{reason}, so there is no total; the study's answer says what to do."
            return [*map(self._choice, self._chosen), lacks]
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
            text += f", where {costs(study, row, self._work_baselines[row.point.series])}"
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
        about = "The range is that of the forecast's 90% interval."
        if bases == {"measured"}:
            about = f"The range is the {self._measured_level}% interval of the measured mean."
        if any(row.time_s and row.time_s.low is None for row in self._chosen):
            about = "It rests on a single run, so its range is not known."
        elif "range" not in totals[0]:
            about = "Its range is too narrow to show."
        return f"The total to ask for is {', or '.join(totals)}. {about}"


def _hours(row: OptionRow, unit: str) -> Estimate | None:
    count = work.hours(row).get(unit)
    return row.time_s.times(count / row.time_s.value) if count and row.time_s else None
