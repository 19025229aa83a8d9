"""usage: soak.py BIN_DIR BROKER WORK_DIR MINUTES; scripts/soak builds the job and runs this."""

import contextlib
import csv
import json
import re
import resource
import secrets
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from pathlib import Path

import level
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from model import BIDDERS, PARTITIONS, Failed, Model, check
from waiting import create_topic

TICKS_A_SECOND = 10
BIDS_A_TICK = 1000
PATIENCE = 300


class Soak:
    def __init__(self, programs, broker, work, stack):
        self.programs, self.work = programs, work
        self.model = Model()
        name = "soak-" + secrets.token_hex(6)
        self.bids, windows = name + "-bids", name + "-windows"
        settings = {"bootstrap.servers": broker}
        admin = AdminClient(settings)
        create_topic(admin, self.bids, PARTITIONS)
        create_topic(admin, windows, 1)
        stack.callback(
            lambda: [gone.result() for gone in admin.delete_topics([self.bids, windows]).values()]
        )
        self.producer = Producer(settings | {"enable.idempotence": True, "compression.type": "lz4"})
        self.consumer = Consumer(settings | {"group.id": name, "isolation.level": "read_committed"})
        stack.callback(self.consumer.close)
        self.consumer.assign([TopicPartition(windows, 0, 0)])

        self.log = work / "job.log"
        # With the least memory, caches fill and checkpoints come soon.
        self.job = subprocess.Popen(
            [
                *(programs / "auctions", "run", "--data", work / "data", "--memory", "64M"),
                *("--threads", "2", "--listen", "0", "--http", "0"),
                *("--source", f"bids=kafka://{broker}/{self.bids}"),
                *("--sink", f"busy-auctions=kafka://{broker}/{windows}"),
            ],
            stderr=stack.enter_context(self.log.open("w")),
        )
        stack.callback(self.job.wait)
        stack.callback(self.job.kill)
        self.address = self.await_line("listening for queries on ")
        self.console = self.await_line("the console is at ")

    def await_that(self, what, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            check("the job's exit code", self.job.poll(), None)
            if time.monotonic() > deadline:
                raise Failed(f"it waited in vain for {what}")
            time.sleep(0.05)
        return result

    def await_line(self, start):
        return self.await_that(start, lambda: re.search(start + "(.*)\n", self.log.read_text()))[1]

    def send(self, bids):
        for partition, bid in bids:
            self.producer.produce(self.bids, bid, partition=partition)
        self.producer.poll(0)

    def read_windows(self):
        """Whether no more are due."""
        while records := self.consumer.consume(10_000, 0):
            for record in records:
                check("the error of the output's consumer", record.error(), None)
                self.model.deliver(json.loads(record.value()))
        return not self.model.undelivered

    def tine(self, *words):
        done = subprocess.run([self.programs / "tine", *words], capture_output=True, text=True)
        check(f"the error of `tine {words[0]}`", done.stderr, "")
        return done.stdout

    def fetch(self, path, **parameters):
        url = f"{self.console}{path}?{urllib.parse.urlencode(parameters, doseq=True)}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, timeout=PATIENCE) as reply:
            return reply.read()

    def query(self):
        """Nothing is sent meanwhile, so each answer is known."""
        spend = self.model.spend
        some = [f"b{self.model.random.randrange(BIDDERS)}" for _ in range(20)]
        flags = ["--connect", self.address, "--timeout", f"{PATIENCE}s"]
        flags += [word for record in self.model.last_records() for word in ("--after", record)]
        total = json.loads(self.tine("call", *flags, "total-spend", " ".join(some)))
        check("a total", total["rows"], [sum(spend[bidder] for bidder in some)])

        table = "api/jobs/auctions/states/spend"
        found = json.loads(self.fetch(table, key=some))["values"]
        check("what some bidders spent", found, [spend.get(bidder) for bidder in some])
        (top,) = json.loads(self.fetch(table, top=1))["rows"]
        check("the most that one spent", top["value"], max(spend.values()))
        self.fetch("metrics")

    def run(self, seconds):
        """Returns a sample for each second. It makes up for at most a second of a stall."""
        samples, next_tick = [], time.monotonic()
        with (self.work / "samples.csv").open("w", buffering=1) as file:
            table = csv.DictWriter(file, level.SLACK)
            table.writeheader()
            end, tick = time.monotonic() + seconds, 0
            while time.monotonic() < end:
                tick += 1
                next_tick = max(next_tick, time.monotonic() - 1) + 1 / TICKS_A_SECOND
                self.send(self.model.next_bid() for _ in range(BIDS_A_TICK))
                self.read_windows()
                if tick % TICKS_A_SECOND == 0:
                    self.query()
                    samples.append(level.sample(self.job.pid, self.work / "data"))
                    table.writerow(samples[-1])
                time.sleep(max(0, next_tick - time.monotonic()))
        return samples

    def finish(self):
        self.send(self.model.closing_bids())
        check("the count of unsent bids", self.producer.flush(PATIENCE), 0)
        self.query()
        self.await_that("the last windows", self.read_windows)
        self.job.terminate()
        check("the job's exit code", self.job.wait(PATIENCE), 0)
        self.read_windows()
        rows = map(json.loads, self.tine("dump", "--data", self.work / "data", "spend").split())
        check("the table", {row["key"]: row["value"] for row in rows}, dict(self.model.spend))


def main(programs, broker, work, minutes):
    started = time.monotonic()
    with contextlib.ExitStack() as stack:
        soak = Soak(Path(programs), broker, Path(work), stack)
        samples = soak.run(60 * int(minutes))
        soak.finish()
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cores = sum(one.ru_utime + one.ru_stime for one in used) / (time.monotonic() - started)
    print(f"{soak.model.bids:,} bids and {soak.model.delivered:,} windows match the model.")
    print(f"The job and its load took {cores:.2f} cores. Peaks in each third of the run:")
    for name in level.SLACK:
        print(f"  {name:<18}" + "".join(f"{peak:8.1f}" for peak in level.peaks(samples, name)))
    check("what still grows", level.growing(samples), [])


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Failed as failure:
        sys.exit(f"FAILED: {failure}")
