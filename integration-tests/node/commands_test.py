import json
import urllib.error
import urllib.request

from harness import TEST_JOB, WORD_COUNT, NodeTest, processes_under, tine

WAIT = ["--timeout", "2m"]


class Commands(NodeTest):
    def setUp(self):
        super().setUp()
        self.node = self.start_node("node", "--slots", "3", "--http", "0")

    def append(self, name, line):
        with (self.scratch / name).open("a") as file:
            file.write(line + "\n")

    def values(self, job, state, key, after):
        words = ["--job", job, state, key, "--after", after, *WAIT]
        return self.json(self.node, "query", *words)["values"]

    def test_a_job_is_submitted_watched_paused_saved_and_killed(self):
        node = self.node
        self.write("book.txt", "the cat saw the dog\n")
        self.write("wc.conf", "threads = 1\n")
        flags = ["--", "--source", "sentences=file:book.txt", "--config", "wc.conf"]
        submitted = self.json(
            node, "submit", "--name", "wc", "--file", "wc.conf", WORD_COUNT, *flags
        )
        self.assertEqual(submitted["state"], "running")
        self.assertEqual(self.values("wc", "counts", "the", "sentences:0@0"), [2])
        self.assertEqual(self.json(node, "call", "--job", "wc", "words", "the", "cat")["rows"], [3])
        self.assertRegex(self.output(node, "list"), r"\nwc +running +1 +1 +1/1 +0\n")
        self.assertRegex(self.output(node, "describe", "wc"), rf"\n1 +{node.address} +running ")
        self.assertEqual(self.json(node, "describe", "wc")["job"]["cluster"]["threads"], 1)
        self.assertIn("joined the cluster", self.output(node, "logs", "wc"))
        self.assertEqual(self.output(node, "logs", "wc", "--lines", "1").count("\n"), 1)
        self.assert_refused(self.command(node, "submit", "--name", "wc", WORD_COUNT), "already")
        self.assert_refused(self.command(node, "query", "counts", "the"), "--job NAME", "wc")
        self.assert_refused(self.command(node, "rebalance", "wc", "--workers", "4"), "free slots")

        console = node.await_line("the console is at ")
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        bearer = {"Authorization": "Bearer " + self.read_token.read_text()}
        with browser.open(urllib.request.Request(console + "metrics", headers=bearer)) as page:
            self.assertIn('"wc"', page.read().decode())
        with self.assertRaisesRegex(urllib.error.HTTPError, "401") as refusal:
            browser.open(console + "metrics")
        refusal.exception.close()

        self.output(node, "deactivate", "wc")
        self.assertEqual(self.json(node, "list")["jobs"][0]["state"], "inactive")
        self.append("book.txt", "the end")
        early = ["--job", "wc", "counts", "the", "--after", "sentences:0@1", "--timeout", "500ms"]
        self.assert_refused(self.command(node, "query", *early), "timed out")
        self.output(node, "savepoint", "wc", "saved")
        self.output(node, "activate", "wc")
        self.assertEqual(self.values("wc", "counts", "the", "sentences:0@1"), [3])
        self.assertEqual(self.json(node, "kill", "wc"), {"killed": "wc"})

        restore = ["--source", "sentences=file:book.txt", "--from-savepoint", "saved"]
        self.output(node, "submit", "--name", "wc", "--workers", "2", WORD_COUNT, "--", *restore)
        self.assertEqual(self.values("wc", "counts", "the", "sentences:0@1"), [3])
        self.assertIn(f"{self.scratch}/saved", self.output(node, "logs", "wc"))

    def test_a_job_that_does_not_start_says_why_and_leaves_nothing(self):
        def submit(*words):
            return self.command(self.node, "submit", "--name", "bad", *words)

        self.assert_refused(submit(WORD_COUNT), "bad did not start", "--source sentences=")
        late = self.script("late", '[ "$1" = check ] || { echo no licence >&2; exit 3; }')
        self.assert_refused(submit(late), "exited with code 3", "no licence")
        silent = self.script("silent", '[ "$1" = check ] || sleep 600')
        self.assert_refused(submit(silent, "--timeout", "1s"), "bad did not start", "time")
        self.write("junk", "not a program").chmod(0o755)
        self.assert_refused(submit("junk"), "Exec format error")
        self.assert_refused(submit("absent"), "cannot read absent")
        self.assert_refused(submit(WORD_COUNT, "--", "--data", "/tmp"), "--data; leave it out")
        self.assert_refused(submit(WORD_COUNT, "--workers", "4"), "4 free slots", "has 3")
        self.assertEqual(self.json(self.node, "list")["jobs"], [])
        self.assertEqual(processes_under(self.node.data / "jobs"), [])

    def test_an_upgrade_is_checked_first_and_goes_back_if_it_does_not_start(self):
        def upgrade(*words):
            return self.command(self.node, "upgrade", "--name", "rows", *words)

        def flags(job):
            return ["--", "--source=in=file:in", "--sink=out=stdout:", f"--param=job={job}"]

        def add_row(number):
            self.append("in", json.dumps({"id": number, "key": "k", "text": "fine"}))
            return self.values("rows", "seen", "k", f"in:0@{number}")

        def running():
            job = self.json(self.node, "describe", "rows")
            return job["version"], job["processes"][0]["pid"]

        self.write("in", "")
        self.output(self.node, "submit", "--name", "rows", TEST_JOB, *flags("rows"))
        self.assertEqual(add_row(0), [1])
        before = running()
        self.assert_refused(upgrade(TEST_JOB, *flags("texts")), "not upgraded", "--drop-state")
        self.assertEqual(running(), before)

        # It gets as far as joining the cluster, with leave to drop the state.
        quitter = self.script(
            "quitter",
            '[ "$1" = check ] && exec ./test-job "$@"\n'
            './test-job "$@" 2>said &\n'
            'until grep -s "joined the cluster" said; do sleep 0.1; done; exit 4',
        )
        dropping = ["--file", TEST_JOB, quitter, *flags("texts"), "--drop-state", "seen"]
        self.assert_refused(upgrade(*dropping), "exited with code 4", "Version 1 runs again")
        self.assertEqual(add_row(1), [2])

        self.assertEqual(upgrade(TEST_JOB).returncode, 0)
        self.assertEqual(running()[0], 2)
        self.assertEqual(add_row(2), [3])

    def test_a_library_of_the_bundle_comes_first_on_the_path(self):
        self.write("libown.so", "its bytes")
        shower = self.script("shower", 'cat "${LD_LIBRARY_PATH%%:*}/libown.so"; exit 1')
        self.assert_refused(
            self.command(self.node, "submit", "--lib", "libown.so", shower), "its bytes"
        )

    def test_a_node_with_wrong_flags_says_so(self):
        def node(data, *flags):
            return tine("node", "--data", self.scratch / data, "--listen", "0", *flags)

        self.assertRegex(tine("--version").stdout, r"^tine \d+\.\d+\.\d+\n$")
        flags = [*self.cluster_flags(), "--token-file", self.token]
        self.assert_refused(node("new"), "--dev", code=2)
        self.assert_refused(node("new", *self.cluster_flags()), "--token-file", code=2)
        self.assert_refused(node("node", *flags), "another node runs in")
        apart = [str(word).replace("/shared", "/apart") for word in flags]
        self.assert_refused(node("new", *apart), "the same shared directory")
        self.assertEqual(self.node.end(), 0)
        elsewhere = [str(word).replace(self.path, self.path + "-other") for word in flags]
        self.assert_refused(node("node", *elsewhere), "belongs to a cluster that is not at")
