"""usage: console_page.py URL TOKEN_FILE MARKUP

Uses the console of the job that console_test.cpp starts, in Chromium. MARKUP is a customer's name.
"""

import json
import os
import shutil
import sys
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1440,1000",
    ):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability(
        "goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"}
    )
    return webdriver.Chrome(
        service=Service(shutil.which("chromedriver")), options=options
    )


def check(browser, url, token, markup):
    wait = WebDriverWait(browser, 60, 0.1, [StaleElementReferenceException])

    def find(selector):
        return wait.until(lambda _: browser.find_element(By.CSS_SELECTOR, selector))

    def shows(selector, text):
        wait.until(
            lambda _: text in find(selector).text, f"{selector} never showed {text}"
        )

    browser.get(url)
    shows("#sign-in", "needs a token")
    find("#token").send_keys("wrong\n")
    shows("#trouble", "refused")
    find("#token").send_keys(token + "\n")

    shows("#verdict", "Bottleneck: map (orders.cpp:")
    shows(".step.bottleneck .title", "map")
    assert len(browser.find_elements(By.CSS_SELECTOR, ".step.bottleneck")) == 1
    for chart in ("#throughput", "#lag", "#latency"):
        find(f"{chart} .curve")
    shows("#workers", "slot 0")
    shows("#sources", "1970-01-01 00:00:55")
    shows("#metrics", "order_cents")

    for panel in ("#errors", "#dead-letters"):
        shows(panel, "a negative amount from " + markup)
    shows("#batches", "Committed")
    find("#browse-text").send_keys("<\n")
    shows("#browse-rows", markup + " 9007199254740993")
    Select(find("#browse-how")).select_by_value("top")
    find("#browse-text").send_keys("i>\n")
    shows("#browse-rows .banner", "field")
    Select(find("#browse-what")).select_by_visible_text("total()")
    find("#browse-text").send_keys("nobody\n")
    shows("#browse-rows", "Result\n0")
    assert not browser.find_elements(By.CSS_SELECTOR, "main img")

    events = [
        json.loads(entry["message"])["message"]
        for entry in browser.get_log("performance")
    ]
    asked = {
        event["params"]["request"]["url"]
        for event in events
        if event["method"] == "Network.requestWillBeSent"
        and event["params"]["documentURL"].startswith(url)
    }
    assert url + "main.js" in asked, asked
    assert all(address.startswith(url) for address in asked), asked
    faults = [
        entry for entry in browser.get_log("browser") if entry["source"] != "network"
    ]
    assert not [entry for entry in faults if entry["level"] == "SEVERE"], faults


if __name__ == "__main__":
    with open_browser() as chromium:
        check(chromium, sys.argv[1], Path(sys.argv[2]).read_text(), sys.argv[3])
