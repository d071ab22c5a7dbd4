"""The variables that a run's program starts with."""

import os
import shutil
from pathlib import Path

from scalestudy import store
from scalestudy.measure import allocation, attaching, mpi_observer, nccl, processes, stop_after
from scalestudy.measure.failure import RunFailedError
from scalestudy.measure.shell_setup import adopt_setup
from scalestudy.model.status import PROFILED
from scalestudy.store import git
from scalestudy.store.records import Spec

_METER = Path(__file__).parent.parent / "meter"
# Snakemake sets most of these to its own thread count, which it caps at the submitting host's.
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)


def prepare_environment(spec: Spec, run: store.RunFolder, folder: Path) -> None:
    if spec.cluster:
        allocation.restore_job_variables()
    variables = dict.fromkeys(_THREAD_VARIABLES, str(spec.shape.threads)) | spec.env
    # Whatever these are after `setup` is then meant for this run.
    for name in ("SCALESTUDY_PROFILE_DIR", "MASTER_ADDR", "MASTER_PORT"):
        os.environ.pop(name, None)
    if spec.repetition == PROFILED:
        variables["SCALESTUDY_PROFILE_DIR"] = str(run.profiles)
    adopt_settings(spec, variables, run.setup_log, folder, spec.request.time_s)
    if spec.cluster:
        allocation.restore_the_way_to_the_job()
    if spec.workload:
        _keep_libraries_of_our_python()
    nccl.ask_for_its_log(spec, run)
    # Last, so that a copy of the user's own comes first.
    python_path = [os.environ.get("PYTHONPATH"), str(_METER)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, python_path))
    attaching.tell_observer(spec, run)
    stop_after.tell_meter(spec, run)
    if spec.observes_mpi:
        mpi_observer.preload(spec, run, folder)


def adopt_settings(
    spec: Spec, variables: dict[str, str], log: Path, folder: Path, limit_s: float | None
) -> None:
    """The variables, `setup` and `python`, for a run or a build."""
    for name in git.OF_ANOTHER_REPOSITORY if spec.checkout else ():
        os.environ.pop(name, None)
    os.environ.update(variables)
    if spec.setup:
        adopt_setup(spec.setup, log, limit_s)
        # Again: sites' modules like to set OMP_NUM_THREADS=1, which would flatten the curve.
        os.environ.update(variables)
    if spec.python and not spec.workload:
        is_from_elsewhere = spec.is_private and "/" in spec.python
        _put_first_on_path(str(folder / spec.python) if is_from_elsewhere else spec.python)


def _keep_libraries_of_our_python() -> None:
    """The frameworks' environments are made from it."""
    lists = (own.get("LD_LIBRARY_PATH") for own in (os.environ, processes.ENVIRONMENT_AT_START))
    if folders := [name for text in filter(None, lists) for name in text.split(os.pathsep)]:
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(dict.fromkeys(folders))


def _put_first_on_path(python: str) -> None:
    interpreter = shutil.which(python)
    if interpreter is None:
        raise RunFailedError(f"python: {python} is not a program")
    home = Path(interpreter).absolute().parent
    os.environ["PATH"] = f"{home}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    found = [path for name in ("python", "python3") if (path := shutil.which(name))]
    if not any(Path(path).samefile(interpreter) for path in found):
        raise RunFailedError(
            f"{python} is not what python3 in {home} starts; name it in the command"
        )
