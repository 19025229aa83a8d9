"""Whatever is flipped or cut short, the job recovers exactly, or refuses and gives the cause.

TINE_DAMAGE_SEED chooses other places, and TINE_DAMAGE_FLIPS more of them in each file.
"""

import os
import random
import re
import shutil
import signal
import struct
from collections.abc import Iterator
from pathlib import Path

import model
import servers
import stored
from carry_on_test import RESTORE, WORKERS
from harness import FILES, HELD, TO_THE_END, FixtureTest, Running, Site, job, releases, rows_of
from servers import as_bytes, as_text
from write_fixtures import AT_NODE

FLIPS = int(os.environ.get("TINE_DAMAGE_FLIPS", 12))
SEED = os.environ.get("TINE_DAMAGE_SEED", "0")
NEWER = "newer format|has format [2-9]|newer version"


def damaged(sound: bytes, label: str, flips: int = FLIPS) -> Iterator[tuple[str, bytes]]:
    """Each form with one byte flipped or the end cut off, and what was done to it."""
    chance = random.Random(SEED + label)
    places = range(len(sound))

    def some(count: int) -> list[int]:
        # The ends of a file are often outside its checksums.
        spans = [places, places[-64:], places, places[:32]]
        return sorted({chance.choice(spans[turn % 4]) for turn in range(count)})

    for at in some(flips):
        mask = chance.choice([1 << chance.randrange(8), chance.randrange(1, 256)])
        yield (
            f"{label}: byte {at} ^ {mask}",
            sound[:at] + bytes([sound[at] ^ mask]) + sound[at + 1 :],
        )
    for at in {0, len(sound) - 1, *some(flips // 3)}:
        yield f"{label}: cut to {at}", sound[:at]


def newer(sealed: bytes) -> bytes:
    return stored.seal(b"\3" + sealed[1:-8])


class DamageTest(FixtureTest):
    def unpack(self, fixture: str) -> Site:
        return self.enterContext(Site(releases()[-1] / f"{fixture}.tar.xz"))

    def each_damage(self, site: Site, pattern: str) -> Iterator[str]:
        """Puts the whole site back for each, and damages one of the files."""
        sound = self.enterContext(Site()).path
        shutil.copytree(site.path, sound, dirs_exist_ok=True)
        files = [file for file in sorted(sound.glob(pattern)) if file.is_file()]
        self.assertTrue(files)
        for file in files:
            name, content = file.relative_to(sound), file.read_bytes()
            # These are notes of RocksDB's, on which no row depends.
            flips = 1 if file.name.startswith(("OPTIONS", "IDENTITY")) else FLIPS
            for label, form in damaged(content, str(name), flips) if content else []:
                shutil.rmtree(site.path)
                shutil.copytree(sound, site.path)
                (site.path / name).write_bytes(form)
                yield label


class Embedded(DamageTest):
    def assert_exact_or_refused(self, site: Site, cause: str, *flags: str) -> bool:
        """Returns whether it was refused."""
        outcome = site.run([*job("data"), *TO_THE_END, *flags])
        for name, expected in model.tables(model.ALL).items():
            if outcome.returncode == 0:
                outcome = site.dump("data", name)
            if outcome.returncode == 0:
                self.assertEqual(rows_of(outcome.stdout), expected, name)
        if outcome.returncode == 0:
            self.assert_output(site)
        else:
            self.assert_refused(outcome, cause)
            self.assert_no_wrong_output(site)
        return outcome.returncode != 0

    def damage_data(self, fixture: str, count: int, *more_kinds: str) -> None:
        site = self.unpack(fixture)
        site.feed(model.ALL)
        cause = "data directory data: (it is damaged|it has format)"
        refused = set()
        for label in self.each_damage(site, "data/**/*"):
            with self.subTest(label):
                # A job would read its input again, and so hide a commit that was undone.
                dump = site.dump("data", "migrated")
                if dump.returncode == 0:
                    self.assertEqual(rows_of(dump.stdout), model.tables(count)["migrated"])
                else:
                    self.assert_refused(dump, cause)
                if self.assert_exact_or_refused(site, cause):
                    refused.add(re.sub(r"\d[\d-]*|: .*", "", label))
        kinds = {"FORMAT", "log/.log", "db/CURRENT", "db/MANIFEST-", "db/.sst", *more_kinds}
        self.assertLessEqual({"data/" + kind for kind in kinds}, refused)

    def test_the_data_directory_of_a_job_that_was_stopped(self) -> None:
        self.damage_data("stopped", model.DELIVERED, "db/.log")

    def test_the_data_directory_of_a_job_that_was_killed(self) -> None:
        self.damage_data("killed", model.COMMITTED)

    def test_a_file_cursor(self) -> None:
        site = self.unpack("killed")
        site.feed(model.ALL)
        cause = "tine-cursor is (damaged|from a newer)|holds what this job's sink did not write"
        for label in self.each_damage(site, "output/.*"):
            with self.subTest(label):
                self.assert_exact_or_refused(site, cause)

    def test_no_digit_of_a_file_cursor_can_change(self) -> None:
        site = self.unpack("killed")
        file = site.path / "output/.copies.txt.tine-cursor"
        sound = file.read_text()
        for last_digit in re.finditer(r"\d\b", sound):
            at = last_digit.start()
            file.write_text(f"{sound[:at]}{int(sound[at]) ^ 1}{sound[at + 1 :]}")
            self.assert_refused(site.run(job("data") + TO_THE_END), "tine-cursor is damaged")

    def test_output_that_was_cut_short(self) -> None:
        site = self.unpack("killed")
        file = site.path / "output/copies.txt"
        sound = file.read_bytes()
        for size in (1, len(sound) // 2, len(sound) - 1):
            file.write_bytes(sound[:size])
            self.assert_refused(site.run(job("data") + TO_THE_END), "has changed .*copies.txt")

    def test_a_savepoint(self) -> None:
        site = self.unpack("savepoint")
        for label in self.each_damage(site, "savepoint/*"):
            with self.subTest(label):
                cause = f"savepoint savepoint: it is damaged .*{Path(label.split(':')[0]).name}"
                self.assert_refused(site.run(job("data") + RESTORE), cause)
                self.assertFalse((site.path / "data").exists())

    def test_a_restore_that_was_cut_short(self) -> None:
        site = self.unpack("savepoint")
        restoring = Running(site, job("data", FILES | HELD) + RESTORE)
        restoring.await_line("is tried again")
        restoring.end(signal.SIGKILL)
        file = site.path / "data/RESTORING"
        sound = file.read_bytes()
        self.assertEqual(len(stored.unsealed(sound, "Restoring")["uuid"]), 36)
        for label, form in [*damaged(sound, "RESTORING"), ("newer", newer(sound))]:
            file.write_bytes(form)
            cause = NEWER if label == "newer" else "RESTORING file is damaged"
            self.assert_refused(site.run(job("data") + RESTORE), cause)
        file.write_bytes(sound)
        site.feed(model.ALL)
        self.assertFalse(self.assert_exact_or_refused(site, "", *RESTORE))

    def test_a_newer_log_or_savepoint(self) -> None:
        site = self.unpack("killed")
        log = max(site.path.glob("data/log/*"))
        log.write_bytes(stored.framed(stored.frame_bodies(log.read_bytes()), version=3))
        self.assert_refused(site.run(job("data")), NEWER)
        site = self.unpack("savepoint")
        index = site.path / "savepoint/SAVEPOINT"
        index.write_bytes(newer(index.read_bytes()))
        self.assert_refused(site.run(job("data") + RESTORE), NEWER)

    def test_a_newer_position_in_kafka(self) -> None:
        site = self.unpack("served")
        site.serve()
        log = max(site.path.glob("data/log/*"))
        frames = log.read_bytes()
        bodies = stored.frame_bodies(frames)
        start = b"K\1" + struct.pack(">q", model.COMMITTED - 1)
        for version in (3, 200):
            token = bytes([start[0], version]) + start[2:]
            log.write_bytes(
                stored.framed([body.replace(start, token) for body in bodies], frames[0])
            )
            self.assert_refused(site.run(job("data", site.server_addresses())), NEWER)


class Clustered(DamageTest):
    def assert_all_refused(self, site: Site, cause: str) -> None:
        for outcome in site.run_all([one + TO_THE_END for one in site.workers()]):
            self.assert_refused(outcome, cause)
        self.assert_no_wrong_output(site)

    def test_the_values_in_zookeeper(self) -> None:
        site = self.unpack("cluster")
        site.serve()
        with servers.zookeeper() as client:
            for path, value in site.served["nodes"].items():
                sound = as_bytes(value)
                for label, form in [*damaged(sound, Path(path).name), ("newer", newer(sound))]:
                    with self.subTest(label):
                        client.set(path, form)
                        cause = NEWER if label == "newer" else f"{path} at .* is damaged"
                        self.assert_refused(site.run(site.workers()[0]), cause)
                client.set(path, sound)

    def test_a_frame_of_the_delta_log(self) -> None:
        for form, cause in (
            (lambda frame: frame[:20] + bytes([frame[20] ^ 1]) + frame[21:], "has a damaged frame"),
            (lambda frame: frame[:-1], "has a damaged frame"),
            (lambda frame: b"\2" + frame[1:], NEWER),
            (None, "has lost txid"),
        ):
            with self.subTest(cause), Site(releases()[-1] / "cluster.tar.xz") as site:
                (topic,) = site.served["topics"].values()
                records = max(topic["partitions"], key=lambda records: len(records[-1][1]))
                if form:
                    records[-1][1] = as_text(form(as_bytes(records[-1][1])))
                else:
                    records.pop()
                site.serve()
                self.assert_all_refused(site, cause)

    def test_each_worker_s_disk_and_newest_snapshot_at_once(self) -> None:
        site = self.unpack("cluster")
        site.serve()
        site.feed(model.ALL)
        for slot, worker in enumerate(WORKERS):
            snapshots = site.path.glob(f"shared/**/slot-{slot}-txid-*")
            newest = max(snapshots, key=lambda one: int(one.name.split("-")[-1]))
            for file in (newest / "SNAPSHOT", *site.path.glob(worker + "/db/*.sst")):
                os.truncate(file, file.stat().st_size - 1)
        site.succeed_all([one + TO_THE_END for one in site.workers()])
        self.assert_tables(site, WORKERS)
        self.assert_output(site)


class Nodes(DamageTest):
    def setUp(self) -> None:
        self.site = self.unpack("node")
        self.site.serve()

    def test_its_identity(self) -> None:
        file = self.site.path / "node/node"
        sound, command = file.read_bytes(), [*self.site.node(), "--listen", 0]
        for label, form in [*damaged(sound, "node"), ("newer", newer(sound))]:
            with self.subTest(label):
                file.write_bytes(form)
                cause = NEWER if label == "newer" else "node/node is damaged"
                self.assert_refused(self.site.run(command), cause)

    def test_its_table_of_jobs(self) -> None:
        path = f"/{self.site.name}/values/jobs"
        sound, command = (
            as_bytes(self.site.served["nodes"][path]),
            [*self.site.node(), "--listen", 0],
        )
        with servers.zookeeper() as client:
            for label, form in [*damaged(sound, "jobs"), ("newer", stored.seal(newer(sound[:-8])))]:
                with self.subTest(label):
                    client.set(path, form)
                    cause = NEWER if label == "newer" else f"{path} at .* is damaged"
                    self.assert_refused(self.site.run(command), cause)

    def test_its_record_of_a_process(self) -> None:
        (file,) = self.site.path.glob("node/jobs/*/*/process")
        file.write_bytes(file.read_bytes().replace(b"127.0.0.1", b"127.0.0.3"))
        node = Running(self.site, self.site.node())
        node.await_line("process is damaged")
        self.assertEqual(
            node.await_events(model.COMMITTED, *AT_NODE), model.tables(model.COMMITTED)["count"]
        )

    def test_the_files_of_a_bundle(self) -> None:
        # The others are empty marks of when a file was last used.
        for file in list(self.site.path.glob("shared/*/bundles/" + "?" * 64)):
            sound = file.read_bytes()
            file.write_bytes(next(damaged(sound, "bundle"))[1])
            node = Running(self.site, self.site.node())
            node.await_line(f"{file.name} is damaged")
            self.assertEqual(node.end(signal.SIGTERM), 0)
            file.write_bytes(sound)
