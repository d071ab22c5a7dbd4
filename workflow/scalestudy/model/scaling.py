"""The kinds of scaling. All that tells one from another is here: ask a kind, never its name."""

from typing import Literal

from scalestudy.model.metric import Metric

Scaling = Literal["weak", "strong", "size", "compare"]
FigureName = Literal["speedup", "efficiency", "metric"]


class Kind:
    name: Scaling
    figures: tuple[FigureName, ...]
    laws: tuple[str, ...] = ()  # that a forecast blends; see topics/forecast/laws.py
    serial_law: str | None = None  # the one of them that a serial part follows
    is_numeric = True  # the scaled parameter is a number, and not a label
    has_speedup = True
    scales_resources = False  # then there is an ideal, and an efficiency against it
    divides_work = False  # one problem is shared out
    grows_work = False  # each resource brings its own part of the problem

    def ideal(self, size: float, baseline: float) -> float:
        """The speedup of linear scaling."""
        assert self.scales_resources
        return size / baseline

    def work(self, size: float, metric: Metric) -> float:
        """How much work a measured value is for. A rate is always for one unit."""
        return size if self.grows_work and not metric.is_rate else 1

    def speed(self, size: float, value: float, metric: Metric) -> float:
        """Work in a unit of time, so that points can be compared. A speedup is a ratio of two."""
        return value if metric.is_rate else self.work(size, metric) / value

    def resources(self, size: float) -> float:
        return size if self.scales_resources else 1

    def cost_power(self, metric: Metric) -> int:
        """Time × size ** this is the cost of a unit of work, which ideal scaling keeps the same."""
        return int(self.divides_work or (self.grows_work and metric.is_rate))

    def shares_figures_with(self, other: "Kind") -> bool:
        return self is other or (self.scales_resources and other.scales_resources)


class Strong(Kind):
    """More resources for the same problem."""

    name = "strong"
    figures = ("speedup", "efficiency", "metric")
    laws = ("amdahl", "usl", "extrap", "recent_line")
    serial_law = "amdahl"
    scales_resources = divides_work = True


class Weak(Kind):
    """More resources for a problem that grows with them."""

    name = "weak"
    figures = Strong.figures
    laws = (*Strong.laws, "gustafson")
    serial_law = "gustafson"
    scales_resources = grows_work = True


class Size(Kind):
    """The same resources for a larger problem. Its cost is its time."""

    name = "size"
    figures = ("metric",)
    laws = ("extrap", "recent_line", "recent_power")
    has_speedup = False


class Compare(Kind):
    """Alternatives, against the first. Nothing lies between them, so there is no model."""

    name = "compare"
    figures = ("speedup", "metric")
    is_numeric = False


STRONG, WEAK, SIZE, COMPARE = Strong(), Weak(), Size(), Compare()
KINDS: dict[Scaling, Kind] = {kind.name: kind for kind in (WEAK, STRONG, SIZE, COMPARE)}
