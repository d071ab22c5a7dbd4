"""The report's charts in a real browser, and what is read from a figure to draw them."""

import base64
import contextlib
import csv
import gzip
import hashlib
import math
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from matplotlib.lines import Line2D
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from helpers import LAPTOP, ROOT, StudyFolder, require, wait_for
from planted_grid import GRID, runs_of
from scalestudy.config.loading import load_config
from scalestudy.execution import steps
from scalestudy.model import layout
from scalestudy.plan.planner import make_plan
from scalestudy.render import chart_page, chart_reading, marks, style

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("charts")]
NAMES = ["</script><img src=x onerror=alert(1)>", "<!--<script> {{ 7 * 7 }} &amp;"]
UNIT = "<i>x</i>/s"


def write_table(name, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return {"table": name, "metric": {"kind": "throughput", "unit": UNIT, "column": "y"}}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = StudyFolder(tmp_path_factory.mktemp("charts") / "study")
    curves = [
        (name, p, 50930.125 * p / (1 + serial * (p - 1)) * (1 + noise * p**0.5))
        for name, serial in zip(NAMES, (0.03, 0.3), strict=True)
        for p in (1, 2, 4, 8)
        for noise in (-0.01, 0, 0.013)
    ]
    bars = [(v, y * noise) for v, y in zip(NAMES, (7100, 9300), strict=True) for noise in (1, 1.01)]
    grid = [list(runs_of()[0]), *(run.values() for run in runs_of())]
    with contextlib.chdir(folder.path):
        folder.configure(
            curves=write_table("curves.csv", [("mode", "p", "y"), *curves])
            | {"scale": "p", "scaling": "strong", "series": "mode", "predict": 16},
            dot=write_table("dot.csv", [("n", "y"), (4, 10)]) | {"scale": "n", "scaling": "size"},
            map=write_table("map.csv", grid)
            | {"scale": "replicas", "scaling": "size", "metric": {"kind": "time", "column": "y"}}
            | {"parameters": GRID | {"size": list(range(100, 1601, 100))}},
            bars=write_table("bars.csv", [("v", "y"), *bars])
            | {"scale": "v", "scaling": "compare"},
        )
        folder.scalestudy("report")
    return folder


@pytest.fixture
def show(built, browser, open_alone):
    def shown(width=1200, scheme="light"):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        return open_alone(built.path / layout.REPORT)

    return shown


def inside(element, selector):
    return element.find_elements(By.CSS_SELECTOR, selector)


def figure_of(browser, study, name):
    """In view, and drawn."""
    (figure,) = inside(browser, f'section[id="{study}"] figure[data-name="{name}"]')
    browser.execute_script(
        """const [figure] = arguments;
        if (figure.closest("details")) figure.closest("details").open = true;
        figure.scrollIntoView({block: "center", behavior: "instant"})""",
        figure,
    )
    wait_for(lambda: inside(figure, ".plot > svg, img"), 60)
    return figure


def rows_of(built, study, file):
    with (built.path / layout.STUDIES / study / file).open(newline="") as lines:
        return list(csv.DictReader(lines))


def numbers_in(figure):
    """The tip's value, and the ends of its interval."""
    value, interval = (inside(figure, f".tip .{part}")[0].text for part in ("value", "interval"))
    texts = [value.rpartition(": ")[2], *interval.rpartition(": ")[2].split(" to ")]
    return [float(t.replace(",", "").rstrip("%")) / (100 if "%" in t else 1) for t in texts]


def exactly(row, column):
    return pytest.approx([float(row[column + end]) for end in ("", "_low", "_high")], rel=1e-11)


@pytest.mark.parametrize(
    ("study", "name", "column", "shapes"),
    [
        ("curves", "metric", "value", "[aria-label=dot] path"),
        ("curves", "efficiency", "efficiency", "[aria-label=dot] path"),
        ("bars", "metric", "value", "[aria-label=rect] rect"),
    ],
)
def test_pointing_gives_the_value_and_interval_of_the_csv(built, show, study, name, column, shapes):
    browser = show()
    figure, rows = figure_of(browser, study, name), rows_of(built, study, f"figures/{name}.csv")
    for shape, row in zip(inside(figure, shapes), rows, strict=True):
        if row.get("p") == "1":  # where the two curves meet
            continue
        ActionChains(browser, duration=0).move_to_element(shape).perform()
        assert numbers_in(figure) == exactly(row, column)
        tip = inside(figure, ".tip")[0].text
        assert "95% interval: " in tip and row.get("mode", row.get("v")) in tip
    ActionChains(browser, duration=0).move_to_element(inside(figure, "figcaption")[0]).perform()
    assert not inside(figure, ".tip")


def test_a_tap_leaves_its_value_on_a_phones_screen(built, show):
    browser = show(390)
    figure = figure_of(browser, "curves", "speedup")
    where = "return arguments[0].getBoundingClientRect().toJSON()"
    dot = browser.execute_script(where, inside(figure, "[aria-label=dot] path")[-1])
    for kind, touches in (("touchStart", [{"x": dot["x"], "y": dot["y"]}]), ("touchEnd", [])):
        browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
    wait_for(lambda: inside(figure, ".tip"), 60)
    row = rows_of(built, "curves", "figures/speedup.csv")[-1]
    assert numbers_in(figure) == exactly(row, "speedup")
    tip = browser.execute_script(where, inside(figure, ".tip")[0])
    assert 0 <= tip["left"] < tip["right"] <= 390


def test_arrow_keys_reach_the_forecast_which_says_that_it_is_one(built, show):
    figure = figure_of(show(), "curves", "speedup")
    inside(figure, ".plot")[0].send_keys(Keys.ARROW_LEFT)
    row = rows_of(built, "curves", "forecast.csv")[-1]
    assert numbers_in(figure) == exactly(row, "speedup")
    place, series, _, interval = inside(figure, ".tip")[0].text.splitlines()
    assert (place, series) == ("p: 16", f"mode = {row['mode']} · Forecast")
    assert interval.startswith("90% interval")


def test_the_downloads_are_the_files_also_from_a_page_sent_alone(built, show, tmp_path):
    browser = show()
    where = {"behavior": "allow", "downloadPath": str(tmp_path)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", where)
    links = inside(figure_of(browser, "curves", "speedup"), "figcaption a")
    files = ["figures/speedup.pdf", "figures/speedup.csv", "forecast.csv"]
    for link, file in zip(links, files, strict=True):
        link.click()
        wait_for((saved := tmp_path / f"curves-{Path(file).name}").exists)
        content = (built.path / layout.STUDIES / "curves" / file).read_bytes()
        wait_for(saved.read_bytes)
        assert saved.read_bytes() == content


def test_a_large_csv_is_compressed(built, monkeypatch):
    monkeypatch.chdir(built.path)
    monkeypatch.setattr(chart_page, "_MOST_PLAIN_BYTES", 1000)
    study = steps.with_outputs(make_plan(load_config(), LAPTOP).studies["map"])
    (shown,) = chart_page.figures_of(study, ["surface"])
    assert [file.file_name for file in shown.downloads] == ["map-surface.pdf", "map-surface.csv.gz"]
    packed = base64.b64decode(shown.downloads[1].address.partition(",")[2])
    assert gzip.decompress(packed) == study.figure("surface", "csv").read_bytes()


def test_type_can_be_read_at_390_pixels(show):
    browser = show(390)
    for study, name in [("curves", "metric"), ("curves", "options"), ("bars", "speedup")]:
        figure = figure_of(browser, study, name)
        texts = browser.execute_script(
            """return [...arguments[0].querySelectorAll(".plot text")].map(text => {
                const size = parseFloat(getComputedStyle(text).fontSize), at = text.getScreenCTM();
                const {left, right} = text.getBoundingClientRect();
                return [text.textContent, size * Math.hypot(at.a, at.b), left, right];
            })""",
            figure,
        )
        assert len(texts) > 4
        for text, size, left, right in texts:
            assert text and size > 11.5 and 0 <= left < right <= 390, text
    # A heat map stays a picture, which scrolls sideways and is not shrunk.
    (image,) = inside(figure_of(browser, "map", "surface"), "img")
    width, natural, is_scrolled, page_width = browser.execute_script(
        """const [image] = arguments, sheet = image.parentNode;
        sheet.scrollLeft = 100;
        return [sheet.scrollWidth, image.naturalWidth, sheet.scrollLeft > 0,
                document.documentElement.scrollWidth]""",
        image,
    )
    assert width > 1.25 * natural > 0 and is_scrolled and page_width <= 390


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_type_and_grey_lines_stand_out_from_the_page(show, scheme):
    browser = show(scheme=scheme)
    ground, *inks = browser.execute_script(
        """const [figure] = arguments, canvas = document.createElement("canvas");
        const pen = canvas.getContext("2d", {willReadFrequently: true});
        const lightness = colour => {
            pen.fillStyle = colour;
            pen.fillRect(0, 0, 1, 1);
            return pen.getImageData(0, 0, 1, 1).data[1] / 255;
        };
        const style = selector => getComputedStyle(figure.querySelector(selector));
        return [getComputedStyle(document.body).backgroundColor, style(".plot text").fill,
                style('.plot [stroke-dasharray="5,4"]').stroke].map(lightness)""",
        figure_of(browser, "curves", "speedup"),
    )
    assert (ground < 0.5) == (scheme == "dark")
    assert all(abs(ink - ground) > 0.45 for ink in inks)


def test_print_has_the_charts_that_were_never_seen(show, tmp_path):
    require(shutil.which("pdftotext"), "needs Poppler")
    browser = show(390, "dark")
    assert not inside(browser, 'section[id="bars"] .plot > svg')
    printed = browser.execute_cdp_cmd("Page.printToPDF", {})["data"]
    assert len(inside(browser, ".plot > svg")) == len(inside(browser, ".plot"))
    (tmp_path / "p.pdf").write_bytes(base64.b64decode(printed))
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "p.pdf", "-"], text=True)
    # These ticks of the last chart are in no table or sentence.
    assert {"2,000", "4,000", "6,000"} <= set(text.split())


