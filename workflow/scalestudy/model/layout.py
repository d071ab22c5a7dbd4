"""Where things lie, relative to the study folder."""

from pathlib import Path

DEFAULT_CONFIG = Path("config/config.yaml")
RESULTS = Path("results")
RUNS = RESULTS / "runs"
STUDIES = RESULTS / "studies"
WORK = RESULTS / "work"  # the runs' private folders
BUILDS = RESULTS / "builds"
CHECKOUTS = RESULTS / "checkouts"
SET_ASIDE = RESULTS / "set-aside"
REPORT = RESULTS / "report.html"
PACK = RESULTS / "pack.tar.gz"
SYSTEM = RESULTS / "system.json"
