"""A directory in which job.cpp runs, and the checks of its results against the model."""

import collections
import contextlib
import json
import os
import re
import secrets
import signal
import subprocess
import tarfile
import tempfile
import unittest
from pathlib import Path
from typing import Any

import model
import servers
from servers import address
from waiting import PATIENCE, eventually

ROOT = Path(__file__).resolve().parents[2]
RELEASES = Path(__file__).resolve().parent / "releases"
BIN = Path(os.environ.get("TINE_BIN_DIR", ROOT / "build/bin"))
JOB = BIN / "every-state"
TINE = BIN / "tine"

Words = list[Any]
Outcome = subprocess.CompletedProcess[str]

TO_THE_END = ["--until-caught-up", "--close-windows"]
FILES = {
    "events": "file:events.jsonl",
    "out": "file:output/out.jsonl",
    "copies": "file:output/copies.txt",
}
HELD = {"out": "held:", "copies": "held:"}
# The fixtures of features that a release did not have.
LACKING = {"0.1.0": ["more-state", "scheduled", "sql"]}


def releases() -> list[Path]:
    """The oldest first."""
    found = sorted(RELEASES.iterdir(), key=lambda one: [*map(int, one.name.split("."))])
    assert found
    return found


def bound(addresses: dict[str, str]) -> Words:
    return [
        f"--{'source' if name == 'events' else 'sink'}={name}={target}"
        for name, target in addresses.items()
    ]


def job(data: str, addresses: dict[str, str] = FILES) -> Words:
    return [JOB, "run", "--data", data, *bound(addresses)]


class Running:
    """A process that listens on a port of its own choice."""

    def __init__(self, site: "Site", command: Words) -> None:
        self.site = site
        self.log = site.enter(tempfile.NamedTemporaryFile())
        self.process = subprocess.Popen(
            [*map(str, command), "--listen", "0"],
            cwd=site.path,
            env={**os.environ, "TINE_BIN_DIR": str(BIN), "SITE": str(site.path)},
            stderr=self.log,
        )
        site.callback(self.end, signal.SIGKILL)

    def await_line(self, pattern: str) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            ended = self.process.poll() is not None
            text = Path(self.log.name).read_text()
            found = re.search(pattern, text)
            assert found or not ended, text
            return found

        return eventually(search)

    def ask(self, verb: str, *words: Any) -> str:
        where = self.await_line("(?:listening for queries|the node is listening) on (.*)\n")[1]
        return self.site.succeed([TINE, verb, "--connect", where, *words]).stdout

    def await_events(self, count: int, *flags: str) -> list[tuple[Any, Any]]:
        """Returns the table "count" once so many have committed."""
        after = ["--after", f"events:0@{count - 1}", "--timeout", f"{PATIENCE}s"]
        return self.table("count", *flags, *after)

    def table(self, name: str, *flags: str) -> list[tuple[Any, Any]]:
        reply = json.loads(self.ask("query", name, "--limit", 100, *flags))
        return [(row["key"], row["value"]) for row in reply["rows"]]

    def end(self, how: signal.Signals) -> int:
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)


