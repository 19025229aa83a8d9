"""The Helm chart on a real API server. It needs helm, kubectl, kube-apiserver and etcd."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TINE = Path(os.environ["TINE_BIN_DIR"]) / "tine"
JOB = ROOT / "examples/sql/word-count.sql"
CLUSTER = [
    f"--set=cluster.{setting}"
    for setting in (
        "zookeeper=zk://127.0.0.1:1/words",
        "deltaLog=kafka://127.0.0.1:1",
        "snapshots=file:shared",
    )
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


class Chart(unittest.TestCase):
    @classmethod
    def serve(cls, *command):
        log = cls.enterClassContext((cls.home / f"{command[0]}.log").open("w"))
        process = subprocess.Popen(command, cwd=cls.home, stdout=log, stderr=log, env=cls.variables)
        cls.addClassCleanup(process.wait)
        cls.addClassCleanup(process.kill)

    @classmethod
    def run_tool(cls, *command, text=None):
        return subprocess.run(
            command, input=text, capture_output=True, text=True, cwd=cls.home, env=cls.variables
        )

    @classmethod
    def setUpClass(cls):
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="tine-chart-")))
        cls.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(cls.home),
            "KUBECONFIG": str(cls.home / "config"),
        }
        etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        port, token = free_port(), secrets.token_hex(16)
        (cls.home / "tokens").write_text(f"{token},admin,1,system:masters\n")
        (cls.home / "token").mkdir()
        (cls.home / "token/token").write_text(token)
        (cls.home / "tls").mkdir()
        cls.run_tool(
            *"openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=test".split(),
            *"-keyout tls/tls.key -out tls/tls.crt".split(),
        )
        (cls.home / "tls/ca.crt").symlink_to("tls.crt")
        config = {
            "clusters": [
                {
                    "name": "c",
                    "cluster": {
                        "server": f"https://127.0.0.1:{port}",
                        "insecure-skip-tls-verify": True,
                    },
                }
            ],
            "users": [{"name": "u", "user": {"token": token}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (cls.home / "config").write_text(json.dumps(config))
        cls.serve(
            "etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peers}",
        )
        cls.serve(
            "kube-apiserver",
            *(f"--etcd-servers={etcd}", "--bind-address=127.0.0.1", f"--secure-port={port}"),
            *(
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--cert-dir=certs",
            ),
            *("--token-auth-file=tokens", "--service-account-issuer=test"),
            *(
                "--service-account-key-file=tls/tls.key",
                "--service-account-signing-key-file=tls/tls.key",
            ),
        )
        deadline = time.monotonic() + 180
        strict = "label namespace default pod-security.kubernetes.io/warn=restricted".split()
        while cls.run_tool("kubectl", *strict).returncode != 0:
            assert time.monotonic() < deadline, (cls.home / "kube-apiserver.log").read_text()[
                -3000:
            ]
            time.sleep(0.2)

    def render(self, *settings):
        return self.run_tool(
            "helm", "template", "words", ROOT / "deploy/helm", "--set=image=tine", *settings
        )

    def apply(self, text):
        return self.run_tool(
            *"kubectl apply --dry-run=server --warnings-as-errors -o json -f -".split(), text=text
        )

    def accepted(self, *settings):
        rendered = self.render(*settings)
        self.assertEqual(rendered.returncode, 0, rendered.stderr)
        applied = self.apply(rendered.stdout)
        self.assertEqual(applied.returncode, 0, applied.stderr)
        return {item["kind"]: item for item in json.loads(applied.stdout)["items"]}

    def check_flags(self, objects):
        """What `tine check` says of the pod's command, with its files here and its ports free."""
        (self.home / "job").mkdir(exist_ok=True)
        (self.home / "job/words.sql").write_text(objects["ConfigMap"]["data"]["words.sql"])
        words = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"][0]["args"][1:]
        words = [
            word.replace("/etc/tine/", "").replace("=/data", "=data").replace("$(POD)", "words-0")
            for word in words
        ]
        words = [word.split("=0.0.0.0")[0] + "=0" if "0.0.0.0" in word else word for word in words]
        done = self.run_tool(TINE, "check", *words)
        return done.stdout + done.stderr

    def test_an_embedded_job(self):
        source = f"--set-json=flags={json.dumps([f'--source=sentences=file:{JOB}'])}"
        objects = self.accepted(
            f"--set-file=sql={JOB}", source, "--set=insecure=true,tokenSecret=t"
        )
        self.assertEqual(objects["StatefulSet"]["spec"]["replicas"], 1)
        self.assertIn("words can start from txid 0", self.check_flags(objects))

    def test_a_cluster(self):
        source = f"--set-json=flags={json.dumps([f'--source=sentences=file:{JOB}'])}"
        more = "--set=tlsSecret=t,filesSecret=f,environmentSecret=e,environment.A=1"
        more += ",serviceAccount=s,disk.storageClass=c"
        objects = self.accepted(f"--set-file=sql={JOB}", source, more, *CLUSTER)
        self.assertEqual(objects["StatefulSet"]["spec"]["replicas"], 4)
        self.assertEqual(objects["PodDisruptionBudget"]["spec"]["maxUnavailable"], 2)
        self.assertIn("cannot reach the cluster", self.check_flags(objects))

    def test_open_ports_and_unknown_fields_are_refused(self):
        self.assertIn("set tlsSecret", self.render("--set=insecure=true").stderr)
        text = self.render("--set=tlsSecret=t").stdout
        self.assertIn(
            "readinesProbe", self.apply(text.replace("readinessProbe", "readinesProbe")).stderr
        )
        self.assertIn(
            "restricted", self.apply(text.replace("Escalation: false", "Escalation: true")).stderr
        )
