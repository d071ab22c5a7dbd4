"""What is written is read back."""

from hypothesis import given
from hypothesis import strategies as st

from helpers import AWKWARD, IN_A_FOLDER
from scalestudy.store.samples import read_samples
from scalestudy.store.tables import Row, Table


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


@IN_A_FOLDER
@given(st.integers(0, 40))
def test_samples_cut_off_anywhere_are_a_beginning_of_the_whole(tmp_path, length):
    (tmp_path / "s.csv").write_text("time_s,cpu_s\n0.5,0.25\n1.5,\n2.5,1.75\n"[:length])
    whole = [{"time_s": 0.5, "cpu_s": 0.25}, {"time_s": 1.5}, {"time_s": 2.5, "cpu_s": 1.75}]
    assert read_samples(tmp_path / "s.csv") == whole[: sum(length >= end for end in (22, 27, 36))]
