import json
import os
import pty
import re
import signal
import subprocess

from harness import BIN, WORD_COUNT, NodeTest, tine
from waiting import PATIENCE, eventually

JOB = """
CREATE SOURCE sentences (line text) WITH (format = 'text');
CREATE MATERIALIZED VIEW counts AS
SELECT word, count(*) FROM sentences, string_to_table(line, ' ') AS word GROUP BY word;
CREATE MATERIALIZED VIEW spread AS
SELECT count(*) AS words, max(count) AS most, count(DISTINCT count) AS levels FROM counts;
CREATE MATERIALIZED VIEW rarer AS
SELECT a.word, a.count FROM counts AS a JOIN spread AS s ON a.count < s.most
ORDER BY a.count DESC, a.word LIMIT 3;
"""
LINES = "CREATE MATERIALIZED VIEW lines AS SELECT count(*) FROM sentences;"


class SqlTest(NodeTest):
    def assert_views(self, job, sentences):
        def rows(query):
            reply = job.sql(query, after=sentences.last, timeout=PATIENCE)
            return [tuple(row.values()) for row in reply.rows]

        totals = sentences.totals
        self.assertEqual(dict(rows("SELECT * FROM counts")), totals)
        spread = (len(totals), totals["every"], len(set(totals.values())))
        self.assertEqual(rows("SELECT * FROM spread"), [spread])
        ranked = sorted(totals.items(), key=lambda one: (-one[1], one[0]))
        self.assertEqual(rows("SELECT * FROM rarer ORDER BY count DESC, word"), ranked[1:4])

    def test_a_file_is_submitted_rescaled_upgraded_and_restored(self):
        node, sentences = self.start_node("node"), self.sentences()
        self.write("words.sql", JOB.replace("AS word", "AS wort"))
        submit = ["submit", "--workers", "2", "words.sql", "--", *sentences.source]
        self.assert_refused(self.command(node, *submit), "words.sql:4:", 'did you mean "wort"')
        self.write("words.sql", JOB)
        self.output(node, *submit)
        job = self.connect(node).job("words")
        sentences.feed(200)
        self.assert_views(job, sentences)
        self.assertEqual(job.get("counts", [{"word": "every"}]).rows, [{"count": 200}])
        self.assertEqual(job.top("counts", 1).rows[0]["key"], {"word": "every"})

        job.rebalance(workers=3)
        self.write("words.sql", JOB + LINES)
        self.output(node, "upgrade", "words", "words.sql")
        sentences.feed(31)
        self.assert_views(job, sentences)
        asked = ["sql", "--job", "words", "-c", "SELECT * FROM lines"]
        self.assertEqual(self.json(node, *asked, token=self.read_token)["rows"], [{"count": 31}])

        job.savepoint(str(self.scratch / "saved"))
        job.delete()
        sentences.feed(5)
        data = ["--data", "restored"]
        restore = ["--from-savepoint", "saved", "--until-caught-up", *sentences.source]
        done = tine("run", "words.sql", *data, *restore, cwd=self.scratch)
        self.assertEqual(done.returncode, 0, done.stderr)
        spread = json.loads(tine("dump", *data, "spread", cwd=self.scratch).stdout)
        self.assertEqual(spread["value"], {"words": 244, "most": 236, "levels": 4})

    def test_a_job_in_cpp_answers_a_select(self):
        sentences = self.sentences()
        job = self.connect(self.start_node("node")).submit(
            "words", WORD_COUNT, sentences.source, workers=2
        )
        sentences.feed(70)
        query = "SELECT left(key, 4) AS kind, sum(value) AS n FROM counts GROUP BY 1 ORDER BY 1"
        self.assertEqual(
            job.sql(query, after=sentences.last, timeout=PATIENCE).rows,
            [{"kind": kind, "n": 70} for kind in ("ever", "only", "some")],
        )

    def test_the_prompt_edits_lines_and_shows_rows_until_it_is_interrupted(self):
        sentences = self.sentences()
        sentences.feed(2)
        command = [BIN / "tine", "sql", self.write("words.sql", JOB), *sentences.source]
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        environment = {**os.environ, "TERM": "xterm"}
        prompt = subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment
        )
        os.close(theirs)
        os.set_blocking(ours, False)
        screen = bytearray()

        def await_text(pattern):
            def is_shown():
                try:
                    screen.extend(os.read(ours, 4096))
                except BlockingIOError:
                    self.assertIsNone(prompt.poll(), screen)
                return re.search(pattern, screen, re.DOTALL)

            del screen[: eventually(is_shown).end()]

        await_text(rb"tine> ")
        os.write(ours, b"SELECT moost FROM spread;\n")
        await_text(rb'did you mean "most".*tine> ')
        # Up, to the start, nine to the right, and a backspace.
        os.write(ours, b"\x1b[A\x01" + b"\x1b[C" * 9 + b"\x7f\n")
        await_text(rb"\+ +2\s")
        sentences.feed(1)
        await_text(rb"- +2\s.*\+ +3\s")
        prompt.send_signal(signal.SIGINT)
        await_text(rb"tine> ")
        os.write(ours, b"\\q\n")
        self.assertEqual(prompt.wait(PATIENCE), 0)
