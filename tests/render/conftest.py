"""The report in a real browser."""

import json
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver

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
def page(browser, folder):
    """Opens a copy of the report that has nothing beside it."""

    def opened():
        alone = Path(shutil.copy(layout.REPORT, folder.path.parent))
        browser.get_log("performance")
        browser.get(alone.as_uri())
        return browser

    yield opened
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = [
        e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"
    ]
    assert [url for url in urls if not url.startswith("data:")] == [
        (folder.path.parent / "report.html").as_uri()
    ]
