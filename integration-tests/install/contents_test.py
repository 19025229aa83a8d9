"""What the tarball holds, and what may not get into it."""

import dataclasses
import json
import re
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from harness import BIN, tine
from notices import licence_of
from origins import owners_of

CHECKOUT = Path(__file__).resolve().parents[2]
CONDA = CHECKOUT / "build-dist/conda"
PREFIX = BIN.parent
OLDER = CHECKOUT / "build/bin/tine"
NOTICES = PREFIX / "share/doc/tine/third-party"
KAFKA_VERSION = """
import ctypes, sys
version = ctypes.CDLL(sys.argv[1]).rd_kafka_version_str
version.restype = ctypes.c_char_p
print(version().decode())
"""


def package_of(file):
    return owners_of([file], CONDA)[file]


def entries():
    """Those of the notice, by the name of the package."""
    parts = (NOTICES / "NOTICE").read_text().split("\n\n")
    return {part.split()[0]: part for part in parts if "\n  Licence: " in part}


class Contents(unittest.TestCase):
    def test_no_file_names_the_checkout(self):
        files = [path for path in PREFIX.rglob("*") if path.is_file()]
        self.assertIn(BIN / "tine", files)
        self.assertEqual([f for f in files if bytes(CHECKOUT) + b"/" in f.read_bytes()], [])

    def test_the_libraries_report_the_pinned_versions(self):
        pins = dict(re.findall(r"(.+)==(.+)", (CHECKOUT / "release/conda.txt").read_text()))
        # In another process, since this one has loaded the system's OpenSSL.
        ask = [sys.executable, "-c", KAFKA_VERSION, PREFIX / "lib/tine/librdkafka.so.1"]
        self.assertEqual(subprocess.check_output(ask, text=True).strip(), pins["librdkafka"])
        with tempfile.TemporaryDirectory() as data:
            source = f"sentences=file:{CHECKOUT}/LICENSE"
            job = CHECKOUT / "examples/sql/word-count.sql"
            done = tine("run", job, "--data", data, "--source", source, "--until-caught-up")
            self.assertEqual(done.returncode, 0, done.stderr)
            options = next(Path(data).rglob("OPTIONS-*")).read_text()
        self.assertIn(f"rocksdb_version={pins['rocksdb']}\n", options)

    def test_a_build_on_an_older_rocksdb_takes_turns_with_it(self):
        words = Counter()
        with tempfile.TemporaryDirectory() as home:
            text, data = Path(home, "text"), Path(home, "data")
            run = ["run", CHECKOUT / "examples/sql/word-count.sql", "--data", data, "--memory=64M"]
            run += [f"--source=sentences=file:{text}", "--until-caught-up"]
            for turn, command in enumerate([BIN / "tine", BIN / "tine", OLDER, BIN / "tine"]):
                # Enough for a checkpoint.
                added = [f"word-{number}" for number in range(turn, 400_000)]
                with text.open("a") as lines:
                    lines.writelines(word + "\n" for word in added)
                words.update(added)
                subprocess.run([command, *run], check=True)
            self.assertTrue(any(table.stat().st_size > 1e6 for table in data.rglob("*.sst")))
            rows = subprocess.check_output([OLDER, "dump", "--data", data, "counts"], text=True)
        found = [json.loads(row) for row in rows.splitlines()]
        self.assertEqual({row["key"]["word"]: row["value"]["count"] for row in found}, words)

    def test_every_library_has_a_notice_and_a_text(self):
        listed = re.findall(r"File: (lib/.*)", (NOTICES / "NOTICE").read_text())
        present = [str(path.relative_to(PREFIX)) for path in PREFIX.glob("lib/tine/*.so*")]
        self.assertIn("lib/tine/libc.so.6", present)
        self.assertCountEqual(listed, present)
        for name, entry in entries().items():
            with self.subTest(name):
                texts = NOTICES / re.search("Texts: (.*)", entry)[1]
                self.assertTrue(any(text.stat().st_size for text in texts.iterdir()))
        self.assertIn("cli11", entries(), "a library of headers alone")

    def test_a_library_under_the_lgpl_has_its_licence_and_a_way_to_its_source(self):
        for name in ("glibc", "libcsv", "keyutils"):
            with self.subTest(name):
                self.assertIn("\n  Source: ", entries()[name])
                texts = "".join(text.read_text() for text in NOTICES.glob(f"{name}-*/*"))
                self.assertTrue(
                    re.search(r"GNU LESSER GENERAL PUBLIC LICENSE\s+Version 2\.1", texts)
                )

    def test_a_package_that_is_not_on_the_list_is_refused(self):
        with self.assertRaisesRegex(SystemExit, "Debian's bash .* is not in release/licences.ini"):
            licence_of(package_of(Path("/bin/bash")))

    def test_a_package_that_has_changed_its_licence_is_refused(self):
        package = package_of(CONDA / "lib/librdkafka.so.1")
        self.assertEqual(licence_of(package), "BSD-2-Clause")
        with self.assertRaisesRegex(SystemExit, "librdkafka .* is under AGPL-3.0-only"):
            licence_of(dataclasses.replace(package, declared_licence="AGPL-3.0-only"))

    def test_a_file_of_no_package_is_refused(self):
        with self.assertRaisesRegex(SystemExit, "no package .* has .*contents_test.py"):
            package_of(Path(__file__))

    def test_a_link_to_the_command_works(self):
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "tine").symlink_to(BIN / "tine")
            version = subprocess.check_output([Path(scratch, "tine"), "--version"], text=True)
        declared = re.search(r"Tine VERSION (\S+)", (CHECKOUT / "CMakeLists.txt").read_text())[1]
        self.assertEqual(version, f"tine {declared}\n")

    def test_a_new_project_is_told_what_it_lacks(self):
        with tempfile.TemporaryDirectory() as scratch:
            self.assertIn("has no C++ headers or libraries", tine("new", scratch).stdout)
