"""A client that was generated from a released IDL still fits the current one."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ROOT, Outcome, releases

CURRENT = (ROOT / "thrift/tine.thrift").read_text()


def audit(frozen: Path, idl: str) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "tine.thrift")
        file.write_text(idl)
        command = ["thrift", "--audit", frozen, file]
        return subprocess.run(command, capture_output=True, text=True, check=False)


class Idl(unittest.TestCase):
    def test_fits_each_release(self) -> None:
        for release in releases():
            outcome = audit(release / "tine.thrift", CURRENT)
            # A renamed field or a changed default is only a warning to the audit.
            self.assertEqual((outcome.returncode, outcome.stdout + outcome.stderr), (0, ""))

    def test_the_audit_finds_each_kind_of_break(self) -> None:
        frozen = releases()[0] / "tine.thrift"
        for old, new, complaint in (
            ("1: i64 seen", "1: i32 seen", "Type Changed"),
            ("2: list<string> after", "", "removed"),
            ("4: string token", "4: required string token", "Requiredness"),
            ("5: string job", "5: string job\n99: required string more", "Required"),
            (" describe(", " explain(", "missing function"),
            ("4: string token", "4: string secret", "name changed"),
            ("timeout_ms = 10000", "timeout_ms = 1", "default value changed"),
        ):
            with self.subTest(new):
                self.assertIn(old, CURRENT)
                outcome = audit(frozen, CURRENT.replace(old, new))
                self.assertRegex(outcome.stdout + outcome.stderr, "(?i)" + complaint)

    def test_an_added_field_is_no_break(self) -> None:
        grown = CURRENT.replace("5: string job", "5: string job\n99: string more")
        self.assertNotEqual(grown, CURRENT)
        outcome = audit(releases()[0] / "tine.thrift", grown)
        self.assertEqual((outcome.returncode, outcome.stdout + outcome.stderr), (0, ""))
