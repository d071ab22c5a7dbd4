"""As a new user would get it: from a wheel, from git, or by scripts/run."""

import importlib.metadata
import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from helpers import ROOT, commit_all, study, wait_for

GUI_TOOLKIT = "pyside6-essentials"
SOURCES_OF_PYTHON = ("python", "uv", "micromamba", "mamba", "conda")


def call(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture
def clone(tmp_path):
    """The working tree, committed."""
    listed = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in listed.splitlines():
        if os.path.lexists(ROOT / name):
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "clone" / name, follow_symlinks=False)
    commit_all(tmp_path / "clone")
    return tmp_path / "clone"


@pytest.fixture(autouse=True)
def installed_package_only(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def only_on_the_path(folder, monkeypatch, **programs):
    """These programs and the system's, less its Pythons and what could fetch one."""
    folder.mkdir()
    system = {path.name: path for place in ("/bin", "/usr/bin") for path in Path(place).iterdir()}
    for name, path in (system | programs).items():
        if name in programs or not name.startswith(SOURCES_OF_PYTHON):
            (folder / name).symlink_to(path)
    monkeypatch.setenv("PATH", str(folder))


def pins_in(*files):
    lines = [line for file in files for line in (ROOT / file).read_text().splitlines()]
    pins = [line.split("==") for line in lines if not line.startswith(("#", "-r"))]
    return {canonicalize_name(name): version for name, version in pins}


def needed_by(requirements, python):
    """These and all that they require in turn, less the GUI toolkit, by the installed metadata."""
    found = set()
    waiting = [Requirement(text) for text in requirements]
    while waiting:
        requirement = waiting.pop()
        if requirement in found or canonicalize_name(requirement.name) == GUI_TOOLKIT:
            continue
        found.add(requirement)
        version = {"python_version": python, "python_full_version": f"{python}.9"}
        cases = [version | {"extra": extra} for extra in ("", *requirement.extras)]
        for further in map(Requirement, importlib.metadata.requires(requirement.name) or []):
            if not further.marker or any(map(further.marker.evaluate, cases)):
                waiting.append(further)
    return found


def declared():
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]


@pytest.mark.parametrize("python", ["3.11", "3.12"])
@pytest.mark.parametrize("files", [["envs/pipeline.txt"], ["envs/pipeline.txt", "envs/dev.txt"]])
def test_the_pins_lack_only_the_gui_toolkit(files, python):
    pins = pins_in(*files)
    assert GUI_TOOLKIT not in pins
    for requirement in needed_by([*declared(), *pins], python):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement


