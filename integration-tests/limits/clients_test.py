"""Clients that are silent, slow or gone hold up neither other clients nor commits."""

import contextlib
import resource
import selectors

from capped import GIB, MIB, CappedTest
from harness import WORD_COUNT, tine
from tine_client import Client, Refused, Unreachable
from tine_client._wire import ttypes
from waiting import PATIENCE, eventually
from wire import dial, get_reply, get_request, http_request, scan_request

QUERY_CONNECTIONS = 2048
WAITING_QUERIES = 256
CONSOLE_CONNECTIONS = 64
NEVER = "sentences:0@999999"
LONG_WORD = "w" * MIB


def allow_many_connections():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def is_healthy(console):
    with contextlib.suppress(ConnectionError), dial(console, http_request("/healthz")) as client:
        return client.recv(12) == b"HTTP/1.1 200"
    return False


def crowd(stack, address, request, limit):
    """Sends it on nearly so many connections, and returns one that is answered."""
    clients = [stack.enter_context(dial(address, request)) for _ in range(limit - 2)]
    with selectors.DefaultSelector() as selector:
        for client in clients:
            selector.register(client, selectors.EVENT_READ)
        return selector.select(PATIENCE)[0][0].fileobj


class Nuisances:
    """Subclasses start a server, and say how to reach its word count."""

    def write_book(self):
        allow_many_connections()
        self.book = self.write("book", LONG_WORD + "\n")
        self.cats = 0
        return ["--source", f"sentences=file:{self.book}"]

    def console_of(self, process):
        return process.await_line("the console is at http://").rstrip("/")

    def hold(self, address, sent=b""):
        return self.enterContext(dial(address, sent))

    def answers(self):
        with contextlib.suppress(Unreachable), Client(self.address, **self.credentials) as client:
            return client.job(self.name).describe(timeout=PATIENCE)

    def assert_commits_and_answers(self):
        with self.book.open("a") as book:
            book.write("cat\n")
        self.cats += 1
        with Client(self.address, **self.credentials) as client:
            after = [f"sentences:0@{self.cats}"]
            reply = client.job(self.name).get("counts", ["cat"], after=after, timeout=PATIENCE)
        self.assertEqual(reply.rows, [self.cats])
        self.assertTrue(is_healthy(self.console))

    def test_silent_and_slow_clients(self):
        self.assert_commits_and_answers()
        half_a_request = get_request("counts", [b"k" * MIB])[:1000]
        for sent in (b"", b"\0", half_a_request):
            for _ in range(QUERY_CONNECTIONS // 2):
                self.hold(self.address, sent)
        for sent in (b"", b"GET /met", b"POST / HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n"):
            for _ in range(2 * CONSOLE_CONNECTIONS):
                self.hold(self.console, sent)
        self.assert_commits_and_answers()

    def test_a_thousand_clients_stay_connected_and_ask_at_once(self):
        self.assert_commits_and_answers()
        clients = [self.hold(self.address) for _ in range(1000)]
        for _ in range(2):
            for client in clients:
                client.sendall(get_request("counts", [b"cat"], **self.options))
            self.assertEqual([get_reply(client).rows for client in clients], 1000 * [["1"]])

    def test_clients_that_never_read(self):
        self.assert_commits_and_answers()
        # Together, the replies to one client are more than its socket holds.
        for _ in range(8):
            client = self.hold(self.address, 20 * scan_request("counts", **self.options))
            self.assertTrue(client.recv(1))
        self.assert_commits_and_answers()

    def test_more_queries_than_may_wait(self):
        self.assert_commits_and_answers()
        options = {"after": [NEVER], "timeout_ms": 3_600_000, **self.options}
        with contextlib.ExitStack() as waiting:
            request = get_request("counts", [b"cat"], **options)
            refused = crowd(waiting, self.address, request, WAITING_QUERIES + 32)
            with self.assertRaises(ttypes.Refused) as raised:
                get_reply(refused)
            self.assertEqual(raised.exception.reason, ttypes.Reason.BUSY)
            self.assertTrue(eventually(self.answers))
        # Those that hung up give their places back.
        eventually(self.waits_to_the_end)
        self.assert_commits_and_answers()

    def waits_to_the_end(self):
        with Client(self.address, **self.credentials) as client:
            with self.assertRaises(Refused) as raised:
                client.job(self.name).get("counts", ["cat"], after=[NEVER], timeout=0.5)
            return "timed out" in str(raised.exception)


class AJob(Nuisances, CappedTest):
    name, credentials, options = "", {}, {}
    files = 4096

    def setUp(self):
        super().setUp()
        job = self.start_job("word-count", *self.write_book(), "--listen", "0", "--http", "0")
        self.address = job.await_line("listening for queries on ")
        self.console = self.console_of(job)

    def test_a_command_that_is_given_the_console_says_so(self):
        self.assert_refused(tine("status", "--connect", self.console), "it speaks HTTP")

    def test_waiting_queries_leave_room_for_health_checks(self):
        request = http_request(
            f"/api/jobs/word-count/states/counts?key=a&after={NEVER}&timeout=60s"
        )
        with contextlib.ExitStack() as waiting:
            refused = crowd(waiting, self.console, request, CONSOLE_CONNECTIONS)
            self.assertEqual(refused.recv(12), b"HTTP/1.1 503")
            self.assertTrue(is_healthy(self.console))


class LargeReplies(CappedTest):
    # The allocator reserves far more than it uses for each thread that has made one.
    memory = 4 * GIB

    def test_the_client_that_has_left_one_unread_longest_makes_room(self):
        book = self.write("book", "".join(letter * MIB + "\n" for letter in "abcdefg"))
        job = self.start_job("word-count", "--source", f"sentences=file:{book}", "--listen", "0")
        address = job.await_line("listening for queries on ")
        # Together, the replies to one client are more than its socket holds.
        requests = 8 * scan_request("counts", after=["sentences:0@6"])
        clients = []
        for _ in range(24):
            clients.append(self.enterContext(dial(address, requests)))
            self.assertTrue(clients[-1].recv(1))
        received = 0
        with contextlib.suppress(ConnectionError):
            while more := len(clients[0].recv(MIB)):
                received += more
        self.assertLess(received, 8 * 7 * MIB)


class ANode(Nuisances, CappedTest):
    name = "wc"

    def setUp(self):
        super().setUp()
        node = self.start_node("node", "--http", "0")
        self.address, self.console = node.address, self.console_of(node)
        self.credentials = {"token_file": self.token}
        self.options = {"token": self.token.read_text(), "job": self.name}
        self.job = self.connect(node).submit(self.name, WORD_COUNT, self.write_book())
        resource.prlimit(node.process.pid, resource.RLIMIT_DATA, (4 * GIB, 4 * GIB))


class AWorker(CappedTest):
    memory = 2 * GIB

    def test_silent_connections_to_its_peer_port_leave_it_file_descriptors(self):
        allow_many_connections()
        sentences = self.sentences()
        flags = (*sentences.source, *self.cluster_flags(), "--workers", "1", "--listen", "0")
        worker = self.start_job("word-count", *flags)
        address = worker.await_line("listening for queries on ")
        peer_port = worker.await_line(f"joined the cluster {self.path} as ")
        # The kernel defers a connection that has sent nothing, and so would change their order.
        silent = [self.enterContext(dial(peer_port, b"\0")) for _ in range(1100)]
        # It is replaced only if the port takes far fewer than the process has descriptors.
        with contextlib.suppress(ConnectionResetError):
            self.assertEqual(silent[200].recv(1), b"")
        sentences.feed(100)
        self.assert_exact(self.enterContext(Client(address)).job(), sentences)
