"""Sources and sinks with a real schema registry, and the topics and flags of each."""

import base64
import datetime
import decimal
import http.server
import io
import json
import ssl
import struct
import subprocess
import threading
import urllib.error
import urllib.request

import fastavro
import jsonschema
from rig import PAYMENT, JobTest, ask_registry, framed, lines_of, register, start_server

AT = datetime.datetime(2025, 1, 31, 12, 0, 0, 123456, datetime.UTC)
VALUE = {"id": "p1", "amount": decimal.Decimal("12.50"), "at": AT, "note": None}
AS_JSON = {"id": "p1", "amount": "12.50", "at": "2025-01-31T12:00:00.123456Z", "note": None}


class Gate(http.server.ThreadingHTTPServer):
    """Stands before the registry with TLS, and wants `login`. It gives `outage` if that is set."""

    def __init__(self, registry, certificate, key):
        super().__init__(("127.0.0.1", 0), GateHandler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.registry = registry
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.login = self.outage = None
        self.asked = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class GateHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Authorization"]))
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)) or None
        if self.server.outage or self.headers["Authorization"] != self.server.login:
            status, answer = self.server.outage or 401, b"<html>"
        else:
            request = urllib.request.Request(
                self.server.registry + self.path, body, {"Content-Type": "application/json"}
            )
            try:
                reply = urllib.request.urlopen(request)
            except urllib.error.HTTPError as error:
                reply = error
            with reply:
                status, answer = reply.status, reply.read()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_POST = do_GET

    def log_message(self, *words):
        pass


