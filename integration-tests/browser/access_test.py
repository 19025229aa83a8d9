"""The ways in which a console is reached."""

import http.server
import subprocess
import threading
import urllib.error
import urllib.request

from harness import WORD_COUNT
from page import PageTest, order


class Proxy(http.server.BaseHTTPRequestHandler):
    """Serves a console below /tine/, and keeps the Host."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        address = self.server.console + self.path.removeprefix("/tine/")
        try:
            reply = urllib.request.urlopen(
                urllib.request.Request(address, body, dict(self.headers))
            )
        except urllib.error.HTTPError as refusal:
            reply = refusal
        except OSError:
            return self.send_error(502)
        with reply:
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(reply.read())

    do_GET = do_POST = relay

    def log_message(self, *_):
        pass


class Access(PageTest):
    def sign_in(self):
        self.type("#token", self.read_token.read_text() + "\n")

    def test_a_token_through_a_proxy(self):
        self.append([order("ann", 5)])
        job = self.orders("--read-token-file", self.read_token)
        proxy = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy))
        proxy.console = job.url
        threading.Thread(target=proxy.serve_forever).start()
        self.addCleanup(proxy.shutdown)
        self.open(f"http://127.0.0.1:{proxy.server_port}/tine/")
        self.type("#token", "wrong\n")
        self.shows("#trouble", "refused")
        self.sign_in()
        self.shows("#metrics", "records job total 1")
        self.type("#sql-text", "SELECT * FROM spend")
        self.find("#sql button").click()
        self.shows("#sql-rows", "ann 5")
        job.end()
        self.shows("#trouble", "HTTP status 502")
        self.shows("#jobs .bad", "not answering")

    def test_mutual_tls(self):
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
        signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
        store = "-d sql:.pki/nssdb"
        for command in (
            f"{new} -subj /CN=ca -keyout ca.key -out ca.pem",
            f"{new} {signed} -subj /CN=job -keyout job.key -out job.pem -addext "
            "subjectAltName=IP:127.0.0.1",
            f"{new} {signed} -subj /CN=me -keyout me.key -out me.pem",
            "openssl pkcs12 -export -in me.pem -inkey me.key -out me.p12 -passout pass:test",
            "mkdir -p .pki/nssdb",
            f"certutil {store} -N --empty-password",
            f"certutil {store} -A -n ca -t C,, -i ca.pem",
            f"pk12util {store} -i me.p12 -W test",
        ):
            subprocess.run(command.split(), cwd=self.scratch, check=True, capture_output=True)
        files = {"cert": "job.pem", "key": "job.key", "ca": "ca.pem"}
        self.append([order("ann", 5)])
        url = self.orders(
            *(f"--tls-{flag}={self.scratch / file}" for flag, file in files.items())
        ).url
        self.assertTrue(url.startswith("https://"))
        self.open(url)
        self.shows("#metrics", "records job total 1")

    def test_either_of_two_nodes_shows_every_job_and_its_standby(self):
        nodes = [self.start_node(name, "--http", "0") for name in "ab"]
        sentences = self.sentences()
        sentences.feed(30)
        flags = ["--workers", "1", "--standbys", "1"]
        self.output(nodes[0], "submit", *flags, WORD_COUNT, "--", *sentences.source)
        for node in nodes:
            self.open(node.await_line("the console is at ") + "#word-count")
            self.sign_in()
            self.shows("#metrics", "records job total 30")
            self.shows("#workers", "Its copy is 0 batches behind")
            self.type("[name=prefix]", "every\n")
            self.shows("#browse-rows", "every 30")
        self.output(nodes[0], "kill", "word-count")
        self.shows("#trouble", "There is no job at #word-count")
