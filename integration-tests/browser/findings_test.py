"""The banner says whether the job keeps up and whether its output is right, and names the cause."""

import json
import os
import signal
import subprocess
import threading
import urllib.request
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from harness import BIN, tine
from page import PageTest, order
from waiting import create_topic, eventually

KAFKA = Path(__file__).parents[2] / "scripts/kafka"
NOON = 1_740_992_400_000
WINDOWS = """
CREATE SOURCE bids (price bigint, at timestamptz, WATERMARK FOR at AS at - INTERVAL '1 second')
WITH (format = 'json', late = 'drop');
CREATE MATERIALIZED VIEW minutes AS
SELECT window_start, count(*) FROM TUMBLE(bids, at, INTERVAL '1 minute') GROUP BY window_start;
"""
TWO_SOURCES = """
CREATE SOURCE large (n bigint) WITH (format = 'json');
CREATE SOURCE small (n bigint) WITH (format = 'json');
CREATE MATERIALIZED VIEW totals AS
SELECT sum(n) FROM (SELECT n FROM large UNION ALL SELECT n FROM small) AS both_sources;
"""


def bids(seconds):
    return [{"price": 1, "at": NOON + 1000 * second} for second in seconds]


def produce(broker, topic, rows, partition=0):
    producer = Producer({"bootstrap.servers": broker, "enable.idempotence": True})
    for row in rows:
        producer.produce(topic, json.dumps(row), partition=partition)
    assert producer.flush(60) == 0


