"""The report's call tree in a real browser, against the tables that it shows."""

import base64
import contextlib
import re
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from call_tree import WEAK, analyse, outlines, seconds, share, write_report
from helpers import (
    ROOT,
    StudyFolder,
    event,
    require,
    write_caliper,
    write_trace,
)
from scalestudy.model import layout, paths
from scalestudy.render import style
from scalestudy.topics.regions import page as regions_page
from scalestudy.topics.regions.figures import draw as draw_regions

pytestmark = pytest.mark.slow
NAMES = ["</script><b>x</b>", "a_b & 50%", "$x$", "=1+1", r"[\input{x}](y) | ~^#"]
SIZES = (2, 4, 8, 16, 32)


def solver(p):
    """Rank 0 computes longest, and the others wait. The exchange is small now and grows fastest."""
    leaves = {f"main/setup/part_{n}": [0.001 * (n + 1)] * 2 for n in range(40)}
    named = {f"main/names/{name.replace('/', '')}": [2e-6] * 2 for name in NAMES}
    return (
        {
            "main": [0.5] * 2,
            "main/solve": [0.25] * 2,
            "main/solve/stencil": [40, 30],
            "main/solve/MPI_Wait": [2, 12],
            "main/output": [1] * 2,
            "main/output/gather": [0.004] * 2,
            "main/output/gather/MPI_Wait": [0.001 * p**2] * 2,
            "main/setup": [0.01] * 2,
            "main/names": [0.01] * 2,
        }
        | leaves
        | named
    )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = StudyFolder(tmp_path_factory.mktemp("trees") / "study")
    with contextlib.chdir(folder.path):
        for p in SIZES:
            write_caliper(f"run-{p}.json", solver(p), "sec")
        for mode in ("eager", "fused"):
            events = [event("ProfilerStep#1", 0, 1000), event(mode, 500, 400)]
            events += [event(name, 10 * n, 4.78) for n, name in enumerate(NAMES, start=1)]
            write_trace(f"{mode}-1.json", events)
        solved = {"profiles": "run-{p}.json", "regions": {"target": 1024}, **WEAK}
        folder.configure(
            s=solved,
            pruned=solved | {"regions": {"min_share": 0.05}},
            traced={"profiles": "{mode}-{p}.json", **WEAK}
            | {"exclude": [{"mode": "run", "reason": "no trace"}]},
        )
        analyse()
    return folder


def agrees_with_the_tables(tree, folder, study, scale, size):
    tree.use("expand").click()
    regions = {r["path"]: r for r in folder.table(study, "regions.csv") if r[scale] == size}
    models = {(m["path"], m["metric"]): m for m in folder.table(study, "models.csv")}
    rows = {row["path"]: row["figures"] for row in tree.rows()}
    assert rows.keys() == regions.keys()
    for path, cells in rows.items():
        own, held = models[path, "time_s"], models[path, "inclusive_s"]
        times = regions[path]["inclusive_s"], regions[path]["time_s"]
        times += held["predicted_s"], own["predicted_s"]
        assert list(map(seconds, cells)) == pytest.approx(list(map(float, times)), rel=0.0051)
        shares = [float(own["share"]), float(own["predicted_share"])]
        assert list(map(share, cells[1::2])) == pytest.approx(shares, abs=0.00051)
    assert [share(rows["main"][0]), share(rows["main"][2])] == [1, 1]
    return rows


def test_lulesh_shows_what_will_dominate(folder, public_data, tree_of):
    Path("lulesh").symlink_to(public_data / "lulesh")
    shutil.copy(ROOT / "config/examples/lulesh.yaml", layout.DEFAULT_CONFIG)
    analyse()
    tree = tree_of(folder, "lulesh")
    rows = {row["name"]: row for row in tree.rows() if row["in_view"]}
    assert rows["MPI_Allreduce"]["figures"] == ["15.4 s 20.7%"] * 2 + ["21.1 s 26.2%"] * 2
    assert rows["TimeIncrement"]["figures"][2:] == ["21.1 s 26.2%", "1.82 ms <0.1%"]
    assert "CalcHourglassControlForElems" in rows
    assert "Measured at 512 MPI ranks Predicted at 32,768 MPI ranks" in tree.find("thead").text
    assert len(agrees_with_the_tables(tree, folder, "lulesh", "replicas", "512")) == 45


