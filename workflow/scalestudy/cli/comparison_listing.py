"""What `scalestudy compare` prints: text, JSON or Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scalestudy.execution import derivations
from scalestudy.model.errors import InputError
from scalestudy.model.outline import REVISION, Outline
from scalestudy.render import labels
from scalestudy.render.text_tables import TextTable, known
from scalestudy.topics.comparison import circumstances, regions, sentences, sides
from scalestudy.topics.comparison.outcome import ComparedPoint, Outcome, compare
from scalestudy.topics.comparison.sentences import CONFIDENCE, times
from scalestudy.topics.comparison.verdicts import OF_SCALING, Judged
from scalestudy.topics.regions.rows import REGIONS
from scalestudy.topics.runs.rows import RUNS

EXIT_STATUS = {"faster": 0, "same": 0, "slower": 3, "undecided": 4}
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")  # _ within a word is none
_LINKED = re.compile(r"@|#(?=\d)|:(?=//|[a-z_+-]+:(?!:))|(?<=www)\.")
_STATES = {
    "fails": "fails",
    "missing": "not measured",
    "one_run": "one run",
    "only_new": "new",
    "neither": "no result",
}


@dataclass(frozen=True)
class Listing:
    outcome: Outcome
    repetitions: int | None
    parts: dict[str, list[str]]  # sentences by heading


def noting(found: Listing, warnings: list[str]) -> Listing:
    texts = [f"{text.removeprefix('warning: ')}." for text in warnings]
    notes = [*found.parts.get("Note", []), *texts]
    return replace(found, parts=found.parts | {"Note": notes}) if notes else found


def listing(study: Outline, old: str, new: str, threshold: float, figure: Path | None) -> Listing:
    if not 0 < threshold < 1:
        raise InputError(f"--threshold: {threshold:g} is not between 0 and 1; write 0.05 for 5%")
    if figure and figure.suffix not in (".pdf", ".svg", ".png"):
        raise InputError(f"--figure: {figure} should end in .pdf, .svg or .png")
    with derivations.with_current_tables(study, [RUNS.file, REGIONS.file]) as current:
        runs, profiles = RUNS.read(current), REGIONS.read(current)
    outcome = compare(study, runs, sides.question(study, runs, old, new), threshold)
    if figure:
        from scalestudy.topics.comparison import ratio_figure  # matplotlib takes seconds

        ratio_figure.write(outcome, figure)
    needed = sentences.repetitions_needed(outcome)
    parts = {
        "Speed": [*sentences.about_speed(outcome)],
        "Scaling": [*sentences.about_scaling(outcome)],
        "Where": [*regions.sentences(outcome, profiles)],
        "Note": [*circumstances.notes(outcome)],
        "Next": [*sentences.next_steps(outcome, needed)],
    }
    return Listing(outcome, needed, {heading: texts for heading, texts in parts.items() if texts})


def _commits(outcome: Outcome) -> list[str | None]:
    asked = outcome.asked
    commits = {r.name: r.commit for r in outcome.study.revisions if asked.name == REVISION}
    return [commits.get(asked.old), commits.get(asked.new)]


def _title(outcome: Outcome) -> str:
    asked = outcome.asked
    old, new = (
        f"{asked.name}={value}"
        + (f" ({commit[:7]})" if commit and not commit.startswith(value) else "")
        for value, commit in zip((asked.old, asked.new), _commits(outcome), strict=True)
    )
    return f"{outcome.study.name}: {new} against {old}"


def _verdicts(outcome: Outcome) -> str:
    fails = " (some runs fail)" if outcome.in_state("fails") else ""
    return f"Verdict: {outcome.verdict}{fails}. Scaling: {outcome.scaling}."


def _legend(outcome: Outcome) -> str:
    ratio = "new time over the old"
    if outcome.study.metric.is_rate:
        ratio = "old throughput over the new"
    return (
        f"The ratio is the {ratio}: above 1 is slower. Its {CONFIDENCE} intervals hold for all "
        'points at once. "At most" is each point\'s own 95% bound.'
    )


def _ratio(judged: Judged | None) -> str:
    if judged is None:
        return ""
    ratio = judged.ratio
    if ratio.low is None or ratio.high is None or ratio.low == ratio.high:
        return times(ratio.value)
    return f"{times(ratio.value)} [{times(ratio.low)}, {times(ratio.high)}]"


def _table(outcome: Outcome) -> TextTable:
    study, points, unit = outcome.study, outcome.points, outcome.study.metric.unit
    columns = [
        (study.shown_name(name), [study.shown_value(name, p.point[name]) for p in points])
        for name in study.swept
        if name != outcome.asked.name
    ]
    numbers = [
        (f"Old ({unit})", [known(p.old_value, labels.number) for p in points]),
        (f"New ({unit})", [known(p.new_value, labels.number) for p in points]),
        ("Runs", [f"{len(p.counted[0])}, {len(p.counted[1])}" for p in points]),
        ("Ratio", [_ratio(p.speed) for p in points]),
        ("At most", [known(p.speed.at_most if p.speed else None, times) for p in points]),
    ]
    words = [
        ("Speed", [_STATES.get(p.state) or p.verdict or "" for p in points]),
        ("Scaling", [OF_SCALING[p.scaling.verdict] if p.scaling else "" for p in points]),
    ]
    kept = [column for column in (*columns, *numbers, *words) if any(column[1])]
    rows = [[cells[index] for _, cells in kept] for index in range(len(points))]
    return TextTable([heading for heading, _ in kept], rows, [c in numbers for c in kept])


def as_text(found: Listing) -> Iterator[str]:
    table = _table(found.outcome)
    yield from (_title(found.outcome), _verdicts(found.outcome), "")
    if table.rows:
        lines = [table.headings, *table.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            cells = zip(line, widths, table.is_number, strict=True)
            yield "  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in cells).rstrip()
        yield from (_legend(found.outcome), "")
    for heading, texts in found.parts.items():
        yield from (f"{'' if index else heading:9}{text}" for index, text in enumerate(texts))


def _escaped(text: str) -> str:
    """Users' text makes no markup or link, and on GitHub no mention of a person or an issue."""
    text = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return _LINKED.sub("\\g<0>\N{WORD JOINER}", text)


