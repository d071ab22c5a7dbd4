"""Traces of TensorFlow's profiler: XPlane, a protobuf of planes, their lines and their events.

Operations run on pool threads, so nesting in time says little. The tree is that of name scopes.
"""

import itertools
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from scalestudy.readers.profiles.profile import Profile, ProfileError
from scalestudy.readers.profiles.timeline import ROOT, UNKNOWN_LAUNCH, Activity, Tree, nest

# What we need of tsl/profiler/protobuf/xplane.proto: field numbers and types. A list is a
# repeated message, and a map is sent as one of keys and values.
_SCHEMA: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Space": {"planes": (1, ["Plane"])},
    "Plane": {
        "name": (2, "string"),
        "lines": (3, ["Line"]),
        "event_metadata": (4, ["Entry"]),
        "stat_metadata": (5, ["Entry"]),
    },
    "Entry": {"key": (1, "int64"), "value": (2, ["Metadata"])},
    "Metadata": {"name": (2, "string")},
    "Line": {"name": (2, "string"), "timestamp_ns": (3, "int64"), "events": (4, ["Event"])},
    "Event": {
        "metadata_id": (1, "int64"),
        "offset_ps": (2, "int64"),
        "duration_ps": (3, "int64"),
        "stats": (4, ["Stat"]),
    },
    "Stat": {"metadata_id": (1, "int64"), "str_value": (5, "string"), "ref_value": (7, "uint64")},
}
_OPERATION = re.compile(r"([A-Za-z0-9_.][\w./>-]*):([A-Za-z_]\w*)")  # scope/name:Type
# Numbers that the graph optimiser hands out, and the replica, which would differ between points.
_UNSTABLE_SCOPE = re.compile(r"_\d+|replica_\d+")
_COLLECTIVES = ("Collective", "Nccl", "Horovod")
_COPIES = ("Memcpy", "Memset")


@dataclass(slots=True)
class _Event:
    name: str
    ts: float  # in microseconds
    dur: float
    launcher: str = ""  # the operation, of an event on a GPU


@cache
def space_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="xplane", package="xplane", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            added = message.field.add(name=field, number=number, label=kinds.LABEL_OPTIONAL)
            if isinstance(kind, list):
                added.label, added.type_name = kinds.LABEL_REPEATED, f".xplane.{kind[0]}"
            else:
                added.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("xplane.Space"))


def read(content: bytes | bytearray) -> Profile:
    reader = _Reader()
    planes = space_class().FromString(bytes(content)).planes
    if not any(plane.name.startswith("/host:CPU") for plane in planes):
        raise ProfileError("is cut off, or has no plane of the CPU")
    # Old versions count from 1970, which would leave a float a quarter of a microsecond.
    origin = min(line.timestamp_ns for plane in planes for line in plane.lines)
    for plane in planes:
        names, stats = (
            {entry.key: entry.value[0].name for entry in entries if entry.value}
            for entries in (plane.event_metadata, plane.stat_metadata)
        )
        for line in plane.lines:
            start = (line.timestamp_ns - origin) / 1e3
            events = [
                (
                    _Event(
                        names.get(e.metadata_id, ""), start + e.offset_ps / 1e6, e.duration_ps / 1e6
                    ),
                    e.stats,
                )
                for e in line.events
            ]
            if plane.name.startswith("/host:CPU"):
                reader.add_thread(events, stats)
            elif plane.name.startswith("/device:GPU") and line.name.startswith("Stream"):
                reader.add_stream(events, stats)  # the other lines are derived from these
    return reader.profile()


class _Reader:
    def __init__(self) -> None:
        self.tree, self.activity = Tree(), Activity()
        self._threads: list[list[_Event]] = []
        self._on_gpu: list[_Event] = []
        self._node = cache(self._node_of)

    def _node_of(self, operation: str) -> int:
        scopes, _, kind = operation.rpartition(":")
        node = ROOT
        # A loop's body repeats the scopes around the loop.
        names = [name for name in scopes.split("/") if not _UNSTABLE_SCOPE.fullmatch(name)]
        *above, last = names or [kind]
        for name in [*dict.fromkeys(above), last if last.startswith(kind) else f"{last}:{kind}"]:
            node = self.tree.child(node, name)
        return node

    def add_thread(self, events: list[tuple[_Event, Any]], stats: dict[int, str]) -> None:
        """All but operations and steps is the runtime's own bookkeeping, or waiting."""
        operations = []
        for event, own in events:
            if _OPERATION.fullmatch(event.name):
                operations.append(event)
            elif any(stats.get(stat.metadata_id) == "step_num" for stat in own):
                self.activity.steps.append(event)
        for event in operations:
            is_collective = event.name.rpartition(":")[2].startswith(_COLLECTIVES)
            spans = self.activity.host_collectives if is_collective else self.activity.operators
            spans.append((event.ts, event.ts + event.dur))
        self._threads.append(operations)

    def add_stream(self, events: list[tuple[_Event, Any]], stats: dict[int, str]) -> None:
        for event, own in events:
            for stat in own:
                if stats.get(stat.metadata_id) == "tf_op":
                    event.launcher = stat.str_value or stats.get(stat.ref_value, "")
            if not event.name.startswith(_COPIES):
                self.activity.kernels.append(event)
            self._on_gpu.append(event)

    def profile(self) -> Profile:
        tree, within_steps = self.tree, self.activity.within_steps
        for thread in self._threads:
            stack = [ROOT]
            for event, depth, time in nest(within_steps(thread)):
                node = self._node(event.name)
                tree.exclusive[node] += time
                tree.exclusive[stack[depth]] -= time
                stack[depth + 1 :] = (node,)
        for event in within_steps(self._on_gpu):
            is_known = ":" in event.launcher
            parent = self._node(event.launcher) if is_known else tree.child(ROOT, UNKNOWN_LAUNCH)
            tree.exclusive[tree.child(parent, event.name or "(unnamed)")] += event.dur
        return self.activity.profile(tree, list(itertools.chain(self._on_gpu, *self._threads)))
