"""Changes to a cluster that runs meanwhile."""

import json
import signal

import servers
from sql_jobs import SPEND, BidsTest
from waiting import PATIENCE

TALLY = "CREATE MATERIALIZED VIEW tally AS SELECT bidder, count(*) FROM bids GROUP BY bidder;"


class Rolling(BidsTest):
    def join(self, data, script, *flags):
        return self.launch_sql(data, script, *self.cluster_flags(), "--workers=2", *flags)

    def run_first_version(self):
        old = [self.join(name, SPEND) for name in "ab"]
        self.bid(2000)
        self.assertEqual(self.rows(old[0], "spend"), self.model())
        return old

    def cluster(self, job):
        return json.loads(self.tine("describe", "--connect", job.address))["cluster"]

    def test_the_job_switches_once_enough_processes_of_the_new_build_are_warm(self):
        old = self.run_first_version()
        new = [self.join("c", SPEND + TALLY, "--fill=tally")]
        new[0].await_text("has every slot's state")
        self.bid(100)
        self.assertEqual(self.rows(new[0], "spend"), self.model())
        self.assertEqual(len(self.cluster(new[0])["others"]), 1)
        self.assertNotIn("works slot", new[0].log.read_text())

        new.append(self.join("d", SPEND + TALLY, "--fill=tally"))
        for job in new:
            job.await_text("works slot")
            self.assertNotIn("restoring slot", job.log.read_text())
        self.bid(100)
        for job in (*old, *new):
            self.assertEqual(self.rows(job, "spend"), self.model())
            self.assertEqual(self.rows(job, "tally"), self.model(lambda price: 1))

        # The old processes are no standbys of the new ones.
        new[1].end()
        new[0].await_text("waits for 1 more process")
        self.join("d", SPEND + TALLY)
        self.bid(100)
        self.assertEqual(self.rows(old[1], "tally"), self.model(lambda price: 1))

    def test_a_build_that_does_not_fit_or_cannot_connect_never_joins(self):
        old = self.run_first_version()
        sink = "CREATE SINK out AS SELECT * FROM bids;"
        for script, flags, cause in (
            (TALLY, [], 'state "spend" is gone'),
            (
                SPEND + sink,
                [f"--sink=out=kafka://{servers.address('kafka')}/no-{self.name}"],
                'sink "out"',
            ),
        ):
            for job in [self.join(name, script, *flags) for name in "cd"]:
                self.assertEqual(job.process.wait(PATIENCE), 1)
                self.assertIn(cause, job.log.read_text())
        self.bid(100)
        self.assertEqual(self.rows(old[1], "spend"), self.model())
        self.assertNotIn("another build", old[0].log.read_text())

    def test_the_old_build_takes_the_job_back_if_the_new_one_fails_before_it_commits(self):
        old = self.run_first_version()
        broken = (
            "CREATE MATERIALIZED VIEW tally AS "
            "SELECT bidder, sum(1 / (price - price)) FROM bids GROUP BY bidder;"
        )
        for job in [self.join(name, SPEND + broken, "--fill=tally") for name in "cd"]:
            self.assertEqual(job.process.wait(PATIENCE), 1)
            self.assertIn("division by zero", job.log.read_text())
        self.bid(100)
        self.assertEqual(self.rows(old[0], "spend"), self.model())

        new = [self.join(name, SPEND + TALLY, "--fill=tally") for name in "cd"]
        new[0].await_text("works slot")
        self.assertEqual(self.rows(new[0], "tally"), self.model(lambda price: 1))

    def test_a_sink_that_is_removed_has_had_all_its_output(self):
        sink = "CREATE SINK out AS SELECT * FROM bids;"
        old = [
            self.join(name, SPEND + sink, f"--sink=out=file:{self.scratch}/out") for name in "ab"
        ]
        self.bid(1000)
        self.rows(old[0], "spend")
        new = [self.join(name, SPEND) for name in "cd"]
        new[0].await_text("works slot")
        self.bid(100)
        self.assertEqual(self.rows(new[0], "spend"), self.model())
        lines = sum(len(file.read_text().splitlines()) for file in self.scratch.glob("out*"))
        self.assertEqual(lines, 1000)

    def test_a_rescale_copies_the_state_first_and_any_disk_can_follow_it(self):
        jobs = [*self.run_first_version(), self.join("c", SPEND)]
        jobs[2].await_text("has every slot's state")
        for workers in (3, 1, 2):
            self.bid(500, bidders=400)
            self.tine("rescale", "--connect", jobs[0].address, f"--workers={workers}")
            self.bid(100, bidders=400)
            self.assertEqual(self.rows(jobs[2], "spend"), self.model())
        logs = "".join(job.log.read_text() for job in jobs)
        self.assertEqual(logs.count("this process has copied slot"), 3 + 1 + 2)
        self.assertNotIn("restoring slot", logs)

        for job in jobs:
            job.process.send_signal(signal.SIGKILL)
        fresh = [self.join(name, SPEND) for name in "de"]
        self.assertEqual(self.rows(fresh[0], "spend"), self.model())

    def test_a_snapshot_that_a_standby_finds_damaged_is_replaced(self):
        flags = ("--until-caught-up",)
        self.bid(2000)
        for job in [self.join(name, SPEND, *flags) for name in "ab"]:
            self.assertEqual(job.process.wait(PATIENCE), 0)
        workers = [self.join(name, SPEND) for name in "ab"]
        self.rows(workers[0], "spend")
        for file in self.scratch.glob("shared/**/*.sst"):
            file.write_bytes(bytes(file.stat().st_size))
        self.join("c", SPEND).await_text("trying the one before")
        for job in workers:
            job.await_text("a whole new copy")
