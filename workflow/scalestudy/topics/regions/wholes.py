"""What a point's regions are parts of, and whether they add up to it."""

import statistics
from collections import defaultdict
from dataclasses import dataclass

from scalestudy.model import paths
from scalestudy.model.outline import Outline
from scalestudy.model.rows import Point
from scalestudy.topics.regions.rows import PROFILES, ProfileRow, RegionRow

_NOTICEABLE = 0.02  # of the run time


@dataclass(frozen=True, kw_only=True)
class Whole:
    run_time_s: float  # of a step, if the profile has steps
    regions_s: float  # the sum of the regions' exclusive times, as means over the ranks
    is_a_step: bool
    is_traced: bool
    has_threads: bool  # the profile has the time of every thread and GPU
    # A flat list of timers of which some hold others, as Extra-P's files may be.
    timers_nest: bool

    @property
    def overlaps(self) -> bool:
        """Threads and GPUs work side by side."""
        return self.has_threads and self.regions_s > (1 + _NOTICEABLE) * self.run_time_s

    @property
    def has_gaps(self) -> bool:
        return self.is_traced and self.regions_s < (1 - _NOTICEABLE) * self.run_time_s


def wholes_of(study: Outline, regions: list[RegionRow]) -> dict[Point, Whole]:
    profiles: dict[Point, list[ProfileRow]] = defaultdict(list)
    for profile in PROFILES.read(study):
        if profile.status == "ok":
            profiles[profile.point].append(profile)
    by_point = defaultdict(list)
    for region in regions:
        by_point[region.point].append(region)
    return {point: _whole(study, profiles[point], rows) for point, rows in by_point.items()}


def _whole(study: Outline, profiles: list[ProfileRow], regions: list[RegionRow]) -> Whole:
    run_times, total = [profile.run_time_s or 0 for profile in profiles], regions[0].point_total_s
    is_traced = any(profile.kernels is not None for profile in profiles)
    has_threads = is_traced or study.observes_mpi
    may_nest = not has_threads and total > (1 + _NOTICEABLE) * max(run_times)
    return Whole(
        run_time_s=statistics.fmean(run_times),
        regions_s=total,
        is_a_step=all(profile.whole_steps for profile in profiles),
        is_traced=is_traced,
        has_threads=has_threads,
        timers_nest=may_nest and len({paths.split(row.path)[0] for row in regions}) > 1,
    )


def unit_for(seconds: float) -> tuple[str, float]:
    """The unit in which a time reads best, and the seconds in it."""
    if seconds >= 0.9995 or not seconds:
        return "s", 1
    return ("ms", 1e-3) if seconds >= 0.9995e-3 else ("µs", 1e-6)
