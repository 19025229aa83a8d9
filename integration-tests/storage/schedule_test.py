import json
import re
import shlex
import shutil
import urllib.request

from jobs import WordsTest
from waiting import eventually


class Schedule(WordsTest):
    def setUp(self):
        super().setUp()
        self.backups = self.scratch / "my backups"
        self.often = ["--savepoints", self.backups, "--savepoint-every=100ms"]

    def listed(self):
        return json.loads(self.tine("savepoints", "--json", self.backups))

    def stored_bytes(self):
        return sum(file.stat().st_size for file in self.backups.rglob("rows-*"))

    def await_more(self, job, count):
        wanted = job.log.read_text().count("wrote a savepoint") + count
        eventually(lambda: job.log.read_text().count("wrote a savepoint") >= wanted)

    def test_each_writes_only_what_has_changed_and_old_ones_go(self):
        self.feed(150_000)
        self.finish(*self.words("a", "--until-caught-up"))
        job = self.start("a", *self.often)
        self.await_more(job, 2)
        self.feed(1)
        self.caught_up(job)
        self.await_more(job, 2)
        job.end()
        lines = self.listed()
        self.assertGreater(len(lines), 3)
        self.assertLess(lines[0]["bytes"], self.input.stat().st_size * 0.7)
        self.assertLess(self.stored_bytes(), lines[0]["bytes"] * 1.6)

        job = self.start("a", *self.often, "--savepoint-retention=1ms")
        self.await_more(job, 3)
        eventually(lambda: len(list(self.backups.rglob("SAVEPOINT"))) == 2)
        job.end()
        self.assertEqual(self.stored_bytes(), self.listed()[-1]["bytes"])
        self.assert_restores(self.listed()[-1]["savepoint"], "b")

    def test_a_piece_that_is_lost_is_written_again(self):
        self.feed(100)
        self.finish(*self.words("a", "--until-caught-up"))
        job = self.start("a", *self.often)
        self.await_more(job, 2)
        next(self.backups.rglob("rows-*")).write_bytes(b"")
        job.await_text("is a whole new copy")
        self.await_more(job, 1)
        job.end()
        self.assert_restores(self.listed()[-1]["savepoint"], "b")

    def test_a_job_on_an_empty_disk_names_the_command_that_restores(self):
        self.feed(100)
        job = self.start("a", *self.often)
        self.caught_up(job)
        self.await_more(job, 2)
        job.end()
        shutil.rmtree(self.scratch / "a")
        command = self.words("a", *self.often, "--until-caught-up")
        self.assertIn("--from-savepoint", self.finish(command[0], "check", *command[2:]).stderr)
        refusal = self.finish(*command)
        self.assertEqual(refusal.returncode, 1)
        done = self.finish(*shlex.split(refusal.stderr.split("run:\n")[1]))
        self.assertIn("caught up: 0 records", done.stderr)
        self.assert_counts("a")

    def test_the_coordinator_of_a_cluster_takes_them_and_gives_their_age(self):
        self.feed(100)
        flags = [*self.cluster_flags(), *self.often, "--http=0", "--json-logs"]
        first = self.start("a", *flags)
        self.caught_up(first)
        second = self.start("b", *flags)
        second.await_text("has every slot")
        self.await_more(first, 2)
        self.assertNotIn("wrote a savepoint", second.log.read_text())
        url = second.await_text(r"the console is at (http://[\d.:]+)")[1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            url + "/metrics"
        ) as reply:
            metrics = reply.read().decode()
        self.assertEqual(
            len(re.findall(r"^tine_savepoint_age_seconds\{.* [\d.]+$", metrics, re.M)), 1
        )
        self.assertRegex(metrics, r"tine_standby_behind_batches\{.*\} \d+")
        self.assertRegex(metrics, r'tine_state_cache_hits_total\{.*state="counts"\} [1-9]')
        first.end()
        self.await_more(second, 1)
        second.end()
        self.assert_restores(self.listed()[-1]["savepoint"], "c")
        lines = [json.loads(line) for line in second.log.read_text().splitlines()]
        self.assertEqual({tuple(line) for line in lines}, {("time", "level", "message")})

    def test_a_job_that_ends_when_it_has_caught_up_takes_one_of_its_end(self):
        self.feed(10)
        command = (*self.words("a"), "--savepoints", self.backups, "--until-caught-up")
        self.finish(*command)
        self.assert_restores(self.listed()[-1]["savepoint"], "b")
