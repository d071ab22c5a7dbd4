"""The shell of the report: one page with every study, which needs no other file and no network."""

import base64
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from scalestudy import store
from scalestudy.model import layout
from scalestudy.model.outline import Outline
from scalestudy.render import chart_page
from scalestudy.render.labels import rough
from scalestudy.render.overview import Glance

_MOST_ROWS = 300
_LARGEST_DOWNLOAD = 1_000_000  # bytes; the page names a larger file instead


class Page:
    """What a topic's section is written with. Templates are named from the package's folder."""

    def __init__(self, studies: Sequence[Outline]) -> None:
        self.studies = studies
        self.scripts: set[str] = set()  # each is included once, at the page's end
        self.styles: set[str] = set()  # style sheets, each included once after report.css
        self.glances: dict[str, Glance] = {}  # by study, for the overview
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent.parent),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        self._templates.globals["most_rows"] = _MOST_ROWS
        self._templates.globals["download"] = _download
        self._templates.filters["with_commands"] = _with_commands
        self._templates.filters["rough"] = rough
        macros: Any = self._templates.get_template("render/macros.html").module
        self._templates.globals["table"] = macros.table
        pictures: Any = self._templates.get_template("render/figures.html").module
        self._templates.globals["figures"] = pictures.figures
        self._templates.globals["chart_libraries"] = chart_page.libraries

    def render(self, template: str, **values: Any) -> Markup:
        return Markup(self._templates.get_template(template).render(**values))

    def images(self, study: Outline, names: Iterable[str]) -> list[chart_page.Shown]:
        """For the macro `figures`: those of the named figures that have something to show."""
        shown = list(chart_page.figures_of(study, names))
        self.styles.add("render/charts.css")
        if any(figure.chart for figure in shown):
            self.scripts |= {"render/chart_libraries.js", "render/charts.js"}
        return shown


def _download(file: Path) -> str | None:
    """An address that holds the file itself, for a reader who has only the page."""
    if file.stat().st_size > _LARGEST_DOWNLOAD:
        return None
    return f"data:text/csv;base64,{base64.b64encode(file.read_bytes()).decode()}"


def _with_commands(sentence: str) -> Markup:
    """A sentence for the terminal puts our commands between backticks."""
    return Markup(re.sub(r"`(scalestudy [\w -]+)`", r"<code>\1</code>", str(escape(sentence))))


def write_page(
    studies: Sequence[Outline], sections: Sequence[Callable[[Page, Outline], str]]
) -> None:
    page = Page(studies)
    parts = [(study, [section(page, study) for section in sections]) for study in studies]
    text = page.render(
        "render/report.html",
        studies=parts,
        glances=page.glances,
        scripts=sorted(page.scripts),
        styles=sorted(page.styles),
    )
    store.write_bytes(layout.REPORT, text.encode())
