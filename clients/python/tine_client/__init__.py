"""Submit, query and control Tine jobs."""

from ._client import Client, Job
from ._connection import Error, Refused, Tls, Unreachable
from ._results import JobInfo, Listing, LogTail, NodeInfo, ProcessInfo, Reply

__all__ = [
    "Client",
    "Error",
    "Job",
    "JobInfo",
    "Listing",
    "LogTail",
    "NodeInfo",
    "ProcessInfo",
    "Refused",
    "Reply",
    "Tls",
    "Unreachable",
]
