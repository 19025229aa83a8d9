"""Word counts of a file, as processes of their own."""

import collections
import json
import os
import random
import re
import subprocess

from harness import BIN, WORD_COUNT, NodeTest
from tine_client import Client
from waiting import PATIENCE, eventually


class Job:
    def __init__(self, command, log, environment):
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(command, stderr=file, env=environment)

    def await_text(self, pattern):
        def search():
            ended = self.process.poll() is not None
            found = re.search(pattern, self.log.read_text())
            assert found or not ended, self.log.read_text()
            return found

        return eventually(search)

    @property
    def address(self):
        return self.await_text(r"listening for queries on ([\d.:]+)")[1]

    def end(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()


class WordsTest(NodeTest):
    def setUp(self):
        super().setUp()
        self.input = self.write("input.txt", "")
        self.totals, self.lines = collections.Counter(), 0
        self.chance = random.Random(1)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.scratch)}

    def feed(self, lines):
        """Their words do not compress."""
        words = [f"every {self.chance.randbytes(50).hex()}" for _ in range(lines)]
        with self.input.open("a") as file:
            file.write("".join(line + "\n" for line in words))
        self.totals.update(word for line in words for word in line.split())
        self.lines += lines

    def words(self, data, *flags):
        source = f"--source=sentences=file:{self.input}"
        return [WORD_COUNT, "run", "--data", self.scratch / data, source, *flags]

    def start(self, data, *flags):
        command = self.words(data, "--listen=0", *flags)
        job = Job(command, self.scratch / f"{data}.log", self.environment)
        self.addCleanup(job.process.wait)
        self.addCleanup(job.process.kill)
        return job

    def finish(self, *command):
        return subprocess.run(
            command, capture_output=True, text=True, env=self.environment, timeout=PATIENCE
        )

    def tine(self, *words):
        done = self.finish(BIN / "tine", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def caught_up(self, job):
        client = self.enterContext(Client(job.address)).job()
        client.get("counts", ["every"], after=[f"sentences:0@{self.lines - 1}"], timeout=PATIENCE)
        return client

    def assert_counts(self, *directories):
        dumps = [
            self.tine("dump", "--share", "--data", self.scratch / one, "counts")
            for one in directories
        ]
        rows = map(json.loads, "".join(dumps).splitlines())
        self.assertTrue({row["key"]: row["value"] for row in rows} == self.totals)

    def assert_restores(self, savepoint, data):
        done = self.finish(*self.words(data, "--from-savepoint", savepoint, "--until-caught-up"))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assert_counts(data)
