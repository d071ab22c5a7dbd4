"""What is kept on disk: the folders of runs, and how their files are read and written."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from scalestudy.model.errors import InputError
from scalestudy.model.layout import BUILDS, CHECKOUTS, RUNS, SET_ASIDE, WORK
from scalestudy.store.records import FORMAT_VERSION, Spec

T = TypeVar("T")


class DamagedFileError(InputError):
    pass


class _Inside:
    """A path in a run's folder. It is made when asked for, since a plan looks at many folders."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, folder: "RunFolder", _: object = None) -> Path:
        return folder.path / self._name


class RunFolder:
    spec = _Inside("spec.json")
    claim = _Inside("claim.json")
    record = _Inside("run.json")
    logs = _Inside("logs")
    setup_log = _Inside("logs/setup.log")
    launcher_log = _Inside("logs/launcher.log")
    # Only if its build failed: the end of that log, and the script.
    build_log = _Inside("logs/build.log")
    build_script = _Inside("logs/build.sh")
    profiles = _Inside("profiles")
    rank_results = _Inside("ranks")
    signals = _Inside("ranks/signals")  # empty files that say how far it has come
    attached_profiles = _Inside("profiles/attach")
    mpi_profile = _Inside("profiles/attach/mpi.json")
    inputs = _Inside("inputs")
    outputs = _Inside("outputs")  # copies of the files that are read from
    samples = _Inside("samples")
    requests = _Inside("samples/requests.csv.gz")
    generator_log = _Inside("logs/generator.log")
    served = _Inside("ranks/served.json")
    accounting = _Inside("sacct.txt")

    def __init__(self, run_id: str, root: Path = Path(), attempt: int | None = None) -> None:
        self._run_id, self._root = run_id, root
        parts = (SET_ASIDE, run_id, str(attempt)) if attempt else (RUNS, run_id)
        self.path = root.joinpath(*parts)

    @property
    def work(self) -> Path:
        """Of its last attempt. No measurement needs it."""
        return self._root / WORK / self._run_id

    def rank_log(self, rank: int) -> Path:
        return self.logs / f"rank-{rank}.log"

    def rank_result(self, rank: int) -> Path:
        return self.rank_results / f"{rank}.json"

    def rank_samples(self, rank: int) -> Path:
        return self.samples / f"rank-{rank}.csv"

    def gpu_samples(self, rank: int) -> Path:
        return self.samples / f"gpus-{rank}.csv"


class BuildFolder:
    def __init__(self, build_id: str, root: Path = Path()) -> None:
        self.path = root / BUILDS / build_id
        self.done = self.path / ".built"  # written last, so an interrupted build starts over
        self.spec = root / BUILDS / f"{build_id}.json"
        self.log = root / BUILDS / f"{build_id}.log"
        self.failure = root / BUILDS / f"{build_id}.failed"  # holds the cause


def is_built(spec: Spec, root: Path = Path()) -> bool:
    """Of a run or its build. The program may lie in the checkout, which is that build's alone."""
    has_its_checkout = not spec.checkout or (root / CHECKOUTS / spec.checkout).is_dir()
    return has_its_checkout and BuildFolder(spec.build or "", root).done.exists()


class _Versioned(msgspec.Struct):
    format_version: int = FORMAT_VERSION


def read(path: Path, kind: type[T]) -> T:
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this scalestudy reads up to "
                f"{FORMAT_VERSION}; upgrade scalestudy"
            )
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedFileError(f"{path} is damaged ({error})") from None


def write(path: Path, content: msgspec.Struct, *, durable: bool = False) -> None:
    write_bytes(path, msgspec.json.format(msgspec.json.encode(content)) + b"\n", durable=durable)


def write_bytes(path: Path, content: bytes, *, durable: bool = False) -> None:
    """Readers see the whole file or none; a durable one also survives the loss of the node."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None


def _attempt_numbers(run_id: str) -> list[int]:
    attempts = SET_ASIDE / run_id
    names = [path.name for path in attempts.iterdir()] if attempts.is_dir() else []
    return sorted(int(name) for name in names if name.isdigit())


def earlier_attempts(run_id: str) -> list[RunFolder]:
    return [RunFolder(run_id, attempt=number) for number in _attempt_numbers(run_id)]


def attempts(run_id: str) -> list[RunFolder]:
    """All that have a folder, in their order."""
    current = RunFolder(run_id)
    return [*earlier_attempts(run_id), *([current] if current.path.exists() else [])]


def run_ids() -> set[str]:
    """Of all runs that have a folder, also one that is set aside."""
    return {path.name for folder in (RUNS, SET_ASIDE) for path in folder.glob("*")}


def set_aside(run_id: str) -> Path:
    """Move a run out of the way, whole, so that it is made again."""
    place = RunFolder(run_id, attempt=max(_attempt_numbers(run_id), default=0) + 1).path
    place.parent.mkdir(parents=True, exist_ok=True)
    return RunFolder(run_id).path.rename(place)
