import hashlib
import subprocess
from pathlib import Path

from harness import WORD_COUNT, NodeTest
from tine_client import Client, Refused, Tls, Unreachable
from tine_client._connection import Connection
from tine_client._wire import ttypes
from waiting import PATIENCE

PROGRAM = b"#!/bin/sh\necho it ran; exit 1\n"
SUM = hashlib.sha256(PROGRAM).hexdigest()


class Guards(NodeTest):
    def wire(self, node, token):
        """For calls that the client would not make."""
        connection = Connection([node.address], token, None)
        self.addCleanup(connection.close)
        return lambda *call, job="wc": connection.call(*call, job=job, timeout=PATIENCE)

    def submit_book(self, cluster):
        book = self.write("book.txt", "the cat\n")
        return cluster.submit("wc", WORD_COUNT, ["--source", f"sentences=file:{book}"])

    def test_a_reader_can_query_but_not_control_and_a_stranger_can_do_neither(self):
        node = self.start_node("node")
        (process,) = self.submit_book(self.connect(node)).info().processes
        bundle = ttypes.Bundle([], "", [], 0)
        reads = [
            ("get", "counts", [b"the"]),
            ("describe",),
            ("list_jobs",),
            ("describe_job",),
            ("logs", 0, 1),
        ]
        controls = [
            ("upload", SUM, len(PROGRAM), 0, PROGRAM),
            ("submit", bundle, 1, 0),
            ("upgrade", bundle, True),
            ("rebalance", 2),
            ("rescale", 2),
            ("deactivate",),
            ("activate",),
            ("savepoint", str(self.scratch / "saved")),
            ("kill",),
            ("delete_job",),
        ]
        reader = self.wire(node, self.read_token.read_text())
        for call in reads:
            reader(*call)
        for call in controls:
            self.assertRaisesRegex(Refused, "read-only", reader, *call)
        for token in ("", "not-the-token-of-this-node"):
            stranger = self.wire(node, token)
            for call in reads + controls:
                self.assertRaisesRegex(Refused, "token", stranger, *call)

        # The job's own port has the same guard, and its command line has no secret.
        with Client(process.address) as direct:
            self.assertRaisesRegex(Refused, "needs a token", direct.job().describe)
        with Client(process.address, token_file=self.read_token) as direct:
            self.assertEqual(direct.job().describe()["job"], "word-count")
            self.assertRaisesRegex(Refused, "read-only", direct.job().deactivate)
        for shown in (Path(f"/proc/{process.pid}/cmdline"), node.log):
            self.assertNotIn(self.token.read_text(), shown.read_text())

    def test_a_token_file_is_read_as_an_editor_saves_it_or_refused_by_name(self):
        node = self.start_node("node")
        token, saved = self.token.read_text(), self.scratch / "saved"
        saved.write_bytes(f"{token} \r\n\r\n".encode("utf-8-sig"))
        self.assertEqual(self.json(node, "list", token=saved)["jobs"], [])
        with Client(node.address, token_file=saved) as cluster:
            self.assertEqual(cluster.list_jobs().jobs, [])
        for bad in (b"", token.encode("utf-16"), f"{token}\n{token}".encode()):
            saved.write_bytes(bad)
            cause = f"{saved} must hold one word"
            self.assert_refused(self.command(node, "list", token=saved), cause, code=2)
            self.assertRaisesRegex(ValueError, cause, Client, node.address, token_file=saved)

    def test_names_and_paths_cannot_leave_their_directory(self):
        call = self.wire(self.start_node("node"), self.token.read_text())
        call("upload", SUM, len(PROGRAM), 0, PROGRAM)

        def submit(name, *paths):
            files = [ttypes.BundleFile(path, SUM, True) for path in ("job", *paths)]
            call("submit", ttypes.Bundle(files, "job", [], 0), 1, 0, job=name)

        self.assertRaisesRegex(Refused, "it ran", submit, "a-1_b.c", "etc/job.conf")
        for name in ("", "..", "../out", "a/b", "-a", "a b", "a\0b", "x" * 65):
            self.assertRaisesRegex(Refused, "cannot name a job", submit, name)
        for path in ("", "../out", "a/../../out", str(self.scratch / "out"), "a//b", "./a", "a\0b"):
            self.assertRaisesRegex(Refused, "not a path inside", submit, "wc", path)
        self.assertRaisesRegex(Refused, "two files", submit, "wc", "job")
        self.assertRaisesRegex(
            Refused, "both a file and a directory", submit, "wc", "job/a", "job.b"
        )
        self.assertRaisesRegex(Refused, "hex digits", call, "upload", "../out", 1, 0, b"x")
        self.assertEqual(list(self.scratch.glob("**/out")), [])

    def test_an_upload_resumes_and_is_checked(self):
        call = self.wire(self.start_node("node"), self.token.read_text())
        size = len(PROGRAM)
        bundle = ttypes.Bundle([ttypes.BundleFile("job", SUM, True)], "job", [], 0)
        self.assertRaisesRegex(Refused, "checksum", call, "upload", SUM, size, 0, b"x" * size)
        self.assertRaisesRegex(Refused, "within its file", call, "upload", SUM, size, 1, PROGRAM)
        self.assertRaisesRegex(Refused, "4 GiB", call, "upload", SUM, 5 << 30, 0, b"")
        self.assertRaisesRegex(Refused, "negative", call, "upload", SUM, size, -1, b"")
        for _ in range(2):
            self.assertEqual(call("upload", SUM, size, 0, PROGRAM[:5]), 5)
        self.assertRaisesRegex(Refused, "has not been uploaded", call, "submit", bundle, 1, 0)
        self.assertEqual(call("upload", SUM, size, 5, PROGRAM[5:]), size)

        (stored,) = self.scratch.glob("shared/*/bundles/" + SUM)
        self.assertEqual(stored.parent.stat().st_mode & 0o077, 0)
        stored.write_bytes(PROGRAM.replace(b"ran", b"rot"))
        self.assertRaisesRegex(Refused, "is damaged", call, "submit", bundle, 1, 0)
        self.assertEqual(call("upload", SUM, size, 0, PROGRAM), size)
        self.assertRaisesRegex(Refused, "it ran", call, "submit", bundle, 1, 0)

    def test_a_certificate_can_stand_in_for_the_token(self):
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
        signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
        for rest in (
            "-subj /CN=ca -keyout ca.key -out ca.pem",
            f"{signed} -subj /CN=me -keyout me.key -out me.pem -addext subjectAltName=IP:127.0.0.1",
        ):
            subprocess.run(
                f"{new} {rest}".split(), cwd=self.scratch, check=True, capture_output=True
            )
        tls = Tls(*(self.scratch / name for name in ("me.pem", "me.key", "ca.pem")))
        flags = ["--tls-cert", tls.cert, "--tls-key", tls.key, "--tls-ca", tls.ca]
        node = self.launch("node", [*self.cluster_flags(), *flags])
        with Client(node.address) as plain:
            self.assertRaisesRegex(Unreachable, "TLS", plain.list_jobs)
        with Client(node.address, tls=tls) as cluster:
            job = self.submit_book(cluster)
            reply = job.get("counts", ["cat"], after=["sentences:0@0"], timeout=PATIENCE)
            self.assertEqual(reply.rows, [1])
