"""The other topics' rows, as the answer needs them: by series, and in no order of the input's."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeVar

from scalestudy.model.outline import REVISION, Outline
from scalestudy.model.rows import Row, Series
from scalestudy.model.status import FAILURES
from scalestudy.model.values import is_a_number
from scalestudy.topics.answer.statements import MOST_SERIES
from scalestudy.topics.estimates.rows import is_sparse
from scalestudy.topics.findings.rows import FINDINGS, FindingRow
from scalestudy.topics.forecast import options
from scalestudy.topics.forecast.joint import Joint
from scalestudy.topics.forecast.rows import CURVES, FORECAST, MISREAD, OPTIONS, PROPOSAL, OptionRow
from scalestudy.topics.runs.rows import RUNS
from scalestudy.topics.scaling.rows import SCALING, ScalingRow

R = TypeVar("R", bound=Row)
_MOST_SPARSE = 3


def by_series(rows: Iterable[R]) -> dict[Series, list[R]]:
    series = defaultdict(list)
    for row in rows:
        series[row.point.series].append(row)
    return series


def _natural(key: Series) -> list[tuple[float, str]]:
    return [(float(text) if is_a_number(text) else 0, text) for text in key]


def _firsts(groups: Iterable[list[Series]]) -> list[Series]:
    places = {key: at for keys in groups for at, key in enumerate(keys)}
    kept = set(sorted(places, key=places.__getitem__)[:MOST_SERIES])
    return [key for key in places if key in kept]


def _newest(study: Outline, scaling: list[ScalingRow]) -> str | None:
    """Nobody is free to choose an old commit, unless forecast.choose says so."""
    if len(study.revisions) < 2 or REVISION in (study.forecast.choose or ()):
        return None
    measured = {row.point[REVISION] for row in scaling}
    return next((own.name for own in reversed(study.revisions) if own.name in measured), None)


class Tables:
    def __init__(self, study: Outline) -> None:
        self.study = study
        self.runs = RUNS.read(study)
        scaling = SCALING.read(study)
        self.revision = _newest(study, scaling)
        self.points = dict(by_series(self._wanted(scaling)))
        self.joint, self.is_sparse = Joint.read(study, scaling), is_sparse(study)
        valued = (row for row in self._wanted(self.joint.candidates) if row.value)
        self.estimates = dict(by_series(sorted(valued, key=lambda row: row.point.size)))
        self.curves = {row.point.series: row for row in self._wanted(CURVES.read(study))}
        self.forecasts = by_series(self._wanted(FORECAST.read(study)))
        self.options = by_series(self._wanted(OPTIONS.read(study)))
        self.costed = {row.point: row for row in self._wanted(PROPOSAL.read(study))}
        self.recommended = {
            row.point.series: row for row in self.costed.values() if row.recommended
        }
        found = self._wanted(FINDINGS.read(study))
        # A straggler is the imbalance of its point, with a name.
        named = {row.point for row in found if row.kind == "straggler"}
        self.findings: list[FindingRow] = [
            row for row in found if not (row.kind == "imbalance" and row.point in named)
        ]

    def _wanted(self, rows: Iterable[R]) -> list[R]:
        revision = self.revision
        return [row for row in rows if not revision or row.point.get(REVISION) in (revision, "")]

    def speed(self, row: ScalingRow) -> float:
        """Rounded, so that a tie is one in any unit."""
        kind = self.study.kind
        speed = kind.speed(
            row.point.size if kind.is_numeric else 1, row.value.value, self.study.metric
        )
        return float(f"{speed:.12g}")

    def fastest(self, keys: Iterable[Series]) -> ScalingRow:
        """Problems of different sizes cannot be compared, so there the largest counts first."""
        kind = self.study.kind

        def rank(row: ScalingRow) -> tuple[Any, ...]:
            size = row.point.size if kind.is_numeric else 0
            order = (size, row.point.scaled, _natural(row.point.series))
            return 0 if kind.has_speedup else -size, -self.speed(row), *order

        return min((row for key in keys for row in self.points[key]), key=rank)

    @cached_property
    def groups(self) -> dict[Series, list[Series]]:
        """The series that one may choose between, the recommended or else the fastest first."""
        groups = options.choices(self.study, sorted(self.points, key=_natural))
        for keys in groups.values():
            keys.sort(
                key=lambda key: (key not in self.recommended, -self.speed(self.fastest([key])))
            )
        return groups

    @cached_property
    def shown(self) -> list[Series]:
        """Those that get sentences of their own: each group's first, before any group's second."""
        if self.is_sparse:  # where only the series with the most points have a shape to tell of
            keys = sorted(self.points, key=_natural)
            kept = sorted(keys, key=lambda key: -len(self.points[key]))[:_MOST_SPARSE]
            return [key for key in keys if key in kept]
        return _firsts(self.groups.values())

    @cached_property
    def estimated_groups(self) -> dict[Series, list[Series]]:
        """As `groups`, of the series with estimates. Of many: the first, middle and last."""
        groups = options.choices(self.study, sorted(self.estimates, key=_natural))
        shared = list(groups)
        if len(shared) > MOST_SERIES:
            shared = [shared[0], shared[len(shared) // 2], shared[-1]]
        return {own: sorted(groups[own], key=lambda k: k not in self.recommended) for own in shared}

    @cached_property
    def estimates_shown(self) -> list[Series]:
        return _firsts(self.estimated_groups.values())

    def is_unreadable(self, key: Series) -> bool:
        return key in self.curves and self.curves[key].is_unreadable

    def is_misread(self, key: Series) -> bool:
        return key in self.curves and self.curves[key].doubt in MISREAD

    def obstacle(self, row: OptionRow) -> str | None:
        """Why a size of forecast.sizes cannot run on this machine or partition."""
        study = self.study
        blocked = (own for own in study.candidates if own.obstacle and row.basis != "measured")
        return next((t.obstacle for t in blocked if study.point(t.parameters) == row.point), None)

    def baseline(self, key: Series) -> float:
        return self.points[key][0].point.size if key in self.points else 1

    @property
    def work_baselines(self) -> dict[Series, float]:
        return self.joint.work_baselines

    @cached_property
    def lacks_estimates(self) -> bool:
        """Whether the model is silent on some candidates, although no run failed there."""
        tried = {run.point for run in self.runs if run.status in FAILURES}
        return any(not row.value and row.point not in tried for row in self.joint.candidates)
