"""What calls return. tine.thrift documents each field."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Reply:
    """Rows decoded from JSON, all read from the commit `txid`."""

    txid: int
    rows: list[Any]
    next_page: bytes = b""


@dataclass(frozen=True)
class ProcessInfo:
    number: int
    node: str
    state: str
    pid: int
    address: str
    restarts: int
    resident_bytes: int
    failure: str


@dataclass(frozen=True)
class JobInfo:
    name: str
    state: str
    workers: int
    standbys: int
    version: int
    entry: str
    arguments: list[str]
    memory_limit: int
    processes: list[ProcessInfo]
    note: str


@dataclass(frozen=True)
class NodeInfo:
    address: str
    leader: bool
    max_processes: int
    processes: int


@dataclass(frozen=True)
class Listing:
    jobs: list[JobInfo]
    nodes: list[NodeInfo]
    delta_log: str


@dataclass(frozen=True)
class LogTail:
    process: int
    node: str
    text: str


def job_info(wire: Any) -> JobInfo:
    processes = [ProcessInfo(**vars(process)) for process in wire.processes]
    return JobInfo(**{**vars(wire), "processes": processes})


def listing(wire: Any) -> Listing:
    nodes = [NodeInfo(**vars(node)) for node in wire.nodes]
    return Listing([job_info(job) for job in wire.jobs], nodes, wire.delta_log)
