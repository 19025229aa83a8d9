"""docs/formats.md accounts for each byte that the releases stored, and that this build stores."""

import collections
import hashlib
import json
import re
import struct
import tempfile
from decimal import Decimal
from pathlib import Path
from typing import Any

import model
import more_state_model
import zstandard
from harness import FixtureTest, releases
from servers import as_bytes
from stored import Reader, frame_bodies, partitions_after, seal, type_of, unsealed, xxh3
from write_fixtures import write_release

COUNTS = dict(model.tables(model.COMMITTED)["count"])
UNDELIVERED = model.copies(model.COMMITTED)[model.DELIVERED :]
# The parts of states that have rows only at times.
PASSING = r"/\((behind|backlog|spilled|set aside)"


def decoded_row(state: dict[str, Any], key: str, version: int, value: bytes | str) -> list[Any]:
    """Its key, with what follows a tag, and the two parts of its value."""
    layout = state["layouts"][version - 1]
    reader = Reader(key)
    decoded = reader.key(type_of(state["key"]), last=not state["tagged"])
    if state["tagged"]:
        tag = reader.value("u8")
        own = "Place" if tag == 0 or state["kind"] == "interval join" else "text"
        if state["kind"] in ("join", "ranking", "spilled"):
            own = "text"
        decoded = [decoded, tag, reader.key((own, []))]
        layout = layout["children"][1]["children"][tag]
    assert not reader.rest
    return [decoded, Reader(value).whole(type_of(layout))]


def saved_rows(folder: Path) -> list[tuple[dict[str, Any], Any, Any]]:
    """The state, key and value of each row of a savepoint of version 2."""
    index = unsealed((folder / "SAVEPOINT").read_bytes(), "SavepointIndex")
    reader, rows = Reader(b""), []
    for piece in index["pieces"]:
        packed = (folder.with_name(piece["home"] or folder.name) / piece["name"]).read_bytes()
        assert (len(packed), xxh3(packed)) == (piece["size"], piece["hash"])
        reader.rest += zstandard.decompress(packed)
    while reader.rest:
        block = Reader(reader.take(reader.value("u64"))).whole("Block")
        state = index["catalog"]["states"][block["state"]]
        for row in block["rows"]:
            version, value = row["row"]["version"], row["row"]["value"]
            rows.append((state, *decoded_row(state, row["key"], version, value)))
    assert len(rows) == index["rows"]
    return rows


def pick(data: bytes, count: int) -> int:
    return (xxh3(data) >> 32) * count >> 32


def fingerprint(data: bytes) -> int:
    return xxh3(data[-1024:], xxh3(data[:1024]))


def file_in(token: str) -> dict[str, Any]:
    """The one file of a position."""
    version, body = token.split("\n", 1)
    if version == "file 2":
        (file,) = Reader(zstandard.decompress(as_bytes(body))).whole("Files")
        return dict(file)
    *numbers, name = body.removesuffix("\0").split(" ")
    fields = "bytes lines fingerprint size identity unterminated gone".split()
    assert version == "file 1"
    return {"name": name, **dict(zip(fields, (int(n, 16) for n in numbers), strict=True))}


def copies_in(rows: list[dict[str, Any]]) -> list[tuple[Any, ...]]:
    return [(row["key"], row["value"], row["headers"], row["timestamp"]) for row in rows]


