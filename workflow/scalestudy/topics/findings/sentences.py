"""The findings that the terminal shows."""

from collections.abc import Iterator

from scalestudy.model.outline import Outline
from scalestudy.topics.findings.rows import FINDINGS

_MOST = 3


def summary(study: Outline) -> Iterator[str]:
    findings = FINDINGS.read(study)
    yield from (f"{finding.kind}: {finding.message}" for finding in findings[:_MOST])
    if len(findings) > _MOST:
        yield f"and {len(findings) - _MOST} more in findings.csv"
