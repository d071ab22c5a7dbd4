"""Caliper, HPCToolkit and cProfile, by Hatchet's readers. All that we know of their quirks."""

import heapq
import io
import pstats
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from caliperreader import CaliperReader
from hatchet import GraphFrame

from scalestudy.model import paths
from scalestudy.readers.profiles import by_rank
from scalestudy.readers.profiles.by_rank import Names, Seconds
from scalestudy.readers.profiles.profile import SECONDS, Profile, ProfileError
from scalestudy.readers.profiles.timeline import MAX_DEPTH, without_addresses

_DURATION = r"(sum#|scale#)*time\.duration(\.ns)?"
_RENAMED = {  # by Hatchet
    "time": ("sum#time.duration", "sum#avg#sum#time.duration"),
    "time (inc)": ("inclusive#sum#time.duration", "sum#avg#inclusive#sum#time.duration"),
}
_CALIPER_UNITS = {"sec": "s", "msec": "ms", "usec": "us", "nsec": "ns"}


def read_caliper_json(content: bytes | bytearray, unit: str | None) -> Profile:
    document = msgspec.json.decode(content)
    described = zip(document["columns"], document["column_metadata"], strict=True)
    units = {name: about.get("attribute.unit") for name, about in described}
    # By default Hatchet wants a column that few files have.
    frame = GraphFrame.from_caliper(io.BytesIO(content), node_ordering=False)
    return _caliper(frame, unit, units)


def read_cali(path: Path, unit: str | None) -> Profile:
    reader = CaliperReader()
    reader.read(str(path))
    if not reader.globals:
        raise ProfileError("is cut off: it lacks the metadata that Caliper writes last")
    frame = GraphFrame.from_caliperreader(reader, native=True, node_ordering=False)
    durations = [name for name in reader.attributes() if "time.duration" in name]
    return _caliper(frame, unit, {n: reader.attribute(n).get("attribute.unit") for n in durations})


def _caliper(frame: Any, unit: str | None, stated_units: dict[str, str | None]) -> Profile:
    def column(pattern: str) -> str | None:
        return next((name for name in frame.dataframe if re.fullmatch(pattern, name)), None)

    def seconds(name: str) -> dict[Names, Seconds]:
        is_whole = (frame.dataframe[name].fillna(0) % 1 == 0).all()
        # Old versions of Caliper count whole microseconds, and do not say so.
        in_nanoseconds = name.endswith(".ns") and "scale#" not in name
        guess = "ns" if in_nanoseconds else "us" if is_whole else "s"
        stated = [stated_units.get(own) for own in (name, *_RENAMED.get(name, ()))]
        known = next((_CALIPER_UNITS[text] for text in stated if text in _CALIPER_UNITS), guess)
        return _by_path(frame, name, SECONDS[unit or known])

    def mean_and_most(kind: str) -> tuple[dict[Names, Seconds], dict[Names, Seconds]] | None:
        mean = None if _has_ranks(frame) else column(f"avg#{kind}{_DURATION}")
        return (
            (seconds(mean), seconds(most)) if mean and (most := column(f"max{mean[3:]}")) else None
        )

    # These first: beside them, a sum is that of all ranks.
    if found := mean_and_most("inclusive#"):
        profile = _from_statistics(by_rank.exclusive_of(found[0]), found[1], None)
    elif found := mean_and_most(""):
        profile = _from_statistics(found[0], None, found[1])
    elif name := column(f"time|{_DURATION}"):
        profile = by_rank.profile_of(seconds(name))
    elif name := column(rf"time \(inc\)|(sum#)?inclusive#{_DURATION}"):
        profile = by_rank.profile_of(by_rank.exclusive_of(seconds(name)))
    else:
        raise ProfileError(f"has no time.duration among {', '.join(frame.dataframe.columns)}")
    profile.metadata = {key: str(value) for key, value in frame.metadata.items()}
    if not _has_ranks(frame) and profile.useful_s:
        profile.is_one_process = True
        profile.rank = int(frame.metadata["mpi.rank"]) if "mpi.rank" in frame.metadata else None
    return profile


def _has_ranks(frame: Any) -> bool:
    return "rank" in frame.dataframe.index.names


