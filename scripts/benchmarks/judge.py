"""Holds each sentence of an answer against the planted law and against the study's tables.

It knows the sentences only as text, and shares no code with the package. A sentence that it cannot
read counts as false. It is for studies without noise.
"""

import csv
import math
import re
from collections.abc import Callable
from pathlib import Path

from planted import LEAST_EFFICIENCY, Study

Cells = dict[str, str]

_NUMBER = r"\d[\d,]*(?:\.\d+)?(?:e[+-]\d+)?"
_PARTS = {
    "<n>": rf"({_NUMBER})",
    "<%>": rf"({_NUMBER}%)",
    "<p>": rf"({_NUMBER}) cores?",
    "<v>": rf"({_NUMBER}) (?:jobs/s|s)",
    "<t>": rf"({_NUMBER} (?:ms|s|min|h|days))",
    "<s>": r'"(\w+)"',
    "<place>": rf'({_NUMBER}) cores?(?: with "(\w+)")?',
    "<sizes>": r"([\d, and]+ cores?|\d+ sizes between [\d, and]+ cores)",
    "<span>": r"([\d.%]+(?: to [\d.%]+)?)",
    "<work>": r"(?:the work of|as much work as) 1,000 (?:jobs|runs)"
    r"(?: of the problem for \d+ cores?)?",
}
_SECONDS = {"ms": 1e-3, "s": 1, "min": 60, "h": 3600, "days": 86400}
_WITHOUT_A_CLAIM = re.compile(
    r"the status is (ok|attention): this rests on|each point was measured once|measure [\d,]+ "
    r"|compare [\d,]+ and|find the serial|look with a profiler|check that|if not every size"
    r"|if you are not free|allow more time, or|add larger sizes|lower forecast.efficiency"
    r"|the problem grows with the size|findings.csv has|at .*(suggest|than the point before it"
    r"|far above linear scaling|better than linear over it)\. "
)
Check = Callable[..., bool]
_CHECKS: list[tuple[re.Pattern[str], Check]] = []


def reads(pattern: str) -> Callable[[Check], Check]:
    for name, part in _PARTS.items():
        pattern = pattern.replace(name, part)

    def register(check: Check) -> Check:
        _CHECKS.append((re.compile(pattern, re.I), check))
        return check

    return register


def number(text: str) -> float:
    digits, _, unit = text.replace(",", "").partition(" ")
    return float(digits.rstrip("%")) * (0.01 if "%" in digits else _SECONDS.get(unit, 1))


def is_about(text: str, truth: float, within: float = 0) -> bool:
    """To the digits shown, which are three at most."""
    digits, _, unit = text.replace(",", "").partition(" ")
    decimals = len(digits.rstrip("%").partition(".")[2])
    step = 10**-decimals * (0.01 if "%" in digits else _SECONDS.get(unit, 1))
    return abs(number(text) - truth) <= max(0.51 * step, 0.0051 * truth) + within * truth


def spans(text: str, truths: list[float]) -> bool:
    low, *_, high = text.split(" to ") * 2
    return is_about(low, min(truths)) and is_about(high, max(truths))


def table(folder: Path, name: str) -> list[Cells]:
    with (folder / name).open() as file:
        return list(csv.DictReader(file))


