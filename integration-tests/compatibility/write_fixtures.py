#!/usr/bin/python3
"""Freezes the release that is built: writes its fixtures and its IDL into releases/VERSION.

Build every-state, edges, more-state and tine first. It starts each server that no TINE_TEST_
variable names.
"""

import argparse
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import model
import servers
from harness import BIN, FILES, HELD, RELEASES, ROOT, TINE, Running, Site, Words, bound, job
from newer_jobs import MORE_STATE, SCHEDULED, SQL, NewerJob, rewind_to
from waiting import eventually

FIRST_VERSION = ["--param=upgraded=false", "--sink=removed=file:removed/copies.txt"]
UPGRADE = ["--drop-state", "dropped"]
SMALL = ["--shards", 8, "--threads", 1]
AT_NODE = ["--token-file", "token", "--job", "frozen"]
OUTSIDE = {name: target.replace(":", ":$SITE/") for name, target in FILES.items()}


def deliver_embedded(site: Site, addresses: dict[str, str]) -> None:
    """Leaves the first version's rows in RocksDB's tables, and the upgrade in the log."""
    command = job("data", addresses) + SMALL
    site.feed(model.UPGRADED)
    site.succeed([*command, *FIRST_VERSION, "--until-caught-up"])
    first_log = min((site.path / "data/log").iterdir())
    # A job that has lost a sink makes a checkpoint as it starts, and trims its log.
    upgraded = Running(site, command + UPGRADE)
    eventually(lambda: not first_log.exists() or upgraded.process.poll() is not None)
    site.feed(model.DELIVERED)
    upgraded.await_events(model.DELIVERED)
    assert upgraded.end(signal.SIGTERM) == 0


def commit_undelivered(site: Site, commands: list[Words]) -> list[Running]:
    running = [Running(site, command + SMALL) for command in commands]
    for count in (model.COMMITTED - 10, model.COMMITTED):
        site.feed(count)
        running[0].await_events(count)
    return running


def kill(running: list[Running]) -> None:
    for one in running:
        one.end(signal.SIGKILL)


def keep_topics(site: Site, uuid: str) -> None:
    names = [name for name in servers.topics() if uuid in name or name.startswith(site.name)]
    site.callback(servers.delete_topics, names)
    site.served["topics"] = {name: servers.read_topic(name) for name in names}


def keep_cluster(site: Site, snapshots: str) -> None:
    (shelf,) = site.path.glob(snapshots + "/every-state-*/*")
    keep_topics(site, shelf.name)
    site.callback(servers.write_nodes, "/" + site.name, {})
    site.served["nodes"] = servers.read_nodes("/" + site.name)


def write_embedded(site: Site, to: Path) -> None:
    deliver_embedded(site, FILES)
    site.pack(to / "stopped.tar.xz", "data", "events.jsonl", "output")
    (running,) = commit_undelivered(site, [job("data", FILES | HELD)])
    running.ask("savepoint", site.path / "savepoint")
    kill([running])
    site.pack(to / "killed.tar.xz", "data", "events.jsonl", "output")
    site.pack(to / "savepoint.tar.xz", "savepoint", "events.jsonl", "output")


def write_served(site: Site, to: Path) -> None:
    site.served["topics"] = {
        f"{site.name}-{part}": {"config": {"retention.ms": "-1"}, "partitions": [[]]}
        for part in ("events", "copies")
    }
    site.served["tables"] = {"lines": []}
    site.serve()
    deliver_embedded(site, site.server_addresses())
    kill(commit_undelivered(site, [job("data", site.server_addresses() | HELD)]))
    site.served["tables"] = servers.read_schema(site.name)
    keep_topics(site, site.served["tables"]["tine_cursors"][0]["job_uuid"])
    site.served["kafka_cluster"] = servers.kafka_cluster()
    site.pack(to / "served.tar.xz", "data")


def write_cluster(site: Site, to: Path) -> None:
    for count, flags in ((model.UPGRADED, FIRST_VERSION), (model.DELIVERED, UPGRADE)):
        site.feed(count)
        site.succeed_all([[*one, *SMALL, *flags, "--until-caught-up"] for one in site.workers()])
    kill(commit_undelivered(site, site.workers(FILES | HELD)))
    keep_cluster(site, "shared")
    site.pack(to / "cluster.tar.xz", "worker-0", "worker-1", "shared", "events.jsonl", "output")


def write_node(site: Site, to: Path) -> None:
    entry = site.path / "entry"
    entry.write_text(
        f'#!/bin/sh\nexec "$TINE_BIN_DIR/every-state" "$@" {" ".join(bound(OUTSIDE))}\n'
    )
    entry.chmod(0o755)
    site.feed(model.COMMITTED)
    node = Running(site, site.node())
    node.ask("submit", "--token-file", "token", "--name", "frozen", entry, "--", *SMALL)
    node.await_events(model.COMMITTED, *AT_NODE)
    eventually(lambda: len(site.written("copies*")) == model.COMMITTED)
    kill([node])
    site.end_submitted()
    (process,) = site.path.glob("node/jobs/*/*")
    # So that the bundle is unpacked again.
    shutil.rmtree(process / "bundles")
    (process / "log").unlink()
    keep_cluster(site, "shared/nodes-*/jobs/*")
    site.pack(to / "node.tar.xz", "node", "shared", "events.jsonl", "output")


