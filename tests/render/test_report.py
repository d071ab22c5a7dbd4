"""The report in a real browser, the files for a paper, and the pack."""

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from helpers import event, require, study, tabled, write_trace
from scalestudy import store
from scalestudy.model import layout
from scalestudy.render.page import Page
from scalestudy.render.text_tables import TextTable

pytestmark = pytest.mark.slow
NAMES = ["<script>alert(1)</script>", "a_b & 50%", "$x$", "=1+1", r"[\input{x}](y) | ~^#"]
TABLE = {"table": "table.csv", "scale": "p", "scaling": "weak", "series": "mode", "predict": 16}
TABLE["metric"] = {"kind": "throughput", "unit": "$/s", "column": "y"}


def test_users_names_stay_text(folder, page):
    rows = [(name, p, p / (1 + 0.2 * (p - 1))) for name in NAMES for p in (1, 2, 4, 8)]
    keys = {"plot": {"title": NAMES[0], "x_label": NAMES[2]}, "credit": NAMES[1], "predict": 16}
    tabled(folder, rows, exclude=[{"p": 8, "mode": "$x$", "reason": NAMES[4]}], **keys)
    folder.scalestudy("report")
    browser = page()
    text = browser.execute_script("return document.querySelector('main').textContent")
    assert len(browser.find_elements("css selector", "figure.chart")) == 4
    assert all(f'For "{name}", ' in text for name in NAMES)
    assert NAMES[4] in browser.find_element(By.CLASS_NAME, "intended").get_attribute("textContent")
    assert NAMES[0] in browser.find_element(By.CLASS_NAME, "overview").text
    assert browser.find_elements(By.XPATH, "//script[.='alert(1)']") == []
    assert folder.column("s", "mode", "findings.csv").count("'=1+1") == 1

    require(shutil.which("pdflatex") and shutil.which("pdftotext"), "needs LaTeX and Poppler")
    results = Path("results/studies/s")
    parts = r"\par".join(
        rf"\input{{{results}/paper/{name}}}"
        for name in ("scaling", "forecast", "methods", "proposal")
    )
    Path("p.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{parts}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "p.tex"], check=True, capture_output=True)
    for pdf in ("p.pdf", results / "figures/speedup.pdf"):
        shown = subprocess.check_output(["pdftotext", "-raw", pdf, "-"], text=True)
        assert all(name in shown for name in (NAMES[0], "b & 50%", "$x$", "=1+1", "input{x}"))
    assert r"| \<script\>alert(1)\</script\> | 1 |" in (results / "paper/scaling.md").read_text()


@pytest.mark.parametrize(("columns", "points"), [(1, 237.6), (2, 504)])
def test_figures_for_a_paper(folder, columns, points):
    Path("table.csv").write_text(
        "mode,p,y\n" + "".join(f"{m},{p},{p}\n" for m in "abc" for p in (1, 2, 4))
    )
    plot = {
        "columns": columns,
        "order": ["c", "a"],
        "labels": {"a": "Ay", "t": "Theirs"},
        "overlay": "t",
    }
    folder.configure(
        s=TABLE | {"plot": plot}, t=TABLE | {"exclude": [{"mode": m, "reason": "-"} for m in "ab"]}
    )
    folder.scalestudy("report")
    figure = Path("results/studies/s/figures/speedup.pdf").read_bytes()
    assert float(re.search(rb"MediaBox \[ 0 0 (\S+)", figure)[1]) == pytest.approx(points)
    assert b"/FontFile2" in figure and b"Type3" not in figure
    labels = re.findall(
        r"<!-- (.*?) \(base", Path("results/studies/s/figures/speedup.svg").read_text()
    )
    assert labels == ["s: c", "s: Ay", "s: b", "Theirs: c"]
    assert folder.column("s", "study", "figures/speedup.csv") == ["s"] * 9 + ["t"] * 3


@pytest.mark.workflow
def test_a_pack_rebuilds_to_the_byte_and_launches_nothing(folder, tmp_path, monkeypatch):
    Path("table.csv").write_text("mode,p,y\n" + "".join(f"a,{p},{p**0.8}\n" for p in (1, 2, 4)))
    trace = write_trace("trace.json", [event("ProfilerStep#1", 0, 100), event("aten::mm", 5, 90)])
    command = f"echo >>{tmp_path}/launches; sleep 0.2; [ {{n}} != 3 ]"
    own = study(
        command=command,
        parameters={"n": [1, 2]},
        scaling="size",
        sources="trace.json",
        repetitions=2,
    )
    own |= {"profile": True, "wrapper": f"env X=$(cp {trace} {{profile_dir}})"}
    broken = study(
        command="echo in {build_dir}; false",
        build="echo no cc for {build_dir}; {cc}",
        parameters={"cc": ["true", "false"]},
        scaling="compare",
    )
    folder.configure(file="mine.yaml", own=own, table=TABLE, broken=broken)
    output = folder.snakemake("results/pack.tar.gz", "--configfile", "mine.yaml", status=1)
    logs = re.findall("<pre>(.*?)</pre>", layout.REPORT.read_text())
    assert [log.partition(" /")[0] for log in logs] == ["in", "no cc for"]
    assert "The report: results/report.html" in output
    folder.run("snakemake", "--report", "snakemake.html", "--configfile", "mine.yaml")
    assert "speedup.svg" in Path("snakemake.html").read_text()

    with tarfile.open(layout.PACK) as pack:
        pack.extractall(tmp_path / "else where", filter="data")
    folder.path = tmp_path / "else where/study"
    monkeypatch.chdir(folder.path)
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], check=True)
    assert Path("slurm/config.yaml").exists()
    # Another day, zone, hash seed and matplotlibrc; and a point that was never measured.
    Path("matplotlibrc").write_text("lines.markeredgewidth: 3\nsavefig.facecolor: red\n")
    for name, value in {
        "SOURCE_DATE_EPOCH": "86400",
        "TZ": "Asia/Tokyo",
        "PYTHONHASHSEED": "7",
    }.items():
        monkeypatch.setenv(name, value)
    assert "nothing is measured" in folder.snakemake(status=1)
    assert len(Path("REBUILT.sha256").read_text().splitlines()) > 60
    subprocess.run(["sha256sum", "--check", "--quiet", "REBUILT.sha256"], check=True)
    config = layout.DEFAULT_CONFIG.read_text()
    layout.DEFAULT_CONFIG.write_text(config.replace("repetitions: 2", "repetitions: 3"))
    folder.snakemake("results/studies/own/runs.csv")
    assert folder.column("own", "status").count("pending") == 2
    assert len((tmp_path / "launches").read_text()) == 6