class Judge:
    def __init__(self, study: Study, folder: Path) -> None:
        self.study, self.name = study, ""
        self.options = table(folder, "options.csv")
        self._folder = folder

    def false_ones(self, sentences: list[str]) -> list[str]:
        return [sentence for sentence in sentences if not self._holds(sentence)]

    def _holds(self, sentence: str) -> bool:
        named = re.match(r'For "(\w+)", ', sentence)
        self.name, text = (named[1], sentence[named.end() :]) if named else ("", sentence)
        if _WITHOUT_A_CLAIM.match(text.lower()):
            return True
        text = re.sub(
            r"; this (rests on a suspect point|lies over 8 times).*", "", text.rstrip(".")
        )
        return all(map(self._clause_holds, re.split("; efficiency also ", text)))

    def _clause_holds(self, clause: str) -> bool:
        for pattern, check in _CHECKS:
            if match := pattern.fullmatch(clause):
                try:
                    return check(self, *match.groups())
                except (KeyError, ValueError):  # it names no series, or one without such a row
                    return False
        return False

    def row(self, file: str, size: float | None = None, name: str | None = None) -> Cells:
        wanted = self.name if name is None else name
        (row,) = (
            row
            for row in table(self._folder, file)
            if row.get("code", "") == wanted and (size is None or float(row["cores"]) == size)
        )
        return row

    def has_shape(self, *shapes: str) -> bool:
        return self.study.laws[self.name].shape in shapes

    def speedups(self) -> list[float]:
        return [self.study.speedup(self.name, size) for size in self.study.sizes]

    def efficiencies(self) -> list[float]:
        return [self.study.efficiency(self.name, size) for size in self.study.sizes]

    def is_measured(self, value: str, size: str, speedup: str, efficiency: str) -> bool:
        at = (self.name, number(size))
        return (
            is_about(value, self.study.value(*at))
            and is_about(speedup, self.study.speedup(*at))
            and is_about(efficiency, self.study.efficiency(*at))
        )

    def is_forecast(self, row: Cells, name: str, **claims: str | None) -> bool:
        """It agrees with its row, whose interval holds the truth."""
        truth = self.study.value(name, float(row["cores"]))
        low, high = (float(row[end] or row["value"]) for end in ("value_low", "value_high"))
        agrees = all(is_about(text, float(row[column])) for column, text in claims.items() if text)
        return agrees and low * (1 - 1e-9) <= truth <= high * (1 + 1e-9)

    def best_of(self, rows: list[Cells]) -> list[Cells]:
        """By the documented rule; several, if they tie."""
        deadline = self.study.deadline_s
        rows = [row for row in rows if row["value"]]
        if deadline:
            rows = [row for row in rows if float(row["time_s"]) <= deadline]
        else:
            rows = [row for row in rows if float(row["efficiency"]) >= LEAST_EFFICIENCY - 1e-9]
        measure = "core_hours" if deadline else "time_s"
        least = min((float(row[measure]) for row in rows), default=0)
        return [row for row in rows if float(row[measure]) <= least * (1 + 1e-6)]

    def listed(self, text: str) -> Callable[[list[int]], bool]:
        numbers = [number(n) for n in re.findall(r"\d+(?:,\d{3})*", text)]
        if "between" in text:
            return lambda sizes: numbers == [len(sizes), sizes[0], sizes[-1]]
        return lambda sizes: numbers == sizes

    def where_faster(self, one: str, other: str) -> list[int]:
        speed = self.study.speed
        return [size for size in self.study.sizes if speed(one, size) > 1.02 * speed(other, size)]


@reads(
    r"the \w+ is <v> at <p>, the largest measured size, against <v> at <p>"
    r"(?:; for <n> times the work, that is|(, so it got slower)?:) speedup <n> and efficiency <%>"
)
def _result(judge: Judge, *claims: str) -> bool:
    value, size, first_value, first, work, slower, speedup, efficiency = claims
    study = judge.study
    return (
        judge.is_measured(value, size, speedup, efficiency)
        and [number(first), number(size)] == [study.sizes[0], study.sizes[-1]]
        and is_about(first_value, study.value(judge.name, study.sizes[0]))
        and (not work or is_about(work, study.sizes[-1] / study.sizes[0]))
        and (not slower or judge.speedups()[-1] < 1)
    )


@reads(r"its best is at <p>: <v>, speedup <n> and efficiency <%>")
def _best(judge: Judge, size: str, value: str, speedup: str, efficiency: str) -> bool:
    is_top = is_about(speedup, max(judge.speedups()))
    return is_top and judge.is_measured(value, size, speedup, efficiency)


