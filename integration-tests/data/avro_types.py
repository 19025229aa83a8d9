"""Random Avro types, each with a writer's schema, a reader's, and the job's type for that."""

import datetime
import decimal
import struct
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
decimal.getcontext().prec = 50


@dataclass
class Type:
    writer: Any
    reader: Any
    shape: dict
    value: Callable[[], Any]


class Maker:
    def __init__(self, random):
        self.random = random
        self.names = 0

    def name(self):
        self.names += 1
        return f"{self.random.choice(['a', 'a.b', 'c'])}.T{self.names}"

    def whole(self, bits):
        return self.random.getrandbits(self.random.randrange(bits)) * self.random.choice([1, -1])

    def text(self):
        return "".join(self.random.choices('aé\n\0"🙂', k=self.random.choice([0, 1, 5, 200])))

    def some(self):
        return range(self.random.choice([0, 1, 2, 3]))

    def primitives(self):
        random = self.random

        def single():
            return struct.unpack("f", struct.pack("f", random.uniform(-9, 9)))[0]

        return {
            "null": ({"kind": "nothing"}, lambda: None),
            "boolean": ({"kind": "bool"}, lambda: random.random() < 0.5),
            "int": ({"kind": "int"}, lambda: self.whole(32)),
            "long": ({"kind": "int"}, lambda: self.whole(64)),
            "float": ({"kind": "double", "float": True}, single),
            "double": ({"kind": "double"}, lambda: random.uniform(-1e99, 1e99)),
            "bytes": ({"kind": "bytes"}, lambda: random.randbytes(random.randrange(9))),
            "string": ({"kind": "string"}, self.text),
        }

    def primitive(self, writer, reader=None):
        known = self.primitives()
        return Type(writer, reader or writer, known[reader or writer][0], known[writer][1])

    def promoted(self):
        pairs = ["int long", "int double", "long double", "float double", "string bytes"]
        return self.primitive(*self.random.choice(pairs).split())

    def logical(self):
        scale = self.random.randrange(39)

        def number():
            return decimal.Decimal(self.whole(126)).scaleb(-scale)

        def micros(step):
            return datetime.timedelta(microseconds=self.whole(54) // step * step)

        money = {"logicalType": "decimal", "precision": 38, "scale": scale}
        schema, kind, value = self.random.choice(
            [
                ({"type": "bytes", **money}, "decimal", number),
                ({"type": "fixed", "name": self.name(), "size": 20, **money}, "decimal", number),
                (
                    {"type": "int", "logicalType": "date"},
                    "date",
                    lambda: (EPOCH + micros(1)).date(),
                ),
                (
                    {"type": "int", "logicalType": "time-millis"},
                    "duration",
                    lambda: self.random.randrange(86_400_000),
                ),
                (
                    {"type": "long", "logicalType": "time-micros"},
                    "microseconds",
                    lambda: self.random.randrange(86_400_000_000),
                ),
                (
                    {"type": "long", "logicalType": "timestamp-millis"},
                    "time",
                    lambda: EPOCH + micros(1000),
                ),
                (
                    {"type": "long", "logicalType": "timestamp-micros"},
                    "timestamp",
                    lambda: EPOCH + micros(1),
                ),
                (
                    {"type": "long", "logicalType": "local-timestamp-millis"},
                    "timestamp",
                    lambda: (EPOCH + micros(1000)).replace(tzinfo=None),
                ),
                (
                    {"type": "string", "logicalType": "uuid"},
                    "string",
                    lambda: uuid.UUID(int=self.random.getrandbits(128)),
                ),
                (
                    {"type": "fixed", "name": self.name(), "size": 3},
                    "bytes",
                    lambda: self.random.randbytes(3),
                ),
            ]
        )
        # The job writes a time of day as the plain count that it is.
        reader = schema["type"] if kind in ("duration", "microseconds") else schema
        return Type(schema, reader, {"kind": kind, "scale": scale}, value)

    def enum(self):
        name = self.name()
        written = ["A", "B", "C"]
        read = self.random.sample([*written, "D"], 4)
        return Type(
            {"type": "enum", "name": name, "symbols": written},
            {"type": "enum", "name": name, "symbols": read},
            {"kind": "enum", "name": name, "symbols": read},
            lambda: self.random.choice(written),
        )

    def array(self, depth):
        item = self.any(depth)
        return Type(
            {"type": "array", "items": item.writer},
            {"type": "array", "items": item.reader},
            {"kind": "list<", "parts": [item.shape]},
            lambda: [
                item.value()
                for _ in (range(130) if depth == 0 and self.random.random() < 0.05 else self.some())
            ],
        )

    def map(self, depth):
        item = self.any(depth)
        return Type(
            {"type": "map", "values": item.writer},
            {"type": "map", "values": item.reader},
            {"kind": "map<", "parts": [{"kind": "string"}, item.shape]},
            lambda: {self.text(): item.value() for _ in self.some()},
        )

    def union(self, depth):
        makers = [
            lambda name=name: self.primitive(name)
            for name in ("boolean", "long", "double", "bytes")
        ]
        makers += [self.enum, lambda: self.array(depth), lambda: self.record(depth)]
        written = [make() for make in self.random.sample(makers, self.random.randint(1, 4))]
        read = self.random.sample(written, len(written))
        shape = {"kind": "variant<", "parts": [one.shape for one in read]}
        if self.random.random() < 0.6:
            null = self.primitive("null")
            written.insert(self.random.randint(0, len(written)), null)
            shape = {"kind": "optional<", "parts": [shape if len(read) > 1 else read[0].shape]}
            read.append(null)
        return Type(
            [one.writer for one in written],
            [one.reader for one in read],
            shape,
            lambda: self.random.choice(written).value(),
        )

    def record(self, depth):
        name = self.name()
        fields = {f"f{at}": self.any(depth) for at in range(self.random.randint(1, 5))}
        read = []
        for field, type in fields.items():
            fate = self.random.random()
            if fate < 0.15:
                read.append(
                    (
                        {"name": "new_" + field, "aliases": [field], "type": type.reader},
                        {**type.shape, "field": "new_" + field, "alias": field},
                    )
                )
            elif fate < 0.8 or not read:
                read.append(({"name": field, "type": type.reader}, {**type.shape, "field": field}))
        for at in self.some():
            added = {"name": f"added{at}", "type": "long", "default": at + 1}
            shape = {"kind": "int", "field": added["name"], "initial": f"{2 * at + 2:02x}"}
            read.insert(self.random.randint(0, len(read)), (added, shape))
        if self.random.random() < 0.4:
            self.random.shuffle(read)
        written = [{"name": field, "type": type.writer} for field, type in fields.items()]
        recurs = self.random.random() < 0.2
        if recurs:
            written.append({"name": "more", "type": {"type": "array", "items": name}})
            read.append((written[-1], {"kind": "list<", "field": "more", "parts": [{"ref": name}]}))

        def value(levels=2):
            more = {"more": [value(levels - 1)] if levels else []} if recurs else {}
            return {field: type.value() for field, type in fields.items()} | more

        return Type(
            {"type": "record", "name": name, "fields": written},
            {"type": "record", "name": name, "fields": [field for field, _ in read]},
            {"kind": "{", "name": name, "parts": [shape for _, shape in read]},
            value,
        )

    def any(self, depth):
        if depth > 0 and self.random.random() < 0.5:
            return self.random.choice([self.array, self.map, self.union, self.record])(depth - 1)
        plain = self.random.choice(list(self.primitives()))
        return self.random.choice(
            [lambda: self.primitive(plain), self.promoted, self.logical, self.logical, self.enum]
        )()


def as_the_job_has_it(value):
    """It has no type for a UUID, or for a time with no zone."""
    if isinstance(value, dict):
        return {key: as_the_job_has_it(one) for key, one in value.items()}
    if isinstance(value, list):
        return [as_the_job_has_it(one) for one in value]
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=datetime.UTC)
    return str(value) if isinstance(value, uuid.UUID) else value
