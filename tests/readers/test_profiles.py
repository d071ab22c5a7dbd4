"""Caliper's and cProfile's files, and files that are no profile."""

import cProfile
import json
from pathlib import Path

import pytest

from helpers import write_caliper
from scalestudy.model.errors import InputError
from scalestudy.readers.profiles import files


def test_calipers_statistics_over_ranks_and_its_stated_unit(folder):
    columns = [f"{kind}#sum#time.duration" for kind in ("sum", "avg", "max")]
    about = [{"is_value": True, "attribute.unit": "msec"}] * 3 + [{"is_value": False}]
    nodes = [{"label": "main", "column": "path"}]
    document = {"data": [[800, 8, 9, 0]], "columns": [*columns, "path"], "column_metadata": about}
    Path("a.json").write_text(json.dumps(document | {"nodes": nodes}))
    (profile,) = files.read(Path("a.json"))
    assert profile.regions["main"] == pytest.approx((0.009, 0.009, 0.008, 0.008))


def test_a_program_named_after_mpi_is_not_communication(folder):
    (profile,) = files.read(write_caliper("a.json", {"mpi_heat": [3.5], "mpi_heat/mpi_send_": [1]}))
    assert profile.useful_s == [3.5]


def test_cprofile_of_recursive_functions_is_a_tree(folder):
    def even(n):
        return n == 0 or odd(n - 1)

    def odd(n):
        return n != 0 and even(n - 1)

    def kernel(n):
        return sum(range(n))

    def solve():
        kernel(10**6)

    def main():
        return even(50), kernel(1), solve()

    cProfile.runctx("main()", {}, {"main": main}, "a.prof")
    (profile,) = files.read(Path("a.prof"))
    assert any(path.endswith(":even/test_profiles.py:odd") for path in profile.regions)
    assert any(path.endswith(":solve/test_profiles.py:kernel") for path in profile.regions)
    assert sum(t.largest for t in profile.regions.values()) == pytest.approx(profile.run_time_s)


@pytest.mark.parametrize(
    "name", ["a.json", "a.jsonl", "a.txt", "a.cali", "a.cubex", "a.prof", "a.xplane.pb", "a.zip"]
)
@pytest.mark.parametrize("content", [b"", b"{}", b"\x00\xffnot a profile\n"])
def test_anything_else_is_an_error_that_names_the_file(folder, name, content):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=f"^{name} "):
        files.read(Path(name))
