"""What the tests here share: jobs, topics, a registry and Avro's framing."""

import io
import json
import os
import secrets
import struct
import subprocess
import tempfile
import unittest
import urllib.request
from pathlib import Path

import fastavro
import servers
from servers import address
from waiting import PATIENCE, eventually

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ["TINE_BIN_DIR"])
PAYMENT = {
    "type": "record",
    "name": "Payment",
    "fields": [
        {"name": "id", "type": "string"},
        {
            "name": "amount",
            "type": {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 2},
        },
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    ],
}


def start_server(cleanup, script, *words):
    """Returns what the script prints."""
    home = tempfile.TemporaryDirectory(prefix=f"tine-{script}-")
    cleanup(home.cleanup)
    cleanup(subprocess.run, [ROOT / "scripts" / script, "stop", home.name], check=True)
    command = [ROOT / "scripts" / script, "start", home.name, *words]
    return subprocess.check_output(command, text=True).strip()


def ask_registry(url, body=None, method=None):
    request = urllib.request.Request(
        url, body and json.dumps(body).encode(), {"Content-Type": "application/json"}, method=method
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def register(registry, subject, schema, references=()):
    body = {"schema": json.dumps(schema), "references": list(references)}
    return ask_registry(f"{registry}/subjects/{subject}/versions", body)["id"]


def avro_bytes(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def framed(schema_id, schema, value):
    return struct.pack(">bI", 0, schema_id) + avro_bytes(schema, value)


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


class JobTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="tine-data-")))
        self.name = "t" + secrets.token_hex(4)

    def topic(self, suffix, values=(), partitions=1):
        name = f"{self.name}-{suffix}"
        servers.write_topics({name: {"config": {}, "partitions": [[]] * partitions}})
        self.addCleanup(servers.delete_topics, [name])
        self.append(name, values)
        return name

    def append(self, topic, values, key=None):
        servers.append(topic, [(key, servers.as_text(value), [], 0) for value in values])

    def values(self, topic, partitions=1):
        records = [one for at in range(partitions) for one in servers.read_partition(topic, at)]
        return [servers.as_bytes(value) for _, value, *_ in records]

    def kafka(self, topic):
        return f"kafka://{address('kafka')}/{topic}"

    def file(self, name, text):
        (self.path / name).write_text(text)
        return self.path / name

    def job(self, case, source, sink, *flags, verb="run", data="data"):
        return [
            BIN / "data-job",
            verb,
            "--data",
            self.path / data,
            f"--param=case={case}",
            f"--source=in={source}",
            f"--sink=out={sink}",
            *flags,
        ]

    def finish(self, command):
        return subprocess.run(
            [*command, "--until-caught-up"], capture_output=True, text=True, timeout=PATIENCE
        )

    def succeed(self, command):
        done = self.finish(command)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def fail_with(self, command, cause):
        done = self.finish(command)
        self.assertIn(done.returncode, (1, 2), done.stderr)
        self.assertIn(cause, done.stderr)
        return done.stderr

    def start(self, command):
        """Returns the process, whose `said` gives its log so far."""
        log = self.enterContext(tempfile.NamedTemporaryFile())
        process = subprocess.Popen(command, stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        process.said = Path(log.name).read_text
        return process

    def until(self, process, condition):
        def holds():
            self.assertIsNone(process.poll(), process.said())
            return condition()

        return eventually(holds)
