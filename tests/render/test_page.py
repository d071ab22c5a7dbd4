"""The report as a reader meets it, in a real browser. One report serves all of these tests."""

import base64
import contextlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from helpers import TAKES_TURNS, StudyFolder, require, study, wait_for
from scalestudy import store
from scalestudy.config.loading import load_config
from scalestudy.model import layout
from scalestudy.model.shape import NodeKind
from scalestudy.plan.planner import make_plan
from scalestudy.store.records import Record, System

pytestmark = [pytest.mark.slow, TAKES_TURNS]
ONE_CORE = System(nodes=[NodeKind(cores=1)])
MARKUP = "</pre><img src=x onerror=alert(1)> & $x$"
RATE = {"kind": "throughput", "unit": "words/s", "column": "y"}
# Amdahl's law with a tenth serial: at 8 GPUs the speedup is 4.71, which is 59% of the ideal.
SPEEDUPS = {p: p / (1 + 0.1 * (p - 1)) for p in (1, 2, 4, 8)}
PROGRAM = rf"""
case $1 in
  loud) seq -f 'line %g' 100000; printf '10%%\r\033[31m99%%\033[0m\n\377\n'
    echo '{MARKUP}'; exit 3 ;;
  silent) exit 1 ;;
  slow) echo waiting; sleep 60 ;;
esac
"""
STUDIES = {
    "gpus": {
        "table": "gpus.csv",
        "scale": "gpus",
        "scaling": "strong",
        "metric": RATE,
        "predict": 32,
        "exclude": [{"gpus": 16, "reason": "the node was busy"}],
    },
    "long": {"table": "long.csv", "scale": "n", "scaling": "size", "metric": RATE},
    "mixed": study(
        command="bash program.sh {mode}",
        parameters={"mode": ["fine", "loud", "silent", "slow", "later"], "threads": [2]},
        oversubscribe=True,
        scaling="compare",
        resources={"time": "2s"},
    ),
    "broken": study(
        command="solve --size {n}", parameters={"n": [1, 2, 3, 4, 5, 6]}, scaling="size"
    ),
    "ranks": study(command="exit 1", parameters={"replicas": [2]}, repetitions=2, profile=True)
    | {"wrapper": "env TO={profile_dir}", "oversubscribe": True},
    "unprepared": study(setup="echo no such module; false"),
}


def plant_a_failure(spec):
    """In a real run, which rank ends first is chance."""
    run, rank = store.RunFolder(spec.run_id), spec.repetition % spec.rank_count
    store.write(run.spec, spec)
    for own in range(spec.rank_count):
        store.write_bytes(run.rank_log(own), f"said by {own}".encode())
    cause = f"rank {rank} " * (spec.rank_count > 1) + f"exited with status 1: said by {rank}"
    store.write(run.record, Record(run_id=spec.run_id, status="failed", cause=cause))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = StudyFolder(tmp_path_factory.mktemp("page") / "study")
    with contextlib.chdir(folder.path):
        rates = {p: 50930.123 * speedup for p, speedup in SPEEDUPS.items()} | {16: 1}
        Path("gpus.csv").write_text("gpus,y\n" + "".join(f"{p},{y}\n" for p, y in rates.items()))
        # Only its last point is run twice, so only a row that is not shown has an interval.
        sizes = [*range(1, 321), 320]
        rows = (f"{n},{1000 + at}\n" for at, n in enumerate(sizes))
        Path("long.csv").write_text("n,y\n" + "".join(rows))
        Path("program.sh").write_text(PROGRAM)
        folder.configure(**STUDIES)
        store.write(layout.SYSTEM, ONE_CORE)
        for job in make_plan(load_config(), ONE_CORE).jobs.values():
            if job.spec.command.startswith("solve") or job.spec.rank_count > 1:
                plant_a_failure(job.spec)
            elif job.spec.parameters.get("mode") != "later":
                folder.measure(job.spec)
        folder.scalestudy("report", status=1)
    return folder.path


