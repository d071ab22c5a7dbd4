"""The small languages: placeholders, times, sizes, paths and formulas."""

import subprocess
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import AWKWARD, POSITIVE
from scalestudy.model import formulas, paths, placeholders
from scalestudy.model.quantities import parse_memory, parse_time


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


@given(st.integers(0, 99), st.integers(0, 23), st.integers(0, 59), st.integers(1, 59))
def test_a_time_in_any_spelling(days, hours, minutes, seconds):
    spellings = [
        f"{days}-{hours:02}:{minutes:02}:{seconds:02}",
        f"{24 * days + hours}:{minutes}:{seconds}",
        f"{days}d {hours}H{minutes} min {seconds}s",
    ]
    assert set(map(parse_time, spellings)) == {((days * 24 + hours) * 60 + minutes) * 60 + seconds}


@given(st.integers(1, 4096))
def test_a_size_in_any_spelling(gib):
    spellings = [f"{gib}G", f"{gib} GiB", f"{gib * 1024}", f"{gib * 2**20}k", f"{gib / 1024:.10f}T"]
    assert set(map(parse_memory, spellings)) == {gib * 1024}


@given(st.lists(st.text("a/\\ \n", min_size=1), min_size=1))
def test_paths_come_back(names):
    assert paths.split(paths.join(names)) == names


@given(POSITIVE, st.floats(-1e3, 1e3), st.fractions(-3, 3, max_denominator=4), st.integers(0, 2))
def test_a_formula_evaluates_to_its_terms(constant, coefficient, power, logs):
    text = formulas.write(
        [(constant, ""), (coefficient, formulas.suffix({"e": (Fraction(power), logs)}))]
    )
    term = coefficient * 8 ** float(power) * 3**logs
    assert formulas.evaluate(text, {"e": 8}) == pytest.approx(
        constant + term, abs=1e-8 * (constant + abs(term))
    )


@given(st.lists(st.text("a/\\\n", min_size=1, max_size=4), min_size=1, max_size=4))
def test_a_path_gives_its_names_back(names):
    assert paths.split(paths.join(names)) == names