def as_markdown(found: Listing) -> Iterator[str]:
    table = _table(found.outcome)
    yield from (f"### {_escaped(_title(found.outcome))}", "", f"**{_verdicts(found.outcome)}**", "")
    for heading, texts in found.parts.items():
        yield f"- **{heading}:** {_escaped(' '.join(texts))}"
    if table.rows:
        rule = ["---:" if is_number else "---" for is_number in table.is_number]
        headings, *rows = (list(map(_escaped, row)) for row in (table.headings, *table.rows))
        yield ""
        yield from (f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))
        yield from ("", _legend(found.outcome))


def _numbers(name: str, judged: Judged | None) -> dict[str, float | None]:
    ratio = judged.ratio if judged else None
    values = (ratio.value, ratio.low, ratio.high) if ratio else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def _point(point: ComparedPoint) -> dict[str, Any]:
    return {
        "parameters": dict(point.point),
        "state": point.state,
        "verdict": point.verdict,
        "old": point.old_value,
        "new": point.new_value,
        "old_runs": len(point.counted[0]),
        "new_runs": len(point.counted[1]),
        **_numbers("ratio", point.speed),
        "ratio_at_most": point.speed.at_most if point.speed else None,
        "scaling": OF_SCALING[point.scaling.verdict] if point.scaling else None,
        **_numbers("scaling_ratio", point.scaling),
    }


def as_json(found: Listing) -> dict[str, Any]:
    outcome = found.outcome
    return {
        "verdict": outcome.verdict,
        "scaling": outcome.scaling,
        "points": list(map(_point, outcome.points)),
        "repetitions": found.repetitions,
        "unit": outcome.study.metric.unit,
        "text": [text for texts in found.parts.values() for text in texts],
    }
