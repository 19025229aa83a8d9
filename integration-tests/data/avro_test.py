"""The Avro codec and container files, against fastavro."""

import datetime
import decimal
import io
import json
import random
import struct
import subprocess
import zlib

import fastavro
from avro_types import EPOCH, Maker, as_the_job_has_it
from rig import BIN, PAYMENT, JobTest, avro_bytes, lines_of

CODECS = ["null", "deflate", "snappy", "zstandard"]
# So that these stay the counts that they are.
for name in ("int-time-millis", "long-time-micros"):
    del fastavro.read.LOGICAL_READERS[name]


def echo(requests):
    text = "".join(json.dumps(request) + "\n" for request in requests)
    printed = subprocess.check_output([BIN / "avro-echo"], input=text.encode())
    return [json.loads(line) for line in printed.splitlines()]


def read(data, writer, reader=None):
    return fastavro.schemaless_reader(io.BytesIO(data), writer, reader)


def payment(n):
    return {
        "id": f"p\n{n}",
        "amount": decimal.Decimal(n - 50).scaleb(-2),
        "at": EPOCH + datetime.timedelta(microseconds=n),
    }


def printed(n):
    return {
        "id": f"p\n{n}",
        "amount": str(payment(n)["amount"]),
        "at": f"1970-01-01T00:00:00.{n:06}Z",
        "note": None,
    }


def container(numbers, codec="null", **options):
    out = io.BytesIO()
    fastavro.writer(out, PAYMENT, map(payment, numbers), codec=codec, **options)
    return out.getvalue()


class Codec(JobTest):
    def test_random_schemas_resolve_as_in_fastavro(self):
        types = [Maker(random.Random(seed)).record(3) for seed in range(300)]
        data = [[avro_bytes(one.writer, one.value()) for _ in range(5)] for one in types]
        replies = echo(
            {"writer": one.writer, "reader": one.shape, "data": [d.hex() for d in given]}
            for one, given in zip(types, data, strict=True)
        )
        for seed, (one, given, reply) in enumerate(zip(types, data, replies, strict=True)):
            for before, after in zip(given, reply["data"], strict=True):
                self.assertIsInstance(after, str, f"seed {seed}")
                expected = as_the_job_has_it(read(before, one.writer, one.reader))
                self.assertEqual(
                    read(bytes.fromhex(after), json.loads(reply["schema"])),
                    expected,
                    f"seed {seed}",
                )

    def test_damaged_data_is_refused_or_read_but_never_crashes(self):
        chance = random.Random(1)
        requests = []
        for seed in range(100):
            one = Maker(random.Random(seed)).record(3)
            data = [bytearray(avro_bytes(one.writer, one.value()) + b"\0") for _ in range(20)]
            for damaged in data:
                at = chance.randrange(len(damaged))
                damaged[at : at + 2] = chance.choice(
                    [b"\xff" * 9 + b"\x01", b"\xfe\xff\xff\x7f", b"\x01", b""]
                )
            requests.append(
                {"writer": one.writer, "reader": one.shape, "data": [d.hex() for d in data]}
            )
        errors = [
            one["error"]
            for reply in echo(requests)
            for one in reply["data"]
            if isinstance(one, dict)
        ]
        self.assertGreater(len(errors), 1500)
        self.assertFalse([error for error in errors if "stored data" in error])

    def test_what_fastavro_does_not_write(self):
        def through(writer, reader, data):
            (reply,) = echo([{"writer": writer, "reader": reader, "data": [data.hex()]}])
            (answer,) = reply["data"]
            return (
                answer["error"]
                if isinstance(answer, dict)
                else read(bytes.fromhex(answer), json.loads(reply["schema"]))
            )

        def fixed(size, meaning):
            return {"type": "fixed", "name": "F", "size": size, "logicalType": meaning}

        numbers = {"kind": "list<", "parts": [{"kind": "int"}]}
        self.assertEqual(
            through({"type": "array", "items": "int"}, numbers, b"\x03\x04\x02\x04\x02\x06\0"),
            [1, 2, 3],
        )
        self.assertEqual(
            through(fixed(12, "duration"), {"kind": "duration"}, struct.pack("<3I", 0, 1, 5)),
            86_400_005,
        )
        self.assertIn(
            "months",
            through(fixed(12, "duration"), {"kind": "duration"}, struct.pack("<3I", 1, 0, 0)),
        )
        self.assertEqual(
            through(fixed(16, "uuid"), {"kind": "string"}, bytes(range(16))),
            "00010203-0405-0607-0809-0a0b0c0d0e0f",
        )
        self.assertEqual(
            through(
                {"type": "bytes", "logicalType": "big-decimal"},
                {"kind": "decimal", "scale": 3},
                b"\x08\x04\x04\xe2\x04",
            ),
            decimal.Decimal("12.5"),
        )
        self.assertEqual(
            through(
                {"type": "long", "logicalType": "timestamp-nanos"},
                {"kind": "timestamp"},
                avro_bytes("long", -1),
            ),
            EPOCH - datetime.timedelta(microseconds=1),
        )
        nulls = {"kind": "list<", "parts": [{"kind": "nothing"}]}
        self.assertIn(
            "hold no data",
            through({"type": "array", "items": "null"}, nulls, avro_bytes("long", 2**40)),
        )
        hollow = [{"name": f"n{at}", "type": "null"} for at in range(2000)]
        wide = {
            "type": "record",
            "name": "W",
            "fields": [*hollow, {"name": "b", "type": "boolean"}],
        }
        flags = {
            "kind": "list<",
            "parts": [{"kind": "{", "name": "W", "parts": [{"kind": "bool", "field": "b"}]}],
        }
        data = avro_bytes("long", 5000) + bytes(5001)
        self.assertIn("hold no data", through({"type": "array", "items": wide}, flags, data))
        link = {
            "type": "record",
            "name": "Link",
            "fields": [{"name": "next", "type": ["null", "Link"]}],
        }
        chain = {
            "kind": "{",
            "name": "Link",
            "parts": [{"kind": "list<", "field": "next", "parts": [{"ref": "Link"}]}],
        }
        self.assertEqual(through(link, chain, b"\x02\0"), {"next": [{"next": []}]})


