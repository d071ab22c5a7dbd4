"""As a new user would get it: from a wheel, from git, or by scripts/run."""

import os
import shutil
import subprocess
import sys

import pytest

from helpers import ROOT, commit_all, study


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


@pytest.mark.workflow
def test_from_a_wheel_and_from_git(clone, tmp_path, folder, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it could hide the installed package
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", clone)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"

    def install(source):
        pins = ("--constraint", ROOT / "envs/pipeline.txt")
        call(programs / "pip", "install", "-q", "--no-compile", *pins, source)
        (package,) = (tmp_path / "venv").glob("lib/*/site-packages/scalestudy")
        files = [programs / "scalestudy", *package.rglob("*")]
        files += package.parent.glob("scalestudy-*.dist-info/METADATA")
        return {f: f.read_bytes() for f in files if f.is_file() and f.suffix != ".pyc"}

    from_the_wheel = install(wheel)
    folder.path = tmp_path / "installed"
    call(programs / "scalestudy", "init", folder.path)
    call(programs / "scalestudy", "plan", cwd=folder.path)
    folder.configure(s=study(command="sleep 0.1"))
    call(programs / "snakemake", "--cores", "1", cwd=folder.path)
    assert folder.column("s", "status") == ["ok"]
    assert (folder.path / "results/studies/s/figures/speedup.png").exists()
    assert (folder.path / "slurm/config.yaml").exists()

    call(programs / "pip", "uninstall", "-qy", "scalestudy")
    assert not any(file.exists() for file in from_the_wheel)
    # The same bytes in the same places work alike.
    assert install(f"git+file://{clone}") == from_the_wheel


def test_run_says_what_to_install_without_a_suitable_python(clone, tmp_path):
    (tmp_path / "bin").mkdir()
    for program in ("bash", "dirname", "cat", "cksum"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    done = subprocess.run(
        [clone / "scripts/run"], env={"PATH": str(tmp_path / "bin")}, capture_output=True
    )
    assert done.returncode == 2
    assert b"needs Python 3.11 or 3.12" in done.stderr
