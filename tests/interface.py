"""The public names. `python tests/interface.py` adds the present ones to the fixture."""

import dataclasses
import importlib
import inspect
import json
import sys
from pathlib import Path
from typing import get_args

import msgspec
import typer

import scalestudy
from scalestudy import cli, notebook
from scalestudy.config import models
from scalestudy.config.catalog import WORKLOADS
from scalestudy.execution import steps
from scalestudy.model.status import Status
from scalestudy.readers import nvidia_smi, sacct
from scalestudy.store import records
from scalestudy.store.tables import Table
from scalestudy.topics import TOPICS

FIXTURE = Path(__file__).parent / "fixtures/interface.json"


def tables():
    """By topic, its public tables. The data beside the figures is not public."""
    root = Path(scalestudy.__file__).parent / "topics"
    for topic in (name for name in TOPICS if (root / name / "rows.py").exists()):
        module = importlib.import_module(f"scalestudy.topics.{topic}.rows")
        for table in vars(module).values():
            if isinstance(table, Table) and not table.file.startswith("figures/"):
                yield topic, table


def _arguments(function):
    return list(inspect.signature(function).parameters)


def _python(module, names):
    for name in names:
        thing = getattr(module, name)
        yield f"{module.__name__}.{name}", _arguments(thing) if callable(thing) else []
        for member, value in vars(thing).items() if inspect.isclass(thing) else ():
            if not member.startswith("_"):
                yield (
                    f"{module.__name__}.{name}.{member}",
                    _arguments(value) if inspect.isfunction(value) else [],
                )


def present():
    sys.path.append(str(Path(scalestudy.__file__).parent / "meter"))
    import scalestudy_meter

    names = {
        f"config {own.__name__}": list(own.model_fields) for own in models.Section.__subclasses__()
    }
    names["config Cluster"] = list(models.Cluster.model_fields)
    names |= {
        f"workload {name}": list(own.parameters.model_fields) for name, own in WORKLOADS.items()
    }
    for name, command in typer.main.get_command(cli.app).commands.items():
        names[f"command {name}"] = [
            own for p in command.params for own in p.opts if own.startswith("-")
        ]
    for _, table in tables():
        names[f"table {table.file.removesuffix('.csv')}"] = [*table.columns, *table.further]
    for name, own in vars(records).items():
        if inspect.isclass(own) and issubclass(own, msgspec.Struct) and own is not msgspec.Struct:
            names[f"record {name}"] = list(own.__struct_fields__)
    for own in (sacct.Job, nvidia_smi.Gpu):
        names[f"json {own.__name__}"] = [field.name for field in dataclasses.fields(own)]
    names["files"] = sorted(file for file in steps.OUTPUTS if not file.endswith(".chart.json"))
    names["statuses"] = [status for own in get_args(Status) for status in get_args(own)]
    names |= _python(scalestudy, scalestudy.__all__)
    names |= _python(notebook, notebook.__all__)
    return names | dict(_python(scalestudy_meter, ["Meter", "record", "skip"]))


if __name__ == "__main__":
    pinned = json.loads(FIXTURE.read_text()) if FIXTURE.exists() else {}
    for part, names in present().items():
        pinned[part] = list(dict.fromkeys(pinned.get(part, []) + names))
    lines = (f"{json.dumps(part)}: {json.dumps(names)}" for part, names in sorted(pinned.items()))
    FIXTURE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
