"""A series' shape in words, and the step that follows from it. These do not name the series."""

from collections.abc import Callable, Iterator

import numpy as np

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Estimate
from scalestudy.render import labels
from scalestudy.render.labels import percent, rough
from scalestudy.topics.estimates.rows import is_sparse
from scalestudy.topics.forecast.noise import half_width
from scalestudy.topics.forecast.rows import CurveRow, CurveShape
from scalestudy.topics.forecast.series import Measurements

_RIVALS: dict[CurveShape, str] = {
    "serial_part": "a serial part",
    "growing_cost": "a cost that grows with the size",
    "cliff": "an abrupt step",
    "plateau": "a resource that is used up",
}
_WANTED_ERROR = 0.015  # of a point's mean; at that, the laws can usually be told apart
_WORTH_TELLING = 0.3  # an efficiency; a further fall from below it decides nothing
_MOST_REPETITIONS = 30
_QUIET = 0.1  # the half-width of a point's interval


def curve_row(series: Measurements) -> CurveRow:
    words, reading = _Words(series), series.account.reading
    is_placed = reading.shape in ("cliff", "plateau", "peak", "dip", "superlinear")
    return CurveRow(
        point=series.study.point_at(series.key),
        shape=reading.shape,
        description="; ".join([words.shape(), *words.besides()]),
        advice=words.advice(),
        scale_at=series.sizes[reading.at] if is_placed else None,
        loss=series.account.loss,
        serial_fraction=reading.serial_fraction,
        speedup_limit=series.account.limit,
        doubt=series.doubt,
    )


def where_to_look(study: Outline) -> str:
    if study.has_profiles:
        return "regions.csv"
    return "a profiler" if study.serving or study.table or study.logs else "profile: true"


