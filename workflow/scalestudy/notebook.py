"""A study's call trees and models, for a notebook or a script. See docs/profiles.md."""

import base64
import html
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from hatchet import GraphFrame
from hatchet.frame import Frame
from hatchet.graph import Graph
from hatchet.node import Node
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scalestudy.model import formulas, paths
from scalestudy.model.errors import InputError, closest
from scalestudy.model.rows import Point
from scalestudy.readers.profiles import files
from scalestudy.render import axis, style
from scalestudy.store.tables import Table
from scalestudy.topics.regions import extrap_bridge  # noqa: F401  (adds our modeler to Extra-P)
from scalestudy.topics.regions.figures import plot_model, scale_times
from scalestudy.topics.regions.rows import MODELS, REGIONS

__all__ = ["Model", "Study", "read_profile"]

_MOST_SHOWN = 10
_TEXTS = ("path", "metric", "formula", "status", "method", "modelled")


def read_profile(*names: str | PathLike[str]) -> Any:
    """A Hatchet GraphFrame of one profile, or of the largest times over several ranks' files."""
    profile = files.read_as_one(map(Path, names))
    times = {path: (own.largest, own.largest_inclusive) for path, own in profile.regions.items()}
    return _graphframe(times, times, profile.metadata | profile.coordinates | profile.trace)


def _graphframe(
    tree: Iterable[str], times: Mapping[str, tuple[float, float]], metadata: Mapping[str, Any]
) -> Any:
    nodes: dict[tuple[str, ...], Any] = {}
    for names in sorted(tuple(paths.split(path)) for path in tree):
        parent = nodes.get(names[:-1])
        nodes[names] = Node(Frame({"name": names[-1], "type": "region"}), parent)
        if parent is not None:
            parent.add_child(nodes[names])
    graph = Graph([node for node in nodes.values() if not node.parents])
    graph.enumerate_traverse()
    rows = [
        (node, names[-1], path, *times.get(path, (0.0, 0.0)), path in times)
        for (names, node), path in zip(nodes.items(), map(paths.join, nodes), strict=True)
    ]
    columns = ["node", "name", "path", "time", "time (inc)", "present"]
    table = pd.DataFrame(rows, columns=columns).set_index("node")
    return GraphFrame(graph, table, ["time"], ["time (inc)"], metadata=dict(metadata))


@dataclass(frozen=True, eq=False)
class Model:
    """Of one region's time. Call it with the modelled parameters: model(replicas=1024)."""

    path: str
    formula: str | None
    status: str
    _row: Mapping[str, Any] = field(repr=False)
    _study: "Study" = field(repr=False)

    def __call__(self, **point: Any) -> Any:
        if self.formula is None:
            raise ValueError(f"{self.path} has no model: {self.status}")
        if set(point) != set(names := self._row["modelled"].split()):
            raise TypeError(f"give {' and '.join(names)}, by name")
        with np.errstate(all="ignore"):
            seconds = formulas.evaluate(self.formula, point)
        if not np.all(np.isfinite(seconds) & (seconds >= 0)):
            raise ValueError(f"{self.formula} does not hold that far from the measurements")
        return seconds

    def __str__(self) -> str:
        return formulas.rounded(self.formula) if self.formula else self.status

    def plot(self, axes: Axes | None = None) -> Axes:
        """The model over its measurements, up to the study's target."""
        axes = axes or Figure(figsize=(3.6, 2.4), layout="constrained").subplots()
        (scale, *others), metric = self._row["modelled"].split(), self._row["metric"]
        measured = self._study.regions
        for name in ("path", *self._study.parameters):
            if pd.notna(self._row[name]):
                measured = measured[measured[name] == self._row[name]]
        groups: Any = measured.groupby(others) if others else [((), measured)]
        for index, (values, own) in enumerate(groups):
            point, times = (
                dict(zip(others, values, strict=True)),
                (list(own[scale]), list(own[metric])),
            )
            drawn = plot_model(
                axes, self.formula, scale, point, times, self._row["target"], style.curve(index)
            )
            drawn.set_label(", ".join(f"{name} = {value:g}" for name, value in point.items()))
        if others:
            axes.legend(fontsize=7)
        axis.scale_x(axes, sorted({*measured[scale], self._row["target"]}), most_ticks=6)
        axes.set(xlabel=scale, ylabel=metric)
        scale_times(axes)
        axes.set_title(f"{self} ({self.status})" if self.formula else self.status, fontsize=8)
        return axes

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        with style.paper_style():
            figure: Any = self.plot().figure
            figure.savefig(picture, format="png", dpi=110, bbox_inches="tight")
        return picture.getvalue()


