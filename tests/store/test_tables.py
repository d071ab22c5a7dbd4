"""Typed rows come back from their CSV as they were."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pytest
from hypothesis import given

from helpers import AWKWARD
from scalestudy.model.rows import Estimate, Point, Row, Size
from scalestudy.store.tables import Table


@dataclass(frozen=True, kw_only=True)
class Sample(Row):
    value: float | None = None
    cause: str | None = None
    name: str = ""
    count: int | None = None
    is_open: bool | None = None
    time_s: Estimate | None = None
    target: Size | None = None
    hosts: tuple[str, ...] = ()
    reported: Mapping[str, str] = field(default_factory=dict)


def point(parameters):
    return Point(parameters, (), "")


def through_a_file(path, table, row):
    table.write_file(path, list(row.point), [row])
    (found,) = table.read_file(path, list(row.point), point)
    return found, path.read_text().splitlines()


@given(value=AWKWARD)
def test_text_comes_back_unchanged_and_is_no_formula(tmp_path_factory, value):
    table = Table("", Sample, ["value"], ["cause", "name"])
    row = Sample(point=point({"value": value, "cause": "c"}), value=1, name=value)
    found, (header, line) = through_a_file(tmp_path_factory.getbasetemp() / "t.csv", table, row)
    assert found == row
    assert header == "param.value,cause,value,result.cause,name"
    assert not line.removeprefix('"').startswith(("=", "+", "@", "-$", "-("))


def test_each_type_of_field(tmp_path):
    row = Sample(
        point=point({"p": "08"}),
        value=0.0,
        count=0,
        is_open=False,
        time_s=Estimate(2.5, 2.0, 3),
        target=64.0,
        hosts=("a", "b"),
        reported={"loss": "nan"},
    )
    found, lines = through_a_file(tmp_path / "t.csv", Table("", Sample), row)
    assert found == row
    assert lines == [
        "p,value,cause,name,count,is_open,time_s,time_low_s,time_high_s,target,hosts,reported.loss",
        "08,0.0,,,0,false,2.5,2.0,3,64,a; b,nan",
    ]


def test_unknown_is_none_and_an_empty_cell(tmp_path):
    row = Sample(point=point({"p": "1"}))
    found, (_, line) = through_a_file(tmp_path / "t.csv", Table("", Sample), row)
    assert found == row
    assert line == "1" + "," * 10


def test_a_column_needs_a_field():
    with pytest.raises(TypeError, match="Sample has no field for vaule"):
        Table("", Sample, ["vaule"])
