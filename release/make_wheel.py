"""usage: make_wheel.py PREFIX VERSION WHEEL

Packs the Python client and a self-contained PREFIX into one wheel. pip lays the prefix out again
in its own, so the command starts with no Python.
"""

import email
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

from wheel.wheelfile import WheelFile

CLIENT = Path(__file__).resolve().parents[1] / "clients/python"
# No manylinux tag is needed to install a file, and the command asks nothing of the machine's libc.
WHEEL = "Wheel-Version: 1.0\nGenerator: tine\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n"


def build_client(scratch: Path) -> Path:
    """From a copy, since pip writes beside the source."""
    leftovers = shutil.ignore_patterns("build", "*.egg-info")
    source = shutil.copytree(CLIENT, scratch / "client", ignore=leftovers)
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", *offline, "-w", scratch, source], check=True
    )
    return next(scratch.glob("*.whl"))


def metadata_of(client: ZipFile, version: str) -> str:
    """The client's own, so that its requirements are written once."""
    name = next(name for name in client.namelist() if name.endswith(".dist-info/METADATA"))
    metadata = email.message_from_bytes(client.read(name))
    metadata.replace_header("Name", "tine")
    metadata.replace_header("Version", version)
    metadata.replace_header("Summary", "The tine command and its Python client")
    metadata["License"] = "Apache-2.0, and those in share/doc/tine/third-party/NOTICE"
    return metadata.as_string()


def make_wheel(prefix: Path, version: str, target: Path) -> None:
    stem = f"tine-{version}"
    with (
        tempfile.TemporaryDirectory() as scratch,
        ZipFile(build_client(Path(scratch))) as client,
        WheelFile(target, "w") as wheel,
    ):
        for entry in client.infolist():
            if entry.filename.startswith("tine_client/"):
                wheel.writestr(entry, client.read(entry))
        for file in sorted(path for path in prefix.rglob("*") if path.is_file()):
            place = file.relative_to(prefix)
            home = f"scripts/{place.name}" if place.parent == Path("bin") else f"data/{place}"
            wheel.write(file, f"{stem}.data/{home}")
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata_of(client, version))
        wheel.writestr(f"{stem}.dist-info/WHEEL", WHEEL)


if __name__ == "__main__":
    make_wheel(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
