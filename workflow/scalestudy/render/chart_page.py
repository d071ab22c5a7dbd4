"""A figure's place on the page: its title, its chart or picture, and its files to download."""

import base64
import gzip
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from markupsafe import Markup

from scalestudy.model.outline import Outline
from scalestudy.render.chart import Chart

_VENDOR = Path(__file__).parent / "vendor"
_LIBRARIES = {"d3.min.js": "d3.LICENSE", "plot.umd.min.js": "plot.LICENSE"}
_MOST_PLAIN_BYTES = 200_000  # a larger CSV is compressed, since the page is mailed
_TITLES = {
    "speedup": "Speedup over the baseline",
    "efficiency": "Parallel efficiency",
    "options": "Time against cost for each option",
    "surface": "Measured and estimated values",
    "precision": "Speed and final loss of each precision",
    "usage": "Processors and memory used at each point",
    "timeline": "Processors and memory during a run",
    "requested": "Used against requested",
    "latency": "Latency against load",
    "threads": "Speedup from more threads",
    "settings": "Replicas and threads compared",
    "roofline": "Roofline: speed against the machine's limit",
    "regions": "Time by region",
    "breakdown": "Where efficiency is lost",
    "models": "The largest regions and their models",
    "steps": "Where the time of a training step goes",
    "history": "Speed over the revisions",
    "comparison": "The new revision against the old",
}
# Figures that are drawn straight from one of the study's tables.
_TABLES = {"history": "history.csv", "comparison": "history.csv"}
_NEED_ONE_POINT = ("roofline",)  # its roof gives a single point a meaning


@dataclass(frozen=True)
class Download:
    text: str
    file_name: str
    source: Path
    address: str


@dataclass(frozen=True)
class Shown:
    name: str
    title: str
    downloads: list[Download]
    chart: Markup  # as JSON; empty if the figure is shown as its picture
    picture: str


def figures_of(study: Outline, names: Iterable[str]) -> Iterator[Shown]:
    """Less those that are empty or have a single point, which the text gives better."""
    for name in names:
        description = study.figure(name, "chart.json").read_bytes()
        chart = msgspec.json.decode(description, type=Chart)
        if chart.most_points < (1 if name in _NEED_ONE_POINT else 2):
            continue
        # With no "<" in it, no name can end the element that holds it.
        as_script = description.decode().replace("<", "\\u003c") if chart.panels else ""
        svg = b"" if chart.panels else study.figure(name, "svg").read_bytes()
        yield Shown(
            name,
            _title(study, name),
            list(_downloads(study, name, chart)),
            Markup(as_script),
            _address("image/svg+xml", svg),
        )


def _title(study: Outline, name: str) -> str:
    if name == "metric":
        return f"{study.metric_label} at each point"
    return _TITLES.get(name, name.capitalize())


def _downloads(study: Outline, name: str, chart: Chart) -> Iterator[Download]:
    files = {"PDF": f"figures/{name}.pdf", "CSV": _TABLES.get(name, f"figures/{name}.csv")}
    if any(mark.notes == ["Forecast"] for panel in chart.panels for mark in panel.marks):
        files["Forecast CSV"] = "forecast.csv"
    for text, file in files.items():
        if not study.has(file):
            continue
        path = study.file(file)
        content, file_name = path.read_bytes(), f"{study.name}-{path.name}"
        media_type = "application/pdf" if text == "PDF" else "text/csv"
        if text != "PDF" and len(content) > _MOST_PLAIN_BYTES:
            content, media_type = gzip.compress(content, 6, mtime=0), "application/gzip"
            text, file_name = f"{text} (gzip)", f"{file_name}.gz"
        yield Download(text, file_name, path, _address(media_type, content))


def _address(media_type: str, content: bytes) -> Markup:
    return Markup(f"data:{media_type};base64,{base64.b64encode(content).decode()}")


def libraries() -> Markup:
    """Not through Jinja, which would take their braces for its own."""
    return Markup(
        "".join(
            f"/*\n{(_VENDOR / licence).read_text('utf-8')}*/\n{(_VENDOR / file).read_text('utf-8')}"
            for file, licence in _LIBRARIES.items()
        )
    )
