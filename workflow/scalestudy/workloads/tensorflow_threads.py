"""TensorFlow's two thread pools, found among the process's threads.

Asked for their sizes, TensorFlow only repeats its settings, with 0 for "my choice".
"""

import itertools
import os
from pathlib import Path

from options import Options

_INTER_OP_NAME = "tf_Compute"


def threads() -> dict[int, str]:
    """Names by id, oldest first."""
    tasks = Path("/proc/self/task").iterdir()
    return {int(task.name): (task / "comm").read_text().strip() for task in tasks}


def find_pools(earlier: dict[int, str], options: Options) -> tuple[list[int], list[int]]:
    """The intra- and inter-op threads, just after the runtime has started. Empty if not found.

    It starts the intra-op pool first, whose name is too long for Linux to take, then the threads
    of any GPUs, then the inter-op pool.
    """
    new = [(thread, name) for thread, name in threads().items() if thread not in earlier]
    groups = itertools.groupby(new, key=lambda thread: thread[1] == _INTER_OP_NAME)
    runs = [(is_inter_op, [thread for thread, _ in group]) for is_inter_op, group in groups]
    if len(runs) < 2 or runs[0][0]:
        return [], []
    intra_op, inter_op = runs[0][1], runs[1][1]
    if options.device == "gpu":
        intra_op = intra_op[: options.intra_op_threads or len(os.sched_getaffinity(0))]
    return intra_op, inter_op


def bind(pool: list[int], binding: str) -> None:
    """As OMP_PROC_BIND would, which TensorFlow's own pools do not read."""
    cpus = sorted(os.sched_getaffinity(0))
    stride = len(cpus) / len(pool) if binding == "spread" or len(pool) > len(cpus) else 1
    for index, thread in enumerate(pool):
        os.sched_setaffinity(thread, [cpus[int(index * stride)]])