class _Words:
    def __init__(self, series: Measurements) -> None:
        self._series, self._study, self._account = series, series.study, series.account
        self._reading, self._last = series.account.reading, len(series.rows) - 1
        self._efficiencies = series.account.costs[0] / series.account.costs

    def _at(self, *points: int) -> str:
        return labels.sizes(self._study, *self._series.sizes[list(points)].tolist())

    def _efficiency(self, point: int) -> str:
        return f"{percent(self._efficiencies[point])} at {self._at(point)}"

    @property
    def _growing(self) -> str:
        noun = labels.scale_noun(self._study)
        return f"a cost that grows with {f'the number of {noun}' if noun else self._study.x_label}"

    def shape(self) -> str:
        at, last, speedups = self._reading.at, self._last, self._account.speedups
        match self._reading.shape:
            case "near_ideal":
                ends = dict.fromkeys(
                    map(percent, (min(self._efficiencies), max(self._efficiencies)))
                )
                span = " to ".join(ends)
                return f"scaling is almost ideal: efficiency is {span} at the measured sizes"
            case "superlinear":
                return f"scaling is better than linear: efficiency reaches {self._efficiency(at)}"
            case "serial_part":
                return self._serial()
            case "growing_cost":
                loss = self._account.loss
                assert loss
                return (
                    f"{self._growing} holds it back: against ideal scaling from {self._at(0)}, "
                    f"{percent(loss.value)} of the time is lost at {self._at(last)}"
                    f"{_interval(loss, percent, 'share')}"
                )
            case "cliff":
                return f"efficiency {self._fall(at)}"
            case "plateau":
                most = speedups[at + 1 :].max()
                gain = "nothing" if most < 1.005 * speedups[at] else "little or nothing"
                return (
                    f"{gain} is gained past {self._at(at)}: speedup is {rough(speedups[at])} "
                    f"there, and at most {rough(most)} at the larger measured sizes"
                )
            case "peak":
                return (
                    f"of the measured sizes it is fastest at {self._at(at)}; at {self._at(last)} "
                    f"it has {percent(speedups[last] / speedups[at])} of that speed, as when "
                    f"{self._growing} outweighs the gain"
                )
            case "dip":
                return f"efficiency {self._dip()}"
        return self._doubt()

    def _serial(self) -> str:
        serial, limit = self._reading.serial_fraction, self._account.limit
        assert serial
        what = "the work" if self._study.kind.divides_work else "a run"
        text = (
            f"the curve is that of a serial part, as if {percent(serial.value)} of {what} were "
            f"serial{_interval(serial, percent, 'share')}"
        )
        if not self._study.kind.divides_work:
            return f"{text}; since the problem grows too, speedup keeps rising"
        if limit is None:
            return f"{text}, and it has already gained all that this allows"
        return (
            f"{text}, which caps the speedup over {self._at(0)} at {rough(limit.value)}"
            f"{_interval(limit, rough, 'cap')}"
        )

    def _fall(self, before: int) -> str:
        text = f"falls abruptly from {self._efficiency(before)} to {self._efficiency(before + 1)}"
        return f"{text}, on leaving the node" if self._leaves_the_node(before) else text

    def _leaves_the_node(self, before: int) -> bool:
        series = self._series
        small, large = (
            series.allocation.at(r.point).nodes for r in series.rows[before : before + 2]
        )
        return small == 1 and (large or 1) > 1

    def _dip(self) -> str:
        dips = self._reading.dips
        after = dips[-1] + 1 + int(np.argmax(self._efficiencies[dips[-1] + 1 :].round(9)))
        lows = labels.listed([self._efficiency(point) for point in dips[:4]])
        more = " and at further sizes" if len(dips) > 4 else ""
        return f"dips to {lows}{more}, and recovers to {self._efficiency(after)}"

    def _doubt(self) -> str:
        match self._series.doubt:
            case "stale":
                return "its curve mixes runs from before and after a change, so it says nothing yet"
            case "unit" if self._series.misreading:
                return self._series.misreading[0]
            case "same_cores":
                fastest = self._at(int(np.argmax(self._account.speedups.round(9))))
                return (
                    "every size shares out the same cores, so efficiency says nothing; the best "
                    f"mean is at {fastest}"
                )
            case "noise":
                where = f" at {self._at(*points)}" if (points := self._noisy_few()) else ""
                return f"its runs{where} vary too much to tell how it scales"
            case "few_points" if not self._last:
                return "one measured size cannot tell how it scales"
            case "few_points":
                return "too few sizes are measured to tell what holds it back"
        if "near_ideal" in self._reading.rivals:
            return "it loses too little for the measurements to tell why"
        one, other = (text for shape, text in _RIVALS.items() if shape in self._reading.rivals)
        return f"the measurements cannot tell whether {one} or {other} holds it back"

    def _noisy_few(self) -> list[int]:
        """The points that are far noisier than most, as after one disturbed run."""
        widths = np.array([half_width(row) for row in self._series.rows])
        usual = float(np.median(widths))
        return np.flatnonzero(widths > 5 * usual).tolist() if 0 < usual < _QUIET else []

    def besides(self) -> Iterator[str]:
        reading = self._reading
        if reading.dips and reading.shape != "dip":
            yield f"efficiency also {self._dip()}"
        falls = [
            self._fall(before)
            for before in reading.gaps
            if self._efficiencies[before] > max(self._efficiencies[before + 1], _WORTH_TELLING)
            and not (reading.shape in ("cliff", "plateau") and before == reading.at)
            and before + 1 not in reading.dips
        ]
        if falls:
            yield f"efficiency also {', and '.join(falls[:2])}"
        if self._series.starts_late and reading.shape != "cannot_tell":
            yield f"the baseline here is {self._at(0)}, the smallest measured size of this series"

    def advice(self) -> str | None:
        at, last, look = self._reading.at, self._last, where_to_look(self._study)
        match self._reading.shape:
            case "near_ideal":
                return None
            case "superlinear":
                return (
                    f"check that every size does the work that you think, and whether the run at "
                    f"{self._at(0)} is short of cache or memory"
                )
            case "serial_part" if self._account.speedups.max() < 1.1:
                return "check that the program uses what it is given"
            case "serial_part":
                return f"find the serial part with {look}"
            case "growing_cost" | "peak":
                return f"compare {self._at(at, last)} with {look}, to see which cost grows"
            case "cliff":
                return f"compare {self._at(at, at + 1)} with {look}, to see what changes there"
            case "plateau" if "cliff" in self._reading.rivals:
                size = labels.sizes(self._study, 2 * float(self._series.sizes[-1]))
                return f"measure {size} too, to tell whether it stays level or rises again"
            case "plateau":
                return (
                    f"look with {look} for what runs out past {self._at(at)}, such as memory "
                    "bandwidth, input or tasks to share"
                )
            case "dip":
                sizes = self._at(*self._reading.dips[:4])
                return f"measure {sizes} again, to see whether the dip is real"
        return self._runs_that_would_tell()

    def _runs_that_would_tell(self) -> str | None:
        series, doubt = self._series, self._series.doubt
        if doubt == "stale":
            return "measure the stale runs again after `scalestudy retry --stale`"
        if series.misreading:
            return series.misreading[1]
        if doubt == "same_cores":
            return "set scaling: compare, to compare the ways of sharing them out"
        if is_sparse(self._study):  # which runs to add is the budget's choice, over all series
            return None
        if doubt == "noise" and (points := self._noisy_few()):
            return f"look in runs.csv for a disturbed run at {self._at(*points)}, and measure again"
        repetitions = min(row.repetitions for row in series.rows)
        needed = repetitions * (self._account.noise.errors.mean() / _WANTED_ERROR) ** 2
        count = min(max(int(np.ceil(needed)), repetitions), max(_MOST_REPETITIONS, 2 * repetitions))
        if doubt == "noise":
            count = max(count, 2 * repetitions)
            return f"measure every size {count} times or more, on an idle machine or its own nodes"
        largest = float(series.sizes[-1])
        text = f"measure {labels.sizes(self._study, 2 * largest, 4 * largest)} too"
        if any(run.status == "skipped" and run.point.size > largest for run in series.runs):
            text += ", where they can run"
        if count > repetitions or repetitions == 1:
            text += f", and every size {max(count, 3)} times"
        return f"{text}, to tell the shape of the curve"


def _interval(estimate: Estimate, show: Callable[[float], str], of: str) -> str:
    low, high = show(estimate.low or estimate.value), show(estimate.high or estimate.value)
    return "" if low == high else f" (90% interval of that {of}: {low} to {high})"
