"""The linker may take any source's copy of an inline function, so none may be unoptimised."""

import json
import os
import unittest
from pathlib import Path

BUILD = Path(os.environ["TINE_BIN_DIR"]).parent


class Optimised(unittest.TestCase):
    def test_no_source_that_users_link_or_run_is_exempt(self):
        units = json.loads((BUILD / "compile_commands.json").read_text())
        shipped = [
            unit
            for unit in units
            if "test" not in unit["command"].split(" -o ")[1].split(".dir/")[0]
        ]
        self.assertGreater(len(shipped), 30)
        self.assertEqual([unit["file"] for unit in shipped if " -O0" in unit["command"]], [])
