import signal

from harness import eventually
from sql_jobs import SPEND, BidsTest

NEW = """
CREATE MATERIALIZED VIEW tally AS SELECT bidder, count(*) FROM bids GROUP BY bidder;
CREATE SINK large AS SELECT DISTINCT bidder FROM bids WHERE price > 90;
"""
LATEST = "CREATE SOURCE latest (bidder text PRIMARY KEY, price bigint);"


class Fill(BidsTest):
    def test_kills_in_a_fill_leave_every_state_exact(self):
        source = self.sql("a", "")[-1].replace("=bids=", "=latest=")
        self.bid(200_000, bidders=40_000)
        first = self.finish(*self.sql("a", SPEND + LATEST, source, "--until-caught-up"))
        self.assertEqual(first.returncode, 0, first.stderr)
        self.bid(1000)

        people = "CREATE MATERIALIZED VIEW people AS SELECT count(*) FROM latest;"
        script = SPEND + LATEST + NEW + people
        flags = [source, "--fill=tally", "--fill=large", f"--sink=large=file:{self.scratch}/large"]
        sizes = [0]
        for _ in range(3):
            job = self.launch_sql("a", script, *flags)
            large = self.scratch / "large"
            eventually(
                lambda job=job, large=large: (
                    (large.exists() and large.stat().st_size > sizes[-1])
                    or "are filled" in job.log.read_text()
                )
            )
            job.process.send_signal(signal.SIGKILL)
            job.process.wait()
            sizes.append(large.stat().st_size)
        self.assertLess(sizes[1], sizes[2], "no kill came in the fill")

        done = self.finish(*self.sql("a", script, *flags, "--until-caught-up"))
        self.assertEqual(done.returncode, 0, done.stderr)
        job = self.launch_sql("a", script, *flags)
        some = "WHERE bidder LIKE 'b1%0'"
        for view, model in (("spend", self.model()), ("tally", self.model(lambda price: 1))):
            wanted = {who: n for who, n in model.items() if who[:2] + who[-1] == "b10"}
            self.assertEqual(self.rows(job, f"{view} {some}"), wanted)
        self.assertEqual(self.rows(job, "(SELECT 1, * FROM people) p"), {1: len(self.model())})
        lines = (self.scratch / "large").read_text().splitlines()
        self.assertEqual(len(lines), len({who for who, price in self.bids if price > 90}))
