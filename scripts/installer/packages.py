"""`.venv/bin/python packages.py PINS`: install the pins and this clone, with uv or else pip."""

import ensurepip
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

import bytecode
import pip_settings

_UV = "uv==0.13.15"
_VENV = Path(sys.prefix)
_LOG = _VENV / "install.log"
_SCRATCH = _VENV / "installer"  # uv and its downloads, which so stay out of a home folder's quota
_UNFINISHED = _VENV / "unfinished"  # while it is there, any package may be half written
_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
}


def _note(line: str) -> None:
    with _LOG.open("a") as log:
        print(line, file=log)


def _succeeds(*command: str | Path, environment: Mapping[str, str] = _ENVIRONMENT) -> bool:
    with _LOG.open("a") as log:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    return done.returncode == 0


def _bundled_pip() -> Path | None:
    """The wheel that ensurepip would install, which takes it several seconds."""
    of_the_distribution = sysconfig.get_config_var("WHEEL_PKG_DIR")
    folders = [Path(of_the_distribution)] if of_the_distribution else []
    folders.append(Path(ensurepip.__file__).with_name("_bundled"))
    return next((wheel for folder in folders for wheel in folder.glob("pip-*.whl")), None)


def _install_with_uv(wanted: list[str], anew: bool) -> bool:
    wheel = _bundled_pip()
    if wheel is None:
        return False
    shutil.unpack_archive(wheel, _SCRATCH, "zip")
    pip = [sys.executable, str(_SCRATCH / "pip")]
    listed = subprocess.run(
        [*pip, "config", "list"], env=_ENVIRONMENT, capture_output=True, text=True
    )
    settings = pip_settings.parse(listed.stdout)
    if unknown := pip_settings.unknown_to_uv(settings):
        _note(f"uv cannot be given these settings of pip: {', '.join(unknown)}")
        return False
    # Without a wheel for this machine, pip would try to build uv from its Rust source.
    target = ["--upgrade", "--only-binary", ":all:", "--target", str(_SCRATCH / "uv")]
    if not _succeeds(*pip, "install", *target, _UV):
        return False
    # uv would start threads by the number of cores, which a login node may not allow.
    defaults = {"UV_CONCURRENT_INSTALLS": "8", "UV_CACHE_DIR": str(_SCRATCH / "cache")}
    environment = defaults | pip_settings.environment_for_uv(settings, _ENVIRONMENT)
    command = [str(_SCRATCH / "uv/bin/uv"), "pip", "install", "--python", sys.executable, *wanted]
    if anew:
        command.append("--reinstall")
    if anew or importlib.util.find_spec("pip") is None:
        command.append(str(wheel))
    return _succeeds(*command, environment=environment)


def _install_with_pip(wanted: list[str]) -> bool:
    print(f"Using pip, which takes a minute or two; {_LOG} says why not uv", file=sys.stderr)
    # Anew, since uv too may have stopped half way.
    return _succeeds(sys.executable, "-m", "ensurepip", "--default-pip") and _succeeds(
        sys.executable, "-m", "pip", "install", "--force-reinstall", "--no-compile", *wanted
    )


def install(pins: str) -> bool:
    anew = _UNFINISHED.exists()
    _UNFINISHED.touch()
    _LOG.write_text("")
    wanted = ["--no-deps", "--requirement", pins, "--editable", "."]
    if not (_install_with_uv(wanted, anew) or _install_with_pip(wanted)):
        return False
    shutil.rmtree(_SCRATCH, ignore_errors=True)
    bytecode.compile_what_is_used(_ENVIRONMENT)
    _UNFINISHED.unlink()
    return True


if __name__ == "__main__":
    try:
        if not install(sys.argv[1]):
            print(*_LOG.read_text(errors="replace").splitlines()[-15:], sep="\n", file=sys.stderr)
            print(
                f"{sys.argv[1]} could not be installed; the full log is {_LOG}.\n"
                "Check that this host reaches a package index and that the disk has room, then "
                "run the same command again.",
                file=sys.stderr,
            )
            sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)  # _venv.sh says what to do
