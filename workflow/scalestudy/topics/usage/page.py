"""The section on what was used, and what to request."""

from collections import Counter

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import show_bytes, show_seconds
from scalestudy.render import text_tables
from scalestudy.render.page import Page
from scalestudy.render.text_tables import known, share
from scalestudy.topics.usage.rows import ATTEMPTS, POINT_USAGE, REQUESTS


def section(page: Page, study: Outline) -> str:
    if not (points := POINT_USAGE.read(study)):
        return ""
    usage = text_tables.make(
        study,
        points,
        {
            "Wall time": lambda row: known(row.wall_time_s, show_seconds),
            "CPU efficiency": lambda row: share(row.cpu_efficiency),
            "GPU utilization": lambda row: share(row.gpu_utilization),
            "Peak memory": lambda row: known(row.peak_memory_bytes, show_bytes),
            "Slurm's peak": lambda row: known(row.slurm_peak_memory_bytes, show_bytes),
            "Requested a node": lambda row: known(row.requested_node_memory_bytes, show_bytes),
        },
        source=POINT_USAGE.file,
    )
    requests = text_tables.make(
        study,
        REQUESTS.read(study),
        {
            "Basis": lambda row: row.basis,
            "Config": lambda row: row.config,
            "Job script": lambda row: row.sbatch,
            "Notes": lambda row: row.notes,
        },
        source=REQUESTS.file,
        is_rounded=False,
    )
    attempts = ATTEMPTS.read(study)
    return page.render(
        "topics/usage/section.html",
        hours={
            "core-hours": sum(attempt.core_hours or 0 for attempt in attempts),
            "GPU-hours": sum(attempt.gpu_hours or 0 for attempt in attempts),
        },
        notes=Counter(attempt.notes for attempt in attempts if attempt.notes),
        attempts=len(attempts),
        images=page.images(study, ["usage", "timeline", "requested"]),
        usage=usage,
        requests=requests,
    )
