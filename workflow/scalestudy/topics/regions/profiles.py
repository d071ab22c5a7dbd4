"""profiles.csv and regions.csv: a study's profiles, read one at a time and gathered by point."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scalestudy import store
from scalestudy.model.errors import InputError, suggest
from scalestudy.model.outline import Outline
from scalestudy.model.values import as_text, normal
from scalestudy.readers.profiles import files, pattern
from scalestudy.readers.profiles.profile import Profile, gather
from scalestudy.store.states import read_run
from scalestudy.store.tables import PROFILES_TABLE, REGIONS_TABLE, Row
from scalestudy.topics.regions.trees import region_rows

Parameters = dict[str, str]


@dataclass
class _Point:
    parameters: Parameters
    runs: list[Profile] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # by run
    seen_ranks: dict[int | str, int] = field(default_factory=dict)
    setbacks: list[dict[str, str | None]] = field(default_factory=list)

    def add(self, source: str, profile: Profile) -> None:
        gather(self.runs, profile, self.seen_ranks)
        self.sources += [source] * (len(self.runs) - len(self.sources))

    def set_back(self, source: str, status: str, cause: str | None) -> None:
        self.setbacks.append({"source": source, "status": status, "cause": cause})

    def whole_runs(self, *, some_file_is_unplaced: bool) -> list[tuple[str, Profile]]:
        """Without a rank whose file is damaged, the largest time over the ranks is unknown."""

        def may_lack_one(run: Profile) -> bool:
            if run.world_size is None:
                return run.is_one_process and bool(self.setbacks)
            return run.rank_count < run.world_size and (
                some_file_is_unplaced or bool(self.setbacks)
            )

        return [
            pair for pair in zip(self.sources, self.runs, strict=True) if not may_lack_one(pair[1])
        ]


class _Points:
    def __init__(self, study: Outline) -> None:
        self._study, self._points = study, dict[tuple[str, ...], _Point]()

    def __getitem__(self, parameters: Parameters) -> _Point:
        key = tuple(parameters.get(name, "") for name in self._study.parameters)
        return self._points.setdefault(key, _Point(parameters))

    def in_order(self) -> list[_Point]:
        """Series by series, each from its baseline on."""
        study, series = self._study, defaultdict(list)
        for point in self._points.values():
            series[tuple(map(point.parameters.get, study.series))].append(point)
        for points in series.values() if study.scaling != "compare" else []:
            points.sort(key=lambda point: float(point.parameters.get(study.scale, "inf")))
        return [point for points in series.values() for point in points]


def collect_profiles(study: Outline) -> None:
    found = _Points(study)
    (_read_imported if study.profiles else _read_own)(study, found)
    points = found.in_order()
    unplaced = any(
        setback["status"] == "failed" and len(point.parameters) < len(study.parameters)
        for point in points
        for setback in point.setbacks
    )
    kept = [(point, point.whole_runs(some_file_is_unplaced=unplaced)) for point in points]
    study.write(PROFILES_TABLE, _profile_rows(kept))
    runs = [(point.parameters, [run for _, run in whole]) for point, whole in kept if whole]
    rows = region_rows(runs, study.regions)
    study.write(REGIONS_TABLE, rows)


def _read(study: Outline, path: Path) -> list[Profile]:
    return files.read(path, study.regions.unit, study.regions.metric)


def _read_own(study: Outline, points: _Points) -> None:
    for run in (run for run in study.runs if run.is_profiled):
        point = points[{name: as_text(value) for name, value in run.parameters.items()}]
        state, folder = read_run(run, study.metric), store.RunFolder(run.run_id).profiles
        if state.status != "ok":
            point.set_back(run.run_id, state.status, state.cause)
            continue
        paths = list(files.profiles_in(folder)) if folder.is_dir() else []
        if not paths:
            point.set_back(run.run_id, "failed", f"{folder} has no profile of a known format")
        for path in paths:
            try:
                for profile in _read(study, path):
                    if profile.trace and state.shape and state.shape.replicas == 1:
                        profile.worker = "the only one"  # so several traces are several cycles
                    point.add(run.run_id, profile)
            except InputError as error:
                point.set_back(run.run_id, "failed", str(error))


def _read_imported(study: Outline, points: _Points) -> None:
    for path, named in pattern.find(study).files.items():
        try:
            profiles = [] if study.exclusion(named) else _read(study, path)
            placed = [(_parameters(study, path, named, profile), profile) for profile in profiles]
        except InputError as error:
            points[named].set_back(str(path), "failed", str(error))
            continue
        if not placed:
            points[named].set_back(str(path), "skipped", study.exclusion(named))
        for parameters, profile in placed:
            if reason := study.exclusion(parameters):
                points[parameters].set_back(str(path), "skipped", reason)
            else:
                points[parameters].add(str(path), profile)


def _parameters(study: Outline, path: Path, named: Parameters, profile: Profile) -> Parameters:
    held, parameters = profile.metadata | profile.coordinates, dict(named)
    keys = {name: study.metadata.get(name, name) for name in study.parameters if name not in named}
    for name, key in keys.items():
        if key not in held:
            raise InputError(
                f'{path} has no "{key}" in its metadata; put {{{name}}} in profiles, '
                f"or for metadata.{name}, {suggest(key, held)}"
            )
        parameters[name] = normal(held[key])
    if unnamed := [name for name in profile.coordinates if name not in keys.values()]:
        raise InputError(f'{path} also has the parameter "{unnamed[0]}"; add it to series')
    if study.scaling != "compare" and not _is_positive(parameters[study.scale]):
        raise InputError(f'{path} has {study.scale} "{parameters[study.scale]}", not above zero')
    return parameters


def _is_positive(text: str) -> bool:
    try:
        return 0 < float(text) < float("inf")
    except ValueError:
        return False


def _profile_rows(points: list[tuple[_Point, list[tuple[str, Profile]]]]) -> Iterator[Row]:
    for point, whole_runs in points:
        yield from (Row(point.parameters, setback) for setback in point.setbacks)
        for source, run in whole_runs:
            yield Row(point.parameters, {"source": source, "status": "ok"} | _cells(run))


def _cells(run: Profile) -> dict[str, Any]:
    notes, knows_ranks = list(run.notes), len(run.useful_s) == run.rank_count
    if run.world_size and run.rank_count < run.world_size:
        notes.append(f"has only {run.rank_count} of its {run.world_size} ranks")
    if knows_ranks and run.rank_count > 1 and not run.communicates:
        notes.append("shows no communication, so any waiting counts as useful time")
    cells = {"notes": "; ".join(notes), "run_time_s": run.run_time_s, **run.trace}
    if knows_ranks:
        cells["ranks"] = run.rank_count
    if knows_ranks and run.rank_count >= min(run.world_size or 1, 2):  # one of many has no balance
        cells["mean_useful_s"] = statistics.fmean(run.useful_s)
        cells["largest_useful_s"] = max(run.useful_s)
    return cells
