import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import WORD_COUNT, NodeTest, Sentences, processes_under
from tine_client import Refused, Unreachable
from waiting import PATIENCE, eventually


def hosts(job):
    return sorted(process.node for process in job.info().processes)


def pids(job):
    return [process.pid for process in job.info().processes]


class Failover(NodeTest):
    @contextlib.contextmanager
    def traffic(self, sentences, watched):
        """Feeds the topic, and checks that each reply is one whole commit."""
        done = threading.Event()

        def feed():
            while not done.wait(0.05):
                sentences.feed(10)

        def read():
            last, replies = 0, 0
            while not done.wait(0.05) or not replies:
                reply = watched.get("counts", ["every", *Sentences.SOME], timeout=PATIENCE)
                every, *some = (count or 0 for count in reply.rows)
                self.assertEqual(every, sum(some))
                self.assertGreaterEqual(every, last)
                last, replies = every, replies + 1

        with ThreadPoolExecutor() as pool:
            work = [pool.submit(feed), pool.submit(read)]
            try:
                yield
            finally:
                done.set()
            for future in work:
                future.result()

    def test_totals_are_exact_through_a_lost_leader_a_rebalance_and_an_upgrade(self):
        leader = self.start_node("a", "--move-after", "1s")
        standby = self.start_node("b", "--move-after", "1s")
        cluster = self.connect(leader, standby)
        sentences = self.sentences()
        job = cluster.submit("wc", WORD_COUNT, [*sentences.source, "--threads", "1"], workers=2)
        watched = self.connect(leader, standby).job("wc")
        self.assertEqual(hosts(job), sorted([leader.address, standby.address]))
        self.assertEqual(
            [n.address for n in cluster.list_jobs().nodes if n.leader], [leader.address]
        )
        sentences.feed(1500)
        self.assert_exact(job, sentences)
        self.assertEqual(job.call("words", "every only-7 absent").rows, [1501])

        with self.traffic(sentences, watched):
            doomed = [p.pid for p in job.info().processes if p.node == leader.address]
            leader.end(signal.SIGKILL)
            for pid in doomed:
                os.kill(pid, signal.SIGKILL)
            eventually(
                lambda: hosts(job) == [standby.address] * 2 and job.info().state == "running"
            )
        self.assertEqual(
            [(n.address, n.leader) for n in cluster.list_jobs().nodes], [(standby.address, True)]
        )
        self.assert_exact(job, sentences)

        returned = self.start_node("a", "--move-after", "1s")
        with self.traffic(sentences, watched):
            job.rebalance(3)
        self.assertEqual(job.describe()["cluster"]["workers"], 3)
        self.assertEqual(hosts(job), sorted([standby.address] * 2 + [returned.address]))
        self.assert_exact(job, sentences)

        second = self.script("second", 'echo the second version; exec ./word-count "$@"')
        with self.traffic(sentences, watched):
            self.assertEqual(job.upgrade(second, files=[WORD_COUNT]).version, 2)
        self.assertEqual(["the second version" in tail.text for tail in job.logs()], [True] * 3)
        self.assert_exact(job, sentences)

        with self.traffic(sentences, watched):
            self.assertEqual(len(job.rebalance(1).processes), 1)
        self.assert_exact(job, sentences)

        uuid = job.describe(timeout=PATIENCE)["uuid"]

        def logs():
            return [name for name in sentences.admin.list_topics().topics if uuid in name]

        self.assertEqual(len(logs()), 1)
        job.delete()
        self.assertEqual(cluster.list_jobs().jobs, [])
        self.assertRaisesRegex(Refused, 'no job "wc"', job.get, "counts", ["every"])
        for node in (returned, standby):
            self.assertEqual(processes_under(node.data / "jobs"), [])
        eventually(lambda: not logs() and not list(self.scratch.glob("**/jobs/*")))

    def test_what_needs_a_node_that_is_away_is_refused(self):
        leader = self.start_node("leader", "--move-after", "10m")
        node = self.start_node("node")
        sentences = self.sentences()
        job = self.connect(leader).submit("wc", WORD_COUNT, sentences.source, workers=2)
        job.deactivate()
        node.end(signal.SIGTERM)
        eventually(lambda: job.info().state == "degraded")
        self.assertRaisesRegex(Refused, "no node that is up", job.upgrade, WORD_COUNT)
        self.assertRaisesRegex(Refused, "not every process", job.activate, timeout=1)
        self.start_node("node")
        job.activate()
        sentences.feed(100)
        self.assert_exact(job, sentences)

    def test_a_job_outlives_restarts_of_its_node(self):
        other = self.start_node("other", "--move-after", "10m")
        node = self.start_node("node")
        sentences = self.sentences()
        job = self.connect(other).submit("wc", WORD_COUNT, sentences.source, workers=2)
        before = pids(job)
        for how in (signal.SIGKILL, signal.SIGTERM):
            gone = self.connect(node)
            node.end(how)
            self.assertRaises(Unreachable, gone.list_jobs)
            sentences.feed(100)
            self.assert_exact(job, sentences)
            node = self.start_node("node")
            eventually(lambda at=node.address: at in hosts(job) and job.info().state == "running")
            self.assertEqual(pids(job), before)

        # The node still looks after the process that it has found again.
        adopted = next(p for p in job.info().processes if p.node == node.address)
        os.kill(adopted.pid, signal.SIGKILL)
        sentences.feed(100)
        self.assert_exact(job, sentences)
        eventually(lambda: sum(process.restarts for process in job.info().processes) == 1)
