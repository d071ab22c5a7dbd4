"""A larger request for a run that ran out of memory or time."""

from msgspec.structs import replace

from scalestudy.model.shape import Request


def next_request(planned: Request, tried: Request, status: str) -> Request | None:
    """Twice what was short, within the user's limit. None if that allows no more."""
    request = carried_over(planned, tried)
    if status == "out_of_memory" and planned.max_mem_mib and tried.mem_mib:
        more = min(max(2 * tried.mem_mib, planned.mem_mib or 0), planned.max_mem_mib)
        return replace(request, mem_mib=more) if more > tried.mem_mib else None
    if status == "timeout" and planned.max_time_s and tried.time_s:
        longer = min(max(2 * tried.time_s, planned.time_s or 0), planned.max_time_s)
        return replace(request, time_s=longer) if longer > tried.time_s else None
    return None


def carried_over(planned: Request, tried: Request) -> Request:
    """What an earlier attempt was granted, the next one keeps."""
    if planned.max_mem_mib and planned.mem_mib:
        mem_mib = min(max(planned.mem_mib, tried.mem_mib or 0), planned.max_mem_mib)
        planned = replace(planned, mem_mib=mem_mib)
    if planned.max_time_s and planned.time_s:
        time_s = min(max(planned.time_s, tried.time_s or 0), planned.max_time_s)
        planned = replace(planned, time_s=time_s)
    return planned


def most_seconds(request: Request) -> float:
    """Of all attempts together, if each runs out as late as it can."""
    seconds = request.time_s or 0
    for status in ("timeout", "out_of_memory"):
        while larger := next_request(request, request, status):
            request, seconds = larger, seconds + (larger.time_s or 0)
    return seconds
