"""Extra-P's text, JSON and JSON Lines files, and CUBE, by Extra-P's readers."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from extrap.entities.scaling_type import ScalingType
from extrap.fileio.file_reader.cube_file_reader2 import CubeFileReader2
from extrap.fileio.file_reader.json_file_reader import JsonFileReader
from extrap.fileio.file_reader.jsonlines_file_reader import read_jsonlines_file
from extrap.fileio.file_reader.text_file_reader import TextFileReader
from extrap.util.progress_bar import DUMMY_PROGRESS

from scalestudy.model import paths
from scalestudy.model.errors import suggest
from scalestudy.readers.profiles import by_rank
from scalestudy.readers.profiles.profile import SECONDS, Profile, ProfileError


def read_experiment(path: Path, unit: str | None, metric: str | None) -> list[Profile]:
    """A profile a point, with the mean of its repetitions."""
    if path.suffix.lower() == ".jsonl":
        experiment = read_jsonlines_file(path)
    else:
        reader = JsonFileReader if path.suffix.lower() == ".json" else TextFileReader
        experiment = reader().read_experiment(path)
    metrics = list(dict.fromkeys(own.name for _, own in experiment.measurements))
    wanted = metric or (metrics[0] if len(metrics) == 1 else "time")
    if wanted not in metrics:
        raise ProfileError(
            f'has no metric "{wanted}"; for regions.metric, {suggest(wanted, metrics)}'
        )
    points = defaultdict(list)
    for (callpath, own), measurements in experiment.measurements.items():
        for measurement in measurements if own.name == wanted else []:
            seconds = np.array([measurement.mean * SECONDS[unit or "s"]])
            points[tuple(measurement.coordinate)].append(
                (tuple(callpath.name.split("->")), seconds)
            )
    profiles = []
    for point, regions in points.items():
        profile = by_rank.profile_of(by_rank.summed(regions))
        profile.useful_s = []
        profile.coordinates = {
            parameter.name: f"{value:.15g}"
            for parameter, value in zip(experiment.parameters, point, strict=True)
        }
        roots = {name: profile.regions[paths.escape(name)] for (name, *_), _ in regions}
        longest = max(roots, key=lambda name: roots[name].largest_inclusive)
        if len(roots) > 1 and longest in ("main", "main()"):  # a flat list of nested timers
            profile.run_time_s = roots[longest].largest_inclusive
            profile.notes = [
                f"its run time is that of {longest}; if that holds the other regions, "
                "shares and stacked times count them more than once"
            ]
        elif len(roots) > 1:
            profile.notes = ["its run time is the sum of its top-level regions"]
        profiles.append(profile)
    return profiles


def read_cube(path: Path) -> Profile:
    reader = CubeFileReader2()
    reader.selected_metrics, reader.scaling_type = ["time"], ScalingType.WEAK
    # Its public entry needs several files, in folders with names of its own scheme.
    values, _ = reader._aggregate_repetitions([(path, None)], DUMMY_PROGRESS, set())
    regions = (
        (tuple(callpath.name.split("->")), np.sum(by_location, axis=0))
        for (callpath, _), by_location in values.items()
    )
    return by_rank.profile_of(by_rank.summed(regions))