class Site(contextlib.ExitStack):
    """All that it starts or puts in a server ends with it."""

    enter = contextlib.ExitStack.enter_context

    def __init__(self, fixture: Path | None = None) -> None:
        super().__init__()
        self.path = Path(self.enter(tempfile.TemporaryDirectory(prefix="tine-compatibility-")))
        # What the fixture has outside its directory.
        self.served: dict[str, Any] = {"name": "fixture_" + secrets.token_hex(4)}
        if fixture:
            with tarfile.open(fixture) as archive:
                archive.extractall(self.path)
            self.served = json.loads((self.path / "servers.json").read_text())
        self.name: str = self.served["name"]

    def pack(self, fixture: Path, *names: str) -> None:
        def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
            entry.uid = entry.gid = entry.mtime = 0
            entry.uname = entry.gname = ""
            return entry

        (self.path / "servers.json").write_text(json.dumps(self.served, indent=1))
        with tarfile.open(fixture, "w:xz") as archive:
            for name in (*names, "servers.json"):
                archive.add(self.path / name, name, filter=anonymous)

    def serve(self) -> None:
        """Puts the fixture's nodes, topics and tables into the servers."""
        if "topics" in self.served:
            self.callback(servers.delete_topics, list(self.served["topics"]))
            servers.write_topics(self.served["topics"])
        if "nodes" in self.served:
            self.callback(servers.write_nodes, "/" + self.name, {})
            servers.write_nodes("/" + self.name, self.served["nodes"])
        if "tables" in self.served:
            self.callback(servers.sql, f"DROP SCHEMA IF EXISTS {self.name} CASCADE")
            servers.write_schema(self.name, self.served["tables"])

    def server_addresses(self) -> dict[str, str]:
        return {
            "events": f"kafka://{address('kafka')}/{self.name}-events",
            "out": f"{address('postgres')}?table={self.name}.lines",
            "copies": f"kafka://{address('kafka')}/{self.name}-copies",
        }

    def cluster_flags(self) -> Words:
        return [
            *("--cluster", f"zk://{address('zookeeper')}/{self.name}"),
            *("--delta-log", f"kafka://{address('kafka')}"),
            *("--snapshots", f"file:{self.path}/shared"),
        ]

    def workers(self, addresses: dict[str, str] = FILES) -> list[Words]:
        flags = [*self.cluster_flags(), "--workers", 2]
        return [job(f"worker-{number}", addresses) + flags for number in (0, 1)]

    def node(self) -> Words:
        (self.path / "token").write_text(secrets.token_hex(16))
        self.callback(self.end_submitted)
        return [TINE, "node", "--data", "node", "--token-file", "token", *self.cluster_flags()]

    def end_submitted(self) -> None:
        """A node's processes outlive it. Only they have a directory of this site's node."""
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.fsencode(self.path / "node/jobs") in (process / "cmdline").read_bytes():
                    os.kill(int(process.name), signal.SIGKILL)
                    eventually(lambda process=process: not (process / "cmdline").read_bytes())

    def feed(self, count: int) -> None:
        """Brings the input to so many events."""
        texts = [json.dumps(one._asdict()) for one in model.events(count)]
        if topic := self.served.get("topics", {}).get(self.name + "-events"):
            (records,) = topic["partitions"]
            fresh = [(None, text, [], 1) for text in texts[len(records) :]]
            servers.append(self.name + "-events", fresh)
            records += fresh
            return
        with (self.path / "events.jsonl").open("a") as file:
            file.write("".join(text + "\n" for text in texts)[file.tell() :])

    def run_all(self, commands: list[Words]) -> list[Outcome]:
        """Runs them together. Once one fails, the others are stopped."""
        with contextlib.ExitStack() as stack:
            logs = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in commands]
            processes = []
            for command, log in zip(commands, logs, strict=True):
                processes.append(subprocess.Popen([*map(str, command)], cwd=self.path, stderr=log))
                stack.callback(processes[-1].wait)
                stack.callback(processes[-1].kill)
            eventually(
                lambda: (
                    any(process.poll() for process in processes)
                    or all(process.poll() == 0 for process in processes)
                )
            )
            for log in logs:
                log.seek(0)
            return [
                subprocess.CompletedProcess(process.args, process.returncode, "", log.read())
                for process, log in zip(processes, logs, strict=True)
                if process.returncode is not None
            ]

    def succeed_all(self, commands: list[Words]) -> None:
        for outcome in self.run_all(commands):
            assert outcome.returncode == 0, outcome.stderr

    def run(self, command: Words) -> Outcome:
        return subprocess.run(
            [*map(str, command)],
            cwd=self.path,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE,
            check=False,
        )

    def succeed(self, command: Words) -> Outcome:
        outcome = self.run(command)
        assert outcome.returncode == 0, outcome.stderr
        return outcome

    def dump(self, data: str, table: str) -> Outcome:
        share = ["--share"] if (self.path / data / "WORKER").exists() else []
        return self.run([TINE, "dump", "--data", data, table, *share])

    def written(self, pattern: str) -> list[str]:
        files = self.path.glob("output/" + pattern)
        return [line for file in files for line in file.read_text().splitlines()]


def rows_of(dump: str) -> list[tuple[Any, Any]]:
    return [(row["key"], row["value"]) for row in map(json.loads, dump.splitlines())]


def as_lines(rows: list[dict[str, Any]]) -> list[model.Line]:
    return sorted((row["origin"], row["key"], tuple(row["numbers"])) for row in rows)


def as_file(copies: list[tuple[Any, ...]]) -> list[str]:
    return sorted(value or "null" for _, value, _, _ in copies)


class FixtureTest(unittest.TestCase):
    maxDiff = None

    def folders(self) -> list[Path]:
        return releases()

    def sites(self, fixture: str) -> list[Site]:
        """The fixture of each release that has it, unpacked."""
        folders = [one for one in self.folders() if fixture not in LACKING.get(one.name, [])]
        return [self.enterContext(Site(one / f"{fixture}.tar.xz")) for one in folders]

    def assert_tables(self, site: Site, directories: list[str], count: int = model.ALL) -> None:
        for name, expected in model.tables(count).items():
            dumps = [site.dump(data, name) for data in directories]
            for dump in dumps:
                self.assertEqual(dump.returncode, 0, dump.stderr)
            rows = rows_of("".join(dump.stdout for dump in dumps))
            if len(dumps) == 1:
                self.assertEqual(rows, expected, name)
            else:
                self.assertCountEqual(rows, expected, name)

    def assert_output(self, site: Site) -> None:
        self.assertEqual(as_lines([*map(json.loads, site.written("out*"))]), model.lines())
        self.assertEqual(sorted(site.written("copies*")), as_file(model.copies(model.ALL)))

    def assert_no_wrong_output(self, site: Site) -> None:
        count = collections.Counter
        lines = as_lines([*map(json.loads, site.written("out*"))])
        self.assertFalse(count(lines) - count(model.lines()))
        self.assertFalse(count(site.written("copies*")) - count(as_file(model.copies(model.ALL))))

    def assert_refused(self, outcome: Outcome, cause: str) -> None:
        self.assertEqual(outcome.returncode, 1, outcome.stderr)
        self.assertRegex(outcome.stderr, cause)
