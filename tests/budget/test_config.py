"""Slips in `budget` and `predict`."""

import pytest

from helpers import CLUSTER
from scalestudy.model.errors import InputError

GRID = {"threads": [1, 2, 4], "n": [1, 2, 4]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"budget": {"within": 0.05}}, "exactly one of core_hours"),
        ({"budget": {"core_hours": 1, "node_hours": 1}}, "exactly one of core_hours"),
        ({"budget": {"core_hours": 0}}, "greater than 0"),
        ({"budget": {"core_hours": 1, "within": 5}}, "budget.within: should be less than 1"),
        ({"budget": {"corehours": 1}}, 'did you mean "core_hours"'),
        ({"budget": 200}, "budget: should be a block"),
        ({"budget": {"gpu_hours": 1}}, "sets no limit on runs without GPUs"),
        (
            {"budget": {"gpu_hours": 1}, "derived": {"gpus": "n // 2"}, "launch": "once"},
            "runs without GPUs, as at",
        ),
        ({"budget": {"core_hours": 1}, "scaling": "compare"}, "budget: has no meaning"),
        ({"predict": [{"threads": 64, "m": 2}]}, '"m" is not a parameter'),
        ({"predict": [{"threads": 6.5, "n": 2}]}, "whole numbers of threads"),
        ({"predict": [{"threads": 64, "n": 0}]}, "n should be a number above zero"),
        ({"predict": [{}]}, "empty entry"),
    ],
)
def test_a_slip_in_the_config_is_named(folder, keys, message):
    with pytest.raises(InputError, match=message):
        folder.plan(CLUSTER, command="solve {n}", parameters=GRID, **keys)
