"""From the numbers that a program prints to a run's value."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import POSITIVE
from scalestudy.model.metric import Metric
from scalestudy.store.metric import MetricError, find_samples, value_of


@pytest.mark.parametrize(("ranks", "value"), [("first", 3), ("sum", 10), ("max", 7)])
def test_warmup_is_dropped_for_each_rank(ranks, value):
    metric = Metric(pattern="(.)", warmup=1, ranks=ranks)
    assert value_of([[100, 2, 4], [100, 7]], 1, metric) == value


@pytest.mark.parametrize(
    ("samples", "keys", "message"),
    [
        ([[]], {}, "printed no metric"),
        ([[1], [2]], {}, "set metric.ranks"),
        ([[1], []], {"ranks": "sum"}, "only 1 of 2 ranks"),
        ([[1, 2]], {"warmup": 2}, "drops the first 2"),
        ([[0]], {}, "above zero"),
        ([[1], [float("nan")]], {"ranks": "max"}, "printed nan"),
    ],
)
def test_doubtful_metric_is_no_value(samples, keys, message):
    with pytest.raises(MetricError, match=message):
        value_of(samples, 1, Metric(pattern="(.)", **keys))


@pytest.mark.parametrize(
    ("line", "pattern"),
    [("t=1.5e-3", "t=([0-9.]+)"), ("t=12,345", "t=([0-9.]+)"), ("t=1.5", r"t=(\d+)"),
     ("1.5e-3 s", "([0-9.]+) s"), ("12,345 s", "([0-9.]+) s"), ("t=1,5", r"t=(\S+)"),
     ("step took 12.75 s", "step.*([0-9.]+) s"), ("rate 1.5e3 x", "rate ([0-9.]+).*x"),
     ("1m2.5s", "([0-9.]+)s"),
     *((f"t={n}", "t=([0-9.]+)") for n in ("1:02.5", "1m2s", "2.5D+01", "12,5", "1 234", "2.5k"))],
)  # fmt: skip
def test_part_of_a_number_is_not_taken_for_it(line, pattern):
    with pytest.raises(MetricError):
        find_samples([line], pattern)


def test_number_among_others():
    assert find_samples(["t=1.5, t=2e1.", "t=3,400"], r"t=([\d.e]*\d)[,.]") == [1.5, 20, 3]


@given(
    POSITIVE,
    st.sampled_from(["{!r}", "{:e}", "{:.3f}", "{:,.2f}"]),
    st.sampled_from([r"t=(\S+)", "t=([0-9.]+)", r"t=(\d+)"]),
)
def test_a_printed_number_is_taken_whole_or_refused(value, spelling, pattern):
    text = spelling.format(value)
    try:
        assert find_samples([f"t={text} s"], pattern) == [float(text.replace(",", ""))]
    except MetricError:
        assert "," in text or "S" not in pattern
