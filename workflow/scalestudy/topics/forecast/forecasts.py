"""The tables of the accounts: curves, laws, forecasts, options and decisions."""

import math
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from scalestudy.model.outline import Outline, Target
from scalestudy.model.rows import Series
from scalestudy.topics.estimates.rows import is_sparse
from scalestudy.topics.forecast import options, work
from scalestudy.topics.forecast.decisions import decide
from scalestudy.topics.forecast.descriptions import describe
from scalestudy.topics.forecast.joint import Joint
from scalestudy.topics.forecast.outlook import Outlook
from scalestudy.topics.forecast.rows import (
    BAND,
    CURVES,
    DECISIONS,
    FORECAST,
    LAWS,
    OPTIONS,
    PROPOSAL,
    CurveRow,
    DecisionRow,
    ForecastRow,
    LawRow,
    OptionRow,
)
from scalestudy.topics.forecast.series import series_in
from scalestudy.topics.forecast.shape_words import curve_row
from scalestudy.topics.runs.rows import RUNS, RunRow
from scalestudy.topics.scaling.rows import SCALING, ScalingRow

_BAND_POINTS = 24


def write(study: Outline) -> None:
    scaling = SCALING.read(study)
    forecasts = Forecasts(study, RUNS.read(study), scaling, joint=Joint.read(study, scaling))
    CURVES.write(study, forecasts.curves())
    LAWS.write(study, forecasts.laws())
    FORECAST.write(study, forecasts.points())
    BAND.write(study, forecasts.band())
    OPTIONS.write(study, forecasts.options())
    DECISIONS.write(study, forecasts.decisions())
    PROPOSAL.write(study, forecasts.proposal())