class Containers(JobTest):
    def reading(self, path, data="data"):
        return self.job("from-avro", f"file:{path}", f"file:{self.path}/{data}.out", data=data)

    def test_each_codec_is_read_once_though_the_files_grow(self):
        (self.path / "in").mkdir()
        for codec in CODECS:
            (self.path / "in" / codec).write_bytes(
                container(range(20_000), codec, sync_interval=150_000)
            )
        self.succeed(self.reading(self.path / "in"))
        for codec in CODECS:
            with open(self.path / "in" / codec, "a+b") as file:
                fastavro.writer(file, None, map(payment, range(20_000, 20_100)))
        (self.path / "in" / "none").write_bytes(container([]))
        self.succeed(self.reading(self.path / "in"))
        expected = [*range(20_000)] * 4 + [*range(20_000, 20_100)] * 4
        self.assertTrue(lines_of(self.path / "data.out") == [*map(printed, expected)])

    def test_a_file_that_is_being_written_is_followed(self):
        whole = container(range(3000), "deflate", sync_interval=5000)
        with open(self.path / "in", "wb", buffering=0) as file:
            file.write(whole[:2])
            job = self.start(self.reading(self.path / "in"))
            self.until(job, lambda: "runs in" in job.said())
            file.write(whole[2:-700])
            self.until(
                job,
                lambda: (
                    (self.path / "data.out").exists() and (self.path / "data.out").stat().st_size
                ),
            )
            job.kill()
            job.wait()
            self.fail_with(self.reading(self.path / "in"), "breaks off")
            file.write(whole[-700:])
        self.succeed(self.reading(self.path / "in"))
        self.assertTrue(lines_of(self.path / "data.out") == [*map(printed, range(3000))])

    def test_damage_and_other_files_stop_the_job_with_the_cause(self):
        marker = b"0123456789abcdef"
        empty = container([], sync_marker=marker)
        snappy = bytearray(container(range(9), "snappy"))
        snappy[-17] ^= 1

        def with_block(codec, packed):
            start = container([], codec, sync_marker=marker)
            return start + avro_bytes("long", 1) + avro_bytes("bytes", packed) + marker

        cases = {
            "a block breaks off": with_block("deflate", zlib.compress(bytes(9999))[2:-8]),
            "it is damaged (invalid block type)": with_block("deflate", b"\xff"),
            "over the limit of 64 MiB": with_block("deflate", zlib.compress(bytes(65 << 20))[2:]),
            "it is damaged (Unknown frame": with_block("zstandard", b"no frame"),
            "limit is 67108864": empty + avro_bytes("long", 1) + avro_bytes("long", 2**50),
            "sync marker": container(range(9))[:-1] + b"!",
            "checksum": snappy,
            '"bzip2", not null': container(range(9), "bzip2"),
            "more bytes than its records": empty + b"\0\x02x" + marker,
            "breaks off in its Avro header": empty[:40],
            "not an Avro container": b'{"id": "p"}\n',
        }
        for number, (cause, content) in enumerate(cases.items()):
            (self.path / "in").write_bytes(content)
            said = self.fail_with(
                [*self.reading(self.path / "in", f"d{number}"), "--on-error=skip"], cause
            )
            self.assertIn(str(self.path / "in"), said)
        (self.path / "in").write_bytes(empty)
        self.fail_with(
            self.job("relay", f"file:{self.path}/in", "stdout:"), "read it with tine::avro"
        )