def test_names_stay_text(show):
    figure = figure_of(show(), "curves", "metric")
    legend = [entry.text for entry in inside(figure, ".legend li")]
    assert legend[:2] == [f"mode = {name}" for name in NAMES]
    assert UNIT in inside(figure, "figcaption")[0].text
    inside(figure, ".plot")[0].send_keys(Keys.ARROW_RIGHT)
    assert UNIT in inside(figure, ".tip")[0].text and not inside(figure, "img, i")


def test_no_plot_of_one_dot_and_no_title_twice(built, show):
    browser = show()
    assert (built.path / layout.STUDIES / "dot/figures/metric.pdf").exists()
    assert inside(browser, 'section[id="dot"]') and not inside(browser, 'section[id="dot"] figure')
    titles = [title.text for title in inside(browser, 'section[id="curves"] figcaption b')]
    assert len(set(titles)) == len(titles) == 4 and "Parallel efficiency" in titles


def test_every_figure_has_a_title_of_its_own():
    names = {Path(file).stem for file in steps.OUTPUTS if file.endswith(".svg")} - {"metric"}
    assert set(chart_page._TITLES) == names and len(set(chart_page._TITLES.values())) == len(names)


@pytest.fixture
def study(built, monkeypatch):
    monkeypatch.chdir(built.path)
    with style.paper_style():
        yield make_plan(load_config(), LAPTOP).studies["curves"]


