"""The report in a real browser."""

import json
import os
import shutil

import pytest
from selenium import webdriver

from call_tree import Tree
from helpers import require
from scalestudy.model import layout


@pytest.fixture(scope="module")
def browser():
    require(
        shutil.which("chromium") and shutil.which("chromedriver"), "needs Chromium and its driver"
    )
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    switches = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    switches += " disable-component-update disable-sync" + " no-sandbox" * (os.geteuid() == 0)
    for switch in switches.split():
        options.add_argument(f"--{switch}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def open_alone(browser, tmp_path):
    """Opens a copy of a report that has nothing beside it. It must load and log nothing."""
    alone = tmp_path / "report.html"

    def opened(report):
        shutil.copy(report, alone)
        browser.get_log("performance")
        browser.get(alone.as_uri())
        return browser

    yield opened
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = [
        e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"
    ]
    assert [url for url in urls if not url.startswith("data:")] == [alone.as_uri()]


@pytest.fixture
def page(open_alone, folder):
    """The same, for the report of the test's own study folder."""
    return lambda: open_alone(layout.REPORT)


@pytest.fixture
def tree_of(browser):
    def opened(folder, study="s", width=1280, scheme="light"):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        browser.get("about:blank")  # or the history would bring back an earlier test's view
        browser.get((folder.path / layout.REPORT).as_uri())
        tree = Tree(browser, study)
        browser.execute_script(
            "arguments[0].scrollIntoView({block: 'end'})", tree.find("[role=status]")
        )
        return tree

    yield opened
    assert browser.get_log("browser") == []
