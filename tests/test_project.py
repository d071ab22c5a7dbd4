"""The docs' and the examples' agreement with the code."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

import interface
from helpers import BIN, ROOT, loopback_only
from scalestudy.config import models
from scalestudy.config.catalog import CnnParameters, NmtParameters, ServeParameters
from scalestudy.config.loading import load_config
from scalestudy.model.shape import NodeKind
from scalestudy.plan.environments import environment_for
from scalestudy.plan.planner import make_plan
from scalestudy.store.records import Report, System

CONFIGS = [ROOT / "config/config.yaml", *sorted((ROOT / "config/examples").glob("*.yaml"))]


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
    "path",
    [p for p in CONFIGS if p.stem not in ("lammps", "lulesh", "paper")],
    ids=lambda p: p.name,
)
def test_shipped_configs_run(folder, frameworks, path, monkeypatch):
    # As in the activated .venv, or in an environment with PyTorch.
    has_torch = Path(environment_for("torch", gpus=False).python).parent
    monkeypatch.setenv("PATH", str(has_torch if path.stem == "train" else BIN), prepend=":")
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
    """In a guide, or in the reference of the same name."""
    pages = [ROOT / page, ROOT / page.replace("docs/", "docs/reference/")]
    text = "".join(file.read_text() for file in pages if file.exists())
    return set(names) - set(re.findall(r"`(\w+)`", text))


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
    assert not undocumented("docs/simulations.md", models.CheckSettings.model_fields)
    assert not undocumented("docs/budgets.md", models.BudgetSettings.model_fields)
    assert not undocumented("docs/meter.md", Report.__struct_fields__)
    assert not undocumented("docs/profiles.md", models.Regions.model_fields)
    assert not undocumented(
        "docs/serving.md", models.LoadSettings.model_fields | ServeParameters.model_fields
    )
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    assert not undocumented(
        "docs/answer.md", models.Forecast.model_fields | models.Price.model_fields
    )
    pages = {
        **dict.fromkeys(["runs", "scaling", "precision"], "results"),
        "forecast": "forecasts",
        "budget": "budgets",
        "comparison": "compare",
        "regions": "profiles",
    }
    for topic, table in interface.tables():
        assert table.file in manual
        columns = table.columns + table.further
        page = "answer" if table.file in ("curves.csv", "options.csv") else pages.get(topic, topic)
        assert not undocumented(f"docs/{page}.md", columns)
