"""Each law as a curve of cost: resources times time, for a unit of work. Ideal scaling is flat.

For a problem's size, the cost is its time. Fits count relative errors, and a point counts by the
square of its size, since it is the largest points that say where a curve is going.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import scipy  # which loads its slow parts only when they are used

from scalestudy.model import search
from scalestudy.model.scaling import Kind
from scalestudy.model.search import Array

_LINEAR: search.Term = (Fraction(1), 0)
_MOSTLY = 0.75


@dataclass(frozen=True)
class Curve:
    cost: Callable[[Array], Array]
    # Each law has some of these.
    serial_fraction: float | None = None
    contention: float | None = None
    coherency: float | None = None
    peak: float | None = None
    constant: float = 0
    coefficient: float = 0
    term: search.Term = search.CONSTANT
    power: float = 0


Law = Callable[[Array, Array], Curve]  # from rising sizes, and their costs


def _least_squares(columns: list[Array], sizes: Array, values: Array) -> Array:
    """Coefficients of zero or more."""
    design = np.array(columns).T * (sizes / values)[:, None]
    scales = np.linalg.norm(design, axis=0)
    coefficients = scipy.optimize.nnls(design / scales, sizes / sizes[-1], maxiter=100)[0]
    coefficients[coefficients < 1e-12] = 0  # what rounding leaves of a term that is really absent
    return np.asarray(coefficients / scales * sizes[-1])


def _ratio(above: float, below: float) -> float:
    return float(above / below) if below else math.inf


def amdahl(sizes: Array, costs: Array) -> Curve:
    """Amdahl, AFIPS 1967."""
    one = min(sizes[0], 1)
    base, serial = _least_squares([np.ones_like(sizes), sizes - one], sizes, costs)
    return Curve(lambda p: base + serial * (p - one), serial_fraction=_ratio(serial * one, base))


def universal(sizes: Array, costs: Array) -> Curve:
    """Gunther, Guerrilla Capacity Planning, 2007."""
    one = min(sizes[0], 1)
    columns = [np.ones_like(sizes), sizes - one, sizes * (sizes - one)]
    base, waiting, talking = _least_squares(columns, sizes, costs)
    has_peak = talking and base > waiting * one
    return Curve(
        lambda p: base + (waiting + talking * p) * (p - one),
        contention=_ratio(waiting * one, base),
        coherency=_ratio(talking * one**2, base),
        peak=math.sqrt((base - waiting * one) / talking) if has_peak else None,
    )


def gustafson(sizes: Array, costs: Array) -> Curve:
    """Gustafson, CACM 31(5), 1988."""
    serial, parallel = _least_squares([np.ones_like(sizes), sizes], sizes, sizes / costs)
    fraction = _ratio(serial, serial + parallel * min(sizes[0], 1))
    return Curve(lambda p: p / (serial + parallel * p), serial_fraction=fraction)


def extrap(sizes: Array, costs: Array) -> Curve:
    """The best of Extra-P's terms with no negative coefficient, so that no cost is negative."""
    fits = search.fit_non_negative(sizes, costs[None] / costs[-1])
    constant, coefficient = fits.constants[0] * costs[-1], fits.coefficients[0] * costs[-1]
    return Curve(
        lambda p: constant + coefficient * search.basis(fits.terms, p)[0],
        constant=constant,
        coefficient=coefficient,
        term=fits.terms[0],
    )


def extrap_of_size(sizes: Array, costs: Array) -> Curve:
    """A slight rise is fitted by p^3 as well as by p, and sizes are forecast very far."""
    curve = extrap(sizes, costs)
    if curve.term <= _LINEAR or curve.constant < _MOSTLY * costs[-1]:
        return curve
    constant, slope = _least_squares([np.ones_like(sizes), sizes], sizes, costs)
    return Curve(lambda p: constant + slope * p, constant=constant, coefficient=slope, term=_LINEAR)


def _a_doubling_back(sizes: Array) -> int:
    return max(int(np.searchsorted(sizes, sizes[-1] / 2, side="right")) - 1, 0)


def recent_line(sizes: Array, costs: Array) -> Curve:
    """Amdahl's law through the last doubling alone."""
    back = _a_doubling_back(sizes)
    slope = max((costs[-1] - costs[back]) / (sizes[-1] - sizes[back]), 0)
    return Curve(lambda p: costs[-1] + slope * (p - sizes[-1]))


def recent_power(sizes: Array, costs: Array) -> Curve:
    back = _a_doubling_back(sizes)
    power = math.log(costs[-1] / costs[back]) / math.log(sizes[-1] / sizes[back])
    return Curve(lambda p: costs[-1] * (p / sizes[-1]) ** power, power=power)


def laws_of(kind: Kind) -> dict[str, Law]:
    known: dict[str, Law] = {
        "amdahl": amdahl,
        "usl": universal,
        "gustafson": gustafson,
        "extrap": extrap if kind.scales_resources else extrap_of_size,
        "recent_line": recent_line,
        "recent_power": recent_power,
    }
    return {name: known[name] for name in kind.laws}
