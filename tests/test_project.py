"""The layers, and the docs' agreement with the code."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from helpers import BIN, ROOT, loopback_only
from scalestudy.config import models
from scalestudy.config.catalog import CnnParameters, NmtParameters, ServeParameters
from scalestudy.config.loading import load_config
from scalestudy.model.shape import NodeKind
from scalestudy.plan.planner import make_plan
from scalestudy.store import tables
from scalestudy.store.records import Report, System

PACKAGE = ROOT / "workflow/scalestudy"
MAY_IMPORT = {
    "measure": {"measure", "model", "store"},
    "readers": {"readers", "model"},
    "config": {"config", "model"},
    "workloads": set(),
}
CONFIGS = [ROOT / "config/config.yaml", *sorted((ROOT / "config/examples").glob("*.yaml"))]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_follow_the_data(layer):
    names = [name for path in (PACKAGE / layer).rglob("*.py") for name in imports(path)]
    own = {[*name, ""][1] for name in names if name[0] == "scalestudy"} - {"__version__"}
    assert names
    assert own <= MAY_IMPORT[layer]


def test_frameworks_are_imported_only_by_workloads():
    users = {
        p.parent.name
        for p in PACKAGE.rglob("*.py")
        for n in imports(p)
        if n[0] in ("torch", "tensorflow", "keras")
    }
    assert users == {"workloads"}


def test_measuring_loads_nothing_heavy():
    script = (
        "import sys, scalestudy.measure.supervisor, scalestudy.measure.rank; print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"numpy", "pandas", "pydantic", "snakemake", "matplotlib", "pynvml", "rich"}


def test_schema_is_current():
    stored = json.loads((ROOT / "config/schema.json").read_text())
    assert stored == models.json_schema(), "see docs/development.md"


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_shipped_configs_are_valid(folder, path):
    jsonschema.validate(YAML(typ="safe").load(path), models.json_schema())
    large = System(nodes=[NodeKind(cores=64, gpus={"": 8})])
    plan = make_plan(load_config([path]), large)
    reasons = {run.skipped for study in plan.studies.values() for run in study.runs}
    assert reasons <= {None, "tf32 needs a GPU"}


@pytest.mark.workflow
@pytest.mark.parametrize(
    "path", [p for p in CONFIGS if p.stem not in ("lulesh", "paper")], ids=lambda p: p.name
)
def test_shipped_configs_run(folder, frameworks, path, monkeypatch):
    monkeypatch.setenv("PATH", str(BIN), prepend=":")  # as in the activated .venv
    folder.prefix = loopback_only()
    studies = load_config([path]).studies
    brief = {"load": {"warmup_s": 0.2, "duration_s": 1.5}}
    folder.configure(file="brief.yaml", **{name: brief for name in studies if studies[name].load})
    targets = [f"results/studies/{name}/runs.csv" for name in studies]
    folder.snakemake(*targets, "--configfile", path, "brief.yaml", "--config", "smoke=true")
    for name in studies:
        expected = "skipped" if name.endswith("-gpus") else "ok"
        assert set(folder.column(name, "status")) == {expected}


@pytest.mark.slow
def test_the_published_results_are_redrawn(folder):
    printed = folder.scalestudy("report", "--configfile", "config/examples/paper.yaml")
    assert all(
        f"speedup {figure}" in printed for figure in ("5.18", "4.18", "3.54", "2.55", "1.32")
    )
    page = Path("results/report.html").read_text()
    assert "lcy-seso/dl_framework" in page and "other load on the machine" in page


def test_schema_refuses_a_misspelt_key():
    study = {"command": "a", "scale": "n", "scaling": "size", "repetition": 1}
    with pytest.raises(jsonschema.ValidationError, match="repetition"):
        jsonschema.validate({"studies": {"s": study}}, models.json_schema())


def undocumented(page, names):
    return set(names) - set(re.findall(r"`(\w+)`", Path(ROOT, page).read_text()))


def test_every_key_and_column_is_documented():
    sections = [
        models.Config,
        models.Study,
        models.Cluster,
        models.MetricSettings,
        models.Plot,
    ]
    assert not undocumented("config/README.md", [key for m in sections for key in m.model_fields])
    assert not undocumented(
        "docs/workloads.md", NmtParameters.model_fields | CnnParameters.model_fields
    )
    assert not undocumented("docs/meter.md", Report.__struct_fields__)
    assert not undocumented("docs/profiles.md", models.Regions.model_fields)
    assert not undocumented("docs/forecasts.md", models.Forecast.model_fields)
    assert not undocumented(
        "docs/serving.md", models.LoadSettings.model_fields | ServeParameters.model_fields
    )
    pages = {
        "docs/results.md": (tables.RUNS_TABLE, tables.SCALING_TABLE, tables.PRECISION_TABLE),
        "docs/forecasts.md": (tables.FORECAST_TABLE, tables.LAWS_TABLE, tables.DECISIONS_TABLE),
        "docs/serving.md": (tables.SERVING_TABLE, tables.SETTINGS_TABLE, tables.ROOFLINE_TABLE),
        "docs/report.md": (tables.FINDINGS_TABLE,),
        "docs/usage.md": (tables.USAGE_TABLE, tables.REQUESTS_TABLE),
        "docs/profiles.md": (
            tables.PROFILES_TABLE,
            tables.REGIONS_TABLE,
            tables.MODELS_TABLE,
            tables.BREAKDOWN_TABLE,
        ),
    }
    for page, own in pages.items():
        assert not undocumented(
            page, [name for table in own for name in table.columns + table.extras]
        )