@reads(r"the (?:fastest measured is|most work in a given time was measured at) <place>: <v>")
def _fastest(judge: Judge, size: str, name: str, value: str) -> bool:
    study = judge.study
    most = max(study.speed(other, at) for other in study.laws for at in study.sizes)
    is_top = math.isclose(study.speed(name, number(size)), most)
    return is_top and is_about(value, study.value(name, number(size)))


@reads(
    r"<s> is slower than <s> (?:at every size that both were measured at|on the whole, and "
    r"(?:clearly so|by over 2%) at <sizes>): it has <span> of that speed"
)
def _slower(judge: Judge, slow: str, fast: str, sizes: str | None, span: str) -> bool:
    study, where = judge.study, judge.where_faster(fast, slow)
    shares = [study.speed(slow, size) / study.speed(fast, size) for size in study.sizes]
    is_placed = judge.listed(sizes)(where) if sizes else where == study.sizes
    return is_placed and spans(span, shares) and not judge.where_faster(slow, fast)


@reads(r"<s> is faster at <sizes>, and <s> at <sizes>: they (?:last )?cross between <n> and <p>")
def _crossed(judge: Judge, one: str, ones: str, other: str, others: str, *ends: str) -> bool:
    ahead, behind = judge.where_faster(one, other), judge.where_faster(other, one)
    small, large = (number(end) in ahead for end in ends)
    return judge.listed(ones)(ahead) and judge.listed(others)(behind) and small != large


@reads(r"<s> and <s> are equally fast, within 2%, at <sizes>")
def _alike(judge: Judge, one: str, other: str, _: str) -> bool:
    return not judge.where_faster(one, other) and not judge.where_faster(other, one)


@reads(
    r"<s> is expected to overtake <s> by <p>, with <n> against <v> at <p>"
    r"(; their intervals overlap, so only a run there can settle it)?"
)
def _overtakes(judge: Judge, winner: str, loser: str, by: str, *claims: str) -> bool:
    ours, theirs, size, is_open = claims
    file = "forecast.csv" if number(size) == 2 * judge.study.sizes[-1] else "options.csv"
    rows = [judge.row(file, number(size), name) for name in (winner, loser)]
    does = judge.study.speed(winner, number(size)) > judge.study.speed(loser, number(size))
    return (
        judge.is_forecast(rows[0], winner, value=ours)
        and judge.is_forecast(rows[1], loser, value=theirs)
        and number(by) <= number(size)
        and (does or bool(is_open))
    )


@reads(r"scaling is almost ideal: efficiency is <span> at the measured sizes")
def _ideal(judge: Judge, span: str) -> bool:
    return judge.has_shape("near_ideal") and spans(span, judge.efficiencies())


@reads(r"scaling is better than linear: efficiency reaches <%> at <p>")
def _superlinear(judge: Judge, share: str, size: str) -> bool:
    there = judge.study.efficiency(judge.name, number(size))
    is_top = is_about(share, max(judge.efficiencies()))
    return judge.has_shape("superlinear") and is_about(share, there) and is_top


@reads(
    r"the curve is that of a serial part, as if <%> of (the work|a run) were serial"
    r"(?:, which caps the speedup over <p> at <n>"
    r"|; since the problem grows too, speedup keeps rising)"
)
def _serial(judge: Judge, share: str, of: str, _: str | None, cap: str | None) -> bool:
    study, serial = judge.study, judge.study.laws[judge.name].serial
    if serial is None or not is_about(share, serial) or (of == "a run") != study.is_weak:
        return False
    agrees = is_about(share, float(judge.row("curves.csv")["serial_fraction"]))
    if study.is_weak:
        return agrees and cap is None
    highest = max(
        float(row["speedup_high"] or 0)
        for row in judge.options
        if row.get("code", "") == judge.name
    )
    return (
        agrees
        and cap is not None
        and is_about(cap, study.speedup(judge.name, 1e15))
        and highest <= number(cap) * 1.01
    )


