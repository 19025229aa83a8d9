"""What pip has installed from the wheel."""

import os
import tarfile
from pathlib import Path

from harness import BIN, NodeTest, Sentences, processes_under
from waiting import PATIENCE

WORD_COUNT = Path(__file__).resolve().parents[2] / "examples/sql/word-count.sql"


class WheelTest(NodeTest):
    def test_it_has_every_file_of_the_tarball(self):
        with tarfile.open(os.environ["TINE_TARBALL"]) as tarball:
            files = [member for member in tarball if member.isfile()]
            self.assertTrue(files)
            for member in files:
                with self.subTest(member.name):
                    installed = BIN.parent / member.name.partition("/")[2]
                    self.assertTrue(installed.read_bytes() == tarball.extractfile(member).read())
                    self.assertEqual(installed.stat().st_mode & 0o100, member.mode & 0o100)

    def test_the_client_queries_a_job_at_a_development_node(self):
        node = self.launch("dev", ["--dev"])
        self.token = node.data / "token"
        sentences = Sentences(self.json(node, "list")["delta_log"].removeprefix("kafka://"))
        sentences.feed(50)
        self.output(node, "submit", WORD_COUNT, "--", *sentences.source)
        job = self.connect(node).job("word-count")
        rows = job.sql("SELECT * FROM counts", after=sentences.last, timeout=PATIENCE).rows
        self.assertEqual({row["word"]: row["count"] for row in rows}, sentences.totals)
        del sentences

        self.assertEqual(Path(f"/proc/{node.process.pid}/comm").read_text(), "tine\n")
        self.assertEqual(node.end(), 0)
        self.assertEqual(processes_under(node.data), [])
