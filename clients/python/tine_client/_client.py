"""The calls of a node, and those of one job."""

import base64
import codecs
import datetime
import decimal
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._connection import Connection, FilePath, Tls
from ._results import JobInfo, Listing, LogTail, Reply, job_info, listing
from ._upload import upload_all
from ._wire import ttypes

_QUERY_SECONDS = 10
_CHANGE_SECONDS = 300


def _as_text(value: Any) -> str:
    """A decimal, date, time or bytes, as Tine's JSON has it."""
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return str(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    raise TypeError(f"a key cannot hold {value!r}")


def _key(key: Any) -> bytes:
    if isinstance(key, bytes):
        return key
    return (key if isinstance(key, str) else json.dumps(key, default=_as_text)).encode()


def _read_token(file: FilePath) -> str:
    token = Path(file).read_bytes().removeprefix(codecs.BOM_UTF8).strip()
    if not re.fullmatch(rb"[!-~]{16,1024}", token):
        raise ValueError(f"the token file {file} must hold one word of 16 to 1024 ASCII characters")
    return token.decode()


def _words(words: Sequence[Any]) -> list[Any]:
    if isinstance(words, str | bytes):
        raise TypeError(f"expected a list with an item for each word, not the string {words!r}")
    return list(words)


class Job:
    """One job. The txids of its replies never go back.

    A string key is given as itself, and any other as what `json.dumps` takes. It may be or hold
    a Decimal, a date or a datetime with a zone. A tine::Bytes is its base64. `after` lists
    records, each as SOURCE:PARTITION@OFFSET, that must have committed first. Timeouts are in
    seconds.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        self.name = name
        self._connection = connection
        self._seen = 0

    def get(
        self,
        state: str,
        keys: Sequence[Any] = (),
        *,
        after: Sequence[str] = (),
        timeout: float = _QUERY_SECONDS,
    ) -> Reply:
        """A row for each key: its value, or None."""
        wanted = [_key(key) for key in _words(keys)]
        return self._ask("get", state, wanted, after=after, timeout=timeout)

    def scan(
        self,
        state: str,
        *,
        prefix: Any = "",
        from_key: Any = "",
        to_key: Any = "",
        page: bytes = b"",
        limit: int = 1000,
        after: Sequence[str] = (),
        timeout: float = _QUERY_SECONDS,
    ) -> Reply:
        """Rows {"key": ..., "value": ...} in key order. Pass a reply's `next_page` for more."""
        keys = ttypes.ScanRange(_key(prefix), _key(from_key), _key(to_key), page, limit)
        return self._ask("scan", state, keys, after=after, timeout=timeout)

    def top(
        self,
        state: str,
        count: int,
        *,
        by: str = "",
        after: Sequence[str] = (),
        timeout: float = _QUERY_SECONDS,
    ) -> Reply:
        """The rows with the largest values, or with the largest of their field `by`."""
        return self._ask("top", state, count, by, after=after, timeout=timeout)

    def call(
        self,
        function: str,
        arguments: str | bytes = "",
        *,
        limit: int = 100_000,
        after: Sequence[str] = (),
        timeout: float = _QUERY_SECONDS,
    ) -> Reply:
        """Runs a DRPC function on one string, as `tine call` does."""
        if not isinstance(arguments, str | bytes):
            raise TypeError(f"a function's arguments are one string, not {arguments!r}")
        return self._ask("call", function, _key(arguments), limit, after=after, timeout=timeout)

    def sql(
        self, query: str, *, after: Sequence[str] = (), timeout: float = _QUERY_SECONDS
    ) -> Reply:
        """Answers one SELECT over its states. Each row is a dict by column name."""
        return self._ask("sql", query, after=after, timeout=timeout)

    def describe(self, *, timeout: float = _QUERY_SECONDS) -> dict[str, Any]:
        """Its states, functions, offsets and counters."""
        return dict(self._ask("describe", timeout=timeout).rows[0])

    def status(self, *, timeout: float = _QUERY_SECONDS) -> dict[str, Any]:
        """What the console shows of it."""
        return dict(self._ask("status", timeout=timeout).rows[0])

    def savepoint(self, directory: FilePath, *, timeout: float = 3600) -> dict[str, Any]:
        """Copies its state into a new directory of its own machine."""
        path = os.fspath(directory)
        # The job judges an address that has a scheme.
        if not re.match(r"file:|[A-Za-z0-9+.-]+:/", path):
            path = os.path.abspath(path)
        return dict(self._ask("savepoint", path, timeout=timeout).rows[0])

    def activate(self, *, timeout: float = _CHANGE_SECONDS) -> None:
        self._ask("activate", timeout=timeout)

    def deactivate(self, *, timeout: float = _CHANGE_SECONDS) -> None:
        """It stops reading its sources, and still answers queries."""
        self._ask("deactivate", timeout=timeout)

    # Only a node answers the rest.

    def info(self, *, timeout: float = _QUERY_SECONDS) -> JobInfo:
        """Where and how its processes run."""
        return job_info(self._call("describe_job", timeout=timeout))

    def logs(
        self, *, process: int = 0, lines: int = 100, timeout: float = _QUERY_SECONDS
    ) -> list[LogTail]:
        """The end of the log of one process, or of each."""
        tails = self._call("logs", process, lines, timeout=timeout)
        return [LogTail(t.process, t.node, t.text.decode(errors="replace")) for t in tails]

    def rebalance(self, workers: int = 0, *, timeout: float = _CHANGE_SECONDS) -> JobInfo:
        """Spreads it over the nodes, with this many workers, or with as many as it has."""
        return job_info(self._call("rebalance", workers, timeout=timeout))

    def upgrade(
        self,
        executable: FilePath,
        arguments: Sequence[str] | None = None,
        *,
        files: Sequence[FilePath] = (),
        libraries: Sequence[FilePath] = (),
        memory_limit: int = 0,
        timeout: float = _CHANGE_SECONDS,
    ) -> JobInfo:
        """Swaps its bundle, or raises Refused with the old one running. By default its arguments
        and memory limit stay."""
        bundle = _bundle(
            self._connection, executable, arguments or (), files, libraries, memory_limit, timeout
        )
        return job_info(self._call("upgrade", bundle, arguments is None, timeout=timeout))

    def kill(self, *, timeout: float = _CHANGE_SECONDS) -> None:
        """Stops it, and keeps its state. Submitted again, it carries on."""
        self._call("kill", timeout=timeout)

    def delete(self, *, timeout: float = _CHANGE_SECONDS) -> None:
        """Stops it if it runs, and deletes its state for good."""
        self._call("delete_job", timeout=timeout)
        self._seen = 0

    def _call(self, method: str, *arguments: Any, timeout: float, **options: Any) -> Any:
        return self._connection.call(method, *arguments, timeout=timeout, job=self.name, **options)

    def _ask(
        self, method: str, *arguments: Any, timeout: float, after: Sequence[str] = ()
    ) -> Reply:
        reply = self._call(
            method, *arguments, timeout=timeout, seen=self._seen, after=_words(after)
        )
        self._seen = max(self._seen, reply.txid)
        return Reply(reply.txid, [json.loads(row) for row in reply.rows], reply.next_page or b"")


class Client:
    """A connection to a node, or to a job's own port, for one thread at a time.

    Given the addresses of several nodes, it uses the first that answers. A token goes beyond
    loopback only with `tls`, or if `insecure` is true.
    """

    def __init__(
        self,
        address: str | int | Sequence[str],
        *,
        token_file: FilePath | None = None,
        tls: Tls | None = None,
        insecure: bool = False,
    ) -> None:
        token = "" if token_file is None else _read_token(token_file)
        self._connection = Connection(
            [str(address)] if isinstance(address, str | int) else address, token, tls, insecure
        )

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def job(self, name: str = "") -> Job:
        """A submitted job. At a job's own port, leave out the name."""
        return Job(self._connection, name)

    def submit(
        self,
        name: str,
        executable: FilePath,
        arguments: Sequence[str] = (),
        *,
        workers: int = 1,
        standbys: int = 0,
        files: Sequence[FilePath] = (),
        libraries: Sequence[FilePath] = (),
        memory_limit: int = 0,
        timeout: float = _CHANGE_SECONDS,
    ) -> Job:
        """Returns once the job runs, or raises Refused with why it did not start.

        `files` go beside the executable, in the job's working directory, and `libraries` on its
        library path. `memory_limit` is in bytes, for each process.
        """
        bundle = _bundle(
            self._connection, executable, arguments, files, libraries, memory_limit, timeout
        )
        self._connection.call("submit", bundle, workers, standbys, timeout=timeout, job=name)
        return self.job(name)

    def list_jobs(self, *, timeout: float = _QUERY_SECONDS) -> Listing:
        """Every job and node."""
        return listing(self._connection.call("list_jobs", timeout=timeout))


def _bundle(
    connection: Connection,
    executable: FilePath,
    arguments: Sequence[str],
    files: Sequence[FilePath],
    libraries: Sequence[FilePath],
    memory_limit: int,
    timeout: float,
) -> Any:
    words = _words(arguments)
    if not all(isinstance(word, str) for word in words):
        raise TypeError(f"each argument must be a string: {words!r}")
    if not isinstance(memory_limit, int):
        raise TypeError(f"memory_limit is a number of bytes, not {memory_limit!r}")
    sent = upload_all(connection, [executable, *_words(files)], _words(libraries), timeout)
    return ttypes.Bundle(sent, Path(executable).name, words, memory_limit)
