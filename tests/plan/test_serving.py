"""What the planner makes of a server and its load."""

import pytest

from helpers import CLUSTER, LOAD, SERVER
from scalestudy.execution.slurm import plugin
from scalestudy.model.errors import InputError


def test_ids_and_the_generators_core(folder):
    def job(**load):
        parameters = {"replicas": 2, "threads": 3, "rate": 5}
        (only,) = folder.plan(
            CLUSTER, command=SERVER, load=LOAD | load, parameters=parameters
        ).jobs.values()
        return only.spec

    assert job().run_id == job(latency_bound_s=1, operations=5).run_id != job(duration_s=2).run_id
    resources = plugin.resources(job())
    assert (resources["tasks"], resources["cpus_per_task"]) == (1, 7)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"parameters": {"replicas": 1}}, "needs one of concurrency"),
        ({"parameters": {"rate": 1, "concurrency": 1}}, "needs one of concurrency"),
        ({"parameters": {"concurrency": 1.5}}, "must be a whole number"),
        ({"load": {"path": "/"}}, "load.ready: is required"),
        ({"load": LOAD | {"path": "http://example.org/"}}, "starts with /"),
        ({"load": LOAD | {"duration": 3}}, 'did you mean "duration_s"'),
        ({"load": LOAD | {"body_file": "gone"}}, "load.body_file: no file"),
        ({"load": LOAD | {"headers": {"a": "b\r\nc: d"}}}, "line break"),
        ({"load": LOAD | {"operations": "2G"}}, "should be a number"),
        ({"launch": "each"}, "started once"),
        ({"command": None, "workload": "serve-torch"}, "has its own request"),
    ],
)
def test_configs_that_are_refused(folder, keys, message):
    with pytest.raises(InputError, match=message):
        folder.plan(**{"command": SERVER, "load": LOAD, "parameters": {"rate": 1}} | keys)
