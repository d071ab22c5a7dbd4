"""One page with every study, which needs no other file and no network."""

import base64
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2

from scalestudy import store
from scalestudy.model import layout
from scalestudy.model.outline import Outline
from scalestudy.render import text_tables
from scalestudy.store import tables
from scalestudy.topics.answer import sentences
from scalestudy.topics.paper.provenance import Provenance
from scalestudy.topics.regions.call_trees import call_trees

_TREE_BYTES = 6_000_000  # for all call trees together
_MOST_ROWS = 300
_FIGURES = {
    "results": (
        "speedup",
        "efficiency",
        "metric",
        "latency",
        "settings",
        "threads",
        "roofline",
        "precision",
    ),
    "profiles": ("regions", "breakdown", "models"),
    "usage": ("usage", "timeline", "requested"),
}
_NEEDS = {
    "threads": (tables.SERVING_TABLE, "speedup"),
    "roofline": (tables.ROOFLINE_TABLE, "flops"),
    "breakdown": (tables.BREAKDOWN_TABLE, "load_balance"),
}


def write_report(studies: list[Outline]) -> None:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    tree_bytes = _TREE_BYTES // max(sum(study.has_profiles for study in studies), 1)
    sections = [_section(study, tree_bytes) for study in studies]
    page = pages.get_template("report.html").render(studies=sections, most_rows=_MOST_ROWS)
    store.write_bytes(layout.REPORT, page.encode())


def _section(study: Outline, tree_bytes: int) -> dict[str, Any]:
    runs = study.read_if_made(tables.RUNS_TABLE)
    statuses = Counter(run.cells["status"] for run in runs)
    counted = [run for run in runs if run.cells["status"] == "ok"]
    notes = Counter(
        note for run in counted for note in (run.cells["notes"] or "").split("; ") if note
    )
    hours = study.read_if_made(tables.ATTEMPTS_TABLE)
    provenance = Provenance(study)
    return {
        "name": study.name,
        "title": study.plot.title,
        "credit": study.credit,
        "counts": ", ".join(f"{count} {status}" for status, count in statuses.items()),
        "is_unfinished": bool(statuses.keys() & {"pending", "running"}),
        "answer": list(sentences.answer(study)),
        "findings": [row.cells for row in study.read_if_made(tables.FINDINGS_TABLE)],
        "notes": [f"{count} of {len(counted)} runs: {note}" for note, count in notes.items()],
        "figures": {
            group: _figures(study, names) if counted else {} for group, names in _FIGURES.items()
        },
        "scaling": text_tables.scaling(study),
        "serving": text_tables.serving(study),
        "forecast": text_tables.forecast(study, with_notes=True),
        "laws": text_tables.laws(study),
        "usage": text_tables.usage(study),
        "requests": text_tables.requests(study),
        "setbacks": text_tables.setbacks(study),
        "hours": {
            unit: sum(float(row.cells[column] or 0) for row in hours)
            for unit, column in (("core-hours", "core_hours"), ("GPU-hours", "gpu_hours"))
        },
        "trees": list(call_trees(study, tree_bytes)),
        "facts": provenance.facts(),
        "methods": provenance.methods(),
    }


def _figures(study: Outline, names: tuple[str, ...]) -> dict[str, str]:
    """As images, so that nothing in them can reach the page."""
    names = tuple(name for name in names if _shows_something(study, name))
    paths = {name: study.figure(name, "svg") for name in names if study.has(f"figures/{name}.svg")}
    return {name: base64.b64encode(path.read_bytes()).decode() for name, path in paths.items()}


def _shows_something(study: Outline, name: str) -> bool:
    if name not in _NEEDS:
        return True
    table, column = _NEEDS[name]
    return any(row.cells[column] for row in study.read_if_made(table))
