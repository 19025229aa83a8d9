import hashlib
import json
import os
import resource
import secrets

from capped import GIB, MIB, CappedTest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from harness import tine
from thrift.Thrift import TApplicationException
from tine_client import Client, Refused
from tine_client._connection import Connection
from tine_client._wire import ttypes
from waiting import PATIENCE, create_topic
from wire import dial, get_reply, get_request


def row(text="", extra="0"):
    return f'{{"id":1,"key":"k","text":"{text}","extra":{extra}}}'


class Records(CappedTest):
    def dump(self, state):
        lines = tine("dump", "--data", self.data, state).stdout.splitlines()
        return {entry["key"]: entry["value"] for entry in map(json.loads, lines)}

    def topic(self, largest):
        broker, name = os.environ["TINE_TEST_KAFKA"], "limits-" + secrets.token_hex(6)
        admin = AdminClient({"bootstrap.servers": broker})
        create_topic(admin, name, 1, {"max.message.bytes": str(largest)})
        self.addCleanup(lambda: admin.delete_topics([name])[name].result())
        return broker, name

    def test_the_longest_line_can_be_a_key_and_an_endless_one_is_refused(self):
        word = "w" * (16 * MIB)
        book = self.write("book", word + "\n")
        job = ("word-count", "--source", f"sentences=file:{book}")
        self.catch_up(*job)
        self.assertTrue(self.dump("counts") == {word: 1})
        with book.open("a") as file:
            file.write("endless")
            file.truncate(64 * GIB)
        self.assert_stops(["line 2", "limit of 16 MiB"], *job)

    def test_a_failed_allocation_names_its_record_and_is_not_skipped(self):
        def sizes(value):
            return json.dumps({"key": 1, "value": value, "outputs": []}) + "\n"

        rows = self.write("rows", sizes(1) + sizes(self.memory + MIB))
        job = ("oversized-job", "--source", f"in=file:{rows}", "--sink", "out=stdout:")
        for policy in ("stop", "skip"):
            self.assert_stops([f"ran out of memory on {rows} line 2"], *job, "--on-error", policy)

    def test_json_is_not_taken_for_malformed_when_its_parser_has_no_memory(self):
        self.memory = 160 * MIB
        rows = self.write("rows", row("x" * (15 * MIB)) + "\n")
        job = ("test-job", "--param", "job=silent", "--source", f"in=file:{rows}")
        self.assert_stops([f"ran out of memory on {rows} line 1"], *job, "--on-error", "skip")
        self.memory = GIB
        self.catch_up(*job)
        self.assertEqual(self.dump("seen"), {"k": 1})

    def test_a_zstd_file_is_not_taken_for_damaged_when_its_window_is_large(self):
        def frame(window_bits):
            """As RFC 8878 has it: a header with no size, and a last block that is not packed."""
            text = b"one\n"
            block = (len(text) << 3 | 1).to_bytes(3, "little") + text
            return b"\x28\xb5\x2f\xfd\0" + bytes([(window_bits - 10) << 3]) + block

        book = self.scratch / "book"
        job = ("word-count", "--source", f"sentences=file:{book}")
        book.write_bytes(frame(28))
        self.assert_stops([str(book), "window is over the limit of 128 MiB"], *job)
        book.write_bytes(frame(27))
        self.memory = 160 * MIB
        self.assert_stops(["ran out of memory"], *job)
        self.memory = GIB
        self.catch_up(*job)
        self.assertEqual(self.dump("counts"), {"one": 1})

    def test_json_nests_to_the_limit(self):
        def nested(levels):
            # The row is a level, and so is the array that holds the number.
            return row(extra="[" * (levels - 1) + "0" + "]" * (levels - 1))

        rows = self.write("rows", nested(128) + "\n")
        job = ("test-job", "--param", "job=silent", "--source", f"in=file:{rows}")
        self.catch_up(*job)
        self.assertEqual(self.dump("seen"), {"k": 1})
        for levels in (129, 7_000_000):
            rows.write_text(f"{nested(128)}\n{nested(levels)}\n")
            self.assert_stops(["line 2", "more than 128 levels"], *job)

    def test_a_csv_row_of_nothing_but_separators_is_refused(self):
        trades = self.write("trades", "symbol,price,size,at\nx" + "," * (15 * MIB) + "\n")
        self.assert_stops(
            ["line 2", "more than 300000 fields"],
            *("ohlc-bars", "--source", f"trades=file:{trades}"),
            *("--sink", "bars=stdout:", "--sink", "late=stdout:"),
        )

    def test_a_kafka_record_may_be_as_large_as_its_topic_takes(self):
        broker, large = self.topic(32 * MIB)
        _, small = self.topic(MIB)
        producer = Producer({"bootstrap.servers": broker, "message.max.bytes": 32 * MIB})
        producer.produce(large, row("t" * (20 * MIB)))
        self.assertEqual(producer.flush(PATIENCE), 0)
        job = ("test-job", "--param", "job=rows", "--source", f"in=kafka://{broker}/{large}")
        self.assert_stops(
            ['too large for sink "out"', "--skip"], *job, "--sink", f"out=kafka://{broker}/{small}"
        )
        self.catch_up(*job, "--sink", "out=stdout:")
        self.assertEqual(self.dump("seen"), {"k": 1})


