"""The cores, GPUs and nodes of a point, and the hours that it holds them for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scalestudy.model.shape import NodeKind, Shape


@dataclass(frozen=True)
class Cost:
    """None is unknown."""

    cores: float | None = None
    gpus: float | None = None
    nodes: float | None = None
    seconds: float | None = None

    @staticmethod
    def of_shape(shape: Shape) -> "Cost":
        """What the program itself has."""
        return Cost(shape.cores, shape.gpus, shape.nodes)

    @staticmethod
    def of_job(shape: Shape, exclusive_nodes: Sequence[NodeKind]) -> "Cost":
        """The most that is charged: a server's spare core too, or the largest of whole nodes."""
        cores = max([shape.cores_per_node + shape.spare_cores, *(n.cores for n in exclusive_nodes)])
        gpus = max([shape.gpus_per_node, *(node.gpu_count for node in exclusive_nodes)])
        return Cost(cores * shape.nodes, gpus * shape.nodes, shape.nodes)

    @staticmethod
    def of_names(counts: Mapping[str, int], scale: str) -> "Cost":
        """Of measurements made elsewhere, which tell their resources only by their names."""
        named, scale = {name.lower(): count for name, count in counts.items()}, scale.lower()
        if "nodes" in named or scale not in named:  # beside nodes, any count may be one node's
            return Cost(nodes=named.get("nodes"))
        if scale == "gpus":
            return Cost(gpus=named[scale])
        if scale in ("cores", "cpus"):
            return Cost(cores=named[scale])
        if scale in ("replicas", "ranks", "threads"):
            processes = named.get("replicas") or named.get("ranks", 1)
            return Cost(cores=processes * named.get("threads", 1))
        return Cost()

    def lasting(self, seconds: float | None) -> "Cost":
        return replace(self, seconds=seconds)

    @property
    def core_hours(self) -> float | None:
        return self._hours(self.cores)

    @property
    def gpu_hours(self) -> float | None:
        return self._hours(self.gpus)

    @property
    def node_hours(self) -> float | None:
        return self._hours(self.nodes)

    def _hours(self, count: float | None) -> float | None:
        return None if count is None or self.seconds is None else count * self.seconds / 3600
