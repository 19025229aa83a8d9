"""What stands between a job and S3: a proxy with faults, and the servers of roles."""

import collections
import http.client
import http.server
import json
import random
import threading
import urllib.parse

FAULTS = ("throttle", "hang up", "lose reply", "cut reply", "corrupt upload")


class Front(http.server.ThreadingHTTPServer):
    def __init__(self, server, secret):
        super().__init__(("127.0.0.1", 0), Handler)
        self.behind, self.secret = server, secret
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.chance, self.fault_rate, self.is_down = random.Random(1), 0.0, False
        self.faults, self.requests = collections.Counter(), []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Jobs are killed in the middle of requests."""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, body, headers=(), sent=None):
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:sent])

    def role(self, body):
        keys = {"AccessKeyId": "tine", "SecretAccessKey": self.server.secret}
        if self.path == "/":
            if urllib.parse.parse_qs(body.decode())["WebIdentityToken"] != ["a+token"]:
                error = b"<Error><Code>InvalidIdentityToken</Code></Error>"
                return self.answer(400, b"<ErrorResponse>" + error + b"</ErrorResponse>")
            text = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
            for tag in (
                "Credentials",
                "AssumeRoleWithWebIdentityResult",
                "AssumeRoleWithWebIdentityResponse",
            ):
                text = f"<{tag}>{text}</{tag}>"
            return self.answer(200, text.encode())
        if self.command == "GET" and self.headers["X-aws-ec2-metadata-token"] != "session":
            return self.answer(401, b"")
        last = self.path.rsplit("/", 1)[1]
        replies = {"token": "session", "": "a-role", "a-role": json.dumps({**keys, "Token": ""})}
        return self.answer(200, replies[last].encode())

    def relay(self):
        front = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        front.requests.append(f"{self.command} {self.path}")
        if not self.path.startswith(("/tine/", "/no-bucket/")):
            return self.role(body)
        fault = front.chance.choice(FAULTS) if front.chance.random() < front.fault_rate else None
        front.faults[fault] += 1
        if fault == "throttle" or front.is_down:
            return self.answer(503, b"<Error><Code>SlowDown</Code></Error>")
        self.close_connection = fault is not None
        if fault == "hang up":
            return None
        if fault == "corrupt upload" and self.command == "PUT" and body:
            body = bytes([body[0] ^ 1]) + body[1:]
        connection = http.client.HTTPConnection(front.behind)
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        connection.request(self.command, self.path, body or None, headers)
        reply = connection.getresponse()
        kept = [
            (name, reply.headers[name])
            for name in ("ETag", "Content-Range")
            if name in reply.headers
        ]
        content = reply.read()
        connection.close()
        if fault == "lose reply":
            return None
        return self.answer(
            reply.status, content, kept, len(content) // 2 if fault == "cut reply" else None
        )

    do_GET = do_PUT = do_POST = do_DELETE = relay
