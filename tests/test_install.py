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
def test_from_a_wheel_and_from_git(clone, tmp_path, folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", clone)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    for number, source in enumerate([wheel, f"git+file://{clone}"]):
        pins = ("--constraint", ROOT / "envs/pipeline.txt")
        call(programs / "pip", "install", "-q", "--no-compile", *pins, source)
        folder.path = tmp_path / f"installed-{number}"
        call(programs / "scalestudy", "init", folder.path)
        call(programs / "scalestudy", "plan", cwd=folder.path)
        folder.configure(s=study(command="sleep 0.1"))
        call(programs / "snakemake", "--cores", "1", cwd=folder.path)
        assert folder.column("s", "status") == ["ok"]
        assert (folder.path / "results/studies/s/figures/speedup.png").exists()
        assert (folder.path / "slurm/config.yaml").exists()
        call(programs / "pip", "uninstall", "-qy", "scalestudy")


def test_run_says_what_to_install_without_a_suitable_python(clone, tmp_path):
    (tmp_path / "bin").mkdir()
    for program in ("bash", "dirname", "cat", "cksum"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    done = subprocess.run(
        [clone / "scripts/run"], env={"PATH": str(tmp_path / "bin")}, capture_output=True
    )
    assert done.returncode == 2
    assert b"needs Python 3.11 or 3.12" in done.stderr
