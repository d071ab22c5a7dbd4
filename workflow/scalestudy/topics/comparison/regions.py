"""The regions that account for a difference, by exclusive time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scalestudy.model import paths
from scalestudy.model.quantities import counted, show_seconds
from scalestudy.model.rows import Point
from scalestudy.render import labels
from scalestudy.topics.comparison import sides
from scalestudy.topics.comparison.outcome import ComparedPoint, Outcome
from scalestudy.topics.comparison.sentences import at, clearest, names
from scalestudy.topics.regions.rows import RegionRow

_MOST_NAMED = 3
_LEAST_SHARE = 0.15  # of the difference, for a region to be named
_LEAST_GROWTH = 1.25  # by which a region's growth must have changed
_LONGEST_PATH = 60

Profile = dict[str, RegionRow]  # by path


def sentences(outcome: Outcome, rows: Sequence[RegionRow]) -> Iterator[str]:
    """Only where the timed runs show a change: profiles alone carry no verdict."""
    study, asked = outcome.study, outcome.asked
    if not (study.has_profiles and outcome.changed):
        return
    profiles: dict[tuple[Point, str], Profile] = defaultdict(dict)
    for row in rows:
        profiles[sides.rest_of(study, row.point, asked.name), row.point[asked.name]][row.path] = row
    both = {
        point.point: pair
        for point in outcome.points
        if all(pair := (profiles[point.point, asked.old], profiles[point.point, asked.new]))
    }
    texts = []
    for points, sign in ((clearest(outcome, "slower"), 1), (clearest(outcome, "faster"), -1)):
        if point := next((own for own in points if own.point in both), None):
            texts.append(_difference(outcome, point, *both[point.point], sign))
    most = outcome.changed[0].point.series
    if (
        len(curve := [p for p in outcome.curves[most] if p.point in both]) > 1
        and outcome.has_counts
    ):
        texts += _growth(outcome, curve[0], curve[-1], both[curve[0].point], both[curve[-1].point])
    yield from texts
    if not any(point.point in both for point in outcome.changed):
        yield "No point that has changed has a profile of both sides."
    elif texts and not study.profiles:
        yield "A profile is a single run, so take this as a lead."


def _seconds(profile: Profile, path: str) -> float:
    return profile[path].time_s if path in profile else 0


def _total(profile: Profile) -> float:
    return next(iter(profile.values())).point_total_s


def _name(path: str) -> str:
    text = "/".join(paths.split(path))
    return f'"{text}"' if len(text) <= _LONGEST_PATH else f'"…{text[-_LONGEST_PATH:]}"'


def _listed(texts: list[str]) -> str:
    more = len(texts[_MOST_NAMED:])
    return "; ".join(texts[:_MOST_NAMED] + [f"and {counted(more, 'more region')}"] * bool(more))


def _difference(
    outcome: Outcome, point: ComparedPoint, old: Profile, new: Profile, sign: int
) -> str:
    assert point.speed
    before, after, where = _total(old), _total(new), at(outcome, [point])
    totals = f"from {show_seconds(before)} to {show_seconds(after)}"
    what = "loss" if sign > 0 else "gain"
    if sign * (after - before) < abs(point.speed.ratio.value - 1) * before / 4:
        return f"The profiles{where} show little or none of that {what}: their time goes {totals}."
    changes = {path: sign * (_seconds(new, path) - _seconds(old, path)) for path in old | new}
    least = _LEAST_SHARE * abs(after - before)
    largest_first = sorted(changes, key=lambda path: (-changes[path], path))
    text = f"In the profiles{where}, whose time goes {totals}, "
    if not (named := [path for path in largest_first if changes[path] >= least]):
        return f"{text}no one region has {_LEAST_SHARE:.0%} of the {what}."
    text += f"the {what} is in {_listed([_change(path, old, new) for path in named])}"
    # A region that was renamed or moved has lost on one side what it has gained on the other.
    if opposed := [path for path in reversed(largest_first) if changes[path] <= -least]:
        text += f". Against it stands {_listed([_change(path, old, new) for path in opposed])}"
    return f"{text}."


def _change(path: str, old: Profile, new: Profile) -> str:
    before, after = (show_seconds(_seconds(profile, path)) for profile in (old, new))
    if path not in old:
        return f"{_name(path)}, which is new and takes {after}"
    if path not in new:
        return f"{_name(path)}, which took {before} and is gone"
    return f"{_name(path)}, which goes from {before} to {after}"


def _growth(
    outcome: Outcome,
    first: ComparedPoint,
    last: ComparedPoint,
    at_first: tuple[Profile, Profile],
    at_last: tuple[Profile, Profile],
) -> Iterator[str]:
    """Regions whose time at the largest count is not what their old growth would give."""
    surplus, texts = {}, {}
    least = outcome.threshold * _total(at_last[0])
    for path in at_last[0].keys() & at_last[1].keys():
        (old_start, new_start), (old_end, new_end) = (
            [_seconds(profile, path) for profile in pair] for pair in (at_first, at_last)
        )
        if min(old_start, new_start, old_end, new_end) <= 0:
            continue
        was, now = old_end / old_start, new_end / new_start
        # A region that has shrunk at the first count alone makes no difference at the last.
        moved = min(abs(new_end - was * new_start), abs(new_end - old_end))
        if max(now / was, was / now) >= _LEAST_GROWTH and moved >= least:
            surplus[path] = moved
            texts[path] = (
                f"{_name(path)} by a factor of {labels.rough(now)}, against {labels.rough(was)} "
                f"for {names(outcome)[0]}"
            )
    if order := sorted(surplus, key=lambda path: (-surplus[path], path)):
        span = f"From {labels.scaled(outcome.study, first.point)} to"
        yield (
            f"{span}{at(outcome, [last]).removeprefix(' at')}, time changes otherwise than it "
            f"did: in {_listed([texts[path] for path in order])}."
        )
