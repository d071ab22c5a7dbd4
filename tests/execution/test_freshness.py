"""Whether a table is current follows from contents, and nothing outdated passes for current."""

import os
import shutil
import time
from pathlib import Path

import pytest

from helpers import LAPTOP, event, make_tables, study, write_trace
from scalestudy.execution import derivations, freshness, steps
from scalestudy.execution.planning import prepare

TABLE = {
    "table": "t.csv",
    "scale": "p",
    "scaling": "strong",
    "metric": {"kind": "time", "column": "t"},
}
SCALING = "results/studies/s/scaling.csv"


def write_table(speedup):
    Path("t.csv").write_text(f"p,t\n1,8\n8,{8 // speedup}\n")


def outline():
    (planned,) = prepare([], {}, through_slurm=False).survey.plan.studies.values()
    return planned


def outdated_steps():
    """Of those that `make_tables` runs."""
    found = freshness.outdated(derivations.of_study(outline()).values())
    return {name.partition("/")[0] for name in found if not name.startswith("draw")}


def every_step():
    return {step.name for step in steps.steps_of(outline()) if not step.name.startswith("draw")}


@pytest.fixture
def table(folder):
    write_table(4)
    folder.configure(s=TABLE)
    return folder


def test_contents_decide_and_dates_do_not(table):
    make_tables(outline())
    assert outdated_steps() == set()
    dates = Path("t.csv").stat()
    os.utime("t.csv", (time.time() + 3600,) * 2)
    assert outdated_steps() == set()
    write_table(8)
    os.utime("t.csv", ns=(dates.st_atime_ns, dates.st_mtime_ns))
    assert outdated_steps() == every_step()
    write_table(4)
    assert outdated_steps() == set()


def test_an_edited_result_is_made_again_with_all_that_follows_from_it(table):
    make_tables(outline())
    Path(SCALING).write_text(Path(SCALING).read_text().replace("4.0", "5.0"))
    assert outdated_steps() == every_step() - {"collect_runs"}


def test_a_step_that_read_an_outdated_table_is_outdated(table):
    make_tables(outline())
    write_table(8)
    derivations.make(steps.STEPS["analyse_scaling"], outline())
    derivations.make(steps.STEPS["collect_runs"], outline())
    assert outdated_steps() == every_step() - {"collect_runs"}


def test_an_edit_that_is_undone_while_a_step_runs(table):
    with derivations.of_study(outline())["collect_runs"].stamped():
        write_table(8)
        steps.function_of(steps.STEPS["collect_runs"])(outline())
        time.sleep(0.02)  # a tick of the file system's clock
        write_table(4)
    assert "collect_runs" in outdated_steps()


def test_a_profile_of_the_same_size_and_date(folder):
    folder.configure(s={"profiles": "{p}.json", "scale": "p", "scaling": "weak"})
    dates = write_trace("1.json", [event("a", 0, 10)]).stat()
    make_tables(outline())
    assert outdated_steps() == set()
    write_trace("1.json", [event("a", 0, 20)])
    os.utime("1.json", ns=(dates.st_atime_ns, dates.st_mtime_ns))
    assert outdated_steps() == every_step()


@pytest.mark.slow
def test_an_edit_to_one_study_redoes_only_that_study_and_the_page(table):
    def redone():
        before = {file: file.stat().st_mtime_ns for file in Path("results").rglob("*.*")}
        table.scalestudy("report")
        files = [file for file in Path("results").rglob("*.*") if file.is_file()]
        changed = [file for file in files if file.stat().st_mtime_ns != before.get(file)]
        return {file.parts[2] if file.parts[1] == "studies" else file.name for file in changed}

    shutil.copy("t.csv", "other.csv")
    other = TABLE | {"table": "other.csv", "scaling": "size"}
    table.configure(s=TABLE, other=other)
    assert redone() >= {"s", "other", "report.html"}
    assert redone() == set()
    write_table(2)
    assert redone() == {"s", "report.html"}
    assert table.column("s", "speedup", "scaling.csv")[-1] == "2.0"
    table.configure(s=TABLE, other=other | {"plot": {"title": "New"}})
    assert redone() == {"other", "report.html"}
    Path("results/studies/other/figures/metric.png").unlink()
    assert redone() == {"other", "report.html"}
    assert Path("results/studies/other/figures/metric.png").exists()


@pytest.mark.slow
def test_a_changed_kind_of_scaling_leaves_none_of_its_files(table):
    make_tables(outline())
    assert Path("results/studies/s/forecast.csv").exists()
    mine = [Path("results/studies/s", name) for name in ("mine.txt", "settings.csv")]
    for file in mine:  # the second is named as a table of ours that this study never had
        file.touch()
    table.configure(s=TABLE | {"scaling": "compare"})
    table.scalestudy("report")
    assert not Path("results/studies/s/forecast.csv").exists()
    assert all(map(Path.exists, mine))


