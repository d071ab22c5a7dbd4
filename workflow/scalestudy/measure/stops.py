"""What a stop of its processes means for a run: it goes again, or it gets a note."""

from msgspec.structs import replace

from scalestudy.measure.attempts import cancelled
from scalestudy.store.records import Record, Stops

# A stop voids a run if it reaches both of these, and is noted from the third on.
_VOIDING_S, _VOIDING_SHARE, _NOTED_S = 2, 0.01, 0.25
_NOTE = "some of its processes were stopped or stalled for a while, which may be in its time"


def with_stops(record: Record, last: Record | None, timed_out_after_a_stop: bool) -> Record:
    """`last` is of the attempt before. What a program may do to itself cancels it only once."""
    if record.status not in ("ok", "failed", "timeout"):
        return record
    stops = [rank.stops or Stops() for rank in record.ranks] or [Stops()]
    suspended_s = max(own.suspended_s for own in stops)
    certain_s = max(own.suspended_s + own.program_stopped_s for own in stops)
    possible_s = max(own.suspended_s + own.program_stopped_s + own.doubtful_s for own in stops)
    share_s = _VOIDING_SHARE * max((rank.end_s - rank.start_s for rank in record.ranks), default=0)
    voiding_s = max(_VOIDING_S, share_s)
    is_first = not (last and last.had_unexplained_stop)
    if suspended_s >= voiding_s or (certain_s >= voiding_s and is_first):
        cause = f"its processes were stopped for about {certain_s:.0f} s, as a suspended job's are"
    elif record.status == "timeout" and is_first:
        if not timed_out_after_a_stop and possible_s < max(_NOTED_S, share_s):
            return record
        cause = f"{record.cause}, but its processes had been stopped for a while"
    elif possible_s >= _NOTED_S:
        return replace(record, had_unexplained_stop=True, notes=[*record.notes, _NOTE])
    else:
        return record
    is_second = last is not None and last.cancelled_for == "stop"
    record = cancelled(record, "second stop" if is_second else "stop", cause)
    return replace(record, had_unexplained_stop=suspended_s < voiding_s)