def test_the_way_to_the_largest_region_is_open_now_and_at_the_target(planted, tree_of):
    tree = tree_of(planted)
    rows = {row["path"]: row["figures"] for row in tree.rows() if row["in_view"]}
    assert rows["main/solve/stencil"][1].startswith("40.0 s")
    assert rows["main/output/gather/MPI_Wait"][1::2] == ["1.02 s 1.8%", "1,050 s 95.1%"]
    assert rows["main/Show 2 smaller regions"] == [" 1.5%", "", " 0.1%", ""]
    headings = "Measured at p = 32 Predicted at p = 1,024 Exclusive time Region Inclusive Exclusive"
    assert headings in " ".join(tree.find("thead").text.split())
    assert tree.find("[aria-selected] .tree-model").text == "0.001 * p^2"
    assert len(tree.find("[aria-selected]").find_elements(By.TAG_NAME, "circle")) == len(SIZES)
    tree.find(".tree-rest").click()
    assert tree.names()[-2:] == ["setup", "names"]


@pytest.mark.parametrize("study", ["s", "pruned"])
def test_every_figure_is_that_of_the_tables(planted, tree_of, study):
    agrees_with_the_tables(tree_of(planted, study), planted, study, "p", "32")


def test_means_over_the_ranks_add_up_at_any_size(planted, tree_of):
    tree = tree_of(planted)
    assert "Shares are of 55.6 s" in tree.find(".tree-note").text
    Select(tree.use("ranks")).select_by_visible_text("Mean of the ranks")
    Select(tree.use("point")).select_by_visible_text("p = 4")
    assert "Shares are of 44.6 s" in tree.find(".tree-note").text
    # The models are of the slowest ranks, and would mislead beside means.
    assert "Predicted" not in (headings := tree.find("thead").text) and "at p = 4" in headings
    rows = {row["path"]: row["figures"] for row in tree.rows()}
    assert rows["main"][0] == "44.6 s 100.0%" and rows["main/solve/stencil"][1] == "35.0 s 78.5%"


def test_sorting_and_folding(planted, tree_of):
    tree = tree_of(planted)

    def second_level():
        return [row["name"] for row in tree.rows() if row["level"] == 2]

    tree.use("expand").click()
    assert second_level() == ["solve", "output", "setup", "names"] and len(tree.rows()) == 54
    tree.find("[data-sort='predicted inclusive']").click()
    assert second_level() == ["output", "solve", "setup", "names"]
    tree.find("[data-sort='predicted inclusive']").click()
    assert second_level() == ["names", "setup", "solve", "output"]
    assert tree.find("[aria-sort=ascending]").text == "Inclusive"
    tree.find("[data-sort=name]").click()
    assert second_level() == ["names", "output", "setup", "solve"]
    tree.use("collapse").click()
    assert tree.names() == ["main"]
    tree.use("isFlat").click()
    assert tree.names()[:4] == ["stencil", "MPI_Wait", "MPI_Wait", "output"]


def test_a_search_after_scrolling(planted, tree_of):
    tree = tree_of(planted)
    tree.use("expand").click()
    tree.browser.execute_script("arguments[0].scrollTop = 9999", tree.find(".tree-scroll"))
    assert not tree.rows()[0]["in_view"]
    assert tree.search("PART_")[:2] == ["part_39", "part_38"] and tree.rows()[0]["in_view"]
    assert tree.find("[role=status]").text == "40 of 54 regions match."
    for path in ("main/output/gather/MPI_Wait", "gather / mpi_w", "output->MPI_Wait"):
        assert tree.search(path) == ["MPI_Wait"]
        assert tree.find(".tree-path").text == "main / output / gather"
    assert tree.search("main/setup") == ["setup"]
    assert tree.search("solve/gather") == []


