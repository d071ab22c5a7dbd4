"""The rows of the model over all parameters, as forecasts and options with times and hours."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scalestudy.model.cost import Cost
from scalestudy.model.outline import Outline
from scalestudy.model.rows import Series
from scalestudy.render import labels
from scalestudy.topics.estimates.rows import (
    ESTIMATES,
    PAST_A_FAILURE,
    PREDICTED,
    EstimateRow,
    PredictedRow,
    is_sparse,
)
from scalestudy.topics.forecast import options
from scalestudy.topics.forecast.blend import MIN_POINTS
from scalestudy.topics.forecast.rows import ForecastRow, OptionRow
from scalestudy.topics.forecast.work import time_of_work
from scalestudy.topics.scaling.rows import ScalingRow


class Joint:
    """Empty for a study without estimates."""

    def __init__(
        self,
        study: Outline,
        scaling: Sequence[ScalingRow],
        candidates: Sequence[EstimateRow] = (),
        predicted: Sequence[PredictedRow] = (),
    ) -> None:
        self._study, self.candidates, self.predicted = study, candidates, predicted
        self._predicted_at = {(row.point.series, row.point.size): row for row in predicted}
        self._smallest_measured = {row.point.series: row.point.size for row in reversed(scaling)}
        self._point_counts = Counter(row.point.series for row in scaling)
        self.work_baselines = self._work_baselines(scaling)

    @staticmethod
    def read(study: Outline, scaling: Sequence[ScalingRow]) -> "Joint":
        if not study.kind.is_numeric:
            return Joint(study, [])
        return Joint(study, scaling, ESTIMATES.read(study), PREDICTED.read(study))

    def _work_baselines(self, scaling: Sequence[ScalingRow]) -> dict[Series, float]:
        """Where few points are measured, which of them is a series' smallest is an accident."""
        rows = [*self.candidates, *self.predicted]
        smallest = min((row.point.size for row in self.candidates), default=1)
        shared = dict.fromkeys((row.point.series for row in rows), smallest)
        measured = options.work_baselines(self._study, scaling)
        return measured | shared if is_sparse(self._study) else shared | measured

    def row(self, study: Outline, row: EstimateRow) -> OptionRow:
        """`study` says for what work."""
        if row.value is None:
            notes = "; ".join(row.notes).replace("no estimate", "no forecast", 1)
            return OptionRow(point=row.point, unit=row.unit, notes=notes)
        point = row.point
        time = time_of_work(study, point.size, row.value, self.work_baselines[point.series])
        cost = Cost(row.cores, row.gpus, row.nodes, time.value if time else None)
        return OptionRow(
            point=point,
            basis="measured" if row.is_measured else "forecast",
            value=row.value,
            unit=row.unit,
            speedup=row.speedup,
            efficiency=row.efficiency,
            time_s=time,
            notes="; ".join([*row.notes, *self._about_the_baseline(row)]) or None,
        ).costing(cost, study.forecast.price)

    def _about_the_baseline(self, row: EstimateRow) -> Iterator[str]:
        """Unless it is that of scaling.csv."""
        if row.baseline and row.baseline != self._smallest_measured.get(row.point.series):
            what = "the measurement" if row.baseline_basis == "measured" else "an estimate"
            yield f"takes {what} at {labels.sizes(self._study, row.baseline)} as its baseline"

    def forecasts(self, study: Outline, own: Sequence[OptionRow]) -> Iterator[OptionRow]:
        """All rows of `predict`, given the forecasts that single series make of its plain sizes."""
        alone = {(row.point.series, row.point.size): row for row in own}
        for place in dict.fromkeys([*alone, *self._predicted_at]):
            single, joint = alone.get(place), self._predicted_at.get(place)
            if joint and joint.is_named:
                yield self._forecast(study, joint)
            elif single and not (joint and joint.value and self._is_beyond_its_series(*place)):
                yield single
            elif joint and place[1] in study.predict:
                reason = "comes from the model of all parameters, since its own series gives none"
                yield self._forecast(study, joint, reason)

    def _is_beyond_its_series(self, key: Series, size: float) -> bool:
        """A series that declines to forecast across a cliff is not overruled."""
        return self._point_counts[key] < MIN_POINTS or size < self._smallest_measured[key]

    def _forecast(self, study: Outline, row: EstimateRow, *reason: str) -> OptionRow:
        found = self.row(study, row)
        first = ("is a measurement",) if row.is_measured else reason if row.value else ()
        return replace(found, notes="; ".join(filter(None, [*first, found.notes])) or None)

    def baseline_of(self, row: ForecastRow) -> tuple[float | None, bool]:
        """The size that a forecast's speedup is against, and whether that is an estimate."""
        joint = self._predicted_at.get((row.point.series, row.point.size))
        if joint and (joint.value, joint.speedup) == (row.value, row.speedup):
            return joint.baseline, joint.baseline_basis == "estimated"
        return self._smallest_measured.get(row.point.series), False

    def shares_its_baseline(self, row: ForecastRow) -> bool:
        """With the rows of estimates.csv."""
        joint = self._predicted_at.get((row.point.series, row.point.size))
        return joint is not None and joint.baseline == self.baseline_of(row)[0]

    def options(self) -> dict[Series, list[OptionRow]]:
        """The candidates that have a value and can be run, or else those of forecast.sizes."""
        study = self._study
        found: dict[Series, list[OptionRow]] = defaultdict(list)
        if not study.kind.scales_resources:
            return {}
        blocked = {study.point(own.parameters) for own in study.choices if own.obstacle}
        rows = [r for r in self.candidates if r.value and (r.is_measured or r.point not in blocked)]
        if sizes := study.forecast.sizes:
            series = {row.point.series for row in self.candidates}
            asked = (row for row in self.predicted if row.point.size in sizes)
            rows = [r for r in asked if r.point.series in series and not study.exclusion(r.point)]
        for row in sorted(rows, key=lambda row: row.point.size):
            if row.is_past_a_failure:
                notes = f"no option: it {PAST_A_FAILURE}"
                barred = OptionRow(point=row.point, unit=row.unit, notes=notes)
                found[row.point.series] += [barred] if sizes else []
            elif row.efficiency or not row.value:
                found[row.point.series].append(self.row(study, row))
        return dict(found)
