"""Sends a bundle's files."""

import hashlib
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ._connection import Connection, Error, FilePath
from ._wire import ttypes

_CHUNK_BYTES = 1 << 20


def upload_all(
    connection: Connection,
    files: Iterable[FilePath],
    libraries: Iterable[FilePath],
    timeout: float,
) -> list[Any]:
    """Returns a BundleFile for each file, and for each that is under a directory."""
    tops = [(Path(file).name, Path(file)) for file in files]
    tops += [("lib/" + Path(file).name, Path(file)) for file in libraries]
    return [
        ttypes.BundleFile(
            place, _upload(connection, source, timeout), bool(source.stat().st_mode & stat.S_IXUSR)
        )
        for top in tops
        for place, source in _walk(*top)
    ]


def _walk(place: str, source: Path) -> Iterator[tuple[str, Path]]:
    if source.is_dir():
        for child in sorted(source.iterdir()):
            yield from _walk(f"{place}/{child.name}" if place else child.name, child)
    else:
        yield place, source


def _upload(connection: Connection, source: Path, timeout: float) -> str:
    with source.open("rb") as file:
        digest = hashlib.sha256()
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
        checksum, size = digest.hexdigest(), file.tell()
        held = connection.call("upload", checksum, size, 0, b"", timeout=timeout)
        while held < size:
            file.seek(held)
            chunk = file.read(min(_CHUNK_BYTES, size - held))
            if not chunk:
                raise Error(f"{source} changed while it was sent")
            held = connection.call("upload", checksum, size, held, chunk, timeout=timeout)
    return checksum
