"""What a person types and clicks."""

import json
import urllib.parse

from harness import BIN
from page import PageTest, order

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
TOTALS = """
CREATE SOURCE orders (customer text, cents bigint);
CREATE MATERIALIZED VIEW spend AS
SELECT customer, sum(cents) AS total, count(*) AS orders FROM orders GROUP BY customer;
"""


class Forms(PageTest):
    def keys(self):
        return [cell.text for cell in self.all("#browse-rows td:first-child")]

    def test_text_stays_text_and_nothing_comes_from_elsewhere(self):
        self.append([order(MARKUP, 9007199254740993), order(MARKUP, -1), *[order("ann")] * 9])
        url = self.orders("--on-error=skip").url
        self.open(url)
        for chart in ("#throughput", "#lag", "#latency"):
            self.find(f"{chart} circle")
        self.shows("#workers", "slot 0")
        self.shows("#sources", "1970-01-01 00:00:55")
        self.shows("#metrics", "order_cents")
        self.shows("#batches", "Committed")
        for panel in ("#errors", "#dead-letters", "#findings"):
            self.shows(panel, "a negative amount from " + MARKUP)
        self.type("[name=prefix]", "<\n")
        self.shows("#browse-rows", MARKUP + " 9007199254740993")
        self.type("#sql-text", "SELECT * FROM spend")
        self.find("#sql button").click()
        self.shows("#sql-rows", MARKUP + " 9007199254740993")
        self.choose("#browse-what", "total()")
        self.type("[name=arguments]", "nobody\n")
        self.shows("#browse-rows", "Result\n0")
        self.assertEqual(self.all("main img"), [])

        log = [json.loads(one["message"])["message"] for one in self.browser.get_log("performance")]
        asked = {
            event["params"]["request"]["url"]
            for event in log
            if event["method"] == "Network.requestWillBeSent"
            and event["params"]["documentURL"].startswith(url)
        }
        self.assertIn(url + "main.js", asked)
        self.assertEqual([address for address in asked if not address.startswith(url)], [])

    def test_pages_and_the_largest_values(self):
        names = [f"c{number:03}" for number in range(120)]
        self.append(order(name, 1 + number) for number, name in enumerate(names))
        self.open(self.orders().url)
        self.shows("#metrics", "records job total 120")
        self.find("#browse-run").click()
        for button, first in (("next", 50), ("next", 100), ("previous", 50), ("previous", 0)):
            self.find(f"#browse-{button}")
            self.script("document.getElementById('browse-rows').scrollTop = 200")
            self.find(f"#browse-{button}").click()
            self.wait(lambda first=first: self.keys() == names[first : first + 50])
            self.assertEqual(
                self.script("return document.getElementById('browse-rows').scrollTop"), 0
            )
        self.assertFalse(self.all("#browse-previous")[0].is_displayed())
        self.choose("#browse-how", "Largest values")
        self.type("[name=top]", "10\n")
        self.wait(lambda: self.keys() == names[:-11:-1])
        self.choose("#browse-how", "Keys in a range")
        self.type("[name=from]", "c007")
        self.type("[name=to]", "c009\n")
        self.wait(lambda: self.keys() == names[7:9])

    def test_mistakes_are_explained_and_states_follow_an_upgrade(self):
        self.append([order("ann", 5), order("bob", 7)])
        source = f"--source=orders=file:{self.input}"
        job = self.sql(TOTALS, source)
        self.open(job.url)
        self.choose("#browse-how", "Largest values")
        self.type("[name=by]", "size\n")
        self.shows("#browse-rows .banner", 'has no field "size"')
        self.type("[name=by]", "total\n")
        self.shows("#browse-rows tbody tr:first-child", "bob")
        self.type("#sql-text", "SELECT totl FROM spend")
        self.find("#sql button").click()
        self.shows("#sql-rows .banner", 'did you mean "total"')

        job.end()
        added = "CREATE MATERIALIZED VIEW most AS SELECT max(total) FROM spend;"
        self.sql(TOTALS + added, source, http=urllib.parse.urlsplit(job.url).port)
        self.shows("#browse-what", "most")

    def test_windows_have_dates_and_savepoints_are_listed(self):
        self.append({"auction": 1, "at": 1_740_992_401_000 + step} for step in range(10))
        ends = [f"--source=bids=file:{self.input}", "--sink=hot=file:" + str(self.scratch / "out")]
        backups = ["--savepoints", self.scratch / "backups"]
        self.open(self.serve(BIN / "hot-items", "run", *ends, *backups, "--http=0").url)
        self.shows("#metrics", "records job total 10")
        self.find("#browse-run").click()
        self.shows("#browse-rows", "2025-03-03 09:00:00 UTC to 2025-03-03 09:00:10 UTC: 10")
        self.type("[name=prefix]", "1\n")
        self.shows("#browse-rows .banner", "ask for a range, from one key to another")
        self.shows("#savepoints", f"{self.scratch}/backups/hot-items/")

    def test_a_link_to_a_missing_job_and_a_selection_in_its_banner(self):
        url = self.orders().url
        self.open(url + "#other")
        self.shows("#trouble", "There is no job at #other")
        self.assertFalse(self.all("#job")[0].is_displayed())
        self.script(
            "getSelection().selectAllChildren(document.getElementById('trouble').firstChild)"
        )
        self.script("getSelection().extend(document.getElementById('trouble').firstChild, 8)")
        polls = "return performance.getEntriesByType('resource').length"
        before = self.script(polls)
        self.wait(lambda: self.script(polls) > before + 1)
        self.assertEqual(self.script("return getSelection().toString()"), "There is")
        self.find("#jobs a").click()
        self.find("#findings .good")

    def test_a_narrow_screen(self):
        self.append([order("ann", -1)])
        self.open(self.orders("--on-error=skip").url)
        phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        self.shows("#errors", "a negative amount")
        self.wait(lambda: self.script("return document.documentElement.scrollWidth") <= 360)
        self.assertGreater(self.find("#errors td.text").size["width"], 250)
