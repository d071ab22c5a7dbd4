"""The timeline of a run of the user's choice."""

from pathlib import Path

from scalestudy import store
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Outline
from scalestudy.topics.usage import timeline
from scalestudy.topics.usage.figures import draw_timeline
from scalestudy.topics.usage.rows import TIMELINE


def draw_run(studies: list[Outline], name: str) -> str:
    run_id = Path(name).name  # or its folder
    found = [(study, run) for study in studies for run in study.runs if run.run_id == run_id]
    if not found:
        raise InputError(f'no study has a run "{run_id}"; the ids are in runs.csv')
    study, run = found[0]
    has_ended = store.RunFolder(run_id).record.exists()
    steps = list(timeline.of_run(study.point(run.parameters), run_id)) if has_ended else []
    if not steps:
        raise InputError(f"{run_id} has not ended, or left no samples")
    stem = study.file(f"timelines/{run_id}")
    TIMELINE.write_file(Path(f"{stem}.csv"), study.parameters, steps)
    draw_timeline(study, steps, stem)
    return f"{stem}.{{pdf,svg,png,csv}}"