@reads(
    r"a cost that grows with the number of cores holds it back: against ideal scaling from <p>, "
    r"<%> of the time is lost at <p>"
)
def _growing(judge: Judge, _: str, share: str, size: str) -> bool:
    lost = 1 - judge.study.efficiency(judge.name, number(size))
    return judge.has_shape("growing_cost", "peak") and is_about(share, lost)


@reads(r"(?:efficiency )?falls abruptly from <%> at <p> to <%> at <p>")
def _cliff(judge: Judge, high: str, small: str, low: str, large: str) -> bool:
    before, after = (judge.study.efficiency(judge.name, number(size)) for size in (small, large))
    between = [row for row in judge.options if number(small) < float(row["cores"]) < number(large)]
    is_interpolated = any(row.get("code", "") == judge.name and row["value"] for row in between)
    is_right = is_about(high, before) and is_about(low, after)
    return judge.has_shape("cliff") and is_right and not is_interpolated


@reads(
    r"(nothing|little or nothing) is gained past <p>: speedup is <n> there, and at most <n> at the "
    r"larger measured sizes"
)
def _plateau(judge: Judge, gain: str, size: str, there: str, most: str) -> bool:
    at, speedups = judge.study.sizes.index(int(number(size))), judge.speedups()
    is_level = max(speedups[at:]) <= speedups[at] * (1.005 if gain.lower() == "nothing" else 1.06)
    is_right = is_about(there, speedups[at]) and is_about(most, max(speedups[at + 1 :]))
    return judge.has_shape("plateau") and is_level and is_right


@reads(
    r"of the measured sizes it is fastest at <p>; at <p> it has <%> of that speed, as when a cost "
    r"that grows with the number of cores outweighs the gain"
)
def _peak(judge: Judge, top: str, last: str, share: str) -> bool:
    there, later = (judge.study.speedup(judge.name, number(size)) for size in (top, last))
    is_right = math.isclose(there, max(judge.speedups())) and is_about(share, later / there)
    return judge.has_shape("peak", "growing_cost") and is_right


@reads(r"efficiency dips to (.*), and recovers to <%> at <p>")
def _dip(judge: Judge, lows: str, share: str, size: str) -> bool:
    claims = [*re.findall(rf"({_NUMBER}%) at ({_NUMBER}) cores?", lows), (share, size)]
    truths = [judge.study.efficiency(judge.name, number(at)) for _, at in claims]
    is_right = all(is_about(text, truth) for (text, _), truth in zip(claims, truths, strict=True))
    return judge.has_shape("dip") and is_right and truths[-1] > 1.1 * max(truths[:-1])


@reads(r"the measurements cannot tell whether .* holds it back|it loses too little for .*")
def _cannot_tell(judge: Judge) -> bool:
    return judge.row("curves.csv")["shape"] == "cannot_tell"


@reads(
    r"ask for <place>: (?:it is the cheapest choice that meets the deadline of <t>(?:, which "
    r"counts for more than efficiency)?|it is the fastest choice that keeps 70% efficiency|no "
    r"other choice that keeps 70% efficiency does more work in a given time)"
    r"(; no larger size was considered)?"
)
def _ask(judge: Judge, size: str, name: str | None, deadline: str | None, last: str | None) -> bool:
    study, row = judge.study, judge.row("options.csv", number(size), name or "")
    flagged = [own for own in judge.options if own["recommended"] == "true"]
    if flagged != [row] or row not in judge.best_of(judge.options):
        return False
    is_last = number(size) == study.doublings[-1]
    meets = is_about(deadline, study.deadline_s) if deadline and study.deadline_s else not deadline
    return meets and (is_last or not last) and judge.is_forecast(row, name or "")


@reads(
    r"the \w+ at <p> is (expected to be )?<v>, at <%> efficiency; "
    r"<work> takes <t> and <n> core-hours"
)
def _gives(judge: Judge, size: str, expected: str | None, *claims: str) -> bool:
    row, columns = (
        judge.row("options.csv", number(size)),
        ("value", "efficiency", "time_s", "core_hours"),
    )
    hours = number(size) * judge.study.seconds(judge.name, number(size)) / 3600
    return (
        judge.is_forecast(row, judge.name, **dict(zip(columns, claims, strict=True)))
        and bool(expected) == (number(size) not in judge.study.sizes)
        and (bool(expected) or is_about(claims[-1], hours))
    )


