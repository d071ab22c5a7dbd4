"""From the meter's report lines to a run's value."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalestudy.model.metric import Metric
from scalestudy.store import reports
from scalestudy.store.metric import MetricError

RATE = Metric(kind="throughput", meter=True)


def value(*logs, metric=RATE):
    lines = [[f"scalestudy-report {json.dumps(fields)}\n" for fields in log] for log in logs]
    found = [report for rank, log in enumerate(lines) for report in reports.parse(log, rank)]
    return reports.value_of(found, len(logs), metric)


def timing(work=10, seconds=2, **fields):
    return {"steps": 4, "work": work, "seconds": seconds} | fields


def test_all_ranks_work_over_the_slowest_ranks_time():
    assert value([timing()], [timing(20, 3), {"values": {"a": 1}}]) == 10
    assert value([timing()], [timing(20, 3)], metric=Metric(meter=True)) == 0.75
    assert value([timing()], [], metric=Metric(kind="throughput", ranks="first")) == 5


def test_ranks_that_take_turns_are_not_added_as_if_they_ran_together():
    turns = [timing(host="a", pid=1, start_s=0), timing(host="a", pid=2, start_s=2)]
    assert value(turns) == 5
    assert (
        reports.overlap(reports.parse([f"scalestudy-report {json.dumps(t)}" for t in turns], 0))
        == 0
    )
    assert value([turns[0]], [turns[1] | {"host": "b"}]) == 10  # two hosts, two clocks


@pytest.mark.parametrize(
    ("logs", "message"),
    [
        ([[{"values": {}}]], "reported no timing"),
        ([[timing()], []], "only 1 of 2 ranks"),
        ([[timing(world_size=4)]], "only 1 of 4 ranks"),
        ([[timing(), timing()]], "two timings"),
        ([[timing(seconds=0)]], "invalid"),
        ([[timing(work=math.inf)]], "invalid"),
        ([[timing(work=0)]], "no work"),
    ],
)
def test_doubtful_reports_are_no_value(logs, message):
    with pytest.raises(MetricError, match=message):
        value(*logs)


def test_a_launchers_label_is_passed_over_but_not_an_echoed_command():
    line = 'scalestudy-report {"seconds": 1}'
    assert len(reports.parse([f"[default0]:{line}", f"+ echo '{line}'"], 0)) == 1


@given(st.text('{}[]":,0123456789.-e steprco', max_size=30))
def test_a_report_line_is_read_or_refused(text):
    try:
        assert len(reports.parse([f"scalestudy-report {text}"], 0)) == 1
    except MetricError as error:
        assert "invalid" in str(error)
