from scalestudy.model import growth
from scalestudy.model.shape import Request


def test_requests_double_up_to_the_limit():
    first = Request(mem_mib=1000, max_mem_mib=3000, time_s=60, max_time_s=100)
    second = growth.next_request(first, first, "out_of_memory")
    third = growth.next_request(first, second, "timeout")
    fourth = growth.next_request(first, third, "out_of_memory")
    assert [(r.mem_mib, r.time_s) for r in (second, third, fourth)] == [
        (2000, 60),
        (2000, 100),
        (3000, 100),
    ]
    for status in ("out_of_memory", "timeout", "failed"):
        assert growth.next_request(first, fourth, status) is None
    assert growth.most_seconds(first) == 60 + 3 * 100
