"""The direction of imports, and that each fact has one home."""

import ast
import graphlib
import subprocess
import sys
from collections import defaultdict

import pytest

from helpers import ROOT
from scalestudy.model.scaling import KINDS
from scalestudy.topics import TOPICS

PACKAGE = ROOT / "workflow/scalestudy"
MAY_IMPORT = {
    "model": set(),
    "workloads": set(),
    "meter": set(),
    "attach": set(),
    "config": {"model"},
    "readers": {"model"},
    "surface": {"model"},
    "store": {"model", "readers"},
    "plan": {"model", "config", "store"},
    "measure": {"model", "store"},
    "render": {"model", "store"},
    "topics": {"model", "config", "readers", "store", "render", "surface"},
    "execution": {"model", "config", "readers", "store", "plan", "measure", "render", "topics"},
    "cli": {"model", "readers", "store", "render", "topics", "execution", "plan"},
}


def sources(*folders):
    found = [path for folder in folders for path in sorted((PACKAGE / folder).rglob("*.py"))]
    assert found
    return found


def nodes(path):
    return ast.walk(ast.parse(path.read_text()))


def imports(path):
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_layer_has_its_place():
    layers = {path.parent.relative_to(PACKAGE).parts[:1] for path in sources(".")} - {()}
    assert {name for (name,) in layers} == set(MAY_IMPORT)
    graphlib.TopologicalSorter(MAY_IMPORT).prepare()  # raises on a cycle


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_follow_the_data(layer):
    names = [name for path in sources(layer) for name in imports(path)]
    layers = {name[1] for name in names if name[0] == "scalestudy" and name[1:]}
    assert layers - {layer, "__version__", "RULES"} <= MAY_IMPORT[layer]


def test_topics_share_their_rows_and_else_depend_one_way():
    needs = defaultdict(set)
    for topic in TOPICS:
        for name in (name for path in sources(f"topics/{topic}") for name in imports(path)):
            if name[:2] == ["scalestudy", "topics"] and name[2] != topic and name[3] != "rows":
                needs[topic].add(name[2])
    assert needs
    graphlib.TopologicalSorter(needs).prepare()


def test_every_folder_of_topics_is_in_the_list():
    assert {path.parent.name for path in PACKAGE.glob("topics/*/__init__.py")} == set(TOPICS)


@pytest.mark.parametrize(
    ("libraries", "home"),
    [
        (("torch", "tensorflow", "keras"), {"workloads", "attach/scalestudy_attach"}),
        (("snakemake",), {"execution/snakemake"}),
        (("snakemake_executor_plugin_slurm",), {"execution/slurm"}),
    ],
)
def test_fragile_libraries_are_imported_in_one_place(libraries, home):
    users = [path for path in sources(".") if any(name[0] in libraries for name in imports(path))]
    assert {str(path.parent.relative_to(PACKAGE)) for path in users} == home


def test_no_topic_handles_csv_or_looks_at_cells():
    for path in sources("topics", "render", "execution"):
        assert "csv" not in [name[0] for name in imports(path)], path
        assert "cells" not in [n.attr for n in nodes(path) if isinstance(n, ast.Attribute)], path


def test_only_their_home_and_the_checks_name_the_kinds_of_scaling():
    homes = {PACKAGE / "model/scaling.py", PACKAGE / "config/checks.py"}
    for path in set(sources(".")) - homes - set(sources("workloads")):
        texts = {node.value for node in nodes(path) if isinstance(node, ast.Constant)}
        assert not texts & KINDS.keys(), path


@pytest.mark.parametrize(
    "modules", ["measure.supervisor, scalestudy.measure.rank", "execution.__main__"]
)
def test_what_every_job_starts_with_loads_nothing_heavy(modules):
    script = f"import sys, scalestudy.{modules}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"numpy", "pandas", "pydantic", "snakemake", "matplotlib", "pynvml", "rich"}


def test_no_module_hides_a_name_of_its_package():
    """Importing the module would replace the function of the same name."""
    for path in PACKAGE.rglob("__init__.py"):
        defined = {getattr(node, "name", None) for node in ast.parse(path.read_text()).body}
        assert not defined & {child.stem for child in path.parent.iterdir()}, path
