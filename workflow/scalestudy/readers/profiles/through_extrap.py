"""Extra-P's text, JSON and JSON Lines files, and CUBE, by Extra-P's readers."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from extrap.entities.callpath import Callpath
from extrap.entities.coordinate import Coordinate
from extrap.entities.experiment import Experiment
from extrap.entities.metric import Metric
from extrap.entities.parameter import Parameter
from extrap.entities.scaling_type import ScalingType
from extrap.fileio import io_helper
from extrap.fileio.file_reader.cube_file_reader2 import CubeFileReader2
from extrap.fileio.file_reader.json_file_reader import JsonFileReader
from extrap.fileio.file_reader.text_file_reader import TextFileReader
from extrap.util.progress_bar import DUMMY_PROGRESS
from numpy.typing import NDArray

from scalestudy.model import paths
from scalestudy.model.errors import suggest
from scalestudy.readers.profiles import by_rank
from scalestudy.readers.profiles.by_rank import Names
from scalestudy.readers.profiles.profile import SECONDS, Profile, ProfileError

_NEGLIGIBLE = 0.01  # of the run time


class _Line(msgspec.Struct):
    params: dict[str, float]
    value: float | list[Any]
    callpath: str = "<root>"
    metric: str = "<default>"


def read_experiment(path: Path, unit: str | None, metric: str | None) -> list[Profile]:
    """A profile a point: the mean of its repetitions, which it also holds."""
    experiment = _experiment(path)
    metrics = list(dict.fromkeys(measured.name for _, measured in experiment.measurements))
    wanted = metric or (metrics[0] if len(metrics) == 1 else "time")
    if wanted not in metrics:
        raise ProfileError(
            f'has no metric "{wanted}"; for regions.metric, {suggest(wanted, metrics)}'
        )
    points: dict[tuple[float, ...], dict[Names, Any]] = defaultdict(dict)
    for (callpath, measured), measurements in experiment.measurements.items():
        for measurement in measurements if measured.name == wanted else []:
            regions = points[tuple(measurement.coordinate)]
            names = tuple(callpath.name.split("->"))
            if names in regions or not measurement.repetitions:
                raise ProfileError(f'needs one list of values for "{callpath.name}" at each point')
            regions[names] = measurement
    profiles = []
    for point, regions in points.items():
        profile = _mean_and_repetitions(regions, SECONDS[unit or "s"])
        profile.coordinates = {
            parameter.name: f"{value:.15g}"
            for parameter, value in zip(experiment.parameters, point, strict=True)
        }
        profiles.append(profile)
    return profiles


def _experiment(path: Path) -> Experiment:
    if path.suffix.lower() == ".jsonl":
        return _json_lines(path)
    reader = JsonFileReader() if path.suffix.lower() == ".json" else TextFileReader()
    reader.keep_values = True
    return reader.read_experiment(path)


def _json_lines(path: Path) -> Experiment:
    """Extra-P's own reader of these drops the repetitions, even if told to keep them."""
    values: dict[Any, Any] = {}
    parameters: list[str] = []
    with path.open(encoding="utf-8-sig") as file:
        for number, text in enumerate(file, 1):
            if text.isspace():
                continue
            try:
                line = msgspec.json.decode(text, type=_Line, strict=False)
            except msgspec.DecodeError as error:
                raise ProfileError(f"has no measurement in line {number}: {error}") from None
            parameters = parameters or list(line.params)
            if line.params.keys() != set(parameters):
                raise ProfileError(f"has other params in line {number} than in the first")
            key = Callpath(line.callpath), Metric(line.metric)
            point = Coordinate(line.params[name] for name in parameters)
            io_helper.append_to_repetition_dict(values, key, point, line.value)
    experiment = Experiment()
    experiment.parameters = [Parameter(name) for name in parameters]
    io_helper.repetition_dict_to_experiment(values, experiment, keep_values=True)
    experiment.call_tree = io_helper.create_call_tree(experiment.callpaths)
    io_helper.validate_experiment(experiment)
    return experiment


def _mean_and_repetitions(measurements: dict[Names, Any], seconds_each: float) -> Profile:
    means = {names: float(found.mean) * seconds_each for names, found in measurements.items()}
    values = {names: _by_repetition(found) * seconds_each for names, found in measurements.items()}
    roots: dict[str, float] = defaultdict(float)
    for names, seconds in means.items():
        roots[names[0]] += seconds
    longest = max(roots, key=roots.__getitem__)
    # Such a file is a flat list of nested timers.
    main = longest if len(roots) > 1 and longest in ("main", "main()") else None
    profile = _profile(means, main)
    if main:
        profile.notes.append(
            f"its run time is that of {main}; if that holds the other regions, "
            "the shares in models.csv count them more than once"
        )
    elif len(roots) > 1:
        profile.notes.append("its run time is the sum of its top-level regions")
    count = _whole_runs(
        [(len(values[names]), means[names]) for names in means if main in (None, names[0])]
    )
    counts = {len(seconds) for seconds in values.values()}
    if len(counts) > 1:
        used = f"those of the first {count}" if count > 1 else "their mean, with no interval"
        profile.notes.append(
            f"its regions have {min(counts)} to {max(counts)} repetitions; the run times are {used}"
        )
    for turn in range(count if count > 1 else 0):
        run = {
            names: max(seconds[turn], 0) if turn < len(seconds) else means[names]
            for names, seconds in values.items()
        }
        profile.repetitions.append(replace(_profile(run, main), notes=list(profile.notes)))
    return profile


def _by_repetition(measurement: Any) -> NDArray[np.float64]:
    """A repetition may itself be a list, of the ranks' values."""
    values = measurement.values
    return np.asarray(values.reshape(len(values), -1).mean(axis=1), float)


def _whole_runs(counts_and_seconds: list[tuple[int, float]]) -> int:
    """How many repetitions nearly all of the run time has.

    A mean that stood in for a large region's missing values would make the interval too narrow.
    """
    spare = _NEGLIGIBLE * sum(seconds for _, seconds in counts_and_seconds)
    for count, seconds in sorted(counts_and_seconds):
        spare -= seconds
        if spare < 0:
            return count
    return min(counts_and_seconds)[0]


def _profile(exclusive: dict[Names, float], main: str | None) -> Profile:
    regions = ((names, np.array([seconds])) for names, seconds in exclusive.items())
    profile = by_rank.profile_of(by_rank.summed(regions))
    profile.useful_s = []
    if main:
        profile.run_time_s = profile.regions[paths.escape(main)].largest_inclusive
    return profile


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
