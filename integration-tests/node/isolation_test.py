import json
import re
import shlex
import sys

from harness import TEST_JOB, WORD_COUNT, NodeTest, processes_under
from waiting import PATIENCE, eventually

HOG = "import os, time; os.setpgid(0, 0); held = b'x' * (400 << 20); time.sleep(600)"


class Isolation(NodeTest):
    def test_jobs_that_crash_in_a_loop_or_exhaust_memory_disturb_no_other(self):
        node = self.start_node("node")
        cluster = self.connect(node)
        sentences = self.sentences()
        steady = cluster.submit("steady", WORD_COUNT, sentences.source)
        (before,) = steady.info().processes

        self.assertRaisesRegex(TypeError, "a string", cluster.submit, "x", TEST_JOB, ["-n", 1])
        self.assertRaisesRegex(TypeError, "one string", steady.call, "words", ["the", "cat"])
        self.assertRaisesRegex(TypeError, "bytes", cluster.submit, "x", TEST_JOB, memory_limit="1G")

        rows = self.write("rows.jsonl", "")
        ends = ["--source", f"in=file:{rows}", "--sink", "out=stdout:", "--param", "job=rows"]
        crasher = cluster.submit("crasher", TEST_JOB, ends)
        # The memory goes to a child, which counts towards the job's limit.
        greedy = self.script(
            "greedy",
            f"(until [ -e {self.scratch}/go ]; do sleep 0.1; done\n"
            f'exec {sys.executable} -c "{HOG}" {self.scratch}/hog/) &\n'
            'exec ./word-count "$@"',
        )
        hog = cluster.submit(
            "hog", greedy, sentences.source, files=[WORD_COUNT], memory_limit=300 << 20
        )
        self.write("go", "")
        lines = [{"id": 1, "key": "k", "text": "throw"}, {"id": 2, "key": "k", "text": "fine"}]
        with rows.open("a") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)

        def both_have_failed_repeatedly():
            sentences.feed(20)
            self.assert_exact(steady, sentences)
            return all(job.info().processes[0].restarts >= 3 for job in (crasher, hog))

        eventually(both_have_failed_repeatedly)
        (after,) = steady.info().processes
        self.assertEqual((after.pid, after.restarts, after.state), (before.pid, 0, "running"))
        self.assertIn("passed its limit of 300M", hog.info().processes[0].failure)
        self.assertIn("told to throw", crasher.info().processes[0].failure)
        delays = re.findall("starts again in (.*)", crasher.logs(lines=1000)[0].text)
        self.assertEqual(delays[:3], ["500ms", "1s", "2s"])
        self.assertNotIn("told to throw", steady.logs(lines=1000)[0].text)
        hog.kill()
        eventually(lambda: not processes_under(self.scratch / "hog"))

        # The command that its failure ends with repairs it.
        failure = crasher.info().processes[0].failure
        self.assertNotIn("info: ", failure)
        program, *advice = shlex.split(failure.splitlines()[-1])
        self.assertEqual(program, "tine")
        self.output(node, *advice)
        self.assertEqual(crasher.get("seen", ["k"], after=["in:0@1"], timeout=PATIENCE).rows, [1])
