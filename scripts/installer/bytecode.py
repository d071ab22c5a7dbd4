"""Compile the modules that scalestudy loads, which are under half of those installed.

uv compiles nothing. Left so, jobs that start together would each compile the same modules, and
with PYTHONDONTWRITEBYTECODE every job would, for ever. Importing a module compiles it along with
all that it needs.
"""

import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

_PACKAGE = Path("workflow/scalestudy")
_RUN_ELSEWHERE = {"attach", "meter", "workloads"}  # in a framework's environment
_IMPORT = re.compile(r"^ *((?:from|import) (\w+)[\w., ]*(?:\([\w,\s]*\))?)", re.MULTILINE)
# What the libraries themselves import only once they are at work.
_LOADED_LATE = [
    *(f"snakemake.{name}" for name in ("cli", "workflow", "executors.local", "report")),
    *("attr", "dpath", "platformdirs", "pulp", "smart_open", "yte"),
    *(f"matplotlib.backends.backend_{name}" for name in ("agg", "pdf", "svg")),
]
# These share little with the others, so two processes can work side by side.
_NUMERICAL = {"extrap", "hatchet", "numpy", "pandas", "scipy", "seaborn", "sklearn"}
# A module that cannot be loaded is left for the code that needs it to report.
_TRY_EACH = """
import gc, sys
gc.disable()
for statement in sys.argv[1:]:
    try:
        exec(statement)
    except Exception:
        pass
"""


def _imports() -> Iterator[tuple[str, str]]:
    """Each import in the package, also inside functions, as its library and its statement."""
    sources = [f"import {module}" for module in _LOADED_LATE]
    for path in _PACKAGE.rglob("*.py"):
        if path.relative_to(_PACKAGE).parts[0] not in _RUN_ELSEWHERE:
            sources.append(path.read_text(encoding="utf-8"))
    for statement, library in _IMPORT.findall("\n".join(sources)):
        yield library, statement


def compile_what_is_used(environment: Mapping[str, str]) -> None:
    numerical: set[str] = set()
    others: set[str] = set()
    for library, statement in _imports():
        if library != "scalestudy":
            (numerical if library in _NUMERICAL else others).add(statement)
    others.add(f"import compileall; compileall.compile_dir({str(_PACKAGE.resolve())!r}, quiet=2)")
    processes = [
        subprocess.Popen(
            [sys.executable, "-P", "-c", _TRY_EACH, *sorted(statements)],
            # A login node may allow fewer threads than it has cores.
            env={**environment, "OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for statements in (numerical, others)
    ]
    for process in processes:
        process.wait()