def _from_statistics(
    mean_exclusive: dict[Names, Seconds],
    most_inclusive: dict[Names, Seconds] | None,
    most_exclusive: dict[Names, Seconds] | None,
) -> Profile:
    """Caliper has reduced the ranks already. Maxima cannot be added or subtracted."""
    profile = by_rank.profile_of(mean_exclusive)
    parents = {names[:-1] for names in mean_exclusive}
    for names, seconds in (most_inclusive or most_exclusive or {}).items():
        path, most = paths.join(names), float(seconds[0])
        times = profile.regions[path]
        own = most if most_exclusive or names not in parents else times.largest
        whole = most if most_inclusive else max(own, times.largest_inclusive)
        profile.regions[path] = times._replace(largest=own, largest_inclusive=whole)
    roots = [profile.regions[paths.join(names)] for names in mean_exclusive if len(names) == 1]
    profile.run_time_s = max(profile.run_time_s, *(root.largest_inclusive for root in roots))
    lacking = "exclusive" if most_inclusive else "inclusive"
    profile.notes = [f"has no single ranks, so the {lacking} time of a parent is the ranks' mean"]
    profile.useful_s = []
    return profile


def read_hpctoolkit(folder: Path) -> Profile:
    with (folder / "experiment.xml").open(errors="replace") as description:
        clock = re.search(r'"((?:CPU|REAL)TIME \((u?sec)\)) \(I\)"', description.read(1 << 20))
    if not (clock and any(folder.glob("*.metric-db"))):
        raise ProfileError("needs CPUTIME or REALTIME, and `hpcprof-mpi --metric-db yes`")
    frame = GraphFrame.from_hpctoolkit(str(folder))
    name = "time (inc)" if "time (inc)" in frame.dataframe else f"{clock[1]} (I)"
    # Hatchet's exclusive times count a loop's statements twice.
    inclusive = _by_path(frame, name, SECONDS[_CALIPER_UNITS[clock[2]]])
    return by_rank.profile_of(by_rank.exclusive_of(inclusive))


def _by_path(frame: Any, column: str, seconds_each: float) -> dict[Names, Seconds]:
    table = frame.dataframe.reset_index()
    places = [level for level in frame.dataframe.index.names if level != "node"]
    # Nodes compare by a number that the readers do not keep unique.
    identities = table["node"].map(id)
    rows, distinct = identities.factorize()
    ranks = table.groupby(places).ngroup().to_numpy() if places else np.zeros(len(table), int)
    seconds = np.zeros((len(distinct), ranks.max() + 1))
    np.add.at(seconds, (rows, ranks), table[column].fillna(0).to_numpy(float) * seconds_each)
    row_of, name_of = (
        dict(zip(identities, rows, strict=True)),
        dict(zip(identities, table["name"], strict=True)),
    )

    def walk() -> Iterator[tuple[Names, Seconds]]:
        # By children, since the Caliper reader sets no parents.
        waiting: list[tuple[Names, Any]] = [((), root) for root in reversed(frame.graph.roots)]
        while waiting:
            above, node = waiting.pop()
            names = (*above, without_addresses(name_of.get(id(node)) or node.frame.get("name", "")))
            if id(node) in row_of:
                yield names, seconds[row_of[id(node)]]
            if len(names) >= MAX_DEPTH and node.children:
                raise ProfileError(f"has a call tree deeper than {MAX_DEPTH}, which is the limit")
            waiting += [(names, child) for child in reversed(node.children)]

    return by_rank.summed(walk())


def read_cprofile(path: Path) -> Profile:
    """cProfile keeps a graph, with cycles. A function goes under the caller that used it most."""
    table = GraphFrame.from_cprofile(str(path)).dataframe
    table = table.sort_values(["time (inc)", "file", "name"], ascending=[False, True, True])
    functions = zip(table["file"], table["line"].tolist(), table["name"], strict=True)
    exclusive = dict(zip(functions, table["time"].to_numpy()[:, None], strict=True))
    # Hatchet drops the time of each call.
    statistics: Any = pstats.Stats(str(path))
    calls = defaultdict(list)
    for function in exclusive:
        for caller, (*_, seconds) in statistics.stats[function][4].items():
            calls[caller].append((-seconds, function))
    placed: dict[Any, Names] = {}
    for root in sorted(exclusive, key=lambda function: bool(statistics.stats[function][4])):
        waiting: list[tuple[float, Any, Names]] = [(0, root, ())]
        while waiting:
            _, function, above = heapq.heappop(waiting)
            if function not in placed:
                file, _, name = function
                label = name if file == "~" else f"{Path(file).name}:{name}"
                placed[function] = (*above, without_addresses(label))
                for call in calls[function]:
                    heapq.heappush(waiting, (*call, placed[function]))
    profile = by_rank.profile_of(by_rank.summed((n, exclusive[f]) for f, n in placed.items()))
    profile.is_one_process = True
    return profile
