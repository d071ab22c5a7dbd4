"""The cores, GPUs and nodes of a series at any size, and where it leaves a node."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from scalestudy.model.cost import Cost
from scalestudy.model.outline import Outline
from scalestudy.model.resource_names import resource_named
from scalestudy.model.rows import Point
from scalestudy.model.values import is_a_number
from scalestudy.topics.runs.rows import RunRow


class Allocation:
    """Of one series, whose `runs` are those that count."""

    def __init__(self, study: Outline, runs: Sequence[RunRow]) -> None:
        self._study, self._runs = study, runs

    def at(self, point: Point) -> Cost:
        if self._study.is_run_here:
            return self._study.cost_at(point)
        size = point.size
        cost = self._measured.get(size) or Cost(
            self._carried_on("cores", size), self._carried_on("gpus", size), self._nodes(size)
        )
        if cost.nodes is None and self.node_size:
            return replace(cost, nodes=math.ceil(size / self.node_size))
        return cost

    @cached_property
    def node_size(self) -> float | None:
        """How much of the scaled parameter one node holds, where that is known."""
        if given := self._study.forecast.per_node:
            return given
        if resource_named(self._study.scale) == "nodes":
            return 1
        nodes = {size: cost.nodes for size, cost in self._measured.items() if cost.nodes}
        if max(nodes.values(), default=1) == 1:
            return None
        most = max(size / count for size, count in nodes.items())
        is_filled = all(count == math.ceil(size / most) for size, count in nodes.items())
        return most if is_filled and most.is_integer() else None

    @cached_property
    def is_a_split(self) -> bool:
        """The sizes share out the same cores in different ways, between ranks and threads."""
        costs = set(self._measured.values())
        if len(self._measured) < 2 or len(costs) > 1 or not costs.pop().cores:
            return False
        if resource_named(self._study.scale) not in ("ranks", "threads"):
            return False
        counts = self._counts()[0].values()
        products = {own.get("ranks", 1) * own.get("threads", 1) for own in counts}
        return len(products) == 1

    @cached_property
    def _measured(self) -> dict[float, Cost]:
        study = self._study
        if study.is_run_here:
            return {run.point.size: study.cost_at(run.point) for run in self._runs}
        counts, doubtful = self._counts()
        scaled = (resource_named(study.scale) or "") if study.kind.scales_resources else None
        costs = {size: Cost.of_counts(own, scaled) for size, own in counts.items()}
        if "threads" in doubtful and not any("cores" in own for own in counts.values()):
            return {size: replace(cost, cores=None) for size, cost in costs.items()}
        return costs

    def _counts(self) -> tuple[dict[float, dict[str, float]], set[str]]:
        """By size and resource; and the resources whose columns cannot be trusted."""
        texts: dict[str, dict[float, set[str]]] = defaultdict(lambda: defaultdict(set))
        for run in self._runs:
            for name, text in (*run.reported.items(), *run.point.items()):
                if resource := resource_named(name):
                    texts[resource][run.point.size].add(text)
        columns = {
            resource: {size: float(min(cells)) for size, cells in by_size.items()}
            for resource, by_size in texts.items()
            if all(len(cells) == 1 and _is_a_count(resource, *cells) for cells in by_size.values())
        }
        # Tasks that stay the same while an unknown resource grows may be items of work.
        is_unknown = self._study.kind.scales_resources and not resource_named(self._study.scale)
        if is_unknown and len(set(columns.get("ranks", {}).values())) == 1:
            del columns["ranks"]
        nodes = columns.get("nodes", {})
        for resource in ("ranks", "cores", "gpus"):
            if _may_be_of_one_node(columns.get(resource, {}), nodes):
                del columns[resource]
        counts: dict[float, dict[str, float]] = {run.point.size: {} for run in self._runs}
        for resource, by_size in columns.items():
            for size, count in by_size.items():
                counts[size][resource] = count
        return counts, texts.keys() - columns.keys()

    def _carried_on(self, resource: str, size: float) -> float | None:
        """A count that is in proportion to the size, or is always the same."""
        counts = {at: getattr(cost, resource) for at, cost in self._measured.items()}
        if not counts or None in counts.values():
            return None
        at, count = next(iter(counts.items()))
        if all(math.isclose(own / count, where / at) for where, own in counts.items() if count):
            return float(count * size / at) if count or not any(counts.values()) else None
        is_past = self._study.kind.scales_resources and size > max(counts)
        if resource == "cores" and is_past:  # more ranks may not fit on the same cores
            return None
        return float(count) if len(set(counts.values())) == 1 else None

    def _nodes(self, size: float) -> float | None:
        """Without a node's size, they are known only where no more can be needed."""
        counts = {cost.nodes for cost in self._measured.values()}
        is_covered = size <= max(self._measured) or not self._study.kind.scales_resources
        return counts.pop() if len(counts) == 1 and is_covered and not self.node_size else None


def _is_a_count(resource: str, text: str) -> bool:
    """A GPU may be shared."""
    if not is_a_number(text) or not 0 <= float(text) < math.inf:
        return False
    return resource == "gpus" or float(text).is_integer()


def _may_be_of_one_node(counts: dict[float, float], nodes: dict[float, float]) -> bool:
    """A count that is less than the nodes, or stays the same while they grow."""
    stays = len(set(counts.values())) == 1 < len(set(nodes.values())) and any(counts.values())
    return stays or any(1 <= count < nodes.get(size, 1) for size, count in counts.items())
