"""The input of job.cpp, and what it must compute. Old fixtures rest on it, so it never changes."""

import base64
import collections
import itertools
import math
import struct
from typing import Any, NamedTuple

import xxhash

# How many events the job has read at each step of a fixture's life.
UPGRADED = 60
DELIVERED = 90
COMMITTED = 120
ALL = 160

# Keys that are written only before the upgrade, or again only after a fixture is opened.
SPARSE = {1: "once", 2: "once", 5: "back", 140: "back", 8: "rare", 100: "rare", 150: "rare"}

Line = tuple[str, str, tuple[int, ...]]


class Event(NamedTuple):
    id: int
    key: str
    at: int
    amount: int
    price: float


def event(number: int) -> Event:
    key = SPARSE.get(number, "slow" if number % 29 == 0 else "abc"[number * 7 // 23 % 3])
    at = 1_700_000_000_000 + 400 * number + (700 if number % 3 == 0 else 0)
    return Event(number, key, at, number * 37 % 23 - 9, (number % 7 + 0.1) * 1000.0 ** (number % 5))


def events(count: int) -> list[Event]:
    return [event(number) for number in range(count)]


def by_key(count: int) -> dict[str, list[Event]]:
    groups = collections.defaultdict(list)
    for one in events(count):
        groups[one.key].append(one)
    return groups


def in_time(group: list[Event]) -> list[Event]:
    return sorted(group, key=lambda one: one.at)


def total(group: list[Event]) -> int:
    return sum(one.amount for one in group)


def digest(group: list[Event]) -> int:
    result = 0
    for one in group:
        result = (result * 31 + one.id) % 99991
    return result


def hyperloglog(numbers: list[int]) -> int:
    registers = [0] * 4096
    for number in numbers:
        index, rest = divmod(xxhash.xxh3_64_intdigest(struct.pack(">Q", number + 2**63)), 2**52)
        registers[index] = max(registers[index], 53 - rest.bit_length())
    empty = registers.count(0) / 4096
    sigma = empty + sum(empty ** (2**power) * 2 ** (power - 1) for power in range(1, 64))
    weight = sum(2.0**-value for value in registers if value) + 4096 * sigma
    return round(4096**2 / (2 * math.log(2) * weight))


def mixed(one: Event) -> list[Any]:
    number = one.id % 4
    odd = number % 2 == 1
    return [
        *("a\0bc" if odd else "a\0b", odd, number - 2, number * 1000, number - 1.5),
        *(number - 1, number * 1000, "right" if odd else "left", number if odd else None),
        *(["x"] * number, base64.b64encode(b"tag").decode(), None, "end"),
    ]


def together(group: list[Event]) -> list[Any]:
    timed = in_time(group)
    amounts = [one.amount for one in group]
    return [
        math.fsum(one.price for one in group),
        sum(amounts) / len(amounts),
        max(amounts),
        timed[-1].id,
        min(reversed(timed), key=lambda one: one.amount)._asdict(),
        max(reversed(timed), key=lambda one: one.amount)._asdict(),
        [one._asdict() for one in sorted(timed, key=lambda one: -one.amount)[:2]],
        [one._asdict() for one in sorted(timed, key=lambda one: one.amount)[:2]],
        len(set(amounts)),
        hyperloglog([one.id for one in group]),
    ]


def latest(group: list[Event]) -> dict[str, Any]:
    last = group[-1]
    note = "default" if last.id < UPGRADED else "set"
    return {"note": note, "mixed": mixed(last), "ids": {"id": last.id}}


def tables(count: int) -> dict[str, list[tuple[Any, Any]]]:
    """Each table's keys and values, as `tine dump` prints them, in key order."""
    groups = by_key(count)
    regrouped: collections.Counter[int] = collections.Counter()
    for group in groups.values():
        regrouped[len(group) % 3] += len(group)
    per_key = {
        "count": len,
        "sum": total,
        "min": lambda group: min(one.amount for one in group),
        "first": lambda group: in_time(group)[0].id,
        "digest": digest,
        "together": together,
        "latest": latest,
        "joined": lambda group: 1000 * len(group) + total(group),
        "linked": lambda group: 1000 * len(group) + regrouped[len(group) % 3],
        "bolt": len,
    }
    return {
        **{
            name: [(key, of(groups[key])) for key in sorted(groups)] for name, of in per_key.items()
        },
        "migrated": sorted((key + "!", len(group)) for key, group in groups.items()),
        "regrouped": sorted(regrouped.items()),
        "dense": [(None, hyperloglog(list(range(12 * count))))],
        "mixed": [(mixed(event(first)), len(range(first, count, 4))) for first in (0, 2, 1, 3)],
    }


def windows(group: list[Event], size: int, slide: int) -> list[tuple[int, int, list[Event]]]:
    starts = {one.at // slide * slide - back for one in group for back in range(0, size, slide)}
    return [
        (start, start + size, [one for one in in_time(group) if start <= one.at < start + size])
        for start in starts
    ]


def runs(group: list[Event], gap: int) -> list[list[Event]]:
    found: list[list[Event]] = []
    for one in in_time(group):
        if not found or one.at >= found[-1][-1].at + gap:
            found.append([])
        found[-1].append(one)
    return found


def trails(group: list[Event]) -> list[tuple[int, ...]]:
    found = []
    for life in runs(group, 20_000):
        for end in itertools.accumulate(map(len, runs(life, 5000))):
            seen = life[:end]
            thirds = sorted(collections.Counter(one.id % 3 for one in seen).items())
            found.append((*(one.id for one in seen[-3:]), *(n for _, n in thirds), total(seen)))
    return found


def pairs(group: list[Event]) -> list[tuple[int, ...]]:
    found = [
        (left.id, right.id)
        for left, right in itertools.product(group, group)
        if (left.id % 2, right.id % 2) == (0, 1) and -1000 <= right.at - left.at <= 2000
    ]
    alone = {one.id for one in group}.difference(*found)
    return found + [(-1, number) if number % 2 else (number, -1) for number in alone]


def lines() -> list[Line]:
    """All that the sink "out" gets, once the windows are closed. Sorted."""
    found: list[Line] = []
    for key, group in by_key(ALL).items():
        results = {
            "tumbling": [(*at, digest(inside)) for *at, inside in windows(group, 10_000, 10_000)],
            "sliding": [(*at, total(inside)) for *at, inside in windows(group, 20_000, 5000)],
            "sessions": [(run[0].at, run[-1].at + 3000, total(run)) for run in runs(group, 3000)],
            "clocked": [(0, 2_000_000 * 3_600_000, total(group))],
            "counted": [(total(group[:end][-4:]),) for end in range(2, len(group) + 1, 2)],
            "quiet": trails(group),
            "pairs": pairs(group),
        }
        found += [(origin, key, numbers) for origin, rows in results.items() for numbers in rows]
    return sorted(found)


def copies(count: int) -> list[tuple[Any, ...]]:
    """The key, value, headers and timestamp of each record that the sink "copies" gets."""
    return [
        (
            one.key,
            str(one.id) if one.id % 5 else None,
            [["id", str(one.id)], ["none", None]],
            one.at,
        )
        for one in events(count)
    ]


def rejected(count: int) -> list[int]:
    """The events on which edges_job.cpp throws."""
    return list(range(3, count, 25))


def store(count: int) -> dict[str, int]:
    """What edges_job.cpp keeps in its own store."""
    return {
        key: total([one for one in group if one.id not in rejected(count)])
        for key, group in by_key(count).items()
    }
