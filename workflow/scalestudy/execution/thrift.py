"""Settings for a process that makes tables and figures, and then ends."""

import atexit
import gc
import os

# Python looks for garbage after every 700 new objects, and a figure alone has many thousands.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def tune_process() -> None:
    """Call it before NumPy is imported, and never where a measured program could inherit it."""
    # The arrays are small, and a thread for each of a login node's cores can pass its limits.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    collect_less()


def collect_less() -> None:
    """No other process inherits this."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or Python searches all that it has imported for garbage as it ends