class Findings(PageTest):
    def grow(self, lines_a_second):
        stop = threading.Event()

        def run():
            while not stop.wait(0.1):
                self.append([order("ann")] * (lines_a_second // 10))

        writer = threading.Thread(target=run)
        writer.start()
        self.addCleanup(writer.join)
        self.addCleanup(stop.set)

    def status(self, job):
        with urllib.request.urlopen(job.url + "api/jobs/orders/status") as reply:
            return json.load(reply)

    def test_lag_follows_a_file_that_grows_faster_than_it_is_read(self):
        self.append([order("ann")] * 50_000)
        job = self.orders("--param=slow=map")
        self.open(job.url)
        self.shows("#findings .warn", "Catching up")
        self.grow(5000)
        self.assertIn(
            "bottleneck is map (orders.cpp:", self.shows("#findings .bad", "Falling behind")
        )
        self.assertEqual([one.text for one in self.all(".step.bottleneck .title")], ["map"])
        eventually(lambda: self.status(job)["lag"] > 60_000)
        job.await_text(r"lag [6-9]\d{4},")

    def test_lag_follows_a_file_while_the_job_is_paused(self):
        self.append([order("ann")] * 10)
        job = self.orders()
        self.open(job.url)
        self.shows("#metrics", "records job total 10")
        self.assertEqual(tine("deactivate", "--connect", job.address).returncode, 0)
        self.append([order("ann")] * 5000)
        self.assertEqual(self.shows("#findings", "inactive"), "The job is inactive.")
        self.shows("#lag", "5K")
        job.await_text(r"lag 500\d,")
        self.assertEqual([one["kind"] for one in self.status(job)["findings"]], ["inactive"])
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        with open(terminal) as out:
            subprocess.run(
                [BIN / "tine", "status", "--connect", job.address], stdout=out, check=True
            )
            self.assertRegex(os.read(screen, 200).decode(), r"^state +inactive")

    def test_input_that_waits_as_the_latency_allows_is_green(self):
        self.append([order("ann")])
        job = self.orders("--latency=10m")
        self.open(job.url)
        self.shows("#metrics", "records job total 1")
        self.append([order("ann")] * 5000)
        self.shows("#findings .good", "no longer than --latency allows")

    def test_a_busy_job_that_keeps_up_is_green(self):
        job = self.orders("--param=slow=map", "--param=micros=20000")
        self.grow(30)
        self.open(job.url)
        eventually(lambda: self.status(job)["bottleneck"])
        self.shows("#findings .good", "Keeping up")
        self.find("#jobs .pill.good")
        self.assertEqual(self.all(".step.bottleneck"), [])

    def test_rejected_records(self):
        self.append([{"customer": 7}] * 20)
        self.open(self.orders("--on-error=skip").url)
        self.assertIn(
            "customer", self.shows("#findings .bad", '20 of the last 20 records of "orders" were')
        )
        self.assertEqual(self.all("#findings .good, #jobs .good"), [])

    def test_a_small_source_that_is_wholly_rejected_beside_a_large_one(self):
        self.append([{"n": 1}] * 5000)
        small = self.write("small.jsonl", "not json\n" * 3)
        sources = [f"--source=large=file:{self.input}", f"--source=small=file:{small}"]
        self.open(self.sql(TWO_SOURCES, *sources, "--on-error=skip").url)
        self.shows("#findings .bad", '3 of the last 3 records of "small" were rejected')

    def test_a_sink_that_hangs_without_failing(self):
        self.append([order("ann")])
        self.open(self.orders(sink="hung:").url)
        self.assertIn('for sink "receipts"', self.shows("#findings .warn", "Output has waited"))
        self.assertEqual(self.all("#findings .good"), [])

    def test_a_sink_that_is_away_from_the_start(self):
        self.append([order("ann")])
        self.open(self.orders(sink="away:").url)
        self.assertIn("nobody is there", self.shows("#findings .bad", 'Sink "receipts" is failing'))
        self.assertNotIn("Source", self.shows("#findings", "Nothing is being read"))

    def test_late_records_are_traced_to_their_partition_and_operator(self):
        self.append(bids([*range(600, 610), *[0] * 30]))
        self.open(self.sql(WINDOWS, f"--source=bids=file:{self.input}").url)
        banner = self.shows("#findings .bad", 'dropped 30 of the last 40 records of "bids" as late')
        self.assertIn("Topic file, partition 0 had 30", banner)
        self.shows("#late", "bids, file:0 30")
        self.assertNotIn("/s out", self.shows(".step", "30 dropped late"))
        self.shows("#times", "2025-03-03 09:10:08 UTC 1 s")

    def test_late_records_that_are_skipped_are_one_finding(self):
        self.append(bids([*range(600, 610), *[0] * 30]))
        strict = WINDOWS.replace(", late = 'drop'", "")
        self.open(self.sql(strict, f"--source=bids=file:{self.input}", "--on-error=skip").url)
        self.assertNotIn("rejected", self.shows("#findings", "dropped 30 of the last 40"))

    def test_a_silent_partition(self):
        topic, broker = self.sentences().name, os.environ["TINE_TEST_KAFKA"]
        for partition, last in enumerate((600, 10, 600)):
            produce(broker, topic, bids(range(last)), partition)
        self.open(self.sql(WINDOWS, f"--source=bids=kafka://{broker}/{topic}").url)
        self.assertIn("partition 1", self.shows("#findings .warn", "Event time stands still"))
        self.shows("#times", f'9.85 min source "bids", topic {topic}, partition 1')
        produce(broker, topic, bids(range(10, 600)), 1)
        self.find("#findings .good")

    def test_a_frozen_broker(self):
        home = self.scratch / "kafka"
        broker = subprocess.check_output([KAFKA, "start", home], text=True).strip()
        admin = AdminClient({"bootstrap.servers": broker})
        create_topic(admin, "orders", 1)
        produce(broker, "orders", [order("ann")])
        self.open(self.orders(source=f"kafka://{broker}/orders").url)
        self.find("#findings .good")
        pid = int((home / "pid").read_text())
        self.addCleanup(os.kill, pid, signal.SIGKILL)
        os.kill(pid, signal.SIGSTOP)
        self.shows("#findings .bad", 'Source "orders" has not answered')
        os.kill(pid, signal.SIGCONT)
        self.find("#findings .good")

    def test_a_job_that_hangs_or_stops(self):
        job = self.orders()
        self.open(job.url)
        self.shows("#jobs .good", "running")
        job.process.send_signal(signal.SIGSTOP)
        self.shows("#trouble", "nothing came for 4 s")
        self.shows("#jobs .bad", "not answering")
        job.process.send_signal(signal.SIGCONT)
        self.shows("#jobs .good", "running")
        job.end()
        self.shows("#trouble", "cannot be reached")
        self.shows("#jobs .bad", "not answering")