class Forecasts:
    def __init__(
        self,
        study: Outline,
        runs: list[RunRow],
        scaling: list[ScalingRow],
        only: Container[Series] | None = None,
        joint: Joint | None = None,
    ) -> None:
        self._study, self._only, self._joint = study, only, joint or Joint(study, scaling)
        self.work_baselines = self._joint.work_baselines
        every = series_in(study, runs, scaling)
        self._series = {key: series for key, series in every.items() if self._is_wanted(key)}
        self._candidates = _by_series(study, study.candidates)
        self._outlooks = self._outlooks_for(study)

    def _is_wanted(self, key: Series) -> bool:
        return self._only is None or key in self._only

    def _outlooks_for(self, study: Outline) -> dict[Series, Outlook]:
        targets = _by_series(study, study.targets)
        return {
            key: Outlook(
                study, series, self._candidates[key] | targets[key], self.work_baselines.get(key, 1)
            )
            for key, series in self._series.items()
        }

    def curves(self) -> Iterator[CurveRow]:
        if self._study.kind.scales_resources:
            yield from (curve_row(series) for series in self._series.values() if series.rows)

    def points(self) -> Iterator[ForecastRow]:
        return map(_as_forecast, self._asked(self._study, self._outlooks))

    def _asked(self, study: Outline, outlooks: dict[Series, Outlook]) -> Iterator[OptionRow]:
        own = [row for one in outlooks.values() for row in one.at(study.predict, as_forecast=True)]
        rows = self._joint.forecasts(study, own) if self._joint.predicted else own
        return (row for row in rows if self._is_wanted(row.point.series))

    def band(self) -> Iterator[ForecastRow]:
        predict = self._study.predict
        for key, series in self._series.items():
            if series.account.blend and (reach := max(predict, default=0)) > series.sizes[-1]:
                last = float(series.sizes[-1])
                between = (float(f"{s:.6g}") for s in np.geomspace(last, reach, _BAND_POINTS)[1:-1])
                sizes = sorted({last, *between, *(size for size in predict if size > last)})
                yield from map(_as_forecast, self._outlooks[key].at(sizes, as_forecast=True))

    def laws(self) -> Iterator[LawRow]:
        for key, series in self._series.items():
            if (blend := series.account.blend) is None:
                continue
            for (law, fit), weight in zip(blend.fits.items(), blend.weights, strict=True):
                yield LawRow(
                    point=self._study.point_at(key),
                    law=law,
                    description=describe(law, fit.curve, series),
                    # As the symmetric error 2|a - b| / (a + b).
                    held_back_error=None if fit.miss is None else 2 * math.tanh(fit.miss / 2),
                    weight=weight,
                    serial_fraction=_finite(fit.curve.serial_fraction),
                    contention=_finite(fit.curve.contention),
                    coherency=_finite(fit.curve.coherency),
                    peak=_finite(fit.curve.peak),
                )

    def options(self) -> Iterator[OptionRow]:
        for key, rows in self._options.items():
            chosen = self._recommended.get(key)
            yield from (replace(row, recommended=True) if row is chosen else row for row in rows)

    def decisions(self) -> Iterator[DecisionRow]:
        study = self._study
        for key, rows in self._options.items():
            if is_sparse(study):
                measured = [row for row in rows if row.basis == "measured"]
                yield from decide(study, rows, measured) if len(rows) > 1 else ()
            elif len((series := self._series[key]).rows) > 1:
                yield from decide(study, rows, series.rows, series.account.knee)

    def proposal(self) -> Iterator[OptionRow]:
        """The measured sizes, those of `predict`, and the recommended one."""
        study = work.of_a_proposal(self._study)
        outlooks = self._outlooks_for(study)
        rows = list(self._of_estimates(study) if is_sparse(study) else self._of_series(outlooks))
        yield from rows
        places = {(row.point.series, row.point.size) for row in rows}
        for row in self._asked(study, outlooks) if self._joint.predicted else ():
            if row.value and (row.point.series, row.point.size) not in places:
                is_alike = not is_sparse(study) or self._joint.shares_its_baseline(row)
                yield row if is_alike else replace(row, speedup=None, efficiency=None)

    def _of_estimates(self, study: Outline) -> Iterator[OptionRow]:
        chosen = {row.point for row in self._recommended.values()}
        rows = {row.point: row for row in (*self._joint.candidates, *self._joint.predicted)}
        for point, row in rows.items():
            if row.is_measured or point in chosen:
                yield replace(self._joint.row(study, row), recommended=point in chosen)

    def _of_series(self, outlooks: dict[Series, Outlook]) -> Iterator[OptionRow]:
        for key, series in self._series.items():
            chosen = self._recommended.get(key)
            sizes = {*series.row_at, *self._study.predict, *([chosen.point.size] if chosen else [])}
            for row in outlooks[key].at(sorted(sizes)):
                is_chosen = chosen is not None and row.point.size == chosen.point.size
                yield from [replace(row, recommended=is_chosen)] if row.value else []

    @cached_property
    def _options(self) -> dict[Series, list[OptionRow]]:
        if is_sparse(self._study):
            return {key: own for key, own in self._joint.options().items() if self._is_wanted(key)}
        found = {}
        for key, series in self._series.items():
            sizes = options.candidates(series, self._candidates[key], len(self._series))
            found[key] = [
                options.unless_barred(series, row) for row in self._outlooks[key].at(sizes)
            ]
        return found

    @cached_property
    def _recommended(self) -> dict[Series, OptionRow]:
        study, found = self._study, {}
        measured = [key for key, series in self._series.items() if series.rows]
        unreadable = {key for key in measured if self._series[key].is_unreadable}
        offered = list(self._options) if is_sparse(study) else measured
        for keys in options.choices(study, offered).values():
            rows = [row for key in keys for row in self._worthwhile(key)]
            best = options.recommend(study, rows)
            if best and best.point.series not in unreadable:
                found[best.point.series] = best
        return found

    def _worthwhile(self, key: Series) -> list[OptionRow]:
        """On a plateau, what is fastest is an accident of noise."""
        rows = self._options[key]
        knee = None if is_sparse(self._study) else self._series[key].account.knee
        if knee is None or self._study.forecast.deadline_s:
            return rows
        first = next((row.point.size for row in rows if row.point.size >= knee and row.value), knee)
        return [row for row in rows if row.point.size <= first]


def _by_series(study: Outline, targets: Sequence[Target]) -> dict[Series, dict[float, Target]]:
    found: dict[Series, dict[float, Target]] = defaultdict(dict)
    for target in targets:
        point = study.point(target.parameters)
        found[point.series][point.size] = target
    return found


def _as_forecast(row: OptionRow) -> ForecastRow:
    return ForecastRow(**{field.name: getattr(row, field.name) for field in fields(ForecastRow)})


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None
