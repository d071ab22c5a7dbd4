"""Traces of torch.profiler: Chrome's trace format, as Kineto writes it for CUDA and ROCm."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import msgspec

from scalestudy.readers.profiles.profile import Profile, ProfileError
from scalestudy.readers.profiles.timeline import (
    ROOT,
    UNKNOWN_LAUNCH,
    Activity,
    Span,
    Tree,
    nest,
    without_addresses,
)

_STEP = "ProfilerStep"
# Categories, in lower case; files from 2021 have other names.
_KERNEL = "kernel"
_ON_GPU = {_KERNEL, "gpu_memcpy", "gpu_memset", "memcpy", "memset"}
_LAUNCHES = {"cuda_runtime", "cuda_driver", "runtime"}
_OPERATORS = {"cpu_op", "operator"}
# The profiler's own span and overhead, and copies of the CPU's events on a GPU's timeline.
_NO_WORK = {"trace", "overhead", "gpu_user_annotation", "cuda_sync", "cuda_profiler_range"}
_HOST_COLLECTIVES = ("gloo:", "mpi:")


class _Arguments(msgspec.Struct, gc=False):
    correlation: int | None = None


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0
    dur: float = 0
    args: _Arguments | None = None


class _Distributed(msgspec.Struct):
    rank: int | None = None
    world_size: int | None = None


def read(document: dict[str, msgspec.Raw]) -> Profile:
    """Empties `document`, which holds on to the file's bytes."""
    job = msgspec.json.decode(document.get("distributedInfo", b"{}"), type=_Distributed)
    small = {key: msgspec.json.decode(raw) for key, raw in document.items() if len(raw) < 1000}
    events = msgspec.json.decode(document["traceEvents"], type=list[_Event], strict=False)
    document.clear()
    profile = _profile(events)
    profile.rank, profile.world_size = job.rank, job.world_size
    profile.metadata = {k: str(v) for k, v in small.items() if isinstance(v, str | int | float)}
    if job.world_size:
        profile.metadata["world_size"] = str(job.world_size)
    return profile


def _profile(events: list[_Event]) -> Profile:
    lower, stable, activity = cache(str.lower), cache(_stable_name), Activity()
    threads: dict[tuple[int | str, int | str], list[_Event]] = defaultdict(list)
    on_gpu: list[_Event] = []
    for event in events:
        if event.ph == "X" and (category := lower(event.cat)) not in _NO_WORK:
            if not 0 <= event.dur < 1e15:
                if event.dur == -1:  # still open when the profiler stopped
                    continue
                raise ProfileError(f'has an event "{event.name[:60]}" that lasts {event.dur} us')
            event.cat, event.name = category, stable(event.name)
            (on_gpu if category in _ON_GPU else threads[event.pid, event.tid]).append(event)
    on_cpu = [event for thread in threads.values() for event in thread]
    activity.kernels += (event for event in on_gpu if event.cat == _KERNEL)
    activity.steps += (event for event in on_cpu if event.name == _STEP)
    # They run on a thread of their own, and the wait for them has no event.
    activity.host_collectives = _spans(e for e in on_cpu if e.name.startswith(_HOST_COLLECTIVES))
    if activity.host_collectives:
        activity.operators = _spans(e for e in on_cpu if e.cat in _OPERATORS and "::" in e.name)

    # Threads have other ids in every run, so they share one tree.
    tree = Tree()
    launchers: dict[int | None, int | None] = {
        _correlation(event): None for event in on_cpu if event.cat in _LAUNCHES
    }
    for thread in threads.values():
        _add_thread(activity.within_steps(thread), tree, launchers)
    launchers.pop(None, None)
    for event in on_gpu:  # a kernel belongs to the step that launched it, whenever it ran
        if (launcher := launchers.get(_correlation(event))) is not None:
            tree.exclusive[tree.child(launcher, event.name)] += event.dur
    for event in activity.within_steps(e for e in on_gpu if _correlation(e) not in launchers):
        tree.exclusive[tree.child(tree.child(ROOT, UNKNOWN_LAUNCH), event.name)] += event.dur
    return activity.profile(tree, on_gpu + on_cpu)


def _add_thread(thread: list[_Event], tree: Tree, launchers: dict[int | None, int | None]) -> None:
    stack, exclusive = [ROOT], tree.exclusive
    for event, depth, time in nest(thread):
        parent = stack[depth]
        node = tree.child(parent, event.name)
        stack[depth + 1 :] = (node,)
        exclusive[node] += time
        exclusive[parent] -= time
        if event.cat in _LAUNCHES:
            launchers[_correlation(event)] = parent


def _correlation(event: _Event) -> int | None:
    return event.args.correlation if event.args else None


def _spans(events: Iterable[_Event]) -> list[Span]:
    return [(event.ts, event.ts + event.dur) for event in events]


def _stable_name(name: str) -> str:
    return _STEP if re.fullmatch(rf"{_STEP}#\d+", name) else without_addresses(name)
