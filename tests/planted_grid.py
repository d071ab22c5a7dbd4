"""A table of some points of a known law in ranks and size."""

import csv
import random
from pathlib import Path

from helpers import analysed

COUNTS, SIZES = [1, 2, 4, 8, 16, 32], [100, 200, 400, 800, 1600]
GRID = {"replicas": COUNTS, "size": SIZES}
# Size 200 has no run, and most series lack their smallest count.
MEASURED = [
    *[(1, 100), (4, 100), (32, 100), (2, 400), (8, 400), (16, 400), (32, 400)],
    *[(1, 800), (16, 800), (2, 1600), (8, 1600)],
]


def law(count, size):
    return size * (0.03 + 1 / count)


def runs_of(points=MEASURED, value=law, **more):
    """With 1% of noise, and every third point twice."""
    noise = random.Random(1)
    return [
        {"replicas": count, "size": size, "y": value(count, size) * noise.gauss(1, 0.01)} | more
        for index, (count, size) in enumerate(points)
        for _ in range(1 + (index % 3 == 0))
    ]


def analyse(folder, runs, draw=False, **keys):
    """A key that is None is left out."""
    with Path("table.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, runs[0] if runs else ["replicas", "size", "y"])
        writer.writeheader()
        writer.writerows(runs)
    known = {"table": "table.csv", "scale": "replicas", "scaling": "strong", "parameters": GRID}
    known |= {"metric": {"kind": "time", "column": "y"}} | keys
    analysed(folder, draw, **{key: value for key, value in known.items() if value is not None})


def by_point(folder, file="estimates.csv"):
    return {(int(row["replicas"]), int(row["size"])): row for row in folder.table("s", file)}
