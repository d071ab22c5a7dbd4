"""What became of a run's earlier attempts."""

from contextlib import suppress

from scalestudy import store
from scalestudy.model.errors import InputError
from scalestudy.store.records import Record


def earlier_records(run_id: str) -> list[Record]:
    """Oldest first, without those that cannot be read."""
    records = []
    for attempt in store.earlier_attempts(run_id):
        with suppress(OSError, InputError):
            records.append(store.read(attempt.record, Record))
    return records
