"""The manual's commands, configs and links."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from helpers import BIN, ROOT, TAKES_TURNS, event, require, study, write_trace
from manual import PAGES, blocks, follow, is_shown_truly, name_of, texts
from scalestudy import store
from scalestudy.config.loading import load_config


def with_examples():
    for page in PAGES:
        if found := blocks(page, "console"):
            options = {option for block in found for option in block.options}
            starts_snakemake = any(re.search(r"^\$ .*snakemake", b.text, re.M) for b in found)
            marks = [pytest.mark.workflow, TAKES_TURNS] if starts_snakemake else [pytest.mark.slow]
            marks = [pytest.mark.workflow, pytest.mark.slurm] if "slurm" in options else marks
            yield pytest.param(page, options, id=name_of(page), marks=marks)


@pytest.mark.parametrize(("page", "options"), list(with_examples()))
def test_the_output_that_is_shown(page, options, folder, monkeypatch, request, two_cores):
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    monkeypatch.delenv("COLUMNS", raising=False)
    for option, fixture in {"data": "public_data", "slurm": "on_the_cluster"}.items():
        if option in options:
            request.getfixturevalue(fixture)
    for program in filter(None, (block.options.get("needs") for block in blocks(page))):
        require(shutil.which(program), f"{program} is not installed")
    last_folder = follow(page, folder.prefix)
    if page.stem == "first-study":
        paths = re.findall(r"`(results/\S+)`", page.read_text())
        assert paths and all((last_folder / path).stat().st_size for path in paths)


@pytest.mark.parametrize(
    ("shown", "is_measured", "is_true"),
    [
        ("s: speedup\n  1.80 at 2 threads", False, True),
        ("s: ... at 2 threads", False, True),
        ("s: speedup 1.90 at 2 threads", False, False),
        ("s: speedup 1.9 at 2 threads", True, True),
        ("s: speedup 1.80 at 2 GPUs", True, False),
        ("s: speedup 1.80", False, False),
        ("", False, False),
    ],
)
def test_what_counts_as_the_same_output(shown, is_measured, is_true):
    printed = "s: speedup 1.80 at 2 threads\n"
    assert is_shown_truly(printed, shown, is_measured=is_measured) == is_true


@pytest.mark.workflow
def test_adding_a_topic(folder, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "workflow", tmp_path / "workflow")
    page = ROOT / "docs/development.md"
    for block in texts(page, "python") + texts(page, "jinja"):
        store.write_bytes(tmp_path / block.split()[1], block.encode())
    topics = tmp_path / "workflow/scalestudy/topics/__init__.py"
    topics.write_text(topics.read_text().replace('"usage",', '"usage", "spread",'))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "workflow"))
    Path("t.csv").write_text("p,t\n1,8\n1,10\n2,5\n")
    metric = {"kind": "time", "column": "t"}
    folder.configure(s={"table": "t.csv", "scale": "p", "scaling": "size", "metric": metric})
    folder.snakemake()
    assert folder.column("s", "ratio", "spread.csv") == ["1.25", "1.0"]
    assert ">1.25</td>" in Path("results/report.html").read_text()


def commands():
    """Those for a cluster, a pack or an installation run in the tests of those."""
    for page in PAGES:
        for line in "".join(texts(page, "sh")).splitlines():
            words = shlex.split(line, comments=True)
            if words[:1] == ["scripts/run"]:
                words[:1] = ["snakemake", "--cores", "all"]
            if words[:1] in (["scalestudy"], ["snakemake"]) and not {"slurm", "1234567"} & set(
                words
            ):
                yield words + ["--dry-run"] * (words[0] == "snakemake")


@pytest.mark.workflow
def test_the_other_commands(folder):
    found = list(map(list, dict.fromkeys(map(tuple, commands()))))
    assert len(found) >= 8
    for words in found:
        if words[1] == "profile":
            words[2] = str(write_trace("trace.json.gz", [event("aten::mm", 1, 2)]))
        if words[0] == "snakemake" or words[1] == "retry":
            folder.run(*words)
        else:
            folder.scalestudy(*words[1:])


def loose_configs(page):
    """Those that no example of the page runs."""
    return [block.text for block in blocks(page, "yaml") if "file" not in block.options]


@pytest.mark.parametrize("page", list(filter(loose_configs, PAGES)), ids=name_of)
def test_the_configs(folder, page):
    for block in map(YAML(typ="safe").load, loose_configs(page)):
        if "studies" not in block and "cluster" not in block:  # some keys of a study
            block = {"studies": {"s": study() | block}}
        folder.configure(block, **block.get("studies", {"s": study()}))
        assert load_config().studies


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
        ]
