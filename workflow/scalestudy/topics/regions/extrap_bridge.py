"""All that we know of Extra-P's modelers. Importing this adds ours to them, as "Vectorised"."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from extrap.entities.callpath import Callpath
from extrap.entities.coordinate import Coordinate
from extrap.entities.functions import ConstantFunction, SingleParameterFunction
from extrap.entities.hypotheses import ConstantHypothesis, SingleParameterHypothesis
from extrap.entities.measurement import Measure, Measurement
from extrap.entities.metric import Metric
from extrap.entities.model import Model
from extrap.entities.terms import CompoundTerm
from extrap.modelers import single_parameter
from extrap.modelers.abstract_modeler import AbstractModeler
from extrap.modelers.loader import create_schema
from extrap.modelers.multi_parameter.multi_parameter_modeler import MultiParameterModeler

from scalestudy.model import search
from scalestudy.model.search import CONSTANT, Array, Fits, Term


class VectorisedModeler(AbstractModeler):
    NAME = "Vectorised"
    DESCRIPTION = "The Basic modeler's default search, for all call paths at once."

    def __init__(self) -> None:
        super().__init__(Measure.MEAN)

    def model(self, measurements: Sequence[Sequence[Any]], progress_bar: Any = None) -> list[Any]:
        by_points = defaultdict(list)
        for index, series in enumerate(measurements):
            by_points[tuple(m.coordinate[0] for m in series)].append(index)
        models = {}
        for points, indices in by_points.items():
            values = [[m.value(self.use_measure) for m in measurements[i]] for i in indices]
            # Parameters that only move together leave the multi-parameter modeler single points.
            search_or_mean = search.fit if len(points) > 2 else _means
            fits = search_or_mean(np.array(points, float), np.array(values, float))
            for index, *fit in zip(
                indices, fits.terms, fits.constants, fits.coefficients, strict=True
            ):
                models[index] = Model(self._hypothesis(measurements[index], *fit))
        return [models[index] for index in range(len(measurements))]

    def _hypothesis(self, series: Sequence[Any], term: Any, constant: Any, coefficient: Any) -> Any:
        """Its costs are those on the points themselves, not cross-validated."""
        flat = ConstantFunction(np.mean([m.value(self.use_measure) for m in series]))
        baseline = ConstantHypothesis(flat, self.use_measure)
        baseline.compute_cost(series)
        if term == CONSTANT:
            return baseline
        compound = CompoundTerm.create(term[0].numerator, term[0].denominator, term[1])
        function = SingleParameterFunction(compound)
        function.constant_coefficient, compound.coefficient = constant, coefficient
        hypothesis = SingleParameterHypothesis(function, self.use_measure)
        with np.errstate(divide="ignore", invalid="ignore"):
            hypothesis.compute_cost(series)
            hypothesis.compute_adjusted_rsquared(baseline.RSS, series)
        return hypothesis


def _means(_points: Array, series: Array) -> Fits:
    return Fits([CONSTANT] * len(series), series.mean(axis=1), np.zeros(len(series)))


single_parameter.all_modelers[VectorisedModeler.NAME] = VectorisedModeler
create_schema(VectorisedModeler)  # lets an experiment with its models be saved


def measurements_of(points: Array, values: Array) -> list[Any]:
    """`points` has a row a point."""
    labels = Callpath("region"), Metric("time")
    pairs = zip(points.reshape(len(values), -1).tolist(), values.tolist(), strict=True)
    return [Measurement(Coordinate(point), *labels, [value]) for point, value in pairs]


def _function(modeler: Any, points: Array, values: Array) -> Any:
    # It warns of what `status` reports.
    with warnings.catch_warnings(action="ignore"):
        return modeler.model([measurements_of(points, values)])[0].hypothesis.function


def _term(compound: Any) -> Term:
    exponents = {simple.term_type: simple.exponent for simple in compound.simple_terms}
    return Fraction(exponents.get("polynomial", 0)), int(exponents.get("logarithm", 0))


def fit(points: Array, series: Array) -> Fits:
    """As search.fit, by Extra-P's own modeler."""
    modeler = single_parameter.Default()
    functions = [_function(modeler, points, values) for values in series]
    return Fits(
        [_term(f.compound_terms[0]) if f.compound_terms else CONSTANT for f in functions],
        np.array([f.constant_coefficient for f in functions]),
        np.array([f.compound_terms[0].coefficient if f.compound_terms else 0 for f in functions]),
    )


def fit_several(points: Array, values: Array, *, fast: bool) -> list[tuple[float, dict[int, Term]]]:
    """The terms of a model in several parameters: a coefficient, and factors by parameter."""
    modeler = MultiParameterModeler()
    if fast:
        modeler.single_parameter_modeler = VectorisedModeler()
    function = _function(modeler, points, values)
    return [(float(function.constant_coefficient), {})] + [
        (float(term.coefficient), {i: _term(factor) for i, factor in term.parameter_term_pairs})
        for term in function.compound_terms
    ]
