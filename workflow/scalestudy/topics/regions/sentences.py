"""What the terminal says of a study's profiles."""

from collections.abc import Iterator

from scalestudy.model.outline import Outline
from scalestudy.store.states import read_run
from scalestudy.topics.regions.rows import PROFILES


def summary(study: Outline) -> Iterator[str]:
    """A profiled run that did not end well is listed among the runs."""
    profiled = (run for run in study.runs if run.is_profiled)
    listed = {run.run_id for run in profiled if read_run(run, study.metric).status != "ok"}
    noted = set()
    for profile in PROFILES.read(study):
        if profile.cause and profile.source not in listed:
            yield f"{profile.source}: {profile.status}: {profile.cause}"
        elif profile.notes and profile.notes not in noted:
            noted.add(profile.notes)
            yield f"note on {profile.source}: {'; '.join(profile.notes)}"
