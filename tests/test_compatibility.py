"""Released names keep working; stored results open whole, and are not measured again."""

import csv
import json
import shutil
from pathlib import Path

import msgspec
import pytest

import interface
from helpers import ROOT
from scalestudy import store
from scalestudy.execution.planning import prepare
from scalestudy.model import layout
from scalestudy.store.records import Record, Spec

STORED = ROOT / "tests/fixtures/format-1"  # never to be changed


def test_the_public_interface():
    pinned, present = json.loads(interface.FIXTURE.read_text()), interface.present()
    for part, names in pinned.items():
        assert set(names) <= set(present[part]), f"{part} has lost a name"
        if "." in part:  # arguments may be given by position
            assert present[part][: len(names)] == names
    new = [
        (part, name)
        for part in present
        for name in present[part]
        if name not in pinned.get(part, [])
    ]
    assert not new, "run `python tests/interface.py` if these are meant to stay for ever"


def holds(stored, read):
    if isinstance(stored, dict):
        return all(name in read and holds(value, read[name]) for name, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(holds, stored, read))
    return stored == read


@pytest.mark.parametrize(("name", "kind"), [("spec.json", Spec), ("run.json", Record)])
def test_no_stored_field_is_lost(name, kind):
    files = list(STORED.rglob(name))
    assert len(files) == 11
    for file in files:
        assert holds(json.loads(file.read_text()), msgspec.to_builtins(store.read(file, kind))), (
            file
        )


@pytest.mark.slow
def test_results_of_format_1_open_whole(folder):
    shutil.copytree(STORED, folder.path, dirs_exist_ok=True)
    survey = prepare([], {}, through_slurm=False).survey
    assert set(survey.plan.jobs) == {path.name for path in layout.RUNS.iterdir()}
    assert survey.to_measure == []
    measured = folder.measurements()
    folder.scalestudy("report", status=1)  # one run had failed
    assert folder.measurements() == measured
    for table in Path("expected").rglob("*.csv"):
        with table.open() as file:
            rows = zip(
                csv.DictReader(file), folder.table(table.parent.name, table.name), strict=True
            )
            for then, now in rows:
                for column, cell in then.items():
                    assert cell == now[column] or float(cell) == pytest.approx(
                        float(now[column])
                    ), column
