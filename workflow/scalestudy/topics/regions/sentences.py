"""What the terminal says of a study's profiles."""

from collections.abc import Iterator

from scalestudy.model import paths
from scalestudy.model.outline import Outline
from scalestudy.store.states import read_run
from scalestudy.topics.regions.rows import MODELS, PROFILES


def summary(study: Outline) -> Iterator[str]:
    yield from _top_regions(study)
    yield from _about_profiles(study)


def _top_regions(study: Outline) -> Iterator[str]:
    for model in MODELS.read(study):
        if model.rank == 1 and model.is_exclusive and model.predicted_share is not None:
            where = study.label(study.point_at(model.point.series, model.target))
            line = (
                f"{where}: the largest region will be {paths.split(model.path)[-1][:60]}, "
                f"with {model.predicted_share:.0%} of the time, from {model.share:.0%}"
            )
            yield line if model.status == "ok" else f"{line} ({model.status})"


def _about_profiles(study: Outline) -> Iterator[str]:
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