@pytest.fixture
def report(made, browser, open_alone):
    """Opens it at a width, and in a theme."""

    def opened(width=1280, theme="light", *, unfolded=False):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": theme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "", "features": features})
        open_alone(made / layout.REPORT)
        if unfolded:
            browser.execute_script(
                "for (const d of document.querySelectorAll('details')) d.open = 1"
            )
        return browser

    return opened


def find(parent, selector):
    return parent.find_element(By.CSS_SELECTOR, selector)


def every(parent, selector):
    return parent.find_elements(By.CSS_SELECTOR, selector)


def texts(parent, selector):
    return [element.text for element in every(parent, selector)]


def table_under(page, name, summary):
    path = f"//section[@id='{name}']//details[summary='{summary}']//div[contains(@class, 'table')]"
    return page.find_element(By.XPATH, path)


def terms_of(table):
    return dict(zip(texts(table, ".terms dt"), texts(table, ".terms dd"), strict=True))


def is_in_view(page, element):
    """And not covered by anything."""
    return page.execute_script(
        """const box = arguments[0].getBoundingClientRect();
        const topmost = document.elementFromPoint(box.x + 3, box.y + box.height / 2);
        return arguments[0].contains(topmost)""",
        element,
    )


def test_the_overview_has_each_study_s_status_result_and_curve(report):
    page = report()
    rows = dict(zip(texts(page, ".overview a"), every(page, ".overview li"), strict=True))
    assert list(rows) == list(STUDIES)
    assert texts(page, ".overview .badge") == ["ok", "ok", *["failed"] * 4]
    assert "Speedup 4.71 and efficiency 59% at 8 GPUs" in rows["gpus"].text
    assert "240,000 words/s, against 50,900 words/s at 1 GPU." in rows["gpus"].text
    assert "6 of 6 runs failed." in rows["broken"].text and "No result" in rows["broken"].text
    assert every(rows["broken"], "svg") == every(rows["mixed"], "svg") == []

    assert find(rows["gpus"], ".ideal").get_attribute("d") == "M0 40L120.0 0.0"
    drawn = re.findall(r"[\d.]+", find(rows["gpus"], "polyline").get_attribute("points"))
    wanted = [at for p, speedup in SPEEDUPS.items() for at in (120 * p / 8, 40 - 40 * speedup / 8)]
    assert list(map(float, drawn)) == pytest.approx(wanted, abs=0.06)
    assert every(rows["long"], "polyline") and not every(rows["long"], ".ideal")


@pytest.mark.parametrize("width", [1280, 390])
def test_there_is_a_way_back_from_anywhere(report, width):
    page = report(width, unfolded=True)
    page.find_element(By.LINK_TEXT, "long").click()
    assert is_in_view(page, find(page, "#long h2")) and is_in_view(page, find(page, "#long dt"))
    page.execute_script("scrollBy(0, 5000)")
    back = find(page, "#long header a")
    assert is_in_view(page, back)
    back.click()
    assert is_in_view(page, find(page, ".overview a"))


def test_an_exclusion_does_not_look_like_a_failure(report):
    page = report(unfolded=True)
    assert texts(page, "#gpus .intended td") == ["16", "1", "excluded", "the node was busy"]
    assert texts(page, "#gpus .intended summary") == ["Left out on purpose 16 GPUs"]
    assert "fail" not in find(page, "#gpus").text.lower()


