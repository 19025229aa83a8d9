import gzip
import json
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from front import FAULTS, Front
from harness import BIN, WORD_COUNT
from jobs import WordsTest
from waiting import PATIENCE, eventually

SERVER = Path(__file__).resolve().parents[2] / "scripts/s3"


class S3(WordsTest):
    @classmethod
    def setUpClass(cls):
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="tine-s3-")))
        cls.addClassCleanup(subprocess.run, [SERVER, "stop", cls.home], check=True)
        subprocess.run([SERVER, "start", cls.home], check=True, stdout=subprocess.DEVNULL)
        cls.secret = (cls.home / "secret").read_text().strip()

    def setUp(self):
        super().setUp()
        self.front = Front("127.0.0.1:" + (self.home / "port").read_text().strip(), self.secret)
        self.addCleanup(self.front.close)
        self.environment |= {
            "AWS_ENDPOINT_URL": self.front.url,
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.front.url,
            "AWS_ACCESS_KEY_ID": "tine",
            "AWS_SECRET_ACCESS_KEY": self.secret,
        }
        # Its name needs escaping.
        prefix = f"day=1 é+{secrets.token_hex(4)}"
        self.place, self.objects = f"s3://tine/{prefix}", self.home / "buckets/tine" / prefix

    def cluster(self):
        return [
            *("--cluster", f"zk://{os.environ['TINE_TEST_ZOOKEEPER']}{self.path}"),
            *("--delta-log", f"kafka://{os.environ['TINE_TEST_KAFKA']}"),
            *("--snapshots", self.place, "--workers=2", "--threads=1"),
        ]

    def run_cluster(self, *directories):
        jobs = [self.start(name, *self.cluster(), "--until-caught-up") for name in directories]
        for job in jobs:
            self.assertEqual(job.process.wait(PATIENCE), 0, job.log.read_text())
        return "".join(job.log.read_text() for job in jobs)

    def test_a_cluster_loses_every_disk_and_recovers_through_faults(self):
        self.front.fault_rate = 0.25
        self.feed(400_000)
        self.run_cluster("a", "b")
        self.assertTrue(any("partNumber=2" in request for request in self.front.requests))
        for lost in ("ab", "cd", "ef"):
            for name in lost:
                shutil.rmtree(self.scratch / name)
            self.front.requests.clear()
            self.feed(100)
            log = self.run_cluster(*(chr(ord(name) + 2) for name in lost))
            self.assertEqual(log.count("restoring slot"), 2, log)
            self.assertFalse(any("partNumber" in request for request in self.front.requests))
        self.assert_counts("g", "h")
        self.assertTrue(all(self.front.faults[fault] for fault in FAULTS), self.front.faults)

        for name in "gh":
            self.start(name, *self.cluster())
        eventually(lambda: len(list(self.objects.rglob("SNAPSHOT"))) == 4)
        eventually(lambda: len(list(self.objects.rglob("CURRENT"))) == 4)

    def test_commits_go_on_while_it_is_away(self):
        self.feed(1)
        jobs = [self.start(name, *self.cluster(), "--memory=64M") for name in "ab"]
        self.caught_up(jobs[0])
        self.front.is_down = True
        self.feed(300_000)
        self.caught_up(jobs[0])
        jobs[0].await_text("until a snapshot can be written.*SlowDown")
        jobs[1].end()
        jobs[1] = self.start("b", *self.cluster(), "--memory=64M")
        self.feed(1)
        self.caught_up(jobs[0])
        self.assertFalse(list(self.objects.rglob("SNAPSHOT")))
        self.front.is_down = False
        self.feed(300_000)
        eventually(lambda: len(list(self.objects.rglob("SNAPSHOT"))) >= 2)
        for job in jobs:
            job.end()
        self.run_cluster("c", "d")
        self.assert_counts("c", "d")

    def test_savepoints_are_found_on_a_later_page_of_a_listing(self):
        for number in range(1100):
            (self.objects / f"word-count/0-{number}").mkdir(parents=True)
            (self.objects / f"word-count/0-{number}/other").touch()
        self.feed(30_000)
        self.assertEqual(self.finish(*self.words("a", "--until-caught-up")).returncode, 0)
        self.front.fault_rate = 0.25
        self.start("a", "--savepoints", self.place).await_text("wrote a savepoint")
        (line,) = json.loads(self.tine("savepoints", "--json", self.place))
        self.assertTrue(any("continuation-token" in request for request in self.front.requests))
        self.assert_restores(line["savepoint"], "b")

    def test_objects_are_a_source_that_goes_on_without_its_copies(self):
        (self.objects / "day=2").mkdir(parents=True)
        (self.objects / "_SUCCESS").write_text("not input")
        self.feed(20_000)
        (self.objects / "first.txt.gz").write_bytes(gzip.compress(self.input.read_bytes()))
        self.input.write_text("")
        self.feed(10)
        (self.objects / "day=2/second.txt").write_text(self.input.read_text().rstrip())
        self.front.fault_rate = 0.25

        def backfill(data, address, *flags):
            source = f"--source=sentences={address}"
            return self.finish(*self.words(data)[:-1], source, "--until-caught-up", *flags)

        self.assertEqual(backfill("a", self.place).returncode, 0)
        self.assert_counts("a")
        self.input.write_text("")
        self.feed(10)
        (self.objects / "third.txt").write_text(self.input.read_text())
        shutil.rmtree(self.scratch / "a/input")
        self.assertIn("caught up: 10 records", backfill("a", self.place).stderr)
        self.assert_counts("a")
        self.assertIn("caught up: 10 records", backfill("b", self.place + "/third.txt").stderr)
        (self.objects / "third.txt").write_text(self.input.read_text() * 2)
        self.assertIn("caught up: 10 records", backfill("b", self.place + "/third.txt").stderr)
        (self.objects / "third.txt").write_text("another text\n")
        shutil.rmtree(self.scratch / "b/input")
        accepted = backfill("b", self.place + "/third.txt", "--accept-loss=sentences")
        self.assertIn("caught up: 1 record", accepted.stderr)
        self.assertIn("there is no object", backfill("c", self.place + "/none").stderr)

    def test_nodes_keep_bundles_and_snapshots_there(self):
        flags = [*self.cluster()[:6], "--token-file", self.token]
        with mock.patch.dict(os.environ, self.environment):
            node = self.launch("node", flags)
        self.feed(100)
        self.front.fault_rate = 0.1
        source = f"--source=sentences=file:{self.input}"
        self.output(node, "submit", "--name=words", WORD_COUNT, "--", source)
        self.output(node, "rebalance", "words", "--workers=2")
        reply = self.output(
            node, "query", "--job=words", "counts", "every", "--after=sentences:0@99"
        )
        self.assertEqual(json.loads(reply)["values"], [100])
        sizes = [file.stat().st_size for file in self.objects.glob("nodes-*/bundles/*")]
        self.assertIn(WORD_COUNT.stat().st_size, sizes)
        self.assertTrue(list(self.objects.rglob("SNAPSHOT")))
        self.output(node, "delete", "words", "--yes")
        self.assertFalse(list(self.objects.rglob("SNAPSHOT")))

    def test_each_kind_of_credentials(self):
        keys = f"aws_access_key_id = tine\r\nAWS_Secret_Access_Key={self.secret}\r\n"
        profiles = self.write("keys", f"\ufeff# Keys\r\n[default]\r\n\r\n[mine]\r\n{keys}")
        role = {"AWS_ROLE_ARN": "arn:aws:iam::1:role/r"}
        fine = "has no savepoints"
        cases = [
            ({}, "there are no credentials"),
            (
                {"AWS_ACCESS_KEY_ID": "tine", "AWS_SECRET_ACCESS_KEY": "hush"},
                "SignatureDoesNotMatch",
            ),
            ({"AWS_SHARED_CREDENTIALS_FILE": profiles}, "under [default]"),
            ({"AWS_SHARED_CREDENTIALS_FILE": profiles, "AWS_PROFILE": "mine"}, fine),
            (
                {**role, "AWS_WEB_IDENTITY_TOKEN_FILE": self.write("bad", "hush")},
                "InvalidIdentityToken",
            ),
            ({**role, "AWS_WEB_IDENTITY_TOKEN_FILE": self.write("good", "a+token\n")}, fine),
            ({"AWS_EC2_METADATA_DISABLED": "false"}, fine),
        ]
        base = {name: value for name, value in self.environment.items() if "KEY" not in name}
        for variables, cause in cases:
            with self.subTest(variables):
                self.assertFalse(any("/latest/" in request for request in self.front.requests))
                self.environment = base | variables
                said = self.finish(BIN / "tine", "savepoints", self.place).stderr
                self.assertIn(cause, said)
                self.assertNotRegex(said, f"hush|{self.secret}")

    def test_a_wrong_address_is_refused_with_its_cause(self):
        for address, cause in (
            ("s3://no-bucket/x", "NoSuchBucket"),
            ("s3://me:hush@tine/x", "s3://BUCKET"),
            ("s3://tine/a/../b", "cannot have"),
        ):
            said = self.finish(*self.words("a", "--savepoints", address)).stderr
            self.assertIn(cause, said)
            self.assertNotIn("hush", said)
