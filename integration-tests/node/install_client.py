"""usage: install_client.py DIR

Installs the Python client into DIR with pip. It builds a copy, since pip writes beside the source.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

shutil.rmtree(sys.argv[1], ignore_errors=True)
with tempfile.TemporaryDirectory() as scratch:
    source = shutil.copytree(
        Path(__file__).resolve().parents[2] / "clients/python",
        Path(scratch, "client"),
        ignore=shutil.ignore_patterns("build", "*.egg-info"),
    )
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", sys.argv[1], source],
        check=True,
    )
