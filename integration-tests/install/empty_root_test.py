"""The tarball runs jobs with no file of the machine's."""

import collections
import contextlib
import http.server
import json
import os
import random
import secrets
import socket
import ssl
import subprocess
import threading
from datetime import datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import psycopg2
from confluent_kafka import Producer
from empty_root import EmptyRoot
from harness import NodeTest
from tine_client import Client
from waiting import PATIENCE, eventually

KAFKA = os.environ["TINE_TEST_KAFKA"]
SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
ZONE = "America/New_York"
DAILY = f"""
SET TIME ZONE '{ZONE}';
CREATE SOURCE sales (at timestamptz, price bigint) WITH (format = 'json');
CREATE MATERIALIZED VIEW daily AS
SELECT to_char(at, 'YYYY-MM-DD') AS day, sum(price)::bigint AS total FROM sales GROUP BY 1;
"""
BROKER = """
listeners=SASL://localhost:{port}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location={pem}
sasl.enabled.mechanisms=SCRAM-SHA-256
listener.name.sasl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
scram.user=SCRAM-SHA-256=[name=reader,password=sesame]
"""  # noqa: E501
LOGIN = """
security.protocol=sasl_ssl
sasl.mechanism=SCRAM-SHA-256
sasl.username=reader
sasl.password=sesame
"""
OIDC = """
security.protocol=sasl_plaintext
sasl.mechanism=OAUTHBEARER
sasl.oauthbearer.method=oidc
sasl.oauthbearer.client.id=tine
sasl.oauthbearer.client.secret=sesame
sasl.oauthbearer.token.endpoint.url={}/token
"""
# Not Debian's, which a library may have been built to look for.
RED_HAT_AUTHORITIES = "/etc/pki/tls/certs/ca-bundle.crt"


