"""--rewind, with a table in PostgreSQL that wrong code has written to."""

import datetime
import json
import shlex
import threading

import servers
from harness import BIN
from sql_jobs import SPEND, BidsTest
from waiting import eventually

SINKS = """
CREATE SINK totals WITH (key = 'bidder') AS
SELECT bidder, sum(price) AS total FROM bids {} GROUP BY bidder HAVING sum(price) > 0;
CREATE SINK copy AS SELECT * FROM bids;
"""
GOOD = SPEND + SINKS.format("WHERE bidder <> 'b45'")
# It writes a key that should have no row, and deletes or changes others.
WRONG = SPEND + SINKS.format("WHERE price < 0 OR bidder = 'b45'")


class Rewind(BidsTest):
    def setUp(self):
        super().setUp()
        servers.sql(
            f"CREATE SCHEMA {self.name}; CREATE TABLE {self.name}.totals (bidder text PRIMARY KEY, "
            "total bigint NOT NULL, twice bigint GENERATED ALWAYS AS (2 * total) STORED); "
            f"INSERT INTO {self.name}.totals VALUES ('not the job''s', 1)"
        )
        self.addCleanup(servers.sql, f"DROP SCHEMA {self.name} CASCADE")
        table = f"{servers.address('postgres')}?table={self.name}.totals&mode=upsert"
        self.flags = [f"--sink=totals={table}", f"--sink=copy=file:{self.scratch}/copy"]
        self.flags += ["--savepoints", self.scratch / "backups", "--savepoint-every=100ms"]

    def table(self):
        return dict(servers.sql(f"SELECT bidder, total FROM {self.name}.totals"))

    def wanted(self):
        totals = {who: total for who, total in self.model().items() if total > 0 and who != "b45"}
        return totals | {"not the job's": 1}

    def run_for_a_while(self, names, script, *flags):
        """Savepoints are taken while the sink is busy. Returns a time at which it is."""
        jobs = [self.launch_sql(name, script, *self.flags, *flags) for name in names]
        self.bid(200)
        self.rows(jobs[0], "spend")
        done = threading.Event()

        def keep_bidding():
            while not done.is_set():
                self.bid(200)

        def savepoints():
            return sum(job.log.read_text().count("wrote a savepoint") for job in jobs)

        bidding = threading.Thread(target=keep_bidding)
        bidding.start()
        count = savepoints()
        eventually(lambda: savepoints() >= count + 2)
        time = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
        done.set()
        bidding.join()
        self.rows(jobs[0], "spend")
        for job in jobs:
            job.end()
        return time

    def rewind_twice(self, names, *flags):
        good = self.run_for_a_while(names, GOOD, *flags)
        self.run_for_a_while(names, WRONG, *flags)
        self.assertIn("b45", self.table())

        command = self.sql(names[0], GOOD, *self.flags, *flags, f"--rewind={good}")
        checked = self.finish(command[0], "check", *command[2:])
        refused = self.finish(*command)
        self.assertEqual((checked.returncode, refused.returncode), (0, 1), checked.stderr)
        for said in (checked.stdout, refused.stderr):
            self.assertRegex(said, r"reads \d+ records again")
            self.assertIn('sink "totals" has its rows put back', said)
            self.assertIn('sink "copy" keeps what it has been given', said)
        self.assertEqual(
            shlex.split(refused.stderr.split("run:\n")[1])[-2:], ["--republish", "yes"]
        )
        self.assertIn("b45", self.table())

        for time, rewinds in ((good, 1), (good.replace("+00:00", "Z"), 0)):
            again = (*self.flags, *flags, f"--rewind={time}", "--republish=yes")
            jobs = [self.launch_sql(name, GOOD, *again) for name in names]
            self.bid(100)
            self.assertEqual(self.rows(jobs[0], "spend"), self.model())
            eventually(lambda: self.table() == self.wanted())
            logs = "".join(job.log.read_text() for job in jobs)
            self.assertEqual(logs.count("goes back to the savepoint"), rewinds)
            for job in jobs:
                job.end()

        # The oldest savepoint is of the job before, and the sinks were last written by this one.
        oldest = json.loads(self.tine("savepoints", "--json", self.scratch / "backups"))[0]
        again = (*self.flags, *flags, f"--rewind={oldest['taken']}", "--republish=yes")
        jobs = [self.launch_sql(name, GOOD, *again) for name in names]
        self.assertEqual(self.rows(jobs[0], "spend"), self.model())
        eventually(lambda: self.table() == self.wanted())

    def test_an_embedded_job_ends_exact(self):
        self.rewind_twice("a")

    def test_a_cluster_ends_exact_and_leaves_nothing_of_the_job_before(self):
        before = {topic for topic in servers.topics() if topic.startswith("tine-log-job-")}
        self.rewind_twice("ab", *self.cluster_flags(), "--workers=2")
        (folder,) = self.scratch.glob("shared/*/*")
        self.assertIn("tine-log-job-" + folder.name, servers.topics().keys() - before)

    def test_a_time_before_every_savepoint_is_refused(self):
        self.run_for_a_while("a", GOOD)
        said = self.finish(*self.sql("a", GOOD, *self.flags, "--rewind=2001-01-01T00:00Z")).stderr
        self.assertIn("the oldest is from 20", said)

    def test_one_that_a_cluster_could_not_finish_is_finished_by_the_next_start(self):
        cluster = self.cluster_flags()
        good = self.run_for_a_while("a", GOOD, *cluster)
        self.run_for_a_while("a", WRONG, *cluster)
        table = f"{self.name}.totals"
        servers.sql(
            f"CREATE FUNCTION {self.name}.no() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN RAISE ''frozen''; END'; CREATE TRIGGER no BEFORE INSERT OR DELETE "
            f"ON {table} EXECUTE FUNCTION {self.name}.no()"
        )
        again = (*self.flags, *cluster, f"--rewind={good}", "--republish=yes")
        self.assertIn("frozen", self.finish(*self.sql("a", GOOD, *again)).stderr)
        servers.sql(f"DROP TRIGGER no ON {table}")
        self.assertEqual(self.rows(self.launch_sql("a", GOOD, *again), "spend"), self.model())
        eventually(lambda: self.table() == self.wanted())

    def test_an_upgrade_at_a_node_ends_though_the_txid_goes_back(self):
        node = self.launch("node", [*self.cluster_flags()[:6], "--token-file", self.token])
        _, _, wrong, _, _, source = self.sql("a", WRONG)
        self.output(node, "submit", wrong, "--", source, *self.flags)
        listing = ("savepoints", "--json", self.scratch / "backups")
        eventually(lambda: "taken" in self.finish(BIN / "tine", *listing).stdout)
        first = json.loads(self.tine(*listing))[0]["taken"]
        for _ in range(30):
            self.bid(20)
            after = f"--after=bids:1@{len(self.bids) // 2 - 1}"
            self.output(node, "describe", "--job=job", after)
        rewind = ("--add-flags", "--", f"--rewind={first}", "--republish=yes")
        self.output(node, "upgrade", "job", self.sql("a", GOOD)[2], "--timeout=1m", *rewind)
        eventually(lambda: self.table() == self.wanted())
        self.output(node, "delete", "job", "--yes")