def test_the_methods_say_what_is_excluded(folder):
    rows = [("slow", p, p) for p in (1, 2, 4, 8)] + [("fast", p, 5 * p) for p in (1, 2, 4, 8)]
    tabled(folder, rows, exclude=[{"mode": "fast", "p": 8, "reason": "a typo"}])
    assert (
        "Excluded: mode = fast, p = 8 (a typo)."
        in Path("results/studies/s/paper/methods.md").read_text()
    )


def test_a_report_of_the_runs_so_far(folder):
    plan = folder.plan(parameters={"n": [1, 2, 3]}, scaling="size", command="[ {n} = 1 ]")
    for job in plan.jobs.values():
        if job.spec.parameters["n"] < 3:
            folder.measure(job.spec)
    measured = folder.measurements()
    assert "1 ok, 1 failed, 1 pending" in folder.run("scalestudy", "report", status=1)
    assert "Some runs have not ended" in (text := layout.REPORT.read_text())
    assert "exited with status 1" in text and "Of 3 runs, 2 failed or had not ended" in text
    assert folder.measurements() == measured


def test_a_label_stays_with_its_parameter(folder):
    rows = [(mode, p, 10 * p) for mode in (1, 2) for p in (1, 2)]
    tabled(folder, rows, draw=True, plot={"labels": {1: "small", "mode=2": "large"}})
    figure = Path("results/studies/s/figures/speedup.svg").read_text()
    assert "small (baseline: 10 x/s at 1)" in figure and "large (baseline: 10 x/s at 1)" in figure
    table = Path("results/studies/s/paper/scaling.md").read_text()
    assert "| small | 1 |" in table and "| large | 2 |" in table


def test_an_overlay_names_its_own_scale_and_absent_points(folder):
    Path("t.csv").write_text("gpus,threads,y\n1,1,10\n2,4,20\n4,8,30\n")
    keys = {"table": "t.csv", "scaling": "weak", "metric": TABLE["metric"]}
    folder.configure(
        a=keys | {"scale": "gpus", "plot": {"overlay": "b"}},
        b=keys | {"scale": "threads", "exclude": [{"threads": 8, "reason": "busy"}]},
    )
    folder.scalestudy("report")
    figure = Path("results/studies/a/figures/speedup.svg").read_text()
    for text in ("gpus or threads", "b, by threads", "b: Excluded: threads = 8"):
        assert text in figure


def test_a_file_that_is_too_large_for_the_page_is_named(folder):
    file = Path("results/studies/s/runs.csv")
    store.write_bytes(file, b"n\n" + b"1\n" * 500_000)
    shown = Page([]).render(
        "topics/mpi/section.html", functions=TextTable(["n"], [["1"]], [True], file)
    )
    assert f"<code>{file}</code>, which is too large" in shown and "data:" not in shown
