"""Nodes, topics and bundles for the tests. All that a test starts ends with it."""

import collections
import contextlib
import json
import os
import re
import secrets
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from tine_client import Client
from waiting import PATIENCE, create_topic, eventually

BIN = Path(os.environ["TINE_BIN_DIR"])
WORD_COUNT = BIN / "word-count"
TEST_JOB = BIN / "test-job"


def processes_under(directory):
    """Those whose command names a path in the directory, which only its test can have started."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.fsencode(f"{directory}/") in (entry / "cmdline").read_bytes():
                found.append(int(entry.name))
    return found


def tine(*words, cwd=None):
    command = [BIN / "tine", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


class Node:
    """A `tine node` process."""

    def __init__(self, data, flags, listen="0"):
        self.data, self.flags = data, flags
        self.log = Path(f"{data}.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [BIN / "tine", "node", "--data", data, "--listen", listen, *flags], stderr=log
            )

    def await_line(self, start):
        """The rest of a line of its log."""

        def search():
            ended = self.process.poll() is not None
            found = re.search(re.escape(start) + "(.*)\n", self.log.read_text())
            assert found or not ended, self.log.read_text()
            return found

        return eventually(search)[1]

    @property
    def address(self):
        return self.await_line("the node is listening on ")

    def end(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)


class Sentences:
    """A topic, and the totals of all that was written to it."""

    PARTITIONS = 3
    SOME = tuple(f"some-{number}" for number in range(7))

    def __init__(self, broker):
        self.name = "node-" + secrets.token_hex(6)
        self.source = ["--source", f"sentences=kafka://{broker}/{self.name}"]
        self.totals = collections.Counter()
        self.admin = AdminClient({"bootstrap.servers": broker})
        create_topic(self.admin, self.name, self.PARTITIONS)
        self._producer = Producer({"bootstrap.servers": broker, "enable.idempotence": True})
        self._offsets = {}

    def feed(self, count):
        def note(error, record):
            assert error is None, error
            self._offsets[record.partition()] = record.offset()

        first = self.totals["every"]
        for number in range(first, first + count):
            words = ["every", self.SOME[number % len(self.SOME)], f"only-{number}"]
            self.totals.update(words)
            self._producer.produce(
                self.name, " ".join(words), partition=number % self.PARTITIONS, on_delivery=note
            )
        assert self._producer.flush(PATIENCE) == 0

    @property
    def last(self):
        return [f"sentences:{partition}@{offset}" for partition, offset in self._offsets.items()]


class NodeTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="tine-node-")))
        self.nodes = []
        self.addCleanup(self._end_all)
        self.token = self.write("token", secrets.token_hex(16))
        self.read_token = self.write("read-token", secrets.token_hex(16))
        self.path = "/nodes-" + secrets.token_hex(6)

    def _end_all(self):
        for node in self.nodes:
            node.end(signal.SIGKILL)
        while left := processes_under(self.scratch):
            for pid in left:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def write(self, name, text):
        (self.scratch / name).write_text(text)
        return self.scratch / name

    def script(self, name, text):
        file = self.write(name, "#!/bin/sh\n" + text + "\n")
        file.chmod(0o755)
        return file

    def cluster_flags(self):
        return [
            *("--cluster", f"zk://{os.environ['TINE_TEST_ZOOKEEPER']}{self.path}"),
            *("--delta-log", f"kafka://{os.environ['TINE_TEST_KAFKA']}"),
            *("--snapshots", f"file:{self.scratch}/shared"),
            *("--session-timeout", "2s"),
        ]

    def launch(self, name, flags, listen="0"):
        self.nodes.append(Node(self.scratch / name, flags, listen))
        return self.nodes[-1]

    def start_node(self, name, *flags):
        tokens = ["--token-file", self.token, "--read-token-file", self.read_token]
        node = self.launch(name, [*self.cluster_flags(), *tokens, *flags])
        node.await_line("the node is listening on ")
        return node

    def connect(self, *nodes):
        return self.enterContext(Client([node.address for node in nodes], token_file=self.token))

    def sentences(self):
        return Sentences(os.environ["TINE_TEST_KAFKA"])

    def assert_exact(self, job, sentences):
        counts, page = {}, b""
        while True:
            reply = job.scan("counts", page=page, after=sentences.last, timeout=PATIENCE)
            counts.update((row["key"], row["value"]) for row in reply.rows)
            if not (page := reply.next_page):
                break
        self.assertTrue(counts)
        self.assertEqual(counts, dict(sentences.totals))

    def command(self, node, verb, *words, token=None):
        """Runs `tine` in the scratch directory."""
        flags = ["--connect", node.address, "--token-file", token or self.token]
        return tine(verb, *flags, *words, cwd=self.scratch)

    def output(self, node, verb, *words, token=None):
        result = self.command(node, verb, *words, token=token)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def json(self, node, verb, *words, token=None):
        return json.loads(self.output(node, verb, "--json", *words, token=token))

    def assert_refused(self, result, *causes, code=1):
        self.assertEqual(result.returncode, code, result.stdout + result.stderr)
        for cause in causes:
            self.assertIn(cause, result.stderr)