def test_a_failed_run_shows_its_command_its_log_and_the_next_step(report, made):
    page = report()
    loud, silent, slow = every(page, "#mixed .failure")
    assert texts(page, "#mixed .script") == [
        f"bash program.sh {mode}" for mode in ("loud", "silent", "slow")
    ]
    assert find(loud, "h3").text == '1 run failed at "loud"'
    lines = find(loud, ".log").text.splitlines()
    assert len(lines) == 30 and lines[-4:] == ["line 100000", "99%", "\ufffd", MARKUP]
    assert every(loud, "img") == []
    path = re.search(r"The end of (\S+)", loud.text)[1]
    assert (made / path).read_bytes().endswith(f"{MARKUP}\n".encode())
    # A long log starts at its end.
    box, log = find(loud, ".log").rect, find(loud, ".log pre").rect
    assert log["y"] < box["y"] and log["y"] + log["height"] <= box["y"] + box["height"]
    assert "Mend what failed, then run scalestudy retry" in find(loud, ".next").text

    assert (made / re.search(r"(\S+) is empty\.", silent.text)[1]).read_bytes() == b""
    assert find(slow, "h3").text == '1 run ran out of time at "slow"'
    assert "All of results/runs/" in slow.text and find(slow, ".log").text == "waiting"
    assert "Raise resources.time" in find(slow, ".next").text

    setup = find(page, "#unprepared .failure")
    assert "Setup" in texts(setup, "dt") and "logs/setup.log" in setup.text
    assert texts(setup, "pre") == ["echo no such module; false", "no such module"]


def test_one_failure_is_shown_once(report):
    page = report(unfolded=True)
    # Two timed runs and the profiled one, which did not end on the same rank.
    assert texts(page, "#ranks .failure h3") == ["3 runs failed at 2 replicas"]
    assert texts(page, "#ranks .log") == ["said by 1"] and not every(page, "#ranks table")

    assert texts(page, "#broken .failure h3") == ["6 runs failed at 6 points"]
    assert texts(page, "#broken .script") == [f"solve --size {n}" for n in range(1, 6)]
    assert texts(page, "#broken .further td")[:3] == ["6", "1", "failed"]


def test_unfinished_runs_are_no_failures(report):
    page = report(unfolded=True)
    assert texts(page, "#mixed .unfinished td") == ["later", "1", "not started"]


def test_a_rounded_table_says_so_and_offers_its_csv(report, made, tmp_path):
    page = report(unfolded=True)
    table = table_under(page, "gpus", "Measured points")
    assert "50,930" in texts(table, "td")
    assert find(table, ".notes").text == "Numbers are rounded. scaling.csv has the exact values."
    where = {"behavior": "allow", "downloadPath": str(tmp_path)}
    page.execute_cdp_cmd("Browser.setDownloadBehavior", where)
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", link := find(table, "a"))
    link.click()
    saved, exact = tmp_path / "gpus-scaling.csv", made / "results/studies/gpus/scaling.csv"
    wait_for(lambda: saved.exists() and saved.stat().st_size, seconds=60)
    assert saved.read_bytes() == exact.read_bytes() and "50930.12" in saved.read_text()


def test_a_long_table_says_where_the_rest_is(report):
    table = table_under(report(unfolded=True), "long", "Measured points")
    assert len(every(table, "tbody tr")) == 300
    assert find(table, ".notes").text.startswith("These are the first 300 of 320 rows. Numbers")
    content = find(table, "a").get_attribute("href").partition(",")[2]
    assert len(base64.b64decode(content).splitlines()) == 321


