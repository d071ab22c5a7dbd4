from hypothesis import given
from hypothesis import strategies as st

from helpers import IN_A_FOLDER
from scalestudy.store.samples import Sample, read_samples


@IN_A_FOLDER
@given(st.integers(0, 40))
def test_samples_cut_off_anywhere_are_a_beginning_of_the_whole(tmp_path, length):
    (tmp_path / "s.csv").write_text("time_s,cpu_s\n0.5,0.25\n1.5,\n2.5,1.75\n"[:length])
    whole = [Sample(0.5, cpu_s=0.25), Sample(1.5), Sample(2.5, cpu_s=1.75)]
    assert read_samples(tmp_path / "s.csv") == whole[: sum(length >= end for end in (22, 27, 36))]