class Study:
    """The results in a folder such as results/studies/lulesh."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self._folder = Path(folder)
        self.parameters = REGIONS.parameters_in(self._file(REGIONS.file))
        self.regions = self._read(REGIONS)

    def _file(self, name: str) -> Path:
        if not (self._folder / name).exists():
            raise InputError(
                f"{self._folder} has no {name}. Run a study with profiles first; "
                "a compare study has no models"
            )
        return self._folder / name

    def _read(self, table: Table[Any]) -> pd.DataFrame:
        # The folder alone does not tell which parameter is scaled.
        rows = table.read_file(self._file(table.file), self.parameters, lambda p: Point(p, (), ""))
        columns = [*table.columns, *table.further]
        headers = [
            *self.parameters,
            *(f"result.{c}" if c in self.parameters else c for c in columns),
        ]
        lines = [
            [*(text or None for text in r.point.values()), *map(table.cells(r).get, columns)]
            for r in rows
        ]
        frame = pd.DataFrame(lines, columns=headers)
        for column in frame.columns.difference(_TEXTS):
            numbers = pd.to_numeric(frame[column], errors="coerce")
            if numbers.count() == frame[column].count():
                frame[column] = numbers
        return frame

    @cached_property
    def graphframes(self) -> list[Any]:
        """One a point, with its parameters as metadata. They all have the same tree."""
        tree = self.regions["path"].unique()
        return [
            _graphframe(
                tree,
                dict(
                    zip(
                        own["path"],
                        zip(own["time_s"], own["inclusive_s"], strict=True),
                        strict=True,
                    )
                ),
                dict(zip(self.parameters, values, strict=True)),
            )
            for values, own in self.regions.groupby(self.parameters, sort=False, dropna=False)
        ]

    @cached_property
    def models(self) -> pd.DataFrame:
        """models.csv, with a column of Model objects."""
        frame = self._read(MODELS)
        rows: Any = frame.to_dict("records")
        models: Any = [Model(r["path"], r["formula"], r["status"], r, self) for r in rows]
        return frame.assign(model=models)

    def model(self, path: str, metric: str = "time_s", **series: Any) -> Model:
        """Where the study has several series, name one by its parameters."""
        found = self.models
        if path not in (known := set(found["path"])):
            ends_so = sorted(own for own in known if own.endswith(f"/{path}"))
            raise KeyError(
                f"{path} is no region's whole path; similar: {ends_so[:3] or closest(path, known)}"
            )
        for name, value in {"path": path, "metric": metric, **series}.items():
            found = found[found[name] == value]
        if len(found) != 1:
            raise KeyError(f"{len(found)} models match; see Study.models for metrics and series")
        model: Model = found["model"].iloc[0]
        return model

    def _repr_html_(self) -> str | None:
        """The top regions, each with its plot."""
        if not (self._folder / "models.csv").exists():
            return None
        own = self.models[self.models["metric"] == "time_s"]
        top = own.sort_values("predicted_share", ascending=False, kind="stable").head(_MOST_SHOWN)
        lines = []
        for _, row in top.iterrows():
            series = [f"{name} = {row[name]}" for name in self.parameters if pd.notna(row[name])]
            text = "<br>".join(map(html.escape, [row["path"], ", ".join(series)]))
            picture = base64.b64encode(row["model"]._repr_png_()).decode()
            lines.append(
                f'<tr><td>{text}</td><td><img src="data:image/png;base64,{picture}"></td></tr>'
            )
        return f"<table>{''.join(lines)}</table>"
