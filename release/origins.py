"""Finds the package of conda-forge or Debian that a file came from."""

import json
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Package:
    distribution: str
    name: str
    version: str
    # Debian declares none in a form that a program can compare.
    declared_licence: str | None
    licence_files: tuple[Path, ...]
    source: str


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def _conda_owners(conda: Path) -> dict[Path, Package]:
    owners: dict[Path, Package] = {}
    for file in conda.glob("conda-meta/*.json"):
        record = json.loads(file.read_text())
        info = Path(record["extracted_package_dir"], "info")
        if not info.is_dir():
            raise SystemExit(f"{info} has left micromamba's cache; delete {conda} and try again")
        package = Package(
            "conda-forge",
            record["name"],
            record["version"],
            record["license"],
            tuple(sorted(path for path in info.glob("licenses/**/*") if path.is_file())),
            f"the address and patches in info/recipe of conda-forge's package {record['fn']}",
        )
        owners.update((conda / name, package) for name in record["files"])
    return owners


def _debian_package(binary: str) -> Package:
    fields = "${source:Package} ${source:Version}"
    name, version = _output("dpkg-query", "--show", "--showformat", fields, binary).split()
    terms = Path("/usr/share/doc", binary.partition(":")[0], "copyright").resolve()
    # Debian keeps one copy of each common licence, and refers to it.
    named = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", terms.read_text())
    common = sorted({Path(path).resolve() for path in named if Path(path).is_file()})
    source = f"https://snapshot.debian.org/package/{name}/{version}/"
    return Package("Debian", name, version, None, (terms, *common), source)


def _debian_owners(files: set[Path]) -> dict[Path, Package]:
    # /lib leads to /usr/lib, and dpkg knows a file by only one of its two names.
    names = [name for file in files for name in (str(file), str(file).removeprefix("/usr"))]
    found = re.findall(r"^(\S+): (/.*)$", _output("dpkg-query", "--search", *names), re.MULTILINE)
    packages = {binary: _debian_package(binary) for binary in {binary for binary, _ in found}}
    return {Path(name).resolve(): packages[binary] for binary, name in found}


def owners_of(files: Iterable[Path], conda: Path) -> dict[Path, Package]:
    """Stops at a file of no package, since nothing says what its licence is."""
    real = {file: file.resolve() for file in files}
    known = _conda_owners(conda.resolve())
    known |= _debian_owners(set(real.values()) - known.keys())
    if strays := sorted(str(file) for file, target in real.items() if target not in known):
        raise SystemExit(f"no package of conda-forge or Debian has {', '.join(strays)}")
    return {file: known[target] for file, target in real.items()}