class Registry(JobTest):
    @classmethod
    def setUpClass(cls):
        cls.registry = start_server(cls.addClassCleanup, "registry")
        cls.flag = f"--schema-registry={cls.registry}"

    def payments(self, *notes):
        lines = "".join(json.dumps(AS_JSON | {"note": note}) + "\n" for note in notes or [None])
        return f"file:{self.file('payments', lines)}"

    def unframed(self, value):
        """Its schema's entry in the registry, and the rest of it."""
        magic, schema_id = struct.unpack(">bI", value[:5])
        self.assertEqual(magic, 0)
        return ask_registry(f"{self.registry}/schemas/ids/{schema_id}"), value[5:]

    def avro_values(self, topic):
        return [
            fastavro.schemaless_reader(io.BytesIO(rest), json.loads(entry["schema"]))
            for entry, rest in map(self.unframed, self.values(topic))
        ]

    def subjects(self):
        return ask_registry(f"{self.registry}/subjects")

    def gate(self):
        subprocess.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=gate "
            "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(),
            cwd=self.path,
            check=True,
            capture_output=True,
        )
        gate = self.enterContext(Gate(self.registry, self.path / "cert.pem", self.path / "key.pem"))
        self.addCleanup(gate.shutdown)
        return gate

    def properties(self, *lines):
        text = "\r\n".join([f"ssl.ca.location={self.path}/cert.pem", *lines])
        return f"--registry-properties={self.file('registry.properties', text)}"

    def test_a_source_reads_each_record_by_its_own_schema_and_references(self):
        text = {"type": "enum", "name": "parts.Note", "symbols": ["gift"]}
        register(self.registry, "parts-note", text)
        later = {**PAYMENT, "fields": [{"name": "note", "type": "parts.Note"}, *PAYMENT["fields"]]}
        references = [{"name": "parts.Note", "subject": "parts-note", "version": 1}]
        whole = {**PAYMENT, "fields": [{"name": "note", "type": text}, *PAYMENT["fields"]]}
        values = [
            framed(register(self.registry, self.name, PAYMENT), PAYMENT, VALUE),
            framed(
                register(self.registry, self.name, later, references),
                whole,
                VALUE | {"note": "gift"},
            ),
            framed(99_999, PAYMENT, VALUE),
        ]
        job = self.job("from-avro", self.kafka(self.topic("in", values)), "stdout:")
        self.fail_with(job, "need --schema-registry")
        printed = self.succeed([*job, self.flag, f"--on-error=dead-letter:file:{self.path}/bad"])
        self.assertEqual(
            [*map(json.loads, printed.splitlines())], [AS_JSON, AS_JSON | {"note": "gift"}]
        )
        self.assertIn("has no schema 99999", lines_of(self.path / "bad")[0]["cause"])

    def test_an_avro_sink_registers_under_each_kind_of_subject(self):
        for number, subject in enumerate(["{}-value", "Payment", "{}-Payment"]):
            topic = self.topic(f"out{number}")
            words = [
                "to-avro",
                self.payments(),
                self.kafka(topic),
                self.flag,
                f"--param=subject={number}",
            ]
            self.succeed(self.job(*words, verb="check", data=topic))
            self.assertNotIn(subject.format(topic), self.subjects())
            self.succeed(self.job(*words, data=topic))
            self.assertIn(subject.format(topic), self.subjects())
            self.assertEqual(self.avro_values(topic), [VALUE])
        self.fail_with(
            self.job("to-avro", self.payments(), "stdout:", self.flag), "only Kafka can hold"
        )

    def test_a_json_sink_writes_what_its_schema_says(self):
        topic = self.topic("out")
        self.succeed(self.job("to-json", self.payments(None, "hi"), self.kafka(topic), self.flag))
        self.assertEqual(len(self.values(topic)), 2)
        for entry, rest in map(self.unframed, self.values(topic)):
            jsonschema.validate(json.loads(rest), json.loads(entry["schema"]))
            with self.assertRaises(jsonschema.ValidationError):
                jsonschema.validate(
                    json.loads(rest) | {"amount": 12.5}, json.loads(entry["schema"])
                )

    def test_a_protobuf_sink_registers_its_imports(self):
        topic = self.topic("out")
        for verb in ("check", "run", "check"):
            self.succeed(
                self.job("to-protobuf", self.payments(), self.kafka(topic), self.flag, verb=verb)
            )
        entry, rest = self.unframed(self.values(topic)[0])
        self.assertIn("message Receipt", entry["schema"])
        self.assertEqual([one["name"] for one in entry["references"]], ["money.proto"])
        self.assertEqual(rest, b"\x02\x02\n\x02p1\x12\x07\n\x0512.50")

    def test_an_incompatible_schema_is_refused_at_start_and_by_check(self):
        topic = self.topic("out")
        register(self.registry, f"{topic}-value", {**PAYMENT, "fields": PAYMENT["fields"][:1]})
        ask_registry(f"{self.registry}/config/{topic}-value", {"compatibility": "BACKWARD"}, "PUT")
        for case, sink in (("to-avro", topic), ("to-topics", f"^{self.name}-.*")):
            for verb in ("check", "run"):
                self.fail_with(
                    self.job(case, self.payments(topic), self.kafka(sink), self.flag, verb=verb),
                    "incompatible",
                )
        self.assertFalse((self.path / "data").exists())

    def test_it_logs_in_over_tls_and_shows_no_secret(self):
        gate = self.gate()
        value = framed(register(self.registry, self.name, PAYMENT), PAYMENT, VALUE)
        source = self.kafka(self.topic("in", [value] * 2000, partitions=2))

        def job(verb, *flags):
            return self.job(
                "from-avro", source, "stdout:", f"--schema-registry={gate.url}", *flags, verb=verb
            )

        self.fail_with(job("check"), "certificate")
        gate.login = "Bearer hush-token"
        self.succeed(job("check", self.properties("bearer.auth.token = hush-token")))
        basic = self.properties("basic.auth.user.info=ann:hush")
        self.assertNotIn("hush", self.fail_with(job("check", basic), "refuses the job's login"))
        gate.login = "Basic " + base64.b64encode(b"ann:hush").decode()
        gate.asked.clear()
        self.assertEqual(len(self.succeed(job("run", basic, "--threads=2")).splitlines()), 2000)
        self.assertEqual(len(gate.asked), 1)

        gate.asked.clear()
        other = self.job(
            "from-avro",
            source,
            "stdout:",
            self.flag,
            basic,
            f"--schema-registry=in={gate.url}",
            verb="check",
        )
        self.finish(other)
        self.assertFalse(
            [login for _, login in gate.asked if login], "it is for the other registry"
        )
        self.assertNotIn("hush", self.fail_with(job("check", self.properties("hush=1")), "line 2"))
        with_password = self.job(
            "from-avro", source, "stdout:", "--schema-registry=https://a:hush@127.0.0.1"
        )
        self.assertNotIn("hush", self.fail_with(with_password, "takes no user or password"))

    def test_the_job_waits_for_a_registry_that_is_away(self):
        gate = self.gate()
        flags = [
            f"--schema-registry={gate.url}",
            self.properties(),
            "--on-error=skip",
            "--until-caught-up",
        ]
        source = self.topic(
            "in", [framed(register(self.registry, self.name, PAYMENT), PAYMENT, VALUE)]
        )
        sink = self.topic("out")
        gate.outage = 503
        reader = self.start(
            self.job(
                "from-avro", self.kafka(source), f"file:{self.path}/out", *flags, data="reader"
            )
        )
        writer = self.start(
            self.job("to-avro", self.payments(), self.kafka(sink), *flags, data="writer")
        )
        # A proxy may give any of these.
        for gate.outage in (503, 404, 200, 401):
            for job in (reader, writer):
                self.until(job, lambda job=job: f"HTTP {gate.outage}" in job.said())
        gate.outage = None
        self.assertEqual([reader.wait(), writer.wait()], [0, 0])
        self.assertEqual(lines_of(self.path / "out"), [AS_JSON])
        self.assertEqual(self.avro_values(sink), [VALUE])

    def test_each_record_goes_to_its_own_topic_once(self):
        topics = [self.topic(f"out-{number}") for number in range(3)]
        notes = [topics[n % 3] for n in range(30_000)]
        missing = f"{self.name}-out-9"
        sink = self.kafka(f"^{self.name}-out-[0-9]")
        source = self.payments(*notes, "elsewhere", missing)
        with open(self.path / "payments", "a") as file:
            print(json.dumps(AS_JSON | {"id": "x" * 600_000, "note": topics[0]}), file=file)
        job = self.job("to-topics", source, sink, self.flag)
        self.fail_with(job, 'is for the topic "elsewhere"')
        job.append("--on-error=skip")
        self.fail_with(job, f"has no topic '{missing}'")
        self.topic("out-9")
        self.succeed(job)
        self.assertEqual([len(self.values(topic)) for topic in topics], [10_000] * 3)
        self.assertEqual(self.avro_values(missing), [VALUE | {"note": missing}])
        self.assertIn(f"{missing}-value", self.subjects())


