"""What more_state_job.cpp must compute. Old fixtures rest on it, so it never changes."""

import collections
import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from model import ALL, Event, Line, by_key, events, in_time, total, windows

BERLIN = ZoneInfo("Europe/Berlin")
TYPED = [
    ["-123456789012345678901234.5", "1969-12-31", "1969-12-31T23:59:59.999999Z", -1, "AP8="],
    ["0", "1970-01-01", "1970-01-01T00:00:00.000000Z", 0, "AP8="],
    ["123456789012345678901234.5", "1970-01-02", "1970-01-01T00:00:00.000001Z", 1, "AP8="],
]


def percentile(group: list[Event], fraction: float) -> int:
    """The amounts are so small that each has a bucket of its own."""
    return sorted(one.amount for one in group)[math.ceil(fraction * len(group)) - 1]


def together(group: list[Event]) -> list[Any]:
    money = total(group) * Decimal("1.25")
    mean = round(money / len(group), 18).normalize()
    return [
        str(money),
        f"{mean:.{max(2, -int(mean.as_tuple().exponent))}f}",
        total(group) / len(group),
        percentile(group, 0.5),
        [percentile(group, 0.25), percentile(group, 0.75)],
    ]


def latest(group: list[Event]) -> list[Any]:
    last = group[-1]
    number, *others = TYPED[last.id % 3]
    # Only a key loses its trailing zeros.
    return [["0.0" if number == "0" else number, *others], last.key if last.id % 2 else last.id]


def tables(count: int) -> dict[str, list[tuple[Any, Any]]]:
    """Each table's keys and values, as `tine dump` prints them, in key order."""
    groups = sorted(by_key(count).items())
    return {
        "count": [(key, len(group)) for key, group in groups],
        "together": [(key, together(group)) for key, group in groups],
        "latest": [(key, latest(group)) for key, group in groups],
        "typed": [(key, len(range(first, count, 3))) for first, key in enumerate(TYPED)],
        "long": [("k" * 40_000 + key, len(group)) for key, group in groups],
        "distinct": [(None, 6 * (count + 1))],
        "ballast": [([True, number], "b" * 100_000) for number in range(40)],
    }


def unique(group: list[Event]) -> list[tuple[int, ...]]:
    kept: list[Event] = []
    for one in in_time(group):
        if not kept or one.at >= kept[-1].at + 3000:
            kept.append(one)
    return [(one.id,) for one in kept]


def as_of(group: list[Event]) -> Iterator[tuple[int, ...]]:
    version = -1
    for one in in_time(group):
        if one.id % 10 == 0:
            version = one.id
        else:
            yield one.id, version


def day(local: datetime) -> tuple[datetime, datetime]:
    start = (local - timedelta(hours=6)).replace(hour=6)
    return start, start + timedelta(days=1)


def week(local: datetime) -> tuple[datetime, datetime]:
    start = local.replace(hour=0) - timedelta(days=local.weekday())
    return start, start + timedelta(days=7)


def month(local: datetime) -> tuple[datetime, datetime]:
    start = local.replace(day=1, hour=0)
    return start, (start + timedelta(days=31)).replace(day=1)


def by_calendar(
    group: list[Event], bounds: Callable[[datetime], tuple[datetime, datetime]]
) -> list[tuple[int, ...]]:
    totals: collections.Counter[tuple[int, ...]] = collections.Counter()
    for one in group:
        at = datetime(2023, 10, 4, tzinfo=UTC) + timedelta(hours=5 * one.id)
        ends = bounds(at.astimezone(BERLIN))
        totals[tuple(1000 * int(end.timestamp()) for end in ends)] += one.amount
    return [(*ends, amount) for ends, amount in totals.items()]


def keyed_lines(group: list[Event]) -> dict[str, Any]:
    earlier = [one._replace(at=one.at - 3000) for one in group]
    return {
        "offset": [
            (start + 3000, end + 3000, total(inside))
            for start, end, inside in windows(earlier, 10_000, 10_000)
        ],
        "unique": unique(group),
        "clocked": {one.amount: (one.id,) for one in reversed(group)}.values(),
        "as-of": as_of(group),
        "daily": by_calendar(group, day),
        "weekly": by_calendar(group, week),
        "monthly": by_calendar(group, month),
    }


def lines() -> list[Line]:
    """All that the sink "out" gets, once the windows are closed. Sorted."""
    found = [
        (origin, key, numbers)
        for key, group in by_key(ALL).items()
        for origin, rows in keyed_lines(group).items()
        for numbers in rows
    ]
    for one in events(ALL):
        found.append(("panes", "all", (one.at, one.at + 100, one.id)))
        found.append(("sessions", "all", (one.at, one.at + 50, one.id)))
    ((start, end, _),) = windows(events(ALL), 3_600_000, 3_600_000)
    found.append(("pieces", "all", (start, end, 40 * (ALL + 1))))
    for start, _, inside in windows(events(ALL), 10_000, 10_000):
        keys = sorted({one.key for one in inside})
        totals = {key: total([one for one in inside if one.key == key]) for key in keys}
        best = sorted(keys, key=totals.__getitem__, reverse=True)[:2]
        found.append(("top", ";".join([*best, ""]), (start, *(totals[key] for key in best))))
    return sorted(found)