def test_an_empty_figure_has_no_points(study):
    assert chart_reading.read(style.panels(study, 0, style.NOTHING_MEASURED)[0]).most_points == 0


def test_series_keep_their_names_where_colours_repeat_and_panels_share_a_legend(study):
    figure, grid = style.panels(study, 2)
    entries = {}
    for index in range(style.MOST_SERIES):
        entries[f"line {index}"] = grid[0].plot([1, 2], [index, 1], **style.curve(index))[0]
        grid[1].plot([1, 2], [index, 2], **style.curve(index))
    grid[1].plot([1], [3], **marks.RING)
    style.legend_below(figure, entries | {"Suspect point": Line2D([], [], **marks.RING)})
    *lines, ring = chart_reading.read(figure).panels[1].marks
    assert [(line.series, line.y[0]) for line in lines] == [(f"line {i}", i) for i in range(20)]
    assert (ring.series, ring.gives) == ("Suspect point", "name")


def test_an_unknown_point_is_a_gap_and_shifts_no_interval(study):
    figure, (axes,) = style.panels(study, 1)
    errors = [[math.nan, math.nan, 1], [math.nan, math.nan, 2]]
    axes.errorbar([1, 2, 3], [5, math.nan, 7], errors, **style.curve(0))
    (line,) = chart_reading.read(figure).panels[0].marks
    assert (line.y, line.low, line.high) == ([5, None, 7], [None, None, 6], [None, None, 9])


def test_a_stacked_bar_gives_its_own_part(study):
    figure, (axes,) = style.panels(study, 1)
    entries = {"below": axes.bar([0, 1], [1, 2], 0.7, **style.bar(0))}
    entries["above"] = axes.bar([0, 1], [10, 20], 0.7, [1, 2], **style.bar(1))
    style.legend_below(figure, entries)
    _, above = chart_reading.read(figure).panels[0].marks
    assert (above.series, above.x, above.y, above.floor) == ("above", [0, 1], [10, 20], [1, 2])


def test_the_libraries_are_their_makers_and_cannot_end_their_element():
    vendor = ROOT / "workflow/scalestudy/render/vendor"
    sums = dict(line.split()[::-1] for line in (vendor / "SHA256SUMS").read_text().splitlines())
    assert sums == {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in vendor.glob("*.js")}
    assert not re.search("(?i)</script|<!--", chart_page.libraries())
