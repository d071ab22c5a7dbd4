"""The small languages: placeholders, times, sizes, metrics and CSV cells."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalestudy.model import placeholders
from scalestudy.model.metric import Metric
from scalestudy.model.quantities import parse_memory, parse_time
from scalestudy.plan.commands import wrapped
from scalestudy.store.metric import MetricError, find_samples, value_of
from scalestudy.store.tables import Row, Table

AWKWARD = st.lists(
    st.sampled_from([*"a é'\"\\;$`(){}*#=+-@,~", "$(echo no)", "{v}"]), max_size=8
).map("".join)


@settings(max_examples=60)
@given(AWKWARD)
def test_a_value_reaches_the_program_as_one_literal_argument(value):
    template = """# it's a comment
        printf '[%s]' {v} "<{v}>" '<{v}>' "$(printf %s {v})" \\'{v}"""
    script = placeholders.fill_for_shell(template, {"v": value})
    printed = subprocess.check_output(["bash", "-c", script], text=True)
    assert printed == f"[{value}][<{value}>][<{value}>][{value}]['{value}]"


def test_a_value_is_refused_where_it_cannot_be_quoted():
    assert placeholders.fill_for_shell("cat <<E\n{v}\nE", {"v": 3}) == "cat <<E\n3\nE"
    with pytest.raises(ValueError, match="cannot be quoted safely"):
        placeholders.fill_for_shell("cat <<E\n{v}\nE", {"v": "$(a)"})


def test_other_braces_pass_through():
    command = """echo ${HOME} ${n} {a,b} '{"n": 1}' | awk '{print $1} {print}'"""
    placeholders.check(command, ["n"])
    assert placeholders.fill_for_shell(command, {"n": 1}) == command


def test_a_wrapper_holds_the_whole_command():
    assert wrapped("./a 1", "nsys profile") == "nsys profile ./a 1"
    script = wrapped("printenv W && printenv W", "env W=in")
    assert subprocess.check_output(["bash", "-c", script]) == b"in\nin\n"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("10", 600), ("1:30", 90), ("1:30:00", 5400), ("2-12", 216000), ("1-0:30", 88200),
     ("1-00:00:05", 86405), ("90s", 90), ("1h30m", 5400), ("1.5 Hours", 5400), ("10 min", 600)],
)  # fmt: skip
def test_times(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize(
    ("text", "mebibytes"),
    [("500", 500), ("4G", 4096), ("1.5 gb", 1536), ("1TiB", 2**20), ("1K", 1)],
)
def test_memory(text, mebibytes):
    assert parse_memory(text) == mebibytes


@pytest.mark.parametrize("text", ["", "0", "-1", "1,5", "10ms", "1:2:3:4", "9" * 400])
@pytest.mark.parametrize("parse", [parse_time, parse_memory])
def test_bad_quantities(parse, text):
    with pytest.raises(ValueError, match="write"):
        parse(text)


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


@given(value=AWKWARD)
def test_cells_come_back_unchanged_and_are_no_formulas(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    table, names = Table(("value",), ("cause",)), ["value", "cause"]
    row = Row({"value": value, "cause": "c"}, {"value": "1", "cause": None})
    table.write(path, names, [row])
    assert table.read(path, names) == [row]
    header, line = path.read_text().splitlines()
    assert header == "param.value,cause,value,result.cause"
    assert not line.removeprefix('"').startswith(("=", "+", "@", "-$", "-("))