def test_nothing_is_empty_and_each_term_is_explained(report):
    page = report(unfolded=True)
    tables = page.execute_script(
        """return [...document.querySelectorAll('.table')].map(table => [
            [...table.querySelector('tbody').rows].map(r => [...r.cells].map(c => c.innerText)),
            table.innerText])"""
    )
    assert len(tables) > 8
    for rows, text in tables:
        assert all(map(any, zip(*rows, strict=True))), text
        has_interval = any(re.match(r"[\d,.]+ \[", cell) for row in rows for cell in row)
        assert ("In brackets" in text) == has_interval, text
    assert "In brackets: 90% intervals" in table_under(page, "gpus", "Forecast").text
    bare = "details > summary:only-child, h3:last-child, h3:has(+ h3), ol:not(:has(li))"
    assert texts(page, bare) == []

    points = terms_of(table_under(page, "gpus", "Measured points"))
    assert list(points) == ["Speedup", "Efficiency", "Karp-Flatt"]
    assert "serial" in points["Karp-Flatt"]
    assert terms_of(table_under(page, "long", "Measured points")) == {}
    for name in ("gpus", "long"):
        laws = table_under(page, name, "Fitted scaling laws")
        named = texts(laws, "td[data-name=Law]")
        assert named and set(terms_of(laws)) == {*named, "Held-back error", "Weight"}
    assert "Universal Scalability Law" in find(page, "#gpus").text
    assert texts(page, "#gpus .findings b, #gpus .cost") == ["A serial part", "costs 41%"]
    # A program that ends at once loses nothing by sharing its cores.
    assert "Too few cores or GPUs" in texts(page, "#mixed .findings b")
    assert "costs" not in find(page, "#mixed .findings").text


# The texts that reach beyond the window, or beyond a box that cuts them or scrolls; and numbers
# that are broken over two lines.
CUT = r"""
const cut = [], range = document.createRange();
for (const cell of document.querySelectorAll('td, th, dd, pre, .overview p, h2, summary')) {
  range.selectNodeContents(cell);
  const text = range.getBoundingClientRect(), box = cell.closest('.scroll') || document.body;
  if (text.width && text.right > box.getBoundingClientRect().right + 1) cut.push(cell.innerText);
  const isOneNumber = cell.matches('td.number') && !cell.innerText.includes(' ');
  if (isOneNumber && range.getClientRects().length > 1) cut.push(cell.innerText);
}
return cut;
"""


@pytest.mark.parametrize("width", [390, 720])
def test_a_narrow_window_cuts_no_number(report, width):
    page = report(width, unfolded=True)
    assert page.execute_script(CUT) == []
    root = find(page, "html")
    assert root.get_property("scrollWidth") == root.get_property("clientWidth")
    cell = page.find_element(By.XPATH, "//td[.='50,930']")
    name = page.execute_script("return getComputedStyle(arguments[0], '::before').content", cell)
    assert name == ('"Throughput (words/s)"' if width == 390 else "none")


def luminance(colour):
    """As WCAG 2 defines it."""
    parts = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    red, green, blue = (p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_it_follows_the_reader_s_theme_and_stays_legible(report, theme):
    page = report(theme=theme)
    shown = find(page, "body").value_of_css_property("background-color")
    assert (max(map(int, re.findall(r"\d+", shown)[:3])) < 50) == (theme == "dark")

    def of(name):
        script = "return getComputedStyle(document.body).getPropertyValue(arguments[0])"
        return luminance(page.execute_script(script, f"--{name}")) + 0.05

    for ink in ("text", "quiet", "link", "warning", "failure", "good"):
        for paper in ("background", "panel"):
            assert max(of(ink) / of(paper), of(paper) / of(ink)) >= 4.5, (ink, paper)


def test_printing_gives_the_whole_report(report, tmp_path):
    require(shutil.which("pdftotext"), "needs Poppler")
    page = report(theme="dark")
    folded = len(every(page, "details:not([open])"))
    (tmp_path / "printed.pdf").write_bytes(base64.b64decode(page.print_page()))
    text = subprocess.check_output(
        ["pdftotext", "-layout", tmp_path / "printed.pdf", "-"], text=True
    )
    assert re.search(r"^ *8 +1 +239,700 +4\.71 +59% +0\.100$", text, re.M)
    assert re.search(r"^ *300 +1 +1,299$", text, re.M)
    for folded_away in ("the node was busy", "solve --size 5", "line 99974", "recent_line"):
        assert folded_away in text
    assert text.count("Analysed by") == len(STUDIES)
    assert len(every(page, "details:not([open])")) == folded > 0

    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert find(page, "body").value_of_css_property("background-color") == "rgba(255, 255, 255, 1)"