def test_a_match_is_shown_in_the_tree_and_back_returns_to_the_matches(planted, tree_of):
    tree = tree_of(planted)
    matches = tree.search("part_0")
    tree.find(".tree-show").click()
    (row,) = [row for row in tree.rows() if row["name"] == "part_0"]
    assert (row["path"], row["in_view"], tree.press()) == ("main/setup/part_0", True, "part_0")
    tree.browser.back()
    assert tree.names() == matches == ["part_0"]
    tree.browser.get("about:blank")
    tree.browser.back()
    assert tree.names() == matches and tree.use("query").get_property("value") == "part_0"
    tree.browser.refresh()
    assert tree.names() == matches


def test_the_keys_of_a_treegrid(planted, tree_of):
    tree = tree_of(planted)
    tree.use("query").click()
    assert tree.press(Keys.DOWN) == "main"
    assert tree.press(Keys.RIGHT, Keys.RIGHT, Keys.DOWN) == "MPI_Wait"
    assert tree.press(Keys.LEFT, Keys.LEFT) == "solve" and "stencil" not in tree.names()
    assert tree.browser.switch_to.active_element.get_attribute("aria-expanded") == "false"
    assert tree.press(Keys.END, Keys.ENTER, Keys.RIGHT, Keys.DOWN) == "part_39"
    assert tree.press(Keys.UP) == "setup" and tree.press(Keys.HOME) == "main"
    assert len(tree.find("[role=treegrid]").find_elements(By.CSS_SELECTOR, "[tabindex='0']")) == 1
    tree.search("stencil")
    assert tree.press(Keys.DOWN, Keys.ENTER, Keys.LEFT) == "solve"


def test_names_stay_text_and_each_series_has_its_tree(planted, tree_of):
    tree = tree_of(planted, "traced")
    Select(tree.use("series")).select_by_visible_text("fused")
    tree.use("expand").click()
    rows = {row["name"]: row["figures"] for row in tree.rows()}
    assert rows.keys() == {"ProfilerStep", "fused", *NAMES}
    assert rows[NAMES[0]] == ["4.78 µs 0.5%"] * 2
    for name in NAMES:
        assert tree.search(paths.join(["ProfilerStep", name])) == [name]


def test_print_has_every_row_whole(planted, tree_of, tmp_path):
    require(shutil.which("pdftotext"), "needs Poppler")
    tree = tree_of(planted, scheme="dark")
    tree.use("expand").click()
    rows = tree.rows()
    tree.use("collapse").click()
    tree.search("stencil")
    printed = tree.browser.execute_cdp_cmd("Page.printToPDF", {})["data"]
    (pdf := tmp_path / "report.pdf").write_bytes(base64.b64decode(printed))
    text = " ".join(subprocess.check_output(["pdftotext", "-raw", pdf, "-"], text=True).split())
    for row in rows:
        assert " ".join([row["name"], *row["figures"]]) in text
    assert "eager 400 µs" in text and "fused 400 µs" in text
    assert tree.names() == ["stencil"]


def test_on_a_phone_in_the_dark(planted, tree_of):
    tree = tree_of(planted, width=390, scheme="dark")
    tree.use("expand").click()
    texts = tree.browser.execute_script(
        """const [box] = arguments, right = box.getBoundingClientRect().left + box.clientWidth;
        return [...box.querySelectorAll('.tree-time, .tree-share, .tree-label')].map(text => {
          const place = text.getBoundingClientRect(), style = getComputedStyle(text);
          const cell = text.parentElement.getBoundingClientRect();
          return {is_whole: place.width > 0 && place.left >= cell.left
                    && place.right <= Math.min(cell.right, right + 1, 390),
                  size: parseFloat(style.fontSize), colour: style.color}})""",
        tree.find(".tree-scroll"),
    )
    assert len(texts) == 54 * 9
    assert all(text["is_whole"] and text["size"] >= 12 for text in texts)

    def brightness(colour):
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    assert min(brightness(text["colour"]) for text in texts) > 150
    for part in ("thead", "[name=query]", "select"):
        assert brightness(tree.find(part).value_of_css_property("background-color")) < 50


