"""The console in Chromium, and jobs for it to show."""

import json
import os
import secrets
import shutil

from harness import BIN
from jobs import Job, WordsTest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException, TimeoutException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait
from waiting import PATIENCE


def open_browser(home):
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
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    any_certificate = {"https://127.0.0.1:*,*": {"setting": {"filters": [{}]}}}
    options.add_experimental_option(
        "prefs", {"profile.content_settings.exceptions.auto_select_certificate": any_certificate}
    )
    service = Service(shutil.which("chromedriver"), env={**os.environ, "HOME": str(home)})
    return webdriver.Chrome(service=service, options=options)


class PageTest(WordsTest):
    def open(self, url):
        if not hasattr(self, "browser"):
            self.browser = self.enterContext(open_browser(self.scratch))
            self.addCleanup(self.assert_no_script_failed)
        self.browser.get(url)

    def assert_no_script_failed(self):
        faults = [entry for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]
        self.assertEqual([entry for entry in faults if entry["source"] != "network"], [])

    def wait(self, condition):
        waiting = WebDriverWait(self.browser, PATIENCE / 2, 0.1, [StaleElementReferenceException])
        try:
            return waiting.until(lambda _: condition())
        except TimeoutException:
            self.fail("the page stayed as:\n" + self.all("body")[0].text)

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return self.wait(lambda: [one for one in self.all(selector) if one.is_displayed()])[0]

    def shows(self, selector, text):
        return self.wait(lambda: [one.text for one in self.all(selector) if text in one.text])[0]

    def type(self, selector, text):
        self.find(selector).clear()
        self.find(selector).send_keys(text)

    def choose(self, selector, text):
        Select(self.find(selector)).select_by_visible_text(text)

    def script(self, code):
        return self.browser.execute_script(code)

    def serve(self, *command, data="data"):
        """Starts a job, and gives it the address of its console as `url`."""
        log = self.scratch / f"{secrets.token_hex(4)}.log"
        job = Job([*command, "--data", self.scratch / data, "--listen=0"], log, self.environment)
        self.addCleanup(job.process.wait)
        self.addCleanup(job.process.kill)
        job.url = job.await_text(r"the console is at (\S+)\n")[1]
        return job

    def orders(self, *flags, source=None, sink=None):
        source = source or f"file:{self.input}"
        sink = sink or f"file:{self.scratch}/out"
        ends = [f"--source=orders={source}", f"--sink=receipts={sink}"]
        return self.serve(BIN / "orders", "run", *ends, "--http=0", "--threads=2", *flags)

    def sql(self, text, *flags, http="0"):
        return self.serve(
            BIN / "tine", "run", self.write("job.sql", text), f"--http={http}", *flags
        )

    def append(self, rows, file=None):
        with (file or self.input).open("a") as lines:
            lines.writelines(json.dumps(row) + "\n" for row in rows)


def order(customer, cents=1, at=60_000):
    return {"customer": customer, "cents": cents, "at": at}
