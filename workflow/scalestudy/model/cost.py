"""The cores, GPUs and nodes of a point, and the hours that it holds them for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scalestudy.model.resource_names import PER_NODE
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
    def of_counts(counts: Mapping[str, float], scaled: str | None) -> "Cost":
        """Of measurements made elsewhere, from counts by resource_named. Threads are a rank's.

        `scaled` is the resource that the study scales; "" if it scales one of unknown kind.
        """
        nodes = counts.get("nodes")

        def total(resource: str) -> float | None:
            each = counts.get(resource + PER_NODE)
            return counts.get(resource, each * nodes if each is not None and nodes else None)

        ranks, threads = total("ranks"), counts.get("threads")
        if ranks is None and threads and scaled in (None, "threads") and (nodes or 1) == 1:
            ranks = 1
        return Cost(total("cores") or (ranks and ranks * (threads or 1)), total("gpus"), nodes)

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

    def price(self, rates: Mapping[str, float]) -> float | None:
        """At the one rate of forecast.price."""
        hours = {
            "core_hour": self.core_hours,
            "gpu_hour": self.gpu_hours,
            "node_hour": self.node_hours,
        }
        return next((rate * used for per, rate in rates.items() if (used := hours[per])), None)

    def _hours(self, count: float | None) -> float | None:
        return None if count is None or self.seconds is None else count * self.seconds / 3600