@pytest.mark.workflow
def test_from_a_wheel_and_from_git(clone, tmp_path, folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", clone)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    # Linked, to save minutes. An import of anything that the package does not declare still fails.
    for requirement in needed_by(declared(), "{}.{}".format(*sys.version_info)):
        distribution = importlib.metadata.distribution(requirement.name)
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(distribution.locate_file(name))

    def install(source):
        call(*pip, "install", "-q", "--no-compile", "--no-deps", source)
        files = [programs / "scalestudy", *(packages / "scalestudy").rglob("*")]
        files += packages.glob("scalestudy-*.dist-info/METADATA")
        return {f: f.read_bytes() for f in files if f.is_file() and f.suffix != ".pyc"}

    from_the_wheel = install(wheel)
    folder.path = tmp_path / "installed"
    call(programs / "scalestudy", "init", folder.path)
    call(programs / "scalestudy", "plan", cwd=folder.path)
    folder.configure(s=study(command="sleep 0.1"))
    call(programs / "python", "-m", "snakemake", "--cores", "1", cwd=folder.path)
    assert folder.column("s", "status") == ["ok"]
    assert (folder.path / "results/studies/s/figures/speedup.png").exists()
    assert (folder.path / "slurm/config.yaml").exists()

    call(*pip, "uninstall", "-qy", "scalestudy")
    assert not any(file.exists() for file in from_the_wheel)
    # The same bytes in the same places work alike.
    assert install(f"git+file://{clone}") == from_the_wheel


@pytest.mark.workflow
def test_run_with_only_python_3_13(clone, tmp_path, monkeypatch):
    create = ["create", "-qy", "--override-channels", "-c", "conda-forge", "python=3.13"]
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba, to get Python 3.13")
    if subprocess.run(["micromamba", *create, "-p", tmp_path / "newer"]).returncode:
        pytest.skip("needs conda-forge")
    only_on_the_path(tmp_path / "bin", monkeypatch, python3=tmp_path / "newer/bin/python3")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    config = {"studies": {"s": study(command="sleep 0.1")}}
    (clone / "config/config.yaml").write_text(json.dumps(config))

    call(clone / "scripts/run")

    assert (clone / "results/studies/s/figures/speedup.png").exists()
    assert (clone / ".venv/bin/python").resolve() == clone / ".python/env/bin/python3.12"
    listed = subprocess.check_output([clone / ".venv/bin/pip", "freeze", "--exclude-editable"])
    installed = dict(line.split("==") for line in listed.decode().splitlines())
    pins = pins_in("envs/pipeline.txt")
    assert {canonicalize_name(name): version for name, version in installed.items()} == pins
    packages = clone / ".venv/lib/python3.12/site-packages"
    for module in (packages / "snakemake/dag.py", clone / "workflow/scalestudy/notebook.py"):
        assert module.with_name("__pycache__").joinpath(f"{module.stem}.cpython-312.pyc").exists()


def test_run_says_what_to_install_without_any_python(clone, tmp_path, monkeypatch):
    only_on_the_path(tmp_path / "bin", monkeypatch)
    done = subprocess.run([clone / "scripts/run"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "needs Python 3.11 or 3.12" in done.stderr


def write_index(folder, name, version):
    """With one empty package."""
    (folder / name).mkdir(parents=True)
    wheel = f"{name}-{version}-py3-none-any.whl"
    (folder / name / "index.html").write_text(f'<a href="{wheel}">{wheel}</a>')
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / name / wheel, "w") as archive:
        for file, text in files.items():
            archive.writestr(f"{name}-{version}.dist-info/{file}", text)


@pytest.mark.workflow
def test_an_install_is_taken_up_again_and_follows_pips_config(clone, tmp_path):
    (clone / "envs/pipeline.txt").write_text("six==0.0.77\n")  # a version that only we have
    ensure = ["bash", "-ec", "source scripts/_venv.sh; ensure_venv pipeline"]
    options = {"cwd": clone, "stderr": subprocess.PIPE, "text": True}

    with subprocess.Popen(
        ensure,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    ) as interrupted:
        wait_for((clone / ".venv/installer").exists)
        os.killpg(interrupted.pid, signal.SIGINT)
        printed = interrupted.stderr.read()
    assert interrupted.returncode and "Run the same command" in printed
    assert "Traceback" not in printed

    failed = subprocess.run(ensure, **options)
    assert failed.returncode == 2
    assert re.search(r"six==0.0.77.*envs/pipeline.txt could not be installed", failed.stderr, re.S)

    write_index(tmp_path / "index", "six", "0.0.77")
    index = (tmp_path / "index").as_uri()
    (clone / ".venv/pip.conf").write_text(f"[install]\nextra-index-url = {index}\n")
    call(*ensure, cwd=clone)
    (installer,) = clone.glob(".venv/lib/*/site-packages/six-0.0.77.dist-info/INSTALLER")
    assert installer.read_text() == "uv"
    assert subprocess.run(ensure, check=True, **options).stderr == ""


def test_pips_settings_in_uvs_words():
    module = runpy.run_path(str(ROOT / "scripts/installer/pip_settings.py"))
    settings = module["parse"](
        ":env:.default-timeout='7.5'\n"
        ":env:.index-url='https://mirror.example/a'\n"
        "download.proxy='http://other.example'\n"
        "global.cert='/my files/ca.pem'\n"
        "global.find-links='\\n/one\\n/two'\n"
        "global.index-url='https://mirror.example/b'\n"
        "global.proxy='http://global.example'\n"
        "global.quiet='1'\n"
        "global.timeout='60'\n"
        "install.proxy='http://install.example'\n"
    )
    current = {"UV_DEFAULT_INDEX": "elsewhere", "UV_CACHE_DIR": "/c", "REQUESTS_CA_BUNDLE": "/r"}
    environment = module["environment_for_uv"](settings, current)
    expected = {
        "UV_INDEX_URL": "https://mirror.example/a",
        "UV_DEFAULT_INDEX": None,
        "UV_CACHE_DIR": "/c",
        "UV_FIND_LINKS": "/one,/two",
        "UV_HTTP_TIMEOUT": "8",
        "SSL_CERT_FILE": "/my files/ca.pem",
        "HTTPS_PROXY": "http://install.example",
    }
    assert {name: environment.get(name) for name in expected} == expected
    # Links into a cache that the installer deletes would dangle.
    assert "UV_LINK_MODE" not in module["environment_for_uv"]({}, {"UV_LINK_MODE": "symlink"})
    assert module["unknown_to_uv"](settings) == []
    assert module["unknown_to_uv"](settings | {"no-index": "true"}) == ["no-index"]
