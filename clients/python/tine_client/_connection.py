"""Makes the calls of tine.thrift, and turns their failures into this package's errors."""

import ipaddress
import os
import socket
import ssl
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.Thrift import TApplicationException
from thrift.transport.TTransport import TMemoryBuffer

from ._wire import Node, ttypes

FilePath = str | os.PathLike[str]

_MAX_REQUEST_BYTES = 2 << 20
_MAX_REPLY_BYTES = 16 << 20
_CONNECT_SECONDS = 5
# The server's own word on a timeout says more than a silent socket does.
_GRACE_SECONDS = 2
# A node may take this long past the timeout to undo a change.
_UNDO_SECONDS = 300
_SENT_ONCE = {"submit", "upgrade", "rebalance", "kill", "delete_job", "savepoint"}


class Error(Exception):
    """Any failure of a call."""


class Refused(Error):
    """The call cannot be answered, and the message says why."""


class Unreachable(Error):
    """No answer came. A change that was sent may still take effect."""


@dataclass(frozen=True)
class Tls:
    """PEM files: this client's certificate and key, and the CA that signed the server's."""

    cert: FilePath
    key: FilePath
    ca: FilePath


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{address!r} is not HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Connection:
    """To the first of several addresses that answers."""

    def __init__(
        self, addresses: Sequence[str], token: str, tls: Tls | None, insecure: bool = False
    ) -> None:
        if not addresses:
            raise ValueError("give at least one address")
        self._addresses = [_host_and_port(address) for address in addresses]
        remote = [host for host, _ in self._addresses if not _is_loopback(host)]
        if remote and token and tls is None and not insecure:
            raise ValueError(
                f"the token would cross the network to {remote[0]} in the clear; give tls, or "
                "insecure=True on a network that you trust"
            )
        self._token = token
        self._context = None
        if tls is not None:
            self._context = ssl.create_default_context(cafile=tls.ca)
            # As the server and `tine` do. Python 3.13 would refuse a CA that states no key usage.
            self._context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            self._context.load_cert_chain(tls.cert, tls.key)
        self._socket: socket.socket | None = None

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    def call(self, method: str, *arguments: Any, timeout: float, **options: Any) -> Any:
        sent = ttypes.Options(token=self._token, timeout_ms=round(timeout * 1000), **options)
        request = TMemoryBuffer()
        try:
            getattr(Node.Client(TBinaryProtocol(request)), "send_" + method)(*arguments, sent)
        except struct.error as error:
            raise ValueError(f"{method} was given a number that it cannot take: {error}") from None
        reply = TMemoryBuffer(self._exchange(request.getvalue(), method in _SENT_ONCE, timeout))
        try:
            return getattr(Node.Client(TBinaryProtocol(reply)), "recv_" + method)()
        except ttypes.Refused as refused:
            cause = refused.message
        except TApplicationException as error:
            cause = str(error)
            if error.type == TApplicationException.UNKNOWN_METHOD:
                cause = f"{method} needs a `tine node`, not a job's own port: {error}"
            else:
                self.close()
        # Out here it has no generated exception as its context, on which tracebacks cannot be set.
        raise Refused(cause)

    def _exchange(self, request: bytes, once: bool, timeout: float) -> bytes:
        if len(request) > _MAX_REQUEST_BYTES:
            raise Refused("the request passes the limit of 2 MiB; send less at a time")
        if once:
            self.close()
        troubles = []
        # A connection that was kept may have been closed meanwhile, so its address gets two tries.
        for _ in range(len(self._addresses) + (self._socket is not None)):
            kept = self._socket is not None
            sent = False
            try:
                peer = self._socket = self._socket or self._connect()
                peer.settimeout(timeout + _GRACE_SECONDS + (_UNDO_SECONDS if once else 0))
                sent = True
                peer.sendall(struct.pack(">I", len(request)) + request)
                return _read_frame(peer)
            except BaseException as error:
                self.close()
                if not isinstance(error, OSError):
                    raise
                troubles.append("{}:{} ({})".format(*self._addresses[0], error))
                if not kept or isinstance(error, TimeoutError):
                    self._addresses.append(self._addresses.pop(0))
                if sent and (once or isinstance(error, TimeoutError)):
                    break
        raise Unreachable("no answer from " + ", ".join(troubles))

    def _connect(self) -> socket.socket:
        plain = socket.create_connection(self._addresses[0], _CONNECT_SECONDS)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._context is None:
            return plain
        return self._context.wrap_socket(plain, server_hostname=self._addresses[0][0])


def _read_frame(peer: socket.socket) -> bytes:
    with peer.makefile("rb") as stream:
        head = stream.read(4)
        size = int.from_bytes(head, "big")
        if size > _MAX_REPLY_BYTES:
            raise ConnectionError("it needs TLS, or is not Tine")
        frame = stream.read(size)
    if len(head) < 4 or len(frame) < size:
        raise ConnectionError("the connection was closed")
    return frame
