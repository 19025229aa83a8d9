import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import urllib.error
import urllib.request

from harness import BIN, TEST_JOB, WORD_COUNT, NodeTest, processes_under, tine
from waiting import eventually

WAIT = ["--timeout", "2m"]


class Commands(NodeTest):
    def setUp(self):
        super().setUp()
        self.node = self.start_node("node", "--max-processes", "3", "--http", "0")

    def append(self, name, line):
        with (self.scratch / name).open("a") as file:
            file.write(line + "\n")

    def values(self, job, state, key, after):
        words = ["--job", job, state, key, "--after", after, *WAIT]
        return self.json(self.node, "query", *words)["values"]

    def test_a_job_is_submitted_watched_paused_saved_and_deleted(self):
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
        described = self.json(node, "describe", "wc")
        cluster = described["job"]["cluster"]
        self.assertEqual(cluster["threads"], 1)
        self.assertEqual(
            cluster["connect"], {cluster["coordinator"]: described["processes"][0]["address"]}
        )
        self.assertRegex(self.output(node, "describe", "wc"), r"\ncounts +table +string +int\n")
        unread = ("--after", "sentences:0@99", "--timeout", "1s")
        self.assert_refused(self.command(node, "describe", "wc", *unread), "has not committed")
        self.assertRegex(
            self.output(node, "status", "wc"), r"(?s)^state +running\n.*\nrecords +1\n.*\nOPERATOR "
        )
        self.assertEqual(self.json(node, "status", "wc")["counters"]["records"], 1)
        self.assertIn("joined the cluster", self.output(node, "logs", "wc"))
        self.assertEqual(self.output(node, "logs", "wc", "--lines", "1").count("\n"), 1)
        self.assert_refused(self.command(node, "submit", "--name", "wc", WORD_COUNT), "already")
        self.assert_refused(self.command(node, "query", "counts", "the"), "--job NAME", "wc")
        self.assert_refused(self.command(node, "rebalance", "wc", "--workers", "4"), "have room")

        console = node.await_line("the console is at ")
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        bearer = {"Authorization": "Bearer " + self.read_token.read_text()}
        with browser.open(urllib.request.Request(console + "metrics", headers=bearer)) as page:
            self.assertIn('tine_restarts_total{tine_job="wc"} 0\n', page.read().decode())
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
        self.output(node, "upgrade", "wc", *flags, "--memory", "256M")
        self.output(node, "upgrade", "wc", "--add-flags", "--", "--memory=128M")
        self.assertIn("it switches to this build", self.output(node, "logs", "wc"))
        self.assertEqual(
            self.json(node, "describe", "wc")["arguments"][2:],
            ["--config", "wc.conf", "--memory=128M"],
        )
        with self.assertRaisesRegex(ValueError, "top was given a number"):
            self.connect(node).job("wc").top("counts", 2**40)
        self.assertEqual(self.json(node, "kill", "wc"), {"killed": "wc"})
        self.assertIn("wc is killed", node.log.read_text())
        self.assertEqual(self.json(node, "delete", "wc", "--yes"), {"deleted": "wc"})

        saved = self.scratch / "saved"
        files = sorted(saved.iterdir())
        mistake = [WORD_COUNT, "run", "--data", saved, "--source=sentences=file:book.txt"]
        ran = subprocess.run(
            [*mistake, "--until-caught-up"], cwd=self.scratch, capture_output=True, text=True
        )
        for result in (ran, tine("dump", "--data", saved)):
            self.assert_refused(result, "it is a savepoint")
        self.assertEqual(sorted(saved.iterdir()), files)

        restore = ["--source", "sentences=file:book.txt", "--from-savepoint", "saved"]
        self.output(node, "submit", "--name", "wc", "--workers", "2", WORD_COUNT, "--", *restore)
        self.assertEqual(self.values("wc", "counts", "the", "sentences:0@1"), [3])
        self.assertIn(f"{self.scratch}/saved", self.output(node, "logs", "wc"))

        # A newer savepoint under that name does not stop it restarting.
        shutil.rmtree(saved)
        self.output(node, "savepoint", "wc", "saved")
        os.kill(self.json(node, "describe", "wc")["processes"][0]["pid"], signal.SIGKILL)
        self.append("book.txt", "the")
        self.assertEqual(self.values("wc", "counts", "the", "sentences:0@2"), [4])

    def test_a_killed_job_carries_on_until_it_is_deleted(self):
        node = self.node

        def submit(executable, *words):
            source = ["--", "--source", "sentences=file:book.txt"]
            return self.command(node, "submit", "--name", "wc", *words, executable, *source)

        def delete(answer):
            command = [BIN / "tine", "delete", "wc", "--connect", node.address]
            return subprocess.run(
                [*command, "--token-file", self.token], input=answer, capture_output=True, text=True
            )

        def uuid():
            return self.json(node, "describe", "wc")["job"]["uuid"]

        self.write("book.txt", "the cat\n")
        self.assertEqual(submit(WORD_COUNT).returncode, 0)
        self.assertEqual(self.values("wc", "counts", "the", "sentences:0@0"), [1])
        first = uuid()
        self.output(node, "kill", "wc")
        self.assertEqual(processes_under(node.data / "jobs"), [])
        self.assertEqual(self.json(node, "list")["jobs"][0]["state"], "killed")
        self.assert_refused(self.command(node, "query", "--job", "wc", "counts", "the"), "killed")

        # Neither a failed submission nor an unconfirmed deletion costs the state.
        late = self.script("late", '[ "$1" = check ] || exit 3')
        self.assert_refused(submit(late), "exited with code 3")
        for answer in ("", "n\n"):
            self.assert_refused(delete(answer), "was not deleted", "--yes")
        self.append("book.txt", "the end")
        self.assertEqual(submit(WORD_COUNT, "--workers", "2").returncode, 0)
        self.assertEqual(self.values("wc", "counts", "the", "sentences:0@1"), [2])
        self.assertEqual((uuid(), self.json(node, "describe", "wc")["workers"]), (first, 2))

        self.assertEqual(delete("y\n").returncode, 0)
        self.assertEqual(self.json(node, "list")["jobs"], [])

    def test_a_job_that_does_not_start_says_why_and_leaves_nothing(self):
        def submit(*words):
            return self.command(self.node, "submit", "--name", "bad", *words)

        self.assert_refused(submit(WORD_COUNT), "bad did not start", "--source sentences=")
        self.assertNotIn(str(self.node.data), submit(WORD_COUNT).stderr)
        self.assert_refused(submit(WORD_COUNT, "--source", "x"), "go after --", code=2)
        self.assert_refused(submit(WORD_COUNT, "--", "run"), "`run`; leave it out")
        self.assert_refused(submit(WORD_COUNT, "--", "--help"), "run its executable")
        self.assert_refused(submit(self.script("idle", "")), "may not be a Tine job")
        late = self.script("late", '[ "$1" = check ] || { echo no licence >&2; exit 3; }')
        self.assert_refused(submit(late), "exited with code 3", "no licence")
        silent = self.script("silent", '[ "$1" = check ] || sleep 600')
        self.assert_refused(submit(silent, "--timeout", "1s"), "bad did not start", "time")
        self.write("junk", "not a program").chmod(0o755)
        self.assert_refused(submit("junk"), "Exec format error")
        self.assert_refused(submit("absent"), "cannot read absent")
        self.assert_refused(submit(WORD_COUNT, "--", "--data", "/tmp"), "--data; leave it out")
        self.assert_refused(submit(WORD_COUNT, "--workers", "4"), "4 more", "room for 3")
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
        stale = ["--drop-state", "seen", "--drop-state=other", "--accept-loss", "in"]
        self.output(self.node, "submit", "--name", "rows", TEST_JOB, *flags("rows"), *stale)
        self.assertEqual(add_row(0), [1])
        before = running()
        self.assert_refused(upgrade(TEST_JOB, *flags("texts")), "not upgraded", "--drop-state")
        self.assertEqual(running(), before)

        # It gets as far as joining the cluster, with leave to drop the state.
        quitter = self.script(
            "quitter",
            '[ "$1" = check ] && exec ./test-job "$@"\n'
            'mkfifo said; ./test-job "$@" 2>said &\n'
            "while read -r line; do case $line in *'joined the cluster'*) break; esac; done <said\n"
            'kill -9 $!; echo "$line"; exit 4',
        )
        dropping = ["--file", TEST_JOB, quitter, *flags("texts"), "--drop-state", "seen@2"]
        self.assert_refused(upgrade(*dropping), "exited with code 4", "Version 1 runs again")
        self.assertEqual(add_row(1), [2])

        # The flags that are kept give no leave to drop a state.
        other = self.script("other", 'exec ./test-job $(echo "$@" | sed s/job=rows/job=texts/)')
        self.assert_refused(upgrade("--file", TEST_JOB, other), "add --drop-state seen")

        self.assertEqual(upgrade(TEST_JOB).returncode, 0)
        self.assertEqual(running()[0], 2)
        self.assertEqual(add_row(2), [3])
        self.assertNotIn("--accept-loss", self.json(self.node, "describe", "rows")["arguments"])

    def test_the_printed_commands_get_past_two_bad_records_in_one_batch(self):
        def rows(*texts):
            return "\n".join(json.dumps({"id": 0, "key": "k", "text": text}) for text in texts)

        def follow(advice):
            words = shlex.split(re.findall(r"tine upgrade (rows --add-flags .*)", advice)[-1])
            return self.command(self.node, "upgrade", *words)

        self.write("in", "")
        flags = ["--source=in=file:in", "--sink=out=stdout:", "--param=job=rows"]
        self.output(self.node, "submit", "--name", "rows", TEST_JOB, "--", *flags)
        self.append("in", rows("throw", "fine", "throw"))
        eventually(lambda: "--skip" in self.output(self.node, "describe", "rows"))
        refusal = follow(self.output(self.node, "describe", "rows"))
        self.assertRegex(refusal.stderr, "--skip .?in:0@0.* --skip .?in:0@2")
        self.assertEqual(follow(refusal.stderr.split("Then version")[0]).returncode, 0)
        self.assertEqual(self.values("rows", "seen", "k", "in:0@2"), [1])
        self.output(self.node, "upgrade", "rows", "--add-flags")

    def test_an_upgrade_goes_back_until_its_first_commit_and_never_past_a_change_of_states(self):
        def upgrade(job, *words, more=()):
            flags = ["--source=in=file:in", "--sink=out=stdout:", f"--param=job={job}", *more]
            return self.command(self.node, "upgrade", "--name", "rows", *words, "--", *flags)

        def row(text):
            return json.dumps({"id": 0, "key": "k", "text": text})

        def described():
            return self.json(self.node, "describe", "rows")

        self.write("in", row("fine") + "\n")
        first = ["--", "--source=in=file:in", "--param=job=silent"]
        self.output(self.node, "submit", "--name", "rows", TEST_JOB, *first)
        self.assertEqual(self.values("rows", "seen", "k", "in:0@0"), [1])

        # Its first batch takes longer than a version must last, and then fails.
        gate = self.scratch / "gate"
        self.write("more", row(f"wait:{gate}") + "\n" + row("throw") + "\n")
        slow = self.script(
            "slow",
            '[ "$1" = check ] && exec ./test-job "$@"\n'
            f"cat {self.scratch}/more >>{self.scratch}/in\n"
            f'(until grep -q "waiting for {gate}" ../../log; do sleep 0.1; done\n'
            f"sleep 3; touch {gate}) &\n"
            'exec ./test-job "$@"',
        )
        # With a port of its own, it starts only once version 1 has stopped.
        refusal = upgrade("rows", "--file", TEST_JOB, slow, more=["--probes=0"])
        self.assert_refused(refusal, "told to throw", "Version 1 runs again")
        self.assertEqual(self.values("rows", "seen", "k", "in:0@2"), [3])

        # An inactive job's first batch comes after the command has ended.
        self.output(self.node, "deactivate", "rows")
        self.append("in", row("throw"))
        self.assertIn("version 1 runs again", upgrade("rows", TEST_JOB).stdout)
        self.command(self.node, "activate", "rows")
        eventually(lambda: "version 2 of rows failed as it began" in described()["note"])
        self.assertEqual(described()["version"], 1)
        self.assertEqual(self.values("rows", "seen", "k", "in:0@3"), [4])

        # This one ends once it has dropped the state, which version 1 would start empty.
        brief = self.script(
            "brief",
            '[ "$1" = run ] && mkdir ran && exec ./test-job "$@" --until-caught-up\n'
            'exec ./test-job "$@"',
        )
        refusal = upgrade("texts", "--file", TEST_JOB, brief, more=["--drop-state=seen"])
        self.assert_refused(refusal, "version 1 cannot come back", "Version 2 runs again")
        job = described()
        self.assertEqual((job["version"], job["job"]["states"]), (2, []))

    def test_a_long_log_is_rotated_while_the_job_runs_and_its_end_is_still_shown(self):
        gate = self.scratch / "gate"
        chatty = self.script(
            "chatty",
            '[ "$1" = check ] && exec ./word-count "$@"\n'
            f"(until [ -e {gate} ]; do sleep 0.1; done\n"
            "yes 'one line of many' | head -n 2000000\n"
            "until [ -s ../../log.1 -a $(wc -c <../../log) -lt 8000000 ]; do sleep 0.1; done\n"
            "echo the last line) &\n"
            'exec ./word-count "$@"',
        )
        self.write("in", "")
        flags = ["--file", WORD_COUNT, chatty, "--", "--source=sentences=file:in"]
        self.output(self.node, "submit", "--name", "wc", *flags)
        gate.touch()
        eventually(lambda: "the last line" in self.output(self.node, "logs", "wc"))
        (log,) = self.node.data.glob("jobs/*/1/log")
        self.assertGreaterEqual(log.with_name("log.1").stat().st_size, 32 << 20)
        self.assertLess(log.stat().st_size, 8 << 20)
        self.assertNotIn(b"\0", log.read_bytes())
        tail = self.output(self.node, "logs", "wc", "--lines", "200000")
        self.assertEqual(tail.count("\n"), 200000)
        self.assertEqual(self.json(self.node, "describe", "wc")["processes"][0]["restarts"], 0)

    def test_a_failure_is_quoted_from_its_error_on_with_the_warnings_before_it(self):
        at = "2026-01-31T12:00:00.000Z"
        lines = [
            f"{at} info: it read Z error: x",
            f"{at} warning: a hint",
            f"{at} error: the cause",
        ]
        failing = self.script("failing", f"printf '%s\\n' {shlex.join(lines)} more; exit 1")
        said = self.command(self.node, "submit", failing).stderr
        self.assertEqual(said.splitlines()[1:], [*lines[1:], "more"])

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
        self.assertIn(f"run: {WORD_COUNT} plan", tine("plan", WORD_COUNT).stderr)
        flags = [*self.cluster_flags(), "--token-file", self.token]
        self.assert_refused(node("new"), "--dev", code=2)
        self.assert_refused(node("new", *self.cluster_flags()), "--token-file", code=2)
        self.assert_refused(node("node", *flags), "another node runs in")
        other = self.write("other-token", "a-token-of-another-cluster")
        self.assert_refused(node("new", *flags[:-1], other), self.node.address, "same --token-file")
        apart = [str(word).replace("/shared", "/apart") for word in flags]
        self.assert_refused(node("new", *apart), "the same shared place")
        self.assertEqual(self.node.end(), 0)
        elsewhere = [str(word).replace(self.path, self.path + "-other") for word in flags]
        self.assert_refused(node("node", *elsewhere), "belongs to a cluster that is not at")