class Addresses(JobTest):
    def test_a_record_keeps_its_topic_only_where_that_is_a_choice(self):
        source, sink, other = (
            self.topic("in", [b"passed on"]),
            self.topic("out"),
            self.topic("other"),
        )
        self.append(source, [b"chosen"], key=other)
        job = self.job("relay", self.kafka(source), self.kafka(sink))
        self.fail_with(job, "give its address a pattern")
        self.succeed([*job, "--on-error=skip"])
        self.assertEqual(self.values(sink), [b"passed on"])
        self.succeed(
            self.job(
                "relay",
                self.kafka(source),
                self.kafka(f"^{other}"),
                "--on-error=skip",
                data="routed",
            )
        )
        self.assertEqual(self.values(other), [b"chosen"])

    def test_each_source_has_its_own_start_and_properties(self):
        first, second = self.topic("in", [b"old"]), self.topic("other", [b"older"])
        job = self.job("two", self.kafka(first), "stdout:", f"--source=other={self.kafka(second)}")
        self.assertEqual(
            self.succeed([*job, "--start=latest", "--start=other=earliest"]), "older\n"
        )
        self.fail_with([*job, "--start=other=latest"], "had --start other=earliest")
        self.fail_with([*job, "--start=third=latest"], 'no source "third"')

        tls = self.file("tls.properties", "security.protocol=ssl")
        plain = self.file("plain.properties", "")
        self.append(first, [b"new"])
        own = [f"--kafka-properties={name}={plain}" for name in ("in", "other")]
        self.assertEqual(self.succeed([*job, f"--kafka-properties={tls}", *own]), "new\n")
        self.fail_with([*job, f"--kafka-properties=other={tls}"], 'source "other"')
        self.fail_with([*job, f"--kafka-properties=third={tls}"], 'no address is called "third"')
