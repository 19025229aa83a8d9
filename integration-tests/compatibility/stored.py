"""Decodes stored bytes by the definitions in docs/formats.md, with none of Tine's code."""

import re
import struct
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from harness import ROOT
from xxhash import xxh3_64_intdigest as xxh3

# A name, and what it is made of: types, or for a struct (field, type) pairs.
Type = tuple[str, list[Any]]

KINDS = "nothing bool int uint real text time duration enum text optional list map ( {".split()
KINDS += "decimal text int int int variant".split()
FIXED = {"u8": "<B", "u32": "<I", "u64": "<Q", "real": "<d", "bool": "<?"}
SIGNED = ("int", "time", "duration", "enum")
CLOSING = {"{": "}", "(": ")", "<": ">"}


def parse(words: list[str]) -> Type:
    name = words.pop(0)
    if name not in CLOSING and words[:1] != ["<"]:
        return name, []
    end = CLOSING[name if name in CLOSING else words.pop(0)]
    parts: list[Any] = []
    while words[0] != end:
        parts.append((words.pop(0)[:-1], parse(words)) if name == "{" else parse(words))
    words.pop(0)
    return name, parts


def read_definitions() -> dict[str, Type]:
    page = (ROOT / "docs/formats.md").read_text()
    text = " ".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL))
    words = re.findall(r"\w+(?: (?:if|unless|since) \d+)?:|\w+|[<>(){}]", text)
    found = {}
    while words:
        name = words.pop(0)
        found[name] = parse(words)
    return found


DEFINITIONS = read_definitions()


def type_of(schema: dict[str, Any]) -> Type:
    """Of a Schema in a catalog. A space in a field's name would be taken for a condition."""
    name = KINDS[schema["kind"]]
    return name, [
        (child["field"].replace(" ", "_"), type_of(child)) if name == "{" else type_of(child)
        for child in schema["children"]
    ]


class Reader:
    """Text is a string of one code point for each byte, and many<u8> is bytes."""

    def __init__(self, data: bytes | str, version: int = 1) -> None:
        self.version = version
        self.rest = data if isinstance(data, bytes) else data.encode("latin-1")

    def take(self, size: int) -> bytes:
        assert size <= len(self.rest), "it ends early"
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self, layout: str) -> Any:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def uint(self) -> int:
        byte = self.number("B")
        return byte if byte < 128 else byte - 128 + 128 * self.uint()

    def decimal(self) -> Decimal:
        scale = self.number("B")
        half, odd = divmod(self.uint() + (self.uint() << 64), 2)
        return Decimal(f"{-half - 1 if odd else half}e-{scale}")

    def decimal_key(self) -> Decimal:
        if (first := self.number("B")) == 128:
            return Decimal(0)
        units = int.from_bytes(self.take(16), "big", signed=True)
        return Decimal(f"{units}e{(first if units > 0 else 256 - first) - 166 - 38}")

    def whole(self, kind: Type | str) -> Any:
        value = self.value(kind)
        assert not self.rest, f"{len(self.rest)} bytes follow {kind}"
        return value

    def value(self, kind: Type | str) -> Any:
        name, parts = (kind, []) if isinstance(kind, str) else kind
        if name in DEFINITIONS:
            return self.value(DEFINITIONS[name])
        if name in FIXED:
            return self.number(FIXED[name])
        if name in SIGNED:
            half, odd = divmod(self.uint(), 2)
            return -half - 1 if odd else half
        readers: dict[str, Callable[[], Any]] = {
            "nothing": lambda: None,
            "uint": self.uint,
            "text": lambda: self.take(self.uint()).decode("latin-1"),
            "long_text": lambda: self.take(self.value("u32")).decode("latin-1"),
            "decimal": self.decimal,
            "variant": lambda: self.value(parts[self.uint()]),
            "optional": lambda: self.value(parts[0]) if self.value("bool") else None,
            "list": lambda: [self.value(parts[0]) for _ in range(self.uint())],
            "map": lambda: dict(self.entry(parts) for _ in range(self.uint())),
            "(": lambda: [self.value(part) for part in parts],
            "{": lambda: self.fields(parts),
            "sized": lambda: Reader(self.take(self.uint())).whole(parts[0]),
            "many": lambda: self.many(parts[0]),
        }
        return readers[name]()

    def entry(self, parts: list[Type]) -> tuple[Any, Any]:
        key, value = self.value(("(", parts))
        return tuple(key) if isinstance(key, list) else key, value

    def fields(self, fields: list[tuple[str, Type]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for label, kind in fields:
            name, *test = label.split()
            if test[:1] == ["since"]:
                present = self.version >= int(test[1])
            else:
                present = not test or bool(found["flags"] & int(test[1])) == (test[0] == "if")
            found[name] = self.value(kind) if present else None
        return found

    def many(self, kind: Type) -> Any:
        if kind[0] == "u8":
            return self.take(len(self.rest))
        found = []
        while self.rest:
            found.append(self.value(kind))
        return found

    def key(self, kind: Type, last: bool = True) -> Any:
        name, parts = DEFINITIONS.get(kind[0], kind)
        if name in (*SIGNED, "uint"):
            return self.number(">Q") - (0 if name == "uint" else 2**63)
        if name == "real":
            bits = self.number(">Q")
            return struct.unpack(
                ">d", struct.pack(">Q", bits ^ (2**63 if bits >> 63 else 2**64 - 1))
            )[0]
        if name == "decimal":
            return self.decimal_key()
        if name == "text" and last:
            return self.take(len(self.rest)).decode("latin-1")
        if name == "text":
            escaped = self.take(self.rest.index(b"\0\1") + 2)[:-2]
            return escaped.replace(b"\0\xff", b"\0").decode("latin-1")
        if name == "optional":
            return self.key(parts[0], last) if self.value("bool") else None
        if name == "list":
            return [self.key(parts[0], False) for _ in iter(lambda: self.value("bool"), False)]
        if name in "({":
            kinds = [part[1] if name == "{" else part for part in parts]
            return [self.key(one, last and at == len(kinds)) for at, one in enumerate(kinds, 1)]
        return self.value(kind)


def seal(data: bytes) -> bytes:
    return data + struct.pack("<Q", xxh3(data))


def unsealed(data: bytes, kind: str) -> Any:
    assert data == seal(data[:-8]) and data[0] in (1, 2)
    return Reader(data[1:-8], data[0]).whole(kind)


def frame_bodies(log: bytes) -> list[bytes]:
    """Of a file of the embedded log, whose frames all have the version of the first."""
    reader, bodies = Reader(log), []
    while reader.rest:
        bodies.append(reader.take(reader.value("Frame")["size"]))
    assert not log or log == framed(bodies, log[0])
    return bodies


def partitions_after(log: bytes) -> list[dict[str, Any]]:
    """Of the last entry in a file of the embedded log."""
    known: dict[int, dict[str, Any]] = {}
    for body in frame_bodies(log):
        frame = Reader(body, log[0]).whole("FrameBody")
        listed = frame["entry"]["progress"]["partitions"]
        whole = {"size": len(listed), "indexes": range(len(listed))}
        places = frame["abridgement"]["partitions"] if frame["abridgement"] else whole
        known |= zip(places["indexes"], listed, strict=True)
    return [known[index] for index in range(places["size"])]


def framed(bodies: list[bytes], version: int) -> bytes:
    return b"".join(
        seal(struct.pack("<BQQ", version, len(body), xxh3(body))) + body for body in bodies
    )
