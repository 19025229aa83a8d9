"""Jobs in SQL that sum the bids of a topic, as processes of their own."""

import collections
import json
import os
import random
import secrets

import servers
from harness import BIN
from jobs import Job, WordsTest
from tine_client import Client
from waiting import PATIENCE

SOURCE = "CREATE SOURCE bids (bidder text, price bigint);"
SPEND = "CREATE MATERIALIZED VIEW spend AS SELECT bidder, sum(price) FROM bids GROUP BY bidder;"


class BidsTest(WordsTest):
    PARTITIONS = 2

    def setUp(self):
        super().setUp()
        self.name = "bids_" + secrets.token_hex(4)
        servers.write_topics({self.name: {"config": {}, "partitions": [[]] * self.PARTITIONS}})
        self.addCleanup(servers.delete_topics, [self.name])
        self.bids, self.random = [], random.Random(2)

    def bid(self, count, bidders=50):
        """An even number of them."""
        new = [
            (f"b{self.random.randrange(bidders)}", self.random.randint(-40, 100))
            for _ in range(count)
        ]
        self.bids += new
        for partition in range(self.PARTITIONS):
            values = [json.dumps({"bidder": who, "price": n}) for who, n in new[partition::2]]
            servers.append(self.name, [(None, value, [], 1) for value in values], partition)

    def model(self, weigh=lambda price: price):
        totals = collections.defaultdict(int)
        for bidder, price in self.bids:
            totals[bidder] += weigh(price)
        return dict(totals)

    def sql(self, data, script, *flags):
        folder = self.scratch / secrets.token_hex(4)
        folder.mkdir()
        (folder / "job.sql").write_text(SOURCE + script)
        source = f"--source=bids=kafka://{os.environ['TINE_TEST_KAFKA']}/{self.name}"
        return [
            BIN / "tine",
            "run",
            folder / "job.sql",
            "--data",
            self.scratch / data,
            source,
            *flags,
        ]

    def launch_sql(self, data, script, *flags):
        command = self.sql(data, script, "--listen=0", "--threads=1", *flags)
        job = Job(command, self.scratch / f"{data}-{secrets.token_hex(2)}.log", self.environment)
        self.addCleanup(job.process.wait)
        self.addCleanup(job.process.kill)
        return job

    def rows(self, job, view):
        """By bidder, once every bid has committed."""
        last = len(self.bids) // self.PARTITIONS - 1
        after = [f"bids:{partition}@{last}" for partition in range(self.PARTITIONS)]
        with Client(job.address) as client:
            reply = client.job().sql(f"SELECT * FROM {view}", after=after, timeout=PATIENCE)
        return dict(tuple(row.values()) for row in reply.rows)
