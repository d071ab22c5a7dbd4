"""Reports with a call tree, and that tree as a browser shows it."""

import re
from unittest import mock

from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from helpers import (
    LAPTOP,
    make_tables,
)
from scalestudy.config.loading import load_config
from scalestudy.execution import steps
from scalestudy.model import paths
from scalestudy.plan.planner import make_plan
from scalestudy.render.page import Page, write_page
from scalestudy.topics.regions.figures import draw as draw_regions

SECONDS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
WEAK = {"scale": "p", "scaling": "weak"}


def outlines():
    return {n: steps.with_outputs(s) for n, s in make_plan(load_config(), LAPTOP).studies.items()}


def write_report():
    """Without the figures, whose drawing would take most of these tests' time."""
    with mock.patch.object(Page, "images", return_value=[]):
        write_page(list(outlines().values()), steps.sections())


def analyse():
    for outline in outlines().values():
        make_tables(outline)
    write_report()


def drawn(figure, draw=draw_regions):
    """The texts of a figure of the study s."""
    draw(study := outlines()["s"])
    return " ".join(re.findall(r"<!-- (.*?) -->", study.figure(figure, "svg").read_text()))


class Tree:
    def __init__(self, browser, study):
        self.browser, self._study = browser, study

    def find(self, selector):
        return self.browser.find_element(
            By.CSS_SELECTOR, f".tree[data-study={self._study}] {selector}"
        )

    def use(self, control):
        found = self.find(f"[name={control}]")
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'nearest'})", found)
        return found

    def rows(self):
        """Each has its path in a tree, or else its name; its figures; and whether it is in view."""
        found = self.browser.execute_script(
            """const [box] = arguments, frame = box.getBoundingClientRect();
            const top = box.querySelector('thead').getBoundingClientRect().bottom;
            return [...box.querySelectorAll('[data-region]')].map(row => ({
              name: row.querySelector('span').textContent, level: Number(row.ariaLevel ?? 1),
              figures: [...row.querySelectorAll('.tree-figure')].map(cell => cell.textContent),
              in_view: row.getBoundingClientRect().top >= top - 1
                && row.getBoundingClientRect().bottom <= frame.bottom + 1}))""",
            self.find(".tree-scroll"),
        )
        names = []
        for row in found:
            names[row["level"] - 1 :] = [row["name"]]
            row["path"] = paths.join(names)
        return found

    def names(self):
        return [row["name"] for row in self.rows()]

    def press(self, *keys):
        """Gives the name of the row that then has the focus."""
        for key in keys:
            self.browser.switch_to.active_element.send_keys(key)
        return self.browser.switch_to.active_element.find_element(By.TAG_NAME, "span").text

    def search(self, text):
        self.use("query").send_keys(Keys.CONTROL, "a", Keys.NULL)
        self.browser.execute_cdp_cmd("Input.insertText", {"text": text})  # at once, as if pasted
        return self.names()


def seconds(figure):
    number, unit, *_ = figure.split()
    return float(number.replace(",", "")) * SECONDS[unit]


def share(figure):
    return 0 if "<" in figure else float(figure.split()[-1].removesuffix("%")) / 100
