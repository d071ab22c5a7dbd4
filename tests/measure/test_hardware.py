from hypothesis import given
from hypothesis import strategies as st

from scalestudy.measure import hardware
from scalestudy.measure.hardware import cpu_list
from scalestudy.store import reports

# Four cores of two hardware threads, numbered in the two usual ways.
SIBLINGS_APART = {cpu: str(cpu % 4) for cpu in range(8)}
SIBLINGS_ADJACENT = {cpu: str(cpu // 2) for cpu in range(8)}


def test_physical_cores_come_first_and_siblings_stay_together():
    assert hardware.divide_cpus(SIBLINGS_ADJACENT, 2, 2) == [[0, 2], [4, 6]]
    assert hardware.divide_cpus(SIBLINGS_APART, 2, 2) == [[0, 1], [2, 3]]
    assert hardware.divide_cpus(SIBLINGS_APART, 2, 4) == [[0, 1, 4, 5], [2, 3, 6, 7]]


def test_cpu_list():
    assert hardware.cpu_list({8, 0, 1, 2, 3, 10, 11}) == "0-3,8,10-11"


@given(st.sets(st.integers(0, 40), min_size=1))
def test_cpu_lists_come_back(cpus):
    assert reports.cpus_in([cpu_list(cpus)]) == cpus
