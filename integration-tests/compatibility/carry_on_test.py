"""Each release's fixtures open, and the job goes on from them to the model's results."""

import json
import shutil
import signal
from datetime import timedelta

import model
import more_state_model
import servers
import sql_model
import stored
from harness import TO_THE_END, FixtureTest, Running, Site, as_file, as_lines, job, rows_of
from newer_jobs import MORE_STATE, SCHEDULED, SQL, rewind_to
from waiting import eventually
from write_fixtures import AT_NODE, run_edges

WORKERS = ["worker-0", "worker-1"]
RESTORE = ["--from-savepoint", "savepoint", "--republish", "no"]


def serve_as_before(site: Site) -> None:
    """The job must take the test's broker for the one that it had read."""
    site.serve()
    before, now = site.served["kafka_cluster"].encode(), servers.kafka_cluster().encode()
    assert len(before) == len(now)
    for log in site.path.glob("data/log/*"):
        frames = log.read_bytes()
        bodies = [body.replace(before, now) for body in stored.frame_bodies(frames)]
        log.write_bytes(stored.framed(bodies, frames[0]) if frames else b"")


class Embedded(FixtureTest):
    def carry_on(self, site: Site, *flags: str) -> None:
        site.feed(model.ALL)
        site.succeed([*job("data"), *TO_THE_END, "--threads", 3, *flags])
        self.assert_tables(site, ["data"])
        self.assert_output(site)

    def test_a_job_that_was_stopped(self) -> None:
        for site in self.sites("stopped"):
            self.assert_tables(site, ["data"], model.DELIVERED)
            self.carry_on(site)

    def test_a_job_that_was_killed_with_undelivered_output(self) -> None:
        for site in self.sites("killed"):
            self.assertEqual(len(site.written("copies*")), model.DELIVERED)
            self.assert_tables(site, ["data"], model.COMMITTED)
            self.carry_on(site)

    def test_a_savepoint(self) -> None:
        for site in self.sites("savepoint"):
            self.carry_on(site, *RESTORE)


class Edges(FixtureTest):
    def assert_delivered(self, site: Site, count: int) -> None:
        totals = {one.name: int(one.read_text().split()[-1]) for one in site.path.glob("store/*")}
        self.assertEqual(totals, model.store(count))
        offsets = [json.loads(letter)["offset"] for letter in site.written("letters*")]
        self.assertEqual(sorted(offsets), model.rejected(count))

    def test_a_spout_and_undelivered_dead_letters_and_totals(self) -> None:
        for site in self.sites("edges"):
            self.assert_delivered(site, model.DELIVERED)
            running = run_edges(site, model.ALL)
            numbers = [(count, 1) for count in (model.DELIVERED, model.COMMITTED, model.ALL)]
            self.assertEqual(running.table("spouted"), numbers)
            self.assertEqual(running.end(signal.SIGTERM), 0)
            self.assert_delivered(site, model.ALL)


class MoreState(FixtureTest):
    def assert_state(self, site: Site, count: int) -> None:
        for name, expected in more_state_model.tables(count).items():
            dump = site.dump("data", name)
            self.assertEqual(dump.returncode, 0, dump.stderr)
            self.assertEqual(rows_of(dump.stdout), expected, name)

    def carry_on(self, site: Site, *flags: str) -> None:
        site.feed(model.ALL)
        site.succeed([*MORE_STATE.command, *MORE_STATE.sinks, *TO_THE_END, "--threads", 3, *flags])
        self.assert_state(site, model.ALL)

    def assert_lines(self, lines: list[str]) -> None:
        self.assertCountEqual(as_lines([*map(json.loads, lines)]), more_state_model.lines())

    def test_a_job_that_was_killed_with_undelivered_output(self) -> None:
        for site in self.sites("more-state"):
            self.assert_state(site, model.COMMITTED)
            self.carry_on(site)
            self.assert_lines(site.written("out*"))

    def test_a_savepoint(self) -> None:
        for site in self.sites("more-state"):
            shutil.rmtree(site.path / "data")
            self.carry_on(site, *RESTORE)
            self.assert_lines(site.written("out*"))

    def test_a_rewind_to_each_scheduled_savepoint(self) -> None:
        for index in range(3):
            for site in self.sites("scheduled"):
                saved, before = site.served["savepoints"][index], len(site.written("out*"))
                # The fixture's own rewind has used up the exact time of one.
                rewind = rewind_to(saved["name"], later_by=timedelta(milliseconds=1))
                # They have all expired, as they will have when a later release opens them.
                self.carry_on(site, *SCHEDULED, "--savepoint-retention", "1ms", *rewind)
                lines = site.written("out*")
                self.assert_lines(lines[: saved["lines"]] + lines[before:])

    def test_a_rewind_that_has_acted_does_not_act_again(self) -> None:
        for site in self.sites("scheduled"):
            self.carry_on(site, *SCHEDULED, *rewind_to(site.served["savepoints"][1]["name"]))
            self.assert_lines(site.written("out*"))