@reads(
    r"at <p>, expect <v> \(90% interval of that \w+: <n> to <n>\), speedup <n> and efficiency <%>; "
    r"<work> takes <t> and <n> core-hours"
)
def _forecast(judge: Judge, size: str, *claims: str) -> bool:
    columns = ("value", "value_low", "value_high", "speedup", "efficiency", "time_s", "core_hours")
    row = judge.row("forecast.csv", number(size))
    return judge.is_forecast(row, judge.name, **dict(zip(columns, claims, strict=True)))


@reads(
    r"the choice of <place> rests on a (measurement|forecast)(?:, and the 90% interval of its "
    r"(?:efficiency is <%> to <%>|time is <t> to <t>))?(, so it may miss the deadline)?"
)
def _sure(judge: Judge, size: str, name: str | None, basis: str, *claims: str | None) -> bool:
    row = judge.row("options.csv", number(size), name or "")
    columns = ("efficiency_low", "efficiency_high", "time_low_s", "time_high_s")
    is_measured = number(size) in judge.study.sizes
    agrees = judge.is_forecast(row, name or "", **dict(zip(columns, claims, strict=False)))
    return agrees and is_measured == (basis == "measurement")


@reads(r"of the measured choices alone, it would be <place>")
def _of_the_measured(judge: Judge, size: str, name: str | None) -> bool:
    measured = [row for row in judge.options if row["basis"] == "measured"]
    return judge.row("options.csv", number(size), name or "") in judge.best_of(measured)


@reads(
    r"consider <place> too: it is faster and costs no more, and is passed over only for its "
    r"efficiency of <%>"
)
def _consider(judge: Judge, size: str, name: str | None, share: str) -> bool:
    (chosen,) = (row for row in judge.options if row["recommended"] == "true")
    row = judge.row("options.csv", number(size), name or "")
    is_better = all(float(row[c]) <= float(chosen[c]) for c in ("time_s", "core_hours"))
    return is_better and is_about(share, judge.study.efficiency(name or "", number(size)))


@reads(
    r"no choice meets the deadline of <t>; the nearest is <place>, which (?:was measured|is "
    r"expected) to take <t>"
)
def _nearest(judge: Judge, _: str, size: str, name: str | None, time: str) -> bool:
    times = [float(row["time_s"]) for row in judge.options if row["time_s"]]
    row = judge.row("options.csv", number(size), name or "")
    is_least = is_about(time, min(times)) and judge.is_forecast(row, name or "", time_s=time)
    return is_least and not judge.best_of(judge.options)


@reads(r"the deadline is also met at <sizes>, for at most <%> more")
def _as_cheap(judge: Judge, sizes: str, share: str) -> bool:
    (chosen,) = (row for row in judge.options if row["recommended"] == "true")
    most = (1 + number(share)) * float(chosen["core_hours"]) * 3600
    listed = map(number, re.findall(r"\d+(?:,\d{3})*", sizes))
    times = {size: judge.study.seconds(judge.name, size) for size in listed}
    return all(s <= (judge.study.deadline_s or 0) and p * s <= most for p, s in times.items())


@reads(
    r"allow more time or ask for less work: by its serial part, (?:it|<s>) takes at least <t> at "
    r"any size"
)
def _floor(judge: Judge, name: str | None, time: str) -> bool:
    least = judge.study.seconds(name or "", 1e15)
    return is_about(time, least) and least > (judge.study.deadline_s or math.inf)


@reads(r"nothing past <p> was considered; add a larger size to predict, or allow more time")
def _considered(judge: Judge, size: str) -> bool:
    return number(size) == max(float(row["cores"]) for row in judge.options)
