"""The report's call tree in a real browser."""

import pytest
from selenium.webdriver.common.by import By

from helpers import event, write_trace
from scalestudy.model import layout

pytestmark = pytest.mark.slow
NAMES = ["<script>alert(1)</script>", "a_b & 50%", "$x$", "=1+1", r"[\input{x}](y) | ~^#"]


def names_in_tree(browser):
    cells = "[...document.querySelectorAll('.tree tbody td:first-child')]"
    return browser.execute_script(f"return {cells}.map(cell => cell.innerText.split('\\n')[0])")


def test_a_tree_of_ten_thousand_regions(folder, page):
    for p in (2, 4, 8, 16, 32):
        events = [event("ProfilerStep#1", 0, 10**7)]
        for outer in range(100):
            events.append(
                event(
                    NAMES[outer] if outer < len(NAMES) else f"layer_{outer}",
                    10**5 * outer,
                    9 * 10**4 - outer,
                )
            )
            events += [
                event(
                    f"aten::operator_{outer}_{inner}",
                    10**5 * outer + 800 * inner,
                    100 + p * (inner % 7),
                )
                for inner in range(99)
            ]
        write_trace(f"p{p}.json", events)
    folder.configure(s={"profiles": "p{p}.json", "scale": "p", "scaling": "weak"})
    folder.scalestudy("report")
    assert layout.REPORT.stat().st_size < 10e6
    browser = page()
    status = browser.find_element(By.CSS_SELECTOR, "[role=status]")
    assert status.text == "10001 regions, with times at p = 32"
    # Few rows exist at a time, which is what keeps it quick.
    assert len(names_in_tree(browser)) == 200
    assert set(NAMES) < set(names_in_tree(browser))

    browser.find_elements(By.CSS_SELECTOR, ".tree button")[1].click()
    assert len(names_in_tree(browser)) == 101
    browser.find_elements(By.CSS_SELECTOR, ".tree button")[-1].click()
    assert names_in_tree(browser)[-1].startswith("aten::operator_99_")

    search = browser.find_element(By.CSS_SELECTOR, ".tree input")
    search.send_keys("OPERATOR")
    assert status.text.startswith("9900 of") and names_in_tree(browser)[-1] == "9800 more"
    search.send_keys("_42_13")
    (row,) = browser.find_elements(By.CSS_SELECTOR, ".tree tbody tr")
    assert "ProfilerStep / layer_42" in row.text and "0.0001 + 6e-06 * p" in row.text
    assert len(row.find_elements(By.TAG_NAME, "circle")) == 5