@pytest.mark.slow
def test_stale_runs_show_in_the_tables_the_report_and_the_pack(folder):
    def measure(sizes):
        keys = {"command": "awk -v n={n} -f b.awk", "metric": {"kind": "time", "pattern": "t=(.+)"}}
        for job in folder.plan(LAPTOP, parameters={"n": sizes}, **keys).jobs.values():
            if not Path("results/runs", job.spec.run_id).exists():
                folder.measure(job.spec)
        make_tables(outline())

    Path("b.awk").write_text('BEGIN { print "t=" 8 / n }')
    measure([1, 2, 4])
    assert folder.column("s", "kind", "findings.csv") == []
    Path("b.awk").write_text('BEGIN { print "t=" 80 / n }')
    assert outdated_steps() == every_step()
    measure([1, 2, 4, 8])
    assert folder.column("s", "notes") == ["stale: b.awk changed"] * 3 + [""]
    (finding,) = folder.table("s", "findings.csv")  # and none that blames noise or overhead
    assert finding["kind"] == "stale"
    assert finding["n"] == "4"
    assert "b.awk changed after 3 of the series' 4 runs, so the curve mixes" in finding["message"]
    suspects = folder.column("s", "suspect", "scaling.csv")
    assert suspects == ["stale: measured before b.awk changed"] * 3 + [""]

    folder.snakemake("results/pack.tar.gz")
    page = Path("results/report.html").read_text()
    assert "some runs are stale" in page and "b.awk changed after 3 of the series" in page
    assert "After 3 of 4 runs, b.awk changed." in page
    shutil.unpack_archive("results/pack.tar.gz", "unpacked")
    folder.path /= "unpacked/study"
    folder.scalestudy("report")
    assert (folder.path / "results/report.html").read_text() == page


def test_logs_that_arrive_after_their_record(folder):
    keys = {"command": "echo t=4", "metric": {"kind": "time", "pattern": "t=(.)"}}
    (job,) = folder.plan(LAPTOP, **keys).jobs.values()
    folder.measure(job.spec)
    logs = Path("results/runs", job.spec.run_id, "logs")
    logs.rename("late")
    make_tables(outline())
    assert outdated_steps() == set()
    Path("late").rename(logs)
    assert outdated_steps() == every_step()


def test_another_machines_own_programs_are_not_compared(folder):
    (job,) = folder.plan(command="sh -c true").jobs.values()
    (digest,) = set(folder.measure(job.spec)["programs"].values())
    record = Path("results/runs", job.spec.run_id, "run.json")
    record.write_text(record.read_text().replace(digest, "0" * 64))
    assert "stale" in folder.scalestudy("status")
    record.write_text(record.read_text().replace(f'"{os.uname().nodename}"', '"elsewhere"'))
    assert "stale" not in folder.scalestudy("status")


@pytest.mark.workflow
def test_an_edit_just_after_planning_that_is_undone_after_the_build(table):
    snakefile = Path("Snakefile").read_text()
    write_table(8)
    Path("t.csv").rename("edited.csv")
    write_table(4)
    Path("Snakefile").write_text(f'{snakefile}\nshell("cp edited.csv t.csv")\n')
    table.snakemake(SCALING)
    assert table.speedups("s") == [1, 8]
    Path("Snakefile").write_text(snakefile)
    write_table(4)
    assert "speedup 4.00" in table.snakemake(SCALING)
    assert table.speedups("s") == [1, 4]


@pytest.mark.workflow
def test_results_dated_ahead_touched_or_made_only_in_part(table):
    table.scalestudy("report")
    for path in (*Path("results").rglob("*"), *Path(".snakemake").rglob("*")):
        os.utime(path, (time.time() + 3600,) * 2)
    write_table(8)
    table.snakemake("--dry-run", SCALING)
    assert Path("results/report.html").exists()
    assert "Removed" in table.snakemake(SCALING)
    assert table.speedups("s") == [1, 8]
    left = {path.name for path in Path("results").rglob("*") if path.is_file()}
    assert left == {"runs.csv", "scaling.csv"}

    write_table(2)
    table.snakemake(SCALING, "--touch")
    table.snakemake(SCALING)
    assert table.speedups("s") == [1, 2]

    write_table(4)
    assert "speedup" not in table.snakemake("--until", "collect_runs")
    assert not Path(SCALING).exists()


@pytest.mark.workflow
def test_new_settings_alone_remove_nothing_and_keep_it_from_being_shown(table):
    table.scalestudy("report")
    table.configure(s=TABLE | {"predict": [16]})
    printed = table.snakemake("results/studies/s/runs.csv")
    assert "may be outdated: results/report.html" in printed
    assert "Removed" not in printed and "speedup" not in printed
    assert Path(SCALING).exists()
    assert "without --report first" in table.snakemake("--report", "r.html", status=1)


@pytest.mark.workflow
def test_one_table_of_a_study_with_a_failed_run_fails_each_time(folder):
    folder.configure(s=study(command="exit 3"))
    folder.snakemake("results/studies/s/runs.csv", status=1)
    again = folder.snakemake("results/studies/s/runs.csv", status=1)
    assert "Nothing to be done" in again and "1 of 1 runs failed" in again
