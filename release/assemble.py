"""usage: assemble.py BUILD CONDA PREFIX

Makes PREFIX, which holds the command of BUILD and all that it needs to run.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from notices import write_notices
from origins import Package, owners_of

CHECKOUT = Path(__file__).resolve().parents[1]
LOADER = Path("/lib64/ld-linux-x86-64.so.2")
# Conda's are in the slim format, which is newer than cctz 2.3.
ZONES = Path("/usr/share/zoneinfo")
# Debian's policy keeps this path from existing, so nobody can put settings or plug-ins there.
NOWHERE = b"/nonexistent"


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def libraries_of(program: Path, conda: Path) -> dict[str, Path]:
    """By the name that is asked for. Where both have a library, conda-forge's is taken."""
    listing = output_of(LOADER, "--library-path", conda / "lib", "--list", program)
    found = re.findall(r"^\t(\S+) => (/.*) \(0x", listing, re.MULTILINE)
    return {Path(name).name: Path(path) for name, path in found} | {LOADER.name: LOADER}


def headers_of(build: Path, conda: Path) -> set[Path]:
    """Those of other projects. Some libraries are nothing but headers."""
    names = re.findall(r"^    (.+)", output_of("ninja", "-C", build, "-t", "deps"), re.MULTILINE)
    files = {(build / name).resolve() for name in set(names)}
    return {file for file in files if conda in file.parents or CHECKOUT not in file.parents}


def forget_prefix(library: Path, conda: Path) -> None:
    """Conda writes the environment's path into strings, padded with NULs. This does the same."""
    path = bytes(conda)
    library.write_bytes(
        re.sub(
            re.escape(path) + rb"[^\0]*",
            lambda text: text[0].replace(path, NOWHERE).ljust(len(text[0]), b"\0"),
            library.read_bytes(),
        )
    )


def install_command(build: Path, prefix: Path) -> None:
    output_of("cmake", "--install", build, "--prefix", prefix)
    # A job in C++ could not be built with these alone.
    for folder in ("include", "lib"):
        shutil.rmtree(prefix / folder)
    (prefix / "lib/tine").mkdir(parents=True)
    (prefix / "bin/tine").rename(prefix / "lib/tine/tine")
    output_of("strip", prefix / "lib/tine/tine")
    launcher = CHECKOUT / "release/launcher.c"
    output_of("cc", "-O2", "-Wall", "-Wextra", "-static", "-s", launcher, "-o", prefix / "bin/tine")


def install_library(library: Path, copy: Path, conda: Path) -> None:
    shutil.copyfile(library, copy)
    copy.chmod(0o755)
    if conda in library.parents:
        output_of("strip", "--strip-debug", copy)
        forget_prefix(copy, conda)


def assemble(build: Path, conda: Path, prefix: Path) -> None:
    libraries = {
        f"lib/tine/{name}": file for name, file in libraries_of(build / "bin/tine", conda).items()
    }
    authorities = conda / "ssl/cacert.pem"
    files = libraries | {
        "share/tine/zoneinfo": ZONES / "tzdata.zi",
        "share/tine/authorities.pem": authorities,
    }
    owners = owners_of([*files.values(), *headers_of(build, conda)], conda)
    shipped: dict[Package, list[str]] = {package: [] for package in owners.values()}
    for place, file in files.items():
        shipped[owners[file]].append(place)

    install_command(build, prefix)
    write_notices(shipped, conda, prefix / "share/doc/tine/third-party")
    for place, library in libraries.items():
        install_library(library, prefix / place, conda)
    unused = shutil.ignore_patterns("localtime", "posix*", "right")
    shutil.copytree(ZONES, prefix / "share/tine/zoneinfo", ignore=unused)
    shutil.copyfile(authorities, prefix / "share/tine/authorities.pem")


if __name__ == "__main__":
    assemble(*(Path(word).resolve() for word in sys.argv[1:]))