def sell(broker, topic):
    """Writes sales around a change of the clocks, in every codec. Returns each day's total."""
    chance, totals = random.Random(1), collections.Counter()
    for codec in ("none", "gzip", "snappy", "lz4", "zstd"):
        producer = Producer({"bootstrap.servers": broker, "compression.type": codec})
        for _ in range(400):
            at = datetime(2025, 3, 5, tzinfo=timezone.utc) + timedelta(
                minutes=chance.randrange(14_400)
            )
            price = chance.randrange(1000)
            totals[at.astimezone(ZoneInfo(ZONE)).date().isoformat()] += price
            producer.produce(topic, json.dumps({"at": at.isoformat(), "price": price}))
        assert producer.flush(PATIENCE) == 0
    return dict(totals)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Refuser(http.server.BaseHTTPRequestHandler):
    """Notes each request. One arrives only if the client has trusted the certificate."""

    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_error(403)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class EmptyRootTest(NodeTest):
    def setUp(self):
        super().setUp()
        self.root = EmptyRoot(self.scratch / "root")
        self.job = self.root.write("/tmp/daily.sql", DAILY)

    def succeed(self, *words):
        done = self.root.run(*words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    @contextlib.contextmanager
    def running(self, *words, variables=()):
        """Gives a function that returns the log so far, and fails once the command has ended."""
        log = self.scratch / "log"
        with log.open("w") as file:
            process = subprocess.Popen(self.root.command(*words, variables=variables), stderr=file)

        def read():
            self.assertIsNone(process.poll(), log.read_text())
            return log.read_text()

        try:
            yield read
        finally:
            process.kill()
            process.wait()

    def sales(self):
        topic = self.sentences().name
        return ["--source", f"sales=kafka://{KAFKA}/{topic}"], sell(KAFKA, topic)

    def dumped_totals(self):
        rows = map(json.loads, self.succeed("dump", "--data", "data", "daily").splitlines())
        return {row["key"]["day"]: row["value"]["total"] for row in rows}

    def certificate(self):
        """A self-signed one, and a file that has it with its key."""
        key, certificate = self.scratch / "key", self.scratch / "certificate"
        subprocess.run(
            [
                *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"),
                *("-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"),
                *("-keyout", key, "-out", certificate),
            ],
            check=True,
            capture_output=True,
        )
        return certificate.read_text(), self.write("pem", key.read_text() + certificate.read_text())

    def test_a_job_reads_kafka_and_writes_to_postgresql(self):
        source, totals = self.sales()
        url, table = os.environ["TINE_TEST_POSTGRES"], "daily_" + secrets.token_hex(6)
        database = self.enterContext(contextlib.closing(psycopg2.connect(url)))
        database.autocommit = True
        cursor = database.cursor()
        cursor.execute(f"CREATE TABLE {table} (day text PRIMARY KEY, total bigint)")
        self.root.write(
            self.job, DAILY + "CREATE SINK copy WITH (key = 'day') AS SELECT * FROM daily;"
        )
        sink = ["--sink", f"copy={url}?table={table}&mode=upsert"]

        self.succeed("run", self.job, "--data", "data", *source, *sink, "--until-caught-up")
        self.assertEqual(self.dumped_totals(), totals)
        cursor.execute(f"SELECT * FROM {table}")
        self.assertEqual(dict(cursor.fetchall()), totals)

    def test_a_node_runs_a_submitted_job(self):
        source, totals = self.sales()
        token = ["--token-file", self.root.write("/tmp/token", self.token.read_text())]
        cluster = [*self.cluster_flags()[:4], "--snapshots", "file:/tmp/shared"]
        address = f"127.0.0.1:{free_port()}"
        with self.running("node", "--data", "node", "--listen", address, *cluster, *token) as log:
            eventually(lambda: "the node is listening" in log())
            self.succeed(
                "submit", "--connect", address, *token, "--workers", "2", self.job, "--", *source
            )
            job = self.enterContext(Client(address, token_file=self.token)).job("daily")
            eventually(
                lambda: (
                    {r["day"]: r["total"] for r in job.sql("SELECT * FROM daily").rows} == totals
                )
            )

    def test_tls_and_scram_work_by_host_name_once_the_machine_trusts_the_broker(self):
        (certificate, pem), port = self.certificate(), free_port()
        properties = self.write("broker.properties", BROKER.format(port=port, pem=pem))
        script, home = SCRIPTS / "kafka", self.scratch / "kafka"
        self.addCleanup(subprocess.run, [script, "stop", home], check=True)
        broker = subprocess.check_output(
            [script, "start", home, "--auto-create", "--properties", properties], text=True
        )
        totals = sell(broker.strip(), "sales")
        self.root.write("/etc/hosts", "127.0.0.1 localhost\n")
        run = [
            *("run", self.job, "--data", "data", "--until-caught-up"),
            *("--source", f"sales=kafka://localhost:{port}/sales"),
            *("--kafka-properties", self.root.write("/tmp/login", LOGIN)),
        ]

        self.assert_refused(self.root.run(*run), "certificate verify failed")
        self.root.write(RED_HAT_AUTHORITIES, certificate)
        self.succeed(*run)
        self.assertEqual(self.dumped_totals(), totals)

    def test_every_use_of_https_trusts_the_authorities_of_the_machine(self):
        certificate, pem = self.certificate()
        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refuser))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)
        server.socket, server.paths = context.wrap_socket(server.socket, server_side=True), []
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        url = f"https://127.0.0.1:{server.server_port}"
        s3 = [f"AWS_ENDPOINT_URL={url}", "AWS_ACCESS_KEY_ID=a", "AWS_SECRET_ACCESS_KEY=b"]
        listing = ["savepoints", "s3://bucket/saved"]

        self.assert_refused(self.root.run(*listing, variables=s3), "self-signed certificate")
        self.root.write(RED_HAT_AUTHORITIES, certificate)
        topic = f"kafka://{KAFKA}/{self.sentences().name}"
        run = ["run", self.job, "--data", "data", "--source", f"sales={topic}"]
        self.root.write(
            "/tmp/avro.sql",
            DAILY + "CREATE SINK copy WITH (format = 'avro') AS SELECT price FROM sales;",
        )
        for path, words in {
            "/bucket": listing,
            "/token": [*run, "--kafka-properties", self.root.write("/tmp/oidc", OIDC.format(url))],
            "/registry": [
                *("run", "avro.sql", "--data", "avro", "--source", f"sales={topic}"),
                *("--sink", f"copy={topic}", "--schema-registry", f"{url}/registry"),
            ],
        }.items():
            with self.subTest(path), self.running(*words, variables=s3):
                eventually(lambda path=path: any(seen.startswith(path) for seen in server.paths))