class Sql(FixtureTest):
    def assert_views(self, site: Site, count: int) -> None:
        for name, expected in sql_model.tables(count).items():
            dump = site.dump("data", name)
            self.assertEqual(dump.returncode, 0, dump.stderr)
            rows = [(key or {}) | value for key, value in rows_of(dump.stdout)]
            self.assertCountEqual(rows, expected, name)

    def carry_on(self, site: Site, *flags: str) -> None:
        SQL.feed(site, model.ALL)
        site.succeed([*SQL.command, *SQL.sinks, *TO_THE_END, "--threads", 3, *flags])
        self.assert_views(site, model.ALL)
        for sink, expected in sql_model.output().items():
            rows = [tuple(json.loads(line).values()) for line in site.written(sink + ".jsonl")]
            self.assertCountEqual(rows, expected, sink)

    def test_a_job_that_was_killed(self) -> None:
        for site in self.sites("sql"):
            self.assert_views(site, model.COMMITTED)
            self.carry_on(site)

    def test_a_savepoint(self) -> None:
        for site in self.sites("sql"):
            shutil.rmtree(site.path / "data")
            self.carry_on(site, *RESTORE)


class OnServers(FixtureTest):
    def test_positions_and_cursors_in_kafka_and_postgres(self) -> None:
        for site in self.sites("served"):
            serve_as_before(site)
            site.feed(model.ALL)
            site.succeed(job("data", site.server_addresses()) + TO_THE_END)
            self.assert_tables(site, ["data"])
            self.assertEqual(as_lines(servers.read_schema(site.name)["lines"]), model.lines())
            copies = servers.read_partition(site.name + "-copies")
            self.assertCountEqual(copies, model.copies(model.ALL))

    def test_those_positions_and_cursors_are_the_ones_that_are_read(self) -> None:
        for site in self.sites("served"):
            command = job("data", site.server_addresses()) + TO_THE_END
            (events,) = site.served["topics"][site.name + "-events"]["partitions"]
            events[-1][1] += " "
            serve_as_before(site)
            self.assert_refused(site.run(command), "--accept-loss events")
            command += ["--accept-loss", "events"]

            servers.sql(f"UPDATE {site.name}.tine_cursors SET version = 2")
            self.assert_refused(site.run(command), "tine_cursors is from a newer version")
            servers.sql(f"UPDATE {site.name}.tine_cursors SET version = 1")
            (cursor,) = (name for name in site.served["topics"] if name.startswith("tine-cursor"))
            servers.append(cursor, [("cursor", "v2 txid=1", [], 1)])
            self.assert_refused(site.run(command), "not a cursor that this version can read")


class Clustered(FixtureTest):
    def carry_on(self, site: Site, *flags: str) -> None:
        site.feed(model.ALL)
        site.succeed_all([[*one, *TO_THE_END, *flags] for one in site.workers()])
        self.assert_tables(site, WORKERS)
        self.assert_output(site)

    def test_from_its_disks_and_its_delta_log(self) -> None:
        for site in self.sites("cluster"):
            site.serve()
            self.assert_tables(site, WORKERS, model.DELIVERED)
            self.assertEqual(len(site.written("copies*")), model.DELIVERED)
            self.carry_on(site)

    def test_from_its_older_snapshots_and_its_delta_log(self) -> None:
        for site in self.sites("cluster"):
            site.serve()
            for name in WORKERS:
                shutil.rmtree(site.path / name)
            for slot in (0, 1):
                snapshots = list(site.path.glob(f"shared/**/slot-{slot}-txid-*"))
                self.assertEqual(len(snapshots), 2)
                shutil.rmtree(max(snapshots, key=lambda one: int(one.name.split("-")[-1])))
            self.carry_on(site)

    def test_from_a_savepoint(self) -> None:
        for site in self.sites("savepoint"):
            site.callback(servers.write_nodes, "/" + site.name, {})
            servers.write_nodes("/" + site.name, {})
            self.carry_on(site, *RESTORE)

    def test_a_node_starts_its_job_from_its_bundle(self) -> None:
        for site in self.sites("node"):
            site.serve()
            site.feed(model.ALL)
            node = Running(site, site.node())
            rows = node.await_events(model.ALL, *AT_NODE)
            self.assertEqual(rows, model.tables(model.ALL)["count"])
            eventually(lambda site=site: len(site.written("copies*")) >= model.ALL)
            self.assertEqual(sorted(site.written("copies*")), as_file(model.copies(model.ALL)))
            self.assertEqual(node.end(signal.SIGTERM), 0)