def test_a_tree_of_ten_thousand_regions_and_one_over_its_limit(folder, tree_of):
    events = [event("ProfilerStep#1", 0, 10**7)]
    for outer in range(100):
        events.append(event(f"layer_{outer}", 10**5 * outer, 9 * 10**4 - outer))
        events += [
            event(f"aten::operator_{outer}_{inner}", 10**5 * outer + 800 * inner, 700 - inner)
            for inner in range(99)
        ]
    write_trace("p2.json", events)
    folder.configure(s={"profiles": "p{p}.json", **WEAK})
    analyse()
    tree = tree_of(folder)
    assert tree.find("[role=status]").text == "10,001 regions."
    tree.use("expand").click()
    assert len(tree.rows()) == 200  # few rows exist at a time, which is what keeps it quick
    tree.find(".tree-more button").click()
    assert len(tree.rows()) == 400
    assert tree.press(Keys.END) == "aten::operator_99_98" and len(tree.rows()) <= 200
    assert tree.search("layer_42/aten::operator_42_13") == ["aten::operator_42_13"]
    assert tree.press(Keys.DOWN, Keys.ENTER, Keys.LEFT) == "layer_42"

    with mock.patch.object(regions_page, "_TREE_BYTES", 100_000):
        write_report()
    tree = tree_of(folder)
    said = r"(\d+) regions. The page has no room for the smallest (\d+) regions"
    kept, left_out = re.match(said, tree.find("[role=status]").text.replace(",", "")).groups()
    assert int(kept) + int(left_out) == 10_001 and int(kept) > 101
    assert (
        len(re.search(r'data-study="s">(.*?)</script>', layout.REPORT.read_text(), re.S)[1]) < 1e5
    )
    assert tree.rows()[0]["figures"][0] == "10.0 s 100.0%"
    assert tree.search("operator_7_0") and not tree.search("operator_7_98")


def test_a_model_of_two_parameters_says_where_it_predicts(folder, tree_of):
    for p in SIZES:
        for n in SIZES:
            write_caliper(f"{p}-{n}.json", {"main": [1], "main/work": [p * n]}, "sec")
    folder.configure(s={"profiles": "{p}-{n}.json", "regions": {"parameters": "n"}, **WEAK})
    analyse()
    tree = tree_of(folder)
    Select(tree.use("series")).select_by_visible_text("n = 2")
    assert "Measured at p = 32 Predicted at p = 128, n = 32" in tree.find("thead").text
    assert tree.rows()[1]["figures"][1::2] == ["64.0 s 98.5%", "4,100 s 100.0%"]


def test_timers_that_hold_each_other_are_not_added_up(folder, tree_of):
    timers = {"main": 10, "  loop": 9, "    search": 8}
    lines = [f"REGION {name}\nDATA {time}\nDATA {2 * time}" for name, time in timers.items()]
    Path("in.txt").write_text("\n".join(["PARAMETER p\nPOINTS 1 2\nMETRIC time", *lines]))
    folder.configure(s={"profiles": "in.txt", **WEAK})
    analyse()
    tree = tree_of(folder)
    shown = [figure for row in tree.rows() for figure in row["figures"]]
    assert shown == ["20.0 s 100.0%", "18.0 s 90.0%", "16.0 s 80.0%"]
    assert "Its timers add up to 54 s, so some hold others" in tree.find(".tree-note").text
    with mock.patch.object(style, "save") as save:
        draw_regions(outlines()["s"])
    (axes,) = save.call_args_list[0].args[0].axes
    assert sorted(bar.get_y() + bar.get_height() for bar in axes.patches) == [8, 9, 10, 16, 18, 20]
