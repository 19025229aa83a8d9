"""Runs jobs that are killed, or fail to allocate, if they take much memory or time."""

import subprocess

from harness import BIN, Node, NodeTest
from waiting import PATIENCE

MIB = 1 << 20
GIB = 1 << 30


class CappedJob(Node):
    """A job's process. Small stacks keep its threads from using up the cap."""

    def __init__(self, data, job, flags, memory, files):
        self.log = data.with_suffix(".log")
        caps = [f"--data={memory}", f"--stack={MIB}", "--cpu=60", f"--nofile={files}", "--core=0"]
        command = [BIN / job, "run", "--data", data, "--threads", "2", "--memory", "256M", *flags]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["prlimit", *caps, *command], stdout=subprocess.DEVNULL, stderr=log
            )


class CappedTest(NodeTest):
    memory = GIB
    files = 1024

    def setUp(self):
        super().setUp()
        self.data = self.scratch / "data"

    def start_job(self, job, *flags):
        self.nodes.append(CappedJob(self.data, job, flags, self.memory, self.files))
        return self.nodes[-1]

    def catch_up(self, job, *flags, code=0):
        """Returns its log."""
        running = self.start_job(job, *flags, "--until-caught-up")
        self.assertEqual(running.process.wait(PATIENCE), code, running.log.read_text())
        return running.log.read_text()

    def assert_stops(self, causes, job, *flags):
        log = self.catch_up(job, *flags, code=1)
        for cause in causes:
            self.assertIn(cause, log)
        self.assertLess(len(log), 50_000, "a message quotes only the start of its input")
