import json
import shutil
import subprocess
from pathlib import Path

from harness import BIN, NodeTest
from waiting import eventually

SOURCE = Path(__file__).parents[2]


class TopologyTest(NodeTest):
    def test_a_yaml_topology_is_submitted_with_its_scripts(self):
        pystorm = BIN.parent / "pystorm"
        subprocess.run([SOURCE / "scripts/pystorm", pystorm], check=True)
        folder = shutil.copytree(SOURCE / "examples/storm-word-count", self.scratch / "words")
        file = folder / "topology.yaml"
        text = file.read_text().replace("python3", "'${python}'")
        file.write_text(text.replace("stdout:", "file:counts"))
        (folder / "counts").write_text("from a run on this machine")
        (folder / ".env").write_text("not for the nodes")
        node = self.start_node("node")

        submit = ["submit", "--workers", "2", "words/topology.yaml", "--", "--param"]
        self.assert_refused(self.command(node, *submit, "pyton=python3"), "--param python=TEXT")
        submit.append(f"python={pystorm}/bin/python3")
        self.assert_refused(self.command(node, *submit), "folder does not last", "--sink counts=")
        self.output(node, *submit, "--sink", "counts=file:counts")

        def counts():
            files = [file for file in self.scratch.glob("counts*") if file.is_file()]
            lines = "".join(file.read_text() for file in files).split("\n")
            rows = [json.loads(line) for line in lines if line.endswith("}")]
            return {row["word"]: row["count"] for row in rows}

        eventually(lambda: counts() == {"the": 4, "cat": 2, "sat": 2, "on": 2, "mat": 1, "dog": 1})
        script = folder / "words.py"
        script.write_text(script.read_text().replace("dog", "bird"))
        self.output(node, "upgrade", "storm-word-count", "words/topology.yaml")
        eventually(lambda: counts().get("bird") == 1)
        script.write_text("import no_such_module")
        refusal = self.command(node, "upgrade", "storm-word-count", "words/topology.yaml")
        self.assert_refused(refusal, "Version 2 runs again")
        self.assertTrue(list(node.data.rglob("words.py")))
        self.assertFalse(list(node.data.rglob(".env")))
        self.output(node, "kill", "storm-word-count")
