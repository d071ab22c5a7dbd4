"""Which resource a column or parameter counts, going by its name."""

import re

# Only plurals: a column "rank" or "gpu" says which one, and not how many.
_SPELLINGS = {
    "ranks": r"(mpi_?)?(ranks|procs|processes|tasks|replicas)",
    "threads": r"((omp|openmp)_?(num_)?)?threads(_per_(rank|task|process))?|cpus_per_task",
    "cores": r"(cpu_)?cores|cpus",
    "gpus": r"gpus",
    "nodes": r"nodes",
}
_A_COUNT = r"(n_?|num_?|number_of_|total_)?({})"
PER_NODE = "_per_node"


def resource_named(name: str) -> str | None:
    """ranks, threads, cores, gpus or nodes. A count for each node keeps that ending."""
    words = "_".join(re.findall(r"[^\W_]+", name.lower().replace("/", " per ")))
    stem = words.removesuffix(PER_NODE)
    for resource, spelling in _SPELLINGS.items():
        if re.fullmatch(_A_COUNT.format(spelling), stem):
            return resource + words.removeprefix(stem)
    return None
