import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

import scalestudy
from helpers import AMDAHL, AMDAHL_SPEEDUPS, StudyFolder, alive, study, wait_for
from scalestudy import store
from scalestudy.config.loading import load_config
from scalestudy.model.shape import NodeKind
from scalestudy.plan.planner import make_plan
from scalestudy.store.records import System

pytestmark = [pytest.mark.workflow, pytest.mark.usefixtures("two_cores")]

COUNTED = "echo {n} >>executions"
SCALING = "results/studies/s/scaling.csv"  # as a target, it spares the figures


def executions():
    return Path("executions").read_text().split()


@pytest.mark.alone
def test_planted_amdahl_law(folder):
    folder.configure(s=study(**AMDAHL, oversubscribe=True, repetitions=2))
    folder.snakemake(SCALING)
    assert folder.speedups("s") == pytest.approx(AMDAHL_SPEEDUPS, rel=0.05)


def test_runs_are_alone_and_in_the_planned_order(folder):
    # Each run counts Snakemake's other jobs. Its own is its supervisor's parent.
    Path("alone.py").write_text(
        "import psutil\n"
        "driver = next(p for p in psutil.Process().parents() if 'snakemake' in p.name())\n"
        "print('jobs', len(driver.children()))\n"
    )
    keys = {
        "command": f"{COUNTED}; python alone.py",
        "python": sys.executable,
        "metric": {"kind": "time", "pattern": r"jobs (\d+)"},
    }
    published = load_config().studies["published"].model_dump(exclude_unset=True)
    folder.configure(t=published, s=study(parameters={"n": [1, 2, 3, 4]}, repetitions=2, **keys))
    folder.snakemake(SCALING, "results/studies/t/scaling.csv")
    plan = make_plan(load_config(), System(nodes=[NodeKind(cores=2)]))
    assert executions() == [str(job.spec.parameters["n"]) for job in plan.jobs.values()]
    assert folder.column("s", "value") == ["1.0"] * 8


def test_nothing_reruns_or_deletes_a_measurement(folder, tmp_path, monkeypatch):
    def configure(values, **keys):
        folder.configure(s=study(command=COUNTED, parameters={"n": values}, scaling="size", **keys))

    configure([1, 2])
    folder.snakemake("--dry-run")
    assert not Path("results").exists()
    folder.snakemake()
    first = folder.measurements()
    figure = Path("results/studies/s/figures/metric.svg")
    drawn = figure.stat().st_mtime_ns
    folder.snakemake()
    assert figure.stat().st_mtime_ns == drawn

    folder.snakemake("--forceall", SCALING)
    folder.snakemake("--delete-all-output")
    assert not figure.exists()
    assert folder.measurements() == first
    folder.snakemake(SCALING, "--forcerun", "measure")
    shutil.rmtree(".snakemake")
    configure([1, 2], plot={"title": "Retitled"})
    folder.snakemake(figure)
    assert "Retitled" in figure.read_text()

    upgraded = shutil.copytree(Path(scalestudy.__file__).parent, tmp_path / "new/scalestudy")
    shutil.copytree(Path(scalestudy.RULES).parent, upgraded / "rules")
    source = upgraded / "__init__.py"
    source.write_text(source.read_text().replace(scalestudy.__version__, "99.0"))
    monkeypatch.setenv("PYTHONPATH", str(upgraded.parent))
    output = folder.snakemake(SCALING)
    assert f"Making {SCALING}" in max(Path(".snakemake/log").iterdir()).read_text()
    assert "2 stale (scalestudy changed)" in output
    assert folder.measurements() == first
    assert sorted(executions()) == ["1", "2"]

    configure([1, 2, 3])
    folder.snakemake(SCALING)
    assert executions()[2:] == ["3"]
    configure([1])
    shutil.rmtree(".snakemake")
    folder.snakemake(SCALING)
    assert folder.column("s", "n", "scaling.csv") == ["1"]
    assert first.items() <= folder.measurements().items()
    for changed in ({"env": {"A": 1}}, {"setup": "true"}):
        configure([1], **changed)
        folder.snakemake(SCALING)
    assert executions()[3:] == ["1", "1"]


def test_failures_are_recorded_and_the_rest_goes_on(folder):
    cases = "2) exit 3;; 3) echo $$ >pids; exec sleep 600;; 4) exit 0;;"
    command = f"{COUNTED}; [ -e mended ] || case {{n}} in {cases} esac; echo t=$((60 / {{n}}))"
    keys = {"metric": {"kind": "time", "pattern": r"t=(\d+)"}, "resources": {"time": "{limit}s"}}
    keys["derived"] = {"limit": "5 if n == 3 else 60"}
    folder.configure(s=study(command=command, parameters={"n": [1, 2, 3, 4, 5]}, **keys))
    assert "3 of 5 runs failed" in folder.snakemake(status=1)
    assert folder.column("s", "status") == ["ok", "failed", "timeout", "failed", "ok"]
    assert folder.column("s", "value") == ["60.0", "", "", "", "12.0"]
    assert folder.column("s", "speedup", "figures/speedup.csv") == ["1.0", "5.0"]
    assert Path("results/studies/s/figures/speedup.pdf").exists()
    assert alive("pids") == []

    folder.snakemake(status=1)
    assert "printed no metric" in folder.scalestudy("status", status=1)
    assert len(executions()) == 5
    Path("mended").touch()
    folder.run("scalestudy", "retry")
    assert len(list(Path("results/set-aside").glob("*/1/run.json"))) == 3
    folder.snakemake(SCALING)
    assert sorted(executions()[5:]) == ["2", "3", "4"]
    assert folder.speedups("s") == [1, 2, 3, 4, 5]


