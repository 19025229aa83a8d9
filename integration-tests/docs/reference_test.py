"""docs/reference.md names exactly what the programs have, and they keep what was released."""

import re
import subprocess
import unittest

from pages import PAGES, ROOT, prose, text_of
from session import BIN, SessionTest

FLAG = r"--[a-z][a-z-]*"
CMAKE_FLAGS = {"--build", "--target"}
TOPOLOGY_VERBS = {"run", "check", "plan"}


def rows(heading):
    """The cells of the rows that begin with code, in that section of the reference."""
    section = text_of("docs/reference.md").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [
        re.split(r"(?<!\\)\|", line)[1:-1] for line in section.splitlines() if line[:3] == "| `"
    ]


def documented_flags(heading):
    return {flag for cells in rows(heading) for flag in re.findall(FLAG, cells[0])}


def help_of(program, *words):
    return subprocess.check_output([BIN / program, *words, "--help"], text=True)


def flags_of(program, *words):
    names = re.findall(r"^  (?:-c,)?(--[a-z,-]+)", help_of(program, *words), re.MULTILINE)
    return set(re.findall(FLAG, " ".join(names)))


def verbs():
    return set(re.findall(r"^  tine ([a-z]+) ", help_of("tine"), re.MULTILINE)) | TOPOLOGY_VERBS


def documented_metrics():
    """Each with its type and its labels."""
    return {
        name: (kind.strip(), ["tine_job", *re.findall(r"\w+", labels)])
        for names, kind, labels, _ in rows("Metrics")
        for name in re.findall(r"\w+", names)
    }


def metrics():
    """From the code, since some need a node, or a job that has metrics of its own."""
    code = text_of("console/src/prometheus.cpp")
    return {"tine_" + name: kind for kind, name in re.findall(r'out\.(\w+)\(\s*"(\w+)"', code)}


def all_names():
    return {
        *(f"JOB {flag}" for flag in flags_of("word-count")),
        *(f"tine {verb}" for verb in verbs()),
        *(f"tine {v} {flag}" for v in verbs() - TOPOLOGY_VERBS for flag in flags_of("tine", v)),
        *(f"{kind} {name}" for name, kind in metrics().items()),
    }


class Reference(unittest.TestCase):
    def test_the_flags_of_a_job(self):
        self.assertEqual(documented_flags("A job's flags"), flags_of("word-count"))

    def test_the_flags_of_a_node(self):
        self.assertEqual(documented_flags("A node's flags"), flags_of("tine", "node"))

    def test_the_commands_and_the_flags_of_each(self):
        table = rows("The tine command")
        self.assertEqual(set(re.findall(r"`tine (\w+)", " ".join(c[0] for c in table))), verbs())
        has = {verb: flags_of("tine", verb) for verb in verbs() - TOPOLOGY_VERBS - {"node"}}
        connecting = {verb for verb, flags in has.items() if "--connect" in flags}
        documented = {verb: set() for verb in has}
        for flags, of, _ in (cells for cells in table if len(cells) == 3):
            named = set(re.findall(r"`(\w+)`", of))
            # The verbs after "all that connect" are the exceptions, either way.
            for verb in named ^ connecting if "all that connect" in of else named:
                documented[verb].update(re.findall(FLAG, flags))
        self.assertEqual(documented, has)

    def test_the_metrics(self):
        self.assertEqual({name: of[0] for name, of in documented_metrics().items()}, metrics())

    def test_no_page_names_a_flag_that_nothing_has(self):
        known = set(re.findall(FLAG, " ".join(all_names()))) | {"--help", "--dot"} | CMAKE_FLAGS
        for script in (ROOT / "scripts").iterdir():
            known.update(re.findall(rf"^  ({FLAG}) ", script.read_text(), re.MULTILINE))
        for page in PAGES:
            with self.subTest(page):
                self.assertEqual(set(re.findall(rf"(?<![\w-]){FLAG}", prose(page))) - known, set())

    def test_every_name_of_the_first_release_is_still_there(self):
        lines = text_of("integration-tests/frozen/names.txt").splitlines()
        self.assertEqual({line for line in lines if line[0] != "#"} - all_names(), set())


class Served(SessionTest):
    def test_each_route_answers_and_each_metric_has_its_labels(self):
        names = {"JOB": "word-count", "STATE": "counts", "FUNCTION": "words", "N": "1", "FIELD": ""}
        routes = [cells[0].strip("` ").split() for cells in rows("Routes")]
        self.assertGreater(len(routes), 10)
        script = ""
        for method, path in routes:
            filled = re.sub(r"[A-Z]+", lambda name: names.get(name[0], "the"), path)
            filled = filled.replace("limit=&", "limit=1&").replace("?limit=1", "?limit=9")
            body = "'SELECT * FROM counts'" if path.endswith("/sql") else "the"
            data = f"-d {body}" if method == "POST" else ""
            script += f"curl -sS --fail-with-body {data} 'localhost:8080{filled}'\n"
        series = "\n".join(
            rf"{name}(_bucket|_sum|_count)?\{{"
            + ",".join(f'{label}=".*"' for label in labels)
            + r'(,le="[^"]*")?\} .*'
            for name, (_, labels) in documented_metrics().items()
        )
        script += "curl -s localhost:8080/metrics | grep -v '^#' >series\n"
        self.follow("docs/operations/watch.md", then=script + f"! grep -vxE '{series}' series")
