"""Requests as bytes, for clients that do not behave as ours do."""

import socket
import struct

from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TTransport import TMemoryBuffer
from tine_client._wire import Node, ttypes
from waiting import PATIENCE


def dial(address, sent=b""):
    host, port = address.rsplit(":", 1)
    client = socket.create_connection((host, int(port)), PATIENCE)
    client.sendall(sent)
    return client


def request(send, *arguments, **options):
    message = TMemoryBuffer()
    send(Node.Client(TBinaryProtocol(message)), *arguments, ttypes.Options(**options))
    return struct.pack(">I", len(message.getvalue())) + message.getvalue()


def get_request(state, keys, **options):
    return request(Node.Client.send_get, state, keys, **options)


def scan_request(state, **options):
    return request(Node.Client.send_scan, state, ttypes.ScanRange(), **options)


def get_reply(client):
    with client.makefile("rb") as stream:
        frame = stream.read(int.from_bytes(stream.read(4), "big"))
    return Node.Client(TBinaryProtocol(TMemoryBuffer(frame))).recv_get()


def http_request(target):
    return f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