def test_a_corrected_metric_is_read_from_the_kept_output(folder):
    def analyse(pattern, status=0):
        metric = pattern and {"kind": "time", "pattern": pattern}
        folder.configure(
            s=study(command=f"{COUNTED}; echo a=2 b=3", parameters={"n": 1}, metric=metric)
        )
        folder.snakemake("results/studies/s/runs.csv", status=status)
        return folder.table("s")[0]

    assert analyse("c=(.)", status=1)["status"] == "failed"
    assert analyse("b=(.)")["value"] == "3.0"
    by_wall_time = analyse(None)
    assert by_wall_time["value"] == by_wall_time["wall_time_s"]
    assert executions() == ["1"]


def test_a_changed_program_is_stale_until_retried(folder):
    Path("a.sh").write_text("echo old >>executions")
    folder.configure(s=study(command="sh a.sh"))
    folder.snakemake(SCALING)
    Path("a.sh").write_text("echo new >>executions")
    assert "stale: a.sh changed" in folder.run("scalestudy", "status")
    assert "Set 0 runs aside" in folder.run("scalestudy", "retry")
    folder.run("scalestudy", "retry", "s", "--stale")
    folder.snakemake(SCALING)
    assert executions() == ["old", "new"]


def test_ctrl_c_then_the_same_command_completes(folder):
    command = "[ -e pids ] || { echo $$ >pids; exec sleep 600; }"
    folder.configure(s=study(command=command, parameters={"n": [1, 2]}, scaling="size"))
    driver = folder.start("snakemake", "--cores", "all", SCALING)
    wait_for(lambda: Path("pids").exists() and Path("pids").read_text())
    os.killpg(driver.pid, signal.SIGINT)
    assert "makes the runs that are left: 2" in folder.finish(driver, status=1)
    assert alive("pids") == []
    assert sorted(folder.column("s", "status")) == ["cancelled", "pending"]
    folder.snakemake(SCALING)
    assert folder.column("s", "status") == ["ok", "ok"]


def test_kill_9_then_the_same_command_completes(folder):
    command = f"{COUNTED}; until [ -e go ]; do sleep 0.1; done"
    folder.configure(s=study(command=command, parameters={"n": [1, 2]}, scaling="size"))
    driver = folder.start("snakemake", "--cores", "all", SCALING)
    wait_for(Path("executions").exists)
    driver.kill()
    driver.wait()
    again = folder.start("snakemake", "--cores", "all", SCALING)
    assert any("Waiting for" in line for line in again.stdout)
    Path("go").touch()
    folder.finish(again)
    assert folder.column("s", "status") == ["ok", "ok"]
    assert sorted(executions()) == ["1", "2"]


def test_a_driver_on_another_host_is_not_taken_for_dead(folder):
    folder.configure(s=study())
    store.write_bytes(Path(".snakemake/scalestudy/driver"), b"process 1 on elsewhere")
    assert "process 1 on elsewhere" in folder.snakemake(SCALING, status=1)
    folder.snakemake("--unlock")
    folder.snakemake(SCALING)


def test_smoke_test_of_another_config_in_an_awkward_folder(tmp_path):
    folder = StudyFolder(tmp_path / "my étude's")
    parameters = {"replicas": [4096, 2, 1], "value": ["a b", "c"]}
    folder.configure(
        file="other.yaml", s=study(command="echo {value}", parameters=parameters, repetitions=3)
    )
    folder.snakemake("--configfile", "other.yaml", "--config", "smoke=true")
    (run,) = folder.table("s")
    assert (run["replicas"], run["param.value"], run["status"]) == ("1", "a b", "ok")
    assert [path.name for path in (folder.path / "results/studies").iterdir()] == ["s"]
    plan = folder.scalestudy("plan", "--configfile", "other.yaml")
    assert "11 runs to measure" in plan
    assert "replicas=4096: skipped" in plan


def test_bad_config_starts_nothing(folder):
    folder.configure(good=study(command="touch ran"), s=study(scale="replica"))
    assert 'studies.s.scale: "replica"' in folder.snakemake(status=1)
    assert 'did you mean "replicas"' in folder.scalestudy("plan", status=2)
    assert not Path("ran").exists()
    assert not Path("results").exists()


def test_damaged_and_newer_records(folder):
    folder.configure(s=study(parameters={"n": [1, 2]}))
    folder.snakemake(SCALING)
    record = Path("results/runs", folder.column("s", "run_id")[1], "run.json")
    whole = json.loads(record.read_text())
    record.write_text("{")
    assert f"{record} is damaged" in folder.snakemake(status=1)
    assert "is damaged" in Path("results/report.html").read_text()
    assert folder.column("s", "status") == ["ok", "failed"]
    record.write_text(json.dumps(whole | {"format_version": 2}))
    assert "upgrade scalestudy" in folder.run("scalestudy", "retry", status=2)


def test_environment_that_cannot_be_built(folder, monkeypatch):
    monkeypatch.delenv("SCALESTUDY_ENVS")
    (folder.path / "envs/torch-cpu.txt").write_text("--no-index\n./absent\n")
    folder.configure(s=study(command=None, workload="nmt-torch"))
    assert "envs/torch-cpu.txt could not be installed" in folder.snakemake(status=1)
    assert folder.column("s", "status") == ["pending"]