class Layout(FixtureTest):
    @classmethod
    def setUpClass(cls) -> None:
        cls.current = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        write_release(cls.current)

    def folders(self) -> list[Path]:
        return [*releases(), self.current]

    def assert_deltas(self, catalog: dict[str, Any], deltas: list[tuple[bytes, bytes]]) -> None:
        """They end with the last batches, whose output was not delivered."""
        counts, copies = {}, []
        for changes, outbox in deltas:
            for section in Reader(changes).whole("Changes"):
                state = catalog["states"][section["state"]]
                self.assertTrue(section["rows"] or state["retired"])
                for row in section["rows"]:
                    if row["value"] is None:
                        continue
                    key, value = decoded_row(state, row["key"], row["version"] or 1, row["value"])
                    if state["name"] == "count":
                        counts[key] = value[0]
            for section in Reader(outbox).whole("Outbox"):
                if catalog["sinks"][section["sink"]] == "copies":
                    copies += copies_in(section["rows"])
        self.assertLessEqual({key for key, *_ in UNDELIVERED}, counts.keys())
        self.assertLessEqual(counts.items(), COUNTS.items())
        self.assertCountEqual(copies[-len(UNDELIVERED) :], UNDELIVERED)

    def test_a_savepoint_has_rows_of_every_kind_of_state(self) -> None:
        for site in self.sites("savepoint"):
            files = {file.name: file.read_bytes() for file in site.path.glob("savepoint/*")}
            index = unsealed(files.pop("SAVEPOINT"), "SavepointIndex")
            for piece in index.get("pieces") or []:
                packed = files.pop(piece["name"])
                self.assertEqual((len(packed), xxh3(packed)), (piece["size"], piece["hash"]))
                files["all"] = files.get("all", b"") + zstandard.decompress(packed)
            blocks = files.pop("all", None) or files["rows"]
            self.assertEqual(
                index["files"],
                {name: {"size": len(data), "hash": xxh3(data)} for name, data in files.items()},
            )
            states, shards = index["catalog"]["states"], index["catalog"]["shards"]
            rows, reader = collections.defaultdict(list), Reader(blocks)
            while reader.rest:
                block = Reader(reader.take(reader.value("u64"))).whole("Block")
                state = states[block["state"]]
                for row in block["rows"]:
                    stored = row["row"]
                    key, value = decoded_row(state, row["key"], stored["version"], stored["value"])
                    rows[state["name"]].append((key, value, stored["due"]))
                    if state["name"] == "bolt":
                        shard = (2 * pick(key.encode(), 3) + 1) * shards // 6
                    elif state["name"] == "mixed":
                        shard = pick(key[0].encode().replace(b"\0", b"\0\xff") + b"\0\1", shards)
                    elif state["kind"] in ("interval join", "list", "map", "agenda"):
                        shard = pick(key[0].encode(), shards)
                    elif state["name"] != "linked/links":
                        shard = pick(as_bytes(row["key"]), shards)
                    else:
                        shard = pick(as_bytes(row["key"])[:8], shards)
                    self.assertEqual(block["shard"], shard, state["name"])

            live = {one["name"] for one in states if not one["retired"]}
            self.assertEqual(rows.keys(), {name for name in live if not re.search(PASSING, name)})
            self.assertEqual(sum(map(len, rows.values())), index["rows"])
            self.assertEqual({key: value[0] for key, value, _ in rows["count"]}, COUNTS)
            self.assertEqual({key[4] for key, _, _ in rows["mixed"]}, {-1.5, -0.5, 0.5, 1.5})
            self.assertEqual(len(rows["dense"][0][1][1]["dense"]), 4096)
            self.assertEqual({key[1] for key, _, _ in rows["trails/(event time)"]}, {0, 1, 2})
            self.assertEqual({key[1] for key, _, _ in rows["pairs"]}, {0, 1})
            for key, at, due in rows["trails/(clock)"]:
                self.assertEqual((key[1:], due), ([1, "far"], at))
                times = [one.at for one in model.by_key(model.COMMITTED)[key[0]]]
                self.assertIn(at - 1_000_000 * 3_600_000, times)

            saved = Reader(files["output-0"]).whole("SavedOutput")
            sections = [one["outbox"][0] for one in saved if one["sink"] == "copies"]
            copies = [copy for section in sections for copy in copies_in(section["rows"])]
            self.assertEqual(copies, UNDELIVERED)

    def test_the_rows_of_newer_operators_and_of_large_keys(self) -> None:
        for site in self.sites("more-state"):
            rows = saved_rows(site.path / "savepoint")
            names = {state["name"] for state, _, _ in rows}
            expected = "as-of as-of/(records) unique unique/(records) clocked daily weekly monthly"
            self.assertLessEqual({*expected.split(), "offset", "top", "long"}, names)
            tags = {(state["name"], key[1]) for state, key, _ in rows if state["kind"] == "spilled"}
            for name, tag in (("distinct", 1), ("panes", 1), ("pieces", 1), ("sessions", 2)):
                self.assertLessEqual({(name + "/(spilled)", it) for it in (0, tag)}, tags)
            typed = [
                [Decimal(key[0]), number, number, number, "\0\xff"]
                for number, key in enumerate(more_state_model.TYPED, -1)
            ]
            self.assertCountEqual([key for it, key, _ in rows if it["name"] == "typed"], typed)
            latest = {key: value[0] for it, key, value in rows if it["name"] == "latest"}
            self.assertEqual(latest["once"], [typed[2], 2])
            self.assertEqual(latest["back"], [typed[2], "back"])

    def test_the_rows_of_sql(self) -> None:
        for site in self.sites("sql"):
            kinds = {state["kind"] for state, _, _ in saved_rows(site.path / "savepoint")}
            self.assertEqual(
                kinds,
                {"table", "window", "join", "ranking", "start", "interval join", "as-of join"}
                | {"deduplication", "agenda", "mirror", "deleted keys", "truncates"},
            )

    def test_scheduled_savepoints_share_pieces(self) -> None:
        for site in self.sites("scheduled"):
            newest = site.path / "saved/more-state" / site.served["savepoints"][-1]["name"]
            index = unsealed((newest / "SAVEPOINT").read_bytes(), "SavepointIndex")
            self.assertEqual({bool(piece["home"]) for piece in index["pieces"]}, {False, True})
            self.assertEqual(len(index["catalog"]["rewinds"]), 1)
            rows = saved_rows(newest)
            counts = {key: value[0] for state, key, value in rows if state["name"] == "count"}
            self.assertEqual(counts, COUNTS)

    def test_the_embedded_log_and_a_position_in_a_file(self) -> None:
        for site, saved in zip(self.sites("killed"), self.sites("savepoint"), strict=True):
            self.assertEqual(
                (site.path / "data/FORMAT").read_text(), "tine data directory, format 1\n"
            )
            deltas = []
            for log in sorted(site.path.glob("data/log/*")):
                self.assertRegex(log.name, r"^\d{20}-\d{20}\.log$")
                frames = log.read_bytes()
                for body in frame_bodies(frames):
                    frame = Reader(body, frames[0]).whole("FrameBody")
                    reader = Reader(frame["deltas"])
                    deltas += [tuple(map(reader.take, sizes)) for sizes in frame["sizes"]]
                    self.assertFalse(reader.rest)
            index = unsealed((saved.path / "savepoint/SAVEPOINT").read_bytes(), "SavepointIndex")
            self.assert_deltas(index["catalog"], deltas)

            (partition,) = partitions_after(frames)
            self.assertEqual(partition["offset"], model.COMMITTED)
            read = (site.path / "events.jsonl").read_bytes()
            file = file_in(partition["token"])
            expected = {"name": "events.jsonl", "lines": model.COMMITTED, "gone": False}
            expected |= {"bytes": len(read), "size": len(read), "fingerprint": fingerprint(read)}
            self.assertEqual({name: file[name] for name in expected}, expected)

    def test_a_file_cursor(self) -> None:
        for site in self.sites("savepoint"):
            index = unsealed((site.path / "savepoint/SAVEPOINT").read_bytes(), "SavepointIndex")
            text = (site.path / "output/.out.jsonl.tine-cursor").read_text()
            cursor, output = json.loads(text), (site.path / "output/out.jsonl").read_bytes()
            self.assertEqual(len(text), 256)
            self.assertEqual(cursor["owner"], xxh3(f"{index['catalog']['uuid']}/0/out"))
            self.assertEqual(cursor["bytes"], len(output))
            self.assertEqual(cursor["fingerprint"], fingerprint(output))
            numbers = [2, cursor["owner"], 1, *list(cursor.values())[2:-1], 0]
            encoded = bytes(
                number >> shift & 127 | (128 if number >> shift > 127 else 0)
                for number in numbers
                for shift in range(0, number.bit_length() or 1, 7)
            )
            self.assertEqual(Reader(encoded).whole("FileCursor"), {**cursor, "checksum": 0})
            self.assertEqual(cursor["checksum"], xxh3(encoded))

    def test_a_position_in_kafka_and_the_cursors_on_servers(self) -> None:
        for site in self.sites("served"):
            frames = max(site.path.glob("data/log/*")).read_bytes()
            (partition,) = partitions_after(frames)
            topics = site.served["topics"]
            _, value, _, timestamp = topics[site.name + "-events"]["partitions"][0][-1]
            anchor = struct.pack(">qqQ", model.COMMITTED - 1, timestamp, xxh3(value, xxh3(b"")))
            cluster = site.served["kafka_cluster"].encode()
            token = as_bytes(partition["token"])
            topic_id = token[26:42] if token[1] == 2 else b""
            self.assertEqual(token, (b"K\2" if topic_id else b"K\1") + anchor + topic_id + cluster)

            *notes, row = sorted(site.served["tables"]["tine_cursors"], key=lambda it: it["slot"])
            self.assertEqual(len(notes), frames[0] - 1)
            for note in notes:
                self.assertRegex(note["sink"], "^every-state into .*lines")
            self.assertEqual((row["sink"], row["slot"], row["version"]), ("out", 0, 1))
            topic = topics[f"tine-cursor-every-state-copies-{row['job_uuid']}-0"]
            self.assertEqual(topic["partitions"][0][-1][:2], ["cursor", f"v1 txid={row['txid']}"])

    def test_a_ledger_its_snapshots_and_its_delta_log(self) -> None:
        for site in self.sites("cluster"):
            catalog, ledger = (
                unsealed(
                    as_bytes(site.served["nodes"][f"/{site.name}/values/{kind.lower()}"]), kind
                )
                for kind in ("Catalog", "Ledger")
            )
            home = site.path / f"shared/every-state-{xxh3('/' + site.name):016x}/{catalog['uuid']}"
            for snapshot in sum(ledger["layout"]["snapshots"], []):
                name = "layout-{layout}/epoch-{epoch}/slot-{slot}-txid-{txid}".format(**snapshot)
                index = unsealed((home / name / "SNAPSHOT").read_bytes(), "SnapshotIndex")
                self.assertEqual(index["txid"], snapshot["txid"])
                for file in index["files"]:
                    folder = (
                        (home / name).parents[1] / file["home"] if file.get("home") else home / name
                    )
                    self.assertEqual(
                        xxh3((folder / "db" / file["name"]).read_bytes()), file["hash"]
                    )

            deltas = []
            topic = site.served["topics"][f"tine-log-every-state-{catalog['uuid']}"]
            for key, value, _, txid in sorted(sum(topic["partitions"], []), key=lambda it: it[3]):
                frame = Reader(value).whole("LogFrame")
                self.assertGreater(Reader(key).whole("FrameKey")["sequence"], 0)
                self.assertEqual((frame["version"], frame["txid"], frame["part"]), (1, txid, 0))
                self.assertEqual(frame["hash"], xxh3(as_bytes(value)[9:]))
                self.assertEqual(len(frame["bytes"]), frame["changes"] + frame["outbox"])
                deltas.append(
                    (frame["bytes"][: frame["changes"]], frame["bytes"][frame["changes"] :])
                )
            self.assertEqual(txid, ledger["entry"]["txid"])
            self.assert_deltas(catalog, deltas)

    def test_a_node(self) -> None:
        for site in self.sites("node"):
            node = unsealed((site.path / "node/node").read_bytes(), "NodeIdentity")
            value = as_bytes(site.served["nodes"][f"/{site.name}/values/jobs"])
            self.assertEqual(value, seal(value[:-8]))
            (job,) = unsealed(value[:-8], "Jobs")["jobs"]
            self.assertEqual((job["name"], job["phase"]), ("frozen", 1))
            (place,) = job["places"]
            self.assertEqual(place["node"], node["node"])
            record = site.path / f"node/jobs/{job['id']}/{place['number']}/process"
            self.assertEqual(unsealed(record.read_bytes(), "Process")["run"], job["run"])
            bundles = site.path / f"shared/nodes-{node['cluster']}/bundles"
            (file,) = unsealed((bundles / job["release"]["manifest"]).read_bytes(), "Manifest")
            self.assertEqual((file["path"], file["executable"]), ("entry", True))
            for stored in (job["release"]["manifest"], file["sha256"]):
                self.assertEqual(
                    hashlib.sha256((bundles / stored).read_bytes()).hexdigest(), stored
                )
