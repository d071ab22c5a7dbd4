"""Scaling studies of any program. The names here are what a study folder's Snakefile uses."""

from pathlib import Path
from typing import Any

__version__ = "0.1.0"
__all__ = ["RULES", "__version__", "configure"]

# A wheel has the rules inside the package; a clone has them beside it.
_PACKAGE = Path(__file__).parent
_HOME = _PACKAGE if (_PACKAGE / "rules" / "main.smk").exists() else _PACKAGE.parent
RULES = str(_HOME / "rules" / "main.smk")


def configure(workflow: Any, configfile: str) -> dict[str, Any]:
    """Plan the studies in `configfile`, and return the config of the module `RULES`."""
    # Imported late: this package is also loaded once a rank, where start-up time counts.
    from scalestudy.execution.thrift import collect_less

    collect_less()  # a plan is many small objects, and no garbage
    from scalestudy.execution.snakemake.glue import connect

    return {"wiring": connect(workflow, Path(configfile))}
