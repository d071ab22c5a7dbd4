"""A study of revisions. History speaks of them all, and the rest of the answer of the newest."""

from collections.abc import Iterator

from scalestudy.model.outline import REVISION
from scalestudy.topics.answer.results import amount
from scalestudy.topics.answer.statements import about
from scalestudy.topics.answer.tables import Tables
from scalestudy.topics.comparison.history_sentences import about_history
from scalestudy.topics.comparison.sentences import named


def history(tables: Tables) -> Iterator[str]:
    study = tables.study
    yield from about_history(study, tables.runs)
    if tables.revision:
        name = named(study, REVISION, tables.revision)
        yield f"What follows is about {name}, the newest revision that has been measured."


def newest_values(tables: Tables) -> Iterator[str]:
    """Where the revision is the scaled parameter."""
    study = tables.study
    for key in tables.shown:
        yield about(study, key, f"its {study.metric.kind} is {amount(tables.points[key][0])}")
