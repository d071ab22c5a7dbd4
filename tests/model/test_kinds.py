"""The kinds of scaling, and the cost of a point."""

import pytest

from helpers import CLUSTER, LAPTOP
from scalestudy.model.cost import Cost
from scalestudy.model.metric import Metric
from scalestudy.model.scaling import KINDS, STRONG, WEAK
from scalestudy.model.shape import NodeKind, Shape
from scalestudy.topics.forecast.laws import laws_of

TIME, RATE = Metric(kind="time"), Metric(kind="throughput")


@pytest.mark.parametrize(
    ("kind", "metric", "at_2", "at_8"),
    [(STRONG, TIME, 12, 3), (STRONG, RATE, 5, 20), (WEAK, TIME, 7, 7), (WEAK, RATE, 5, 20)],
)
def test_ideal_scaling_has_the_ideal_speedup_and_a_flat_cost(kind, metric, at_2, at_8):
    assert kind.speed(8, at_8, metric) / kind.speed(2, at_2, metric) == kind.ideal(8, 2) == 4
    first, last = (1 / value if metric.is_rate else value for value in (at_2, at_8))
    power = kind.cost_power(metric)
    assert first * 2**power == pytest.approx(last * 8**power)


def test_each_kind_has_its_laws_and_shares_figures_with_its_like():
    assert {name: len(laws_of(kind)) for name, kind in KINDS.items()} == {
        "weak": 5,
        "strong": 4,
        "size": 3,
        "compare": 0,
    }
    sharing = {(a, b) for a in KINDS for b in KINDS if KINDS[a].shares_figures_with(KINDS[b])}
    assert sharing == {(name, name) for name in KINDS} | {("weak", "strong"), ("strong", "weak")}


def test_hours_are_unknown_without_a_count_or_a_time():
    cost = Cost.of_shape(Shape(replicas=4, threads=2, gpus=4, nodes=2))
    assert cost.core_hours is None
    held = cost.lasting(1800)
    assert (held.core_hours, held.gpu_hours, held.node_hours) == (4, 2, 1)


def test_a_job_is_charged_its_spare_core_or_its_whole_nodes():
    shape = Shape(replicas=2, nodes=2, spare_cores=1)
    assert Cost.of_job(shape, []) == Cost(4, 0, 2)
    assert Cost.of_job(shape, [NodeKind(cores=8, gpus={"": 4})]) == Cost(16, 8, 2)


@pytest.mark.parametrize(
    ("system", "keys", "cores"),
    [
        (CLUSTER, {"parameters": {"gpus": 4, "threads": 2}, "launch": "each"}, 8),
        (CLUSTER, {"parameters": {"gpus": 4, "threads": 2}, "launch": "once"}, 2),
        (CLUSTER, {"parameters": {"nodes": 2}}, 2),
        (LAPTOP, {"parameters": {"replicas": 16}, "oversubscribe": True}, 4),
    ],
)
def test_a_forecast_counts_the_cores_that_a_run_gets(folder, system, keys, cores):
    plan = folder.plan(system, **keys)
    (job,), study = plan.jobs.values(), plan.studies["s"]
    assert study.cost_at(study.point(job.spec.parameters)).cores == job.spec.shape.cores == cores


def test_the_cost_of_a_size_that_was_not_planned(folder):
    study = folder.plan(CLUSTER, parameters={"gpus": [1], "threads": 2}, launch="once").studies["s"]
    assert study.cost_at(study.point({"gpus": 64, "threads": 2})) == Cost(2, 64)
    assert study.cost_at(study.point({"gpus": 64, "threads": ""})) == Cost()
