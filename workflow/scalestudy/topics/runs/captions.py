"""What a figure says of the points that it lacks."""

from collections import defaultdict

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.render import labels
from scalestudy.topics.runs.rows import RUNS

_LONGEST_LIST = 45  # letters


def about_absent_points(study: Outline, opening: str = "") -> str:
    """A reader takes a curve for all that was tried, unless told."""
    points = defaultdict(list)
    for run in RUNS.read(study):
        status = "excluded" if study.exclusion(run.point) else run.status
        points[labels.swept(study, run.point)].append(status)
    absent = defaultdict(list)
    for label, statuses in points.items():
        if "ok" not in statuses:
            absent[statuses[0].replace("_", " ").capitalize()].append(label)
    return "".join(f"\n{opening}{status}: {_listed(names)}" for status, names in absent.items())


def _listed(points: list[str]) -> str:
    if len(text := "; ".join(points)) < _LONGEST_LIST:
        return text
    return counted(len(points), "point")
