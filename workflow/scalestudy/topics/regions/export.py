"""extra-p/: each series as a JSON file that Extra-P's own programs open."""

import json
import re

import numpy as np

from scalestudy.model import paths
from scalestudy.model.outline import Outline
from scalestudy.topics.regions.models import METRICS, read_experiments


def export(study: Outline) -> None:
    folder = study.file("extra-p")
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("*.json"):  # its series may be gone
        earlier.unlink()
    names = [name for name in study.series if name not in study.modelled]
    for number, series in enumerate(read_experiments(study), start=1):
        # Extra-P refuses a file in which a region lacks a point.
        complete = np.flatnonzero(~np.isnan(series.times[0]).any(axis=1))
        measurements = {
            _callpath(series.paths[line]): {
                metric.removesuffix("_s"): [
                    {"point": point, "values": [time]}
                    for point, time in zip(
                        series.points.tolist(), times[line].tolist(), strict=True
                    )
                ]
                for metric, times in zip(METRICS, series.times, strict=True)
            }
            for line in complete
        }
        label = (
            "_".join([str(number), *(series.parameters[n] for n in names)])
            if names
            else "experiment"
        )
        experiment = {"parameters": study.modelled, "measurements": measurements}
        (folder / f"{re.sub(r'[^A-Za-z0-9_.]+', '-', label)[:100]}.json").write_text(
            json.dumps(experiment)
        )


def _callpath(path: str) -> str:
    return "->".join(name.replace("->", "- >") for name in paths.split(path))
