"""A study's tables and methods paragraph, in Markdown and LaTeX. Users' text stays text."""

import re

from scalestudy.model.outline import Outline
from scalestudy.render.text_tables import TextTable
from scalestudy.topics.forecast.page import forecast_table
from scalestudy.topics.paper.proposal import Proposal
from scalestudy.topics.paper.provenance import Provenance
from scalestudy.topics.scaling.page import points_table
from scalestudy.topics.serving.page import serving_table

_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
    }
)


def latex(text: str) -> str:
    escaped = re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX))
    return "{}" + escaped if escaped.startswith(("[", "*")) else escaped  # or \\ would take it


def markdown(text: str) -> str:
    # A bracket alone, as around an interval, makes no link.
    return re.sub(r"[\\`*_<>|&$~#]|(?<=\])[(\[]", r"\\\g<0>", " ".join(text.split()))


def _as_markdown(table: TextTable, caption: str) -> str:
    rule = "|" + "".join("--:|" if is_number else ":--|" for is_number in table.is_number)
    heading, *rows = (
        f"| {' | '.join(map(markdown, row))} |" for row in [table.headings, *table.rows]
    )
    return "\n".join([heading, rule, *rows, "", markdown(caption), ""])


def _as_latex(table: TextTable, caption: str) -> str:
    alignment = "".join("r" if is_number else "l" for is_number in table.is_number)
    heading, *rows = (" & ".join(map(latex, row)) + r" \\" for row in [table.headings, *table.rows])
    opening = [rf"% Needs \usepackage{{booktabs}}. {caption}", rf"\begin{{tabular}}{{{alignment}}}"]
    return "\n".join(
        [*opening, r"\toprule", heading, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""]
    )


def _proposal(blocks: list[str | TextTable]) -> dict[str, str]:
    as_markdown = (
        markdown(block) if isinstance(block, str) else _as_markdown(block, "").strip()
        for block in blocks
    )
    as_latex = (
        latex(block) if isinstance(block, str) else _centred(_as_latex(block, ""))
        for block in blocks
    )
    return {
        "proposal.md": "\n\n".join(as_markdown) + "\n",
        "proposal.tex": "\n\n".join(as_latex) + "\n",
    }


def _centred(tabular: str) -> str:
    return f"\\begin{{center}}\\footnotesize\n{tabular}\\end{{center}}"


def write(study: Outline) -> None:
    shown = {
        "scaling": (points_table(study), "In brackets: 95% intervals."),
        "forecast": (forecast_table(study), "In brackets: 90% intervals."),
        "serving": (serving_table(study), "In brackets: 95% intervals."),
    }
    methods = Provenance(study).methods()
    texts = {"methods.md": f"{markdown(methods)}\n", "methods.tex": f"{latex(methods)}\n"}
    for name, (table, caption) in shown.items():
        if table.rows:
            if not any(cell.endswith("]") for row in table.rows for cell in row):
                caption = ""
            table = table.without("Karp-Flatt", "Server cores")  # so that it fits a page
            texts |= {
                f"{name}.md": _as_markdown(table, caption),
                f"{name}.tex": _as_latex(table, caption),
            }
    if study.kind.laws:
        texts |= _proposal(Proposal(study).blocks())
    folder = study.file("paper")
    folder.mkdir(exist_ok=True)
    for name in (*shown, "proposal"):
        for kind in ("md", "tex"):
            (folder / f"{name}.{kind}").unlink(missing_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