class Requests(CappedTest):
    def test_a_query_past_a_limit_is_told_which(self):
        rows = self.write("rows", row("t" * MIB) + "\n")
        flags = ("--param", "job=shapes", "--source", f"in=file:{rows}", "--listen", "0")
        address = self.start_job("test-job", *flags).await_line("listening for queries on ")
        job = self.enterContext(Client(address)).job()
        job.get("total", after=["in:0@0"], timeout=PATIENCE)

        self.assertEqual(job.get("by-id", [1] * 10_000).rows, [1] * 10_000)
        self.assertRaisesRegex(Refused, "1 to 10000", job.get, "by-id", [1] * 10_001)
        self.assertRaisesRegex(Refused, "limit of 8 MiB", job.get, "latest", ["k"] * 10_000)
        self.assertRaisesRegex(Refused, "is not JSON", job.get, "pairs", ["[" * MIB])
        self.assertRaisesRegex(Refused, "limit of 100000", job.call, "ids-of", "k " * 900_000)
        self.assertRaisesRegex(Refused, "limit of 8 MiB", job.call, "large", "k " * 50_000)
        words = " ".join(map(str, range(99_000)))
        for function in ("moved", "distinct", "grouped"):
            self.assertRaisesRegex(Refused, "limit of 128 MiB", job.call, function, words)
        self.assertRaisesRegex(Refused, "over 100000 elements", job.get, "by-id", [1] * 100_001)

        # Our own clients would not send these.
        request = get_request("latest", [b"k" * (2 * MIB)])
        for sent in (request, GIB.to_bytes(4, "big") + request[4:1000]):
            with dial(address, sent) as client:
                self.assertRaisesRegex(TApplicationException, "limit of 2 MiB", get_reply, client)
        self.assertEqual(job.get("total").rows, [1])

    def test_an_upload_past_a_limit_is_told_which(self):
        node = self.start_node("node")
        resource.prlimit(node.process.pid, resource.RLIMIT_DATA, (self.memory, self.memory))
        connection = Connection([node.address], self.token.read_text(), None)
        self.addCleanup(connection.close)

        def call(*words):
            return connection.call(*words, job="big", timeout=PATIENCE)

        content = b"x" * MIB
        checksum = hashlib.sha256(content).hexdigest()
        self.assertEqual(call("upload", checksum, 4 * GIB, 0, content), MIB)
        self.assertRaisesRegex(Refused, "4 GiB", call, "upload", checksum, 4 * GIB + 1, 0, b"")
        self.assertRaisesRegex(Refused, "1 MiB", call, "upload", checksum, GIB, 0, content + b"x")
        self.assertEqual(call("upload", checksum, MIB, 0, content), MIB)

        def submit(count, flags=()):
            files = [ttypes.BundleFile(str(name), checksum, True) for name in range(count)]
            call("submit", ttypes.Bundle(files, "0", flags, 0), 1, 0)

        self.assertRaisesRegex(Refused, "4 GiB", submit, 4097)
        self.assertRaisesRegex(Refused, "10000 files", submit, 10_001)
        self.assertRaisesRegex(Refused, "64 KiB", submit, 1, ["--param", "a=" + "b" * 65_536])
