"""What to do about a run that failed."""

from scalestudy.model.outline import Outline
from scalestudy.store.records import BUILD_FAILED, CHECK_FAILED
from scalestudy.topics.runs.rows import RunRow

ENDINGS = {
    "failed": "failed",
    "timeout": "ran out of time",
    "out_of_memory": "ran out of memory",
    "out_of_gpu_memory": "ran out of GPU memory",
}


def remedy(study: Outline, run: RunRow, *, names_its_folder: bool = True) -> str:
    logs = f" (its logs are in results/runs/{run.run_id})" if names_its_folder else ""
    first = {
        "timeout": "Raise resources.time",
        "out_of_memory": "Raise resources.mem",
        "out_of_gpu_memory": "Use a smaller batch or model, or a GPU with more memory",
    }.get(run.status, f"Mend what failed{logs}")
    if (run.cause or "").startswith(BUILD_FAILED):
        first = "Mend the build"
        if study.revisions:  # whose commit stays as it is
            return (
                "If that revision cannot be built, list another or exclude it. If build or "
                "setup is at fault, mend that and run `scalestudy retry`; then run "
                "snakemake again."
            )
    if (run.cause or "").startswith(CHECK_FAILED):
        first = (
            "If the check is wrong, correct it: that measures nothing again. If the "
            f"result is, find out why (see results/runs/{run.run_id})"
        )
    return f"{first}, then run `scalestudy retry` and snakemake again."