def run_edges(site: Site, count: int, held: bool = False) -> Running:
    """Returns once so many events have committed, and the spout has given that number."""
    site.feed(count)
    letters = "held:" if held else "file:output/letters.jsonl"
    flags = [f"--on-error=dead-letter:{letters}", f"--param=held={held}", f"--param=number={count}"]
    source = bound({"events": FILES["events"]})
    running = Running(site, [BIN / "edges", "run", "--data", "data", *source, *flags])
    running.await_events(count)
    eventually(lambda: count in dict(running.table("spouted")))
    return running


def write_edges(site: Site, to: Path) -> None:
    (site.path / "store").mkdir()
    assert run_edges(site, model.DELIVERED).end(signal.SIGTERM) == 0
    kill([run_edges(site, model.COMMITTED, held=True)])
    site.pack(to / "edges.tar.xz", "data", "events.jsonl", "output", "store")


def write_midway(site: Site, newer: NewerJob, fixture: Path, *last_flags: str) -> None:
    """Leaves rows in RocksDB's tables, by a restore, and later changes to them in the log."""

    def run_and_save(counts: range, savepoint: str, *flags: str) -> Running:
        newer.feed(site, counts[0])
        running = Running(site, [*newer.command, *SMALL, *flags])
        for count in counts:
            newer.feed(site, count)
            newer.await_input(running, count)
        running.ask("deactivate")
        running.ask("savepoint", site.path / savepoint)
        return running

    # A large row is split only in a later batch, so the events come ten at a time.
    first = run_and_save(range(10, model.DELIVERED + 1, 10), "first", *newer.sinks)
    assert first.end(signal.SIGTERM) == 0
    shutil.rmtree(site.path / "data")
    restore = ["--from-savepoint", "first", "--republish", "no", "--until-caught-up"]
    site.succeed([*newer.command, *newer.sinks, *restore])
    counts = range(model.DELIVERED + 10, model.COMMITTED + 1, 10)
    kill([run_and_save(counts, "savepoint", *last_flags)])
    site.pack(fixture, "data", "savepoint", "output", *sorted(set(newer.sources.values())))


def write_more_state(site: Site, to: Path) -> None:
    write_midway(site, MORE_STATE, to / "more-state.tar.xz", "--sink=out=held:")


def write_sql(site: Site, to: Path) -> None:
    write_midway(site, SQL, to / "sql.tar.xz", *SQL.sinks)


def write_scheduled(site: Site, to: Path) -> None:
    """The job is rewound once, to where it already is, so its output has no duplicates."""
    command = [*MORE_STATE.command, *MORE_STATE.sinks, *SMALL, *SCHEDULED, "--until-caught-up"]
    site.served["savepoints"] = []
    for count in (model.UPGRADED, model.DELIVERED, model.COMMITTED):
        site.feed(count)
        site.succeed(command)
        name = max(site.path.glob("saved/*/*/SAVEPOINT")).parent.name
        site.served["savepoints"].append({"name": name, "lines": len(site.written("out*"))})
        if count == model.DELIVERED:
            command += rewind_to(name)
    site.pack(to / "scheduled.tar.xz", "data", "saved", "events.jsonl", "output")


def write_release(to: Path) -> None:
    shutil.copy(ROOT / "thrift/tine.thrift", to)
    first = (write_embedded, write_served, write_cluster, write_node, write_edges)
    for write in (*first, write_more_state, write_scheduled, write_sql):
        with Site() as site:
            write(site, to)


def start_servers(stack: contextlib.ExitStack) -> None:
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tine-servers-")))
    home.chmod(0o711)  # Started by root, PostgreSQL runs as a user of its own.
    for server in ("kafka", "postgres", "zookeeper"):
        variable, script = "TINE_TEST_" + server.upper(), ROOT / "scripts" / server
        if variable not in os.environ:
            stack.callback(subprocess.run, [script, "stop", home / server], check=False)
            started = subprocess.check_output([script, "start", home / server], text=True)
            os.environ[variable] = started.strip()
    stack.callback(servers.admin.cache_clear)  # It would complain once its broker had stopped.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="for a version not yet released")
    replace = parser.parse_args().replace
    release = RELEASES / subprocess.check_output([TINE, "--version"], text=True).split()[-1]
    if release.exists() and not replace:
        parser.error(f"{release} exists; raise the project's version, or give --replace")
    with contextlib.ExitStack() as stack:
        start_servers(stack)
        draft = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_release(draft)
        shutil.copytree(draft, release, dirs_exist_ok=True)
    release.chmod(0o755)
    print("wrote", release)


if __name__ == "__main__":
    main()
