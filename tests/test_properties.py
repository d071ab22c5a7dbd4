"""Seeded properties of the parsers and statistics that have none beside their other tests."""

import csv
import math
import re
import statistics
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers import study
from scalestudy.config.loading import as_yaml, load_config
from scalestudy.measure.hardware import cpu_list
from scalestudy.model import formulas, paths
from scalestudy.model.errors import InputError
from scalestudy.model.metric import Metric
from scalestudy.model.outline import Outline
from scalestudy.model.quantities import parse_memory, parse_time
from scalestudy.readers.profiles.timeline import covered
from scalestudy.readers.table import read_table
from scalestudy.store import reports
from scalestudy.store.metric import MetricError, find_samples
from scalestudy.store.samples import read_samples
from scalestudy.topics.paper.files import latex, markdown
from scalestudy.topics.scaling import intervals
from scalestudy.topics.scaling.suspects import suspects

POSITIVE = st.floats(1e-6, 1e9)
SAMPLE = st.lists(POSITIVE, min_size=2, max_size=8)
IN_A_FOLDER = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)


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


@IN_A_FOLDER
@given(
    st.lists(st.floats(1e-3, 1e7), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["{!r}", "{:.3f}", "{:,.3f}", "{:,.0f}", "{:.4e}"]),
    st.booleans(),
)
def test_a_table_is_read_rightly_or_refused(tmp_path, values, separator, spelling, is_european):
    texts = [spelling.format(value) for value in values]
    meant = [float(text.replace(",", "")) for text in texts]
    if is_european and separator == ";":
        texts = [text.translate(str.maketrans(".,", ",.")) for text in texts]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("p", "y"), *enumerate(texts, 1)])
    known = {
        "name": "s",
        "scale": "p",
        "scaling": "weak",
        "series": [],
        "parameters": ["p"],
        "runs": [],
    }
    outline = Outline(**known, metric=Metric(), table=str(tmp_path / "t.csv"), column="y")
    try:
        assert [row.value for row in read_table(outline).measurements] == meant
    except InputError:
        assert "," in spelling or separator == ";"


@IN_A_FOLDER
@given(
    st.lists(
        st.one_of(
            st.booleans(),
            st.integers(-9, 2**60),
            st.floats(-1e20, 1e20),
            st.sampled_from(["no", "1e6", "1:30", "010", "null", "~", "2026-01-02", "a: b", "é\n"]),
        ),
        min_size=1,
        max_size=1,
    )
)
def test_a_packed_config_says_what_the_original_did(folder, values):
    folder.configure(s=study(parameters={"v": values}, scaling="compare"))
    original = load_config()
    (folder.path / "config/config.yaml").write_text(as_yaml(original))
    assert repr(load_config()) == repr(original)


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


@given(st.text('{}[]":,0123456789.-e steprco', max_size=30))
def test_a_report_line_is_read_or_refused(text):
    try:
        assert len(reports.parse([f"scalestudy-report {text}"], 0)) == 1
    except MetricError as error:
        assert "invalid" in str(error)


@IN_A_FOLDER
@given(st.integers(0, 40))
def test_samples_cut_off_anywhere_are_a_beginning_of_the_whole(tmp_path, length):
    (tmp_path / "s.csv").write_text("time_s,cpu_s\n0.5,0.25\n1.5,\n2.5,1.75\n"[:length])
    whole = [{"time_s": 0.5, "cpu_s": 0.25}, {"time_s": 1.5}, {"time_s": 2.5, "cpu_s": 1.75}]
    assert read_samples(tmp_path / "s.csv") == whole[: sum(length >= end for end in (22, 27, 36))]


@given(st.sets(st.integers(0, 40), min_size=1))
def test_cpu_lists_come_back(cpus):
    assert reports.cpus_in([cpu_list(cpus)]) == cpus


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


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 20))))
def test_the_union_of_spans(spans):
    assert covered([(a, a + n) for a, n in spans]) == len(
        {t for a, n in spans for t in range(a, a + n)}
    )


@given(SAMPLE, SAMPLE, st.floats(1e-3, 1e3))
def test_intervals_hold_their_estimate_and_ignore_unit_and_direction(above, below, unit):
    ratio, inverse = intervals.ratio_of_means(above, below), intervals.ratio_of_means(below, above)
    assert 0 < ratio.low <= ratio.value <= ratio.high < math.inf
    assert ratio.low * inverse.high == pytest.approx(1)
    scaled = intervals.mean([value * unit for value in above])
    assert scaled.high == pytest.approx(intervals.mean(above).high * unit, rel=1e-6)
    assert intervals.harmonic_mean(above).value <= statistics.fmean(above) * (1 + 1e-12)


@given(st.floats(0, 1), st.floats(0, 0.1), st.lists(st.integers(1, 512), min_size=3, unique=True))
def test_no_point_of_a_smooth_law_is_suspect(contention, coherency, counts):
    p = np.array(sorted(counts), float)
    assert (
        suspects(p, p / (1 + contention * (p - 1) + coherency * p * (p - 1)), of_resources=True)
        == {}
    )


@given(st.text("ab\\{}$&%#_^~<>|[]()*`\n"))
def test_escaped_text_has_no_markup_left(text):
    assert not set(re.sub(r"\\[a-z]+\{\}|\\[&%$#_{}]|^\{\}", "", latex(text))) & set(
        "\\{}$&%#_^~\n"
    )
    assert re.sub(r"\\(.)", r"\1", markdown(text)) == " ".join(text.split())
    assert not re.search(r"[<>|*_`]|\]\(", re.sub(r"\\.", "x", markdown(text)))
