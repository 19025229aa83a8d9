"""Checks packages against licences.ini, and writes the notices that their licences ask for."""

import configparser
import shutil
from pathlib import Path

from origins import Package

HERE = Path(__file__).resolve().parent
REVIEWED = configparser.ConfigParser()
REVIEWED.read_string((HERE / "licences.ini").read_text())

PREFACE = """\
Tine is under the Apache License 2.0. This copy comes with the software below, each part under its
own licence, whose text is in the folder that the entry names. A part with no files is compiled
into the command.

You may replace any library in lib/tine with your own build of it. bin/tine is launcher.c, in this
folder, linked with the GNU C Library: cc -static launcher.c -o tine

In the libraries from conda-forge, the path at which they were installed has been replaced with
/nonexistent. Debugging symbols have been removed. Nothing else has been changed.

The certificates of ca-certificates are Mozilla's, under the Mozilla Public License 2.0. Their file
is its own source.

This product includes software developed by Computing Services at Carnegie Mellon University
(http://www.cmu.edu/computing/).
"""


def licence_of(package: Package) -> str:
    """Stops unless the package may be shipped."""
    what = f"{package.distribution}'s {package.name} {package.version}"
    licence = REVIEWED[package.distribution].get(package.name)
    if licence is None:
        raise SystemExit(f"{what} is not in release/licences.ini; read its licence, and add it")
    if package.declared_licence not in (None, licence):
        raise SystemExit(
            f"{what} is under {package.declared_licence}, but release/licences.ini says {licence}"
        )
    if licence not in REVIEWED["allowed"]:
        raise SystemExit(f"{what} is under {licence}, which release/licences.ini does not allow")
    return licence


def _copy_texts(package: Package, conda: Path, folder: Path) -> None:
    more = REVIEWED["more notices"].get(package.name, "").split()
    texts = [*package.licence_files, *(HERE / name.format(conda=conda) for name in more)]
    if not texts:
        raise SystemExit(f"{package.name} has no licence text; name one in release/licences.ini")
    folder.mkdir(parents=True, exist_ok=True)
    for text in texts:
        shutil.copyfile(text, folder / text.name)


def write_notices(shipped: dict[Package, list[str]], conda: Path, folder: Path) -> None:
    """`shipped` has each package's files, by their paths in the prefix."""
    files_by_entry: dict[str, list[str]] = {}
    for package, files in shipped.items():
        licence = licence_of(package)
        texts = f"{package.name}-{package.distribution.lower()}"
        _copy_texts(package, conda, folder / texts)
        entry = f"{package.name} {package.version}\n  Licence: {licence}\n  Texts: {texts}/\n"
        if REVIEWED["allowed"][licence] == "copyleft":
            entry += f"  Source: {package.source}\n"
        # Several of Debian's packages may have one source.
        files_by_entry.setdefault(entry, []).extend(files)
    entries = [
        entry + "".join(f"  File: {file}\n" for file in sorted(files))
        for entry, files in sorted(files_by_entry.items())
    ]
    (folder / "NOTICE").write_text("\n".join([PREFACE, *entries]))
    shutil.copyfile(HERE / "launcher.c", folder / "launcher.c")
