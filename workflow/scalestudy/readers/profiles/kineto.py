"""Traces of torch.profiler: Chrome's trace format, as Kineto writes it for CUDA and ROCm."""

import re
from collections import defaultdict
from functools import cache

import msgspec

from scalestudy.readers.profiles.profile import Profile, ProfileError
from scalestudy.readers.profiles.timeline import ROOT, Activity, Tree, nest, without_addresses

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
    lower, stable = cache(str.lower), cache(_stable_name)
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

    # Threads have other ids in every run, so they share one tree.
    tree, activity = Tree(), Activity()
    launchers: dict[int | None, int] = {}
    for thread in threads.values():
        _add_thread(thread, tree, activity, launchers)
    launchers.pop(None, None)
    for event in on_gpu:
        launcher = launchers.get(event.args.correlation) if event.args else None
        if launcher is None:
            launcher = tree.child(ROOT, "(launch not recorded)")
        tree.exclusive[tree.child(launcher, event.name)] += event.dur
        if event.cat == _KERNEL:
            activity.kernels.append(event)
    whole = [] if activity.steps else [*on_gpu, *(e for t in threads.values() for e in t)]
    return activity.profile(tree, whole)


def _add_thread(
    thread: list[_Event], tree: Tree, activity: Activity, launchers: dict[int | None, int]
) -> None:
    stack, exclusive, operator_end = [ROOT], tree.exclusive, float("-inf")
    for event, depth, time in nest(thread):
        parent, name = stack[depth], event.name
        node = tree.child(parent, name)
        stack[depth + 1 :] = (node,)
        exclusive[node] += time
        exclusive[parent] -= time
        if event.cat in _LAUNCHES:
            launchers[event.args.correlation if event.args else None] = parent
        elif name == _STEP:
            activity.steps.append(event)
        elif name.startswith(_HOST_COLLECTIVES):
            # On a thread of their own. The wait for them has no event.
            activity.host_collectives.append((event.ts, event.ts + event.dur))
        elif event.cat in _OPERATORS and event.ts >= operator_end and "::" in name:
            operator_end = event.ts + event.dur
            activity.operators.append((event.ts, operator_end))


def _stable_name(name: str) -> str:
    return _STEP if re.fullmatch(rf"{_STEP}#\d+", name) else without_addresses(name)
