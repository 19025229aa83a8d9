import signal

from sql_jobs import SPEND, BidsTest
from waiting import eventually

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

    def run_to_end(self, script, *flags):
        return self.finish(*self.sql("a", script, "--until-caught-up", *flags))

    def test_a_state_that_fits_is_computed_again_once_if_both_flags_name_it(self):
        self.bid(200)
        self.run_to_end(SPEND.replace("GROUP", "WHERE price > 0 GROUP"))
        self.assertIn("add --drop-state spend", self.run_to_end(SPEND, "--fill=spend").stderr)
        for fills in (1, 0):
            said = self.run_to_end(SPEND, "--drop-state=spend", "--fill=spend").stderr
            self.assertEqual(said.count("the job fills"), fills, said)
        self.assertEqual(self.rows(self.launch_sql("a", SPEND), "spend"), self.model())

    def test_history_that_the_new_build_cannot_read_is_not_left_out_in_silence(self):
        self.bid(20)
        self.run_to_end(SPEND)
        command = self.sql("a", "", "--until-caught-up", "--fill=tally")
        command[2].write_text(
            "CREATE SOURCE bids (bidder text, price bigint, extra text NOT NULL);"
            + SPEND
            + "CREATE MATERIALIZED VIEW tally AS SELECT count(extra) FROM bids;"
        )
        self.assertEqual(self.finish(*command).returncode, 1)
        self.assertIn("was filled", self.finish(*command, "--on-error=skip").stderr)

    def test_a_file_that_has_been_replaced_is_refused(self):
        def run(script, *flags):
            command = self.sql("a", script)[:-1]
            source = f"--source=bids=file:{self.input}"
            return self.finish(*command, source, "--until-caught-up", *flags)

        for bidder, flags in (("first", []), ("other", ["--accept-loss=bids"])):
            self.input.write_text(f'{{"bidder": "{bidder}", "price": 1}}\n')
            self.assertEqual(run(SPEND, *flags).returncode, 0)
        tally = NEW.split("CREATE SINK")[0]
        self.assertIn("a replaced file", run(SPEND + tally, "--fill=tally").stderr)
