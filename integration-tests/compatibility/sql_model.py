"""The input of sql_job.sql, and its results. Old fixtures rest on it, so it never changes."""

import math
import statistics
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from model import ALL, COMMITTED, Event, by_key, events, in_time, runs, total, windows

Row = dict[str, Any]

TRUNCATED = 40
# The account 99 is written only by these changes.
RARE = (50, 70, 100)


def committed_at(number: int) -> int:
    return 1_700_000_000_050 + 400 * number


def written(number: int) -> tuple[int, Row | None]:
    """The account that a change writes, and its row."""
    account = 99 if number in RARE else number * 5 % 12
    balance = Decimal(number * 53 % 41 - 12) * Decimal("0.25")
    row = {"id": account, "key": "abz"[number % 5 % 3], "balance": str(balance)}
    return account, None if number % 7 == 6 else row


def accounts(count: int) -> dict[int, Row]:
    """The database's table after so many changes."""
    rows = dict(map(written, range(TRUNCATED + 1 if count > TRUNCATED else 0, count)))
    return {account: row for account, row in rows.items() if row}


def change(number: int) -> Row:
    account, row = written(number)
    source = {"connector": "postgresql", "ts_ms": committed_at(number), "lsn": 1000 + number}
    if number == TRUNCATED:
        return {"op": "t", "source": source}
    if row is None:
        return {"op": "d", "source": source, "before": {"id": account}}
    return {"op": "u" if account in accounts(number) else "c", "source": source, "after": row}


def changes(count: int) -> list[Row]:
    """Debezium's events. Once a fixture is opened, an old one is sent again."""
    numbers = list(range(count))
    if count > COMMITTED:
        numbers.insert(COMMITTED, RARE[1])
    return [change(number) for number in numbers]


def rounded(number: Decimal) -> str:
    return str(number.quantize(Decimal("0.001"), ROUND_HALF_UP))


def middle_of_bucket(number: int) -> float:
    """Each power of two has 64 buckets."""
    return number and number + math.copysign(2.0 ** (abs(number).bit_length() - 8), number)


def totals(group: list[Event]) -> Row:
    amounts = sorted(one.amount for one in group)
    median = amounts[(len(amounts) - 1) // 2]
    return {
        "events": len(group),
        "amount": total(group),
        "money": str(total(group) * Decimal("1.25")),
        "mean": rounded(Decimal(total(group)) / len(group)),
        "price": math.fsum(one.price for one in group),
        "variance": rounded(statistics.pvariance(map(Decimal, amounts))),
        "seconds": total(group),
        "least": amounts[0],
        "last_debit": max((one.id for one in group if one.amount < 0), default=None),
        "lucky": 13 in amounts,
        "amounts": len(set(amounts)),
        "ids": [one.id for one in reversed(group)],
        "first": in_time(group)[0].id,
        "median": median,
        "rough_median": middle_of_bucket(median),
        "rough_keys": 1,
    }


def balances(rows: list[Row]) -> Row:
    numbers = [Decimal(row["balance"]) for row in rows]
    return {
        "accounts": len(rows),
        "total": str(sum(numbers)),
        "trimmed": str(sum(number.normalize() for number in numbers)),
        "least": str(min(numbers)),
        "most": str(max(numbers)),
    }


def largest(group: list[Event], limit: int) -> list[Event]:
    return sorted(group, key=lambda one: (-one.amount, one.id))[:limit]


def typed(third: int) -> Row:
    return {
        "number": ["-1.5", "0", "1.5"][third],
        "day": ["1969-12-31", "1970-01-01", "1970-01-02"][third],
        "span": (third + 1) * 3_600_000_000,
        "bytes": "AP8=",
        "document": {"third": third},
    }


def tables(count: int) -> dict[str, list[Row]]:
    """Each state's rows, with the fields of the key and of the value together."""
    groups, rows = by_key(count), list(accounts(count).values())
    latest = {key: group[-1].id for key, group in groups.items()}
    richest = sorted(rows, key=lambda row: (-Decimal(row["balance"]), row["id"]))
    owned = {row["key"]: [one for one in richest if one["key"] == row["key"]] for row in rows}
    return {
        "latest": [{"key": key, "id": last} for key, last in latest.items()],
        "accounts": rows,
        "totals": [{"key": key, **totals(group)} for key, group in groups.items()],
        "balances": [{"key": key, **balances(own)} for key, own in owned.items()],
        "constant": [{"rows": count + 2}],
        "typed": [
            {**typed(third), "events": len(range(third, count, 3)), "count": 1}
            for third in range(3)
        ],
        "joined": [
            {"id": row["id"], "balance": row["balance"], "event": latest.get(row["key"])}
            for row in rows
        ],
        "without_account": [{"key": key, "id": latest[key]} for key in latest.keys() - owned],
        "richest": [
            {"key": key, "place": place, "id": row["id"]}
            for key, own in owned.items()
            for place, row in enumerate(own[:2], 1)
        ],
        "largest": [
            {"id": one.id, "amount": one.amount, "count": 1} for one in largest(events(count), 8)
        ],
    }


def followers(one: Event) -> list[int]:
    return [it.id for it in events(ALL) if it.key == one.key and 0 < it.at - one.at <= 2000]


def balance_then(one: Event) -> str | None:
    count = sum(committed_at(number) <= one.at for number in range(ALL))
    return accounts(count).get(one.id % 12, {}).get("balance")


def output() -> dict[str, list[tuple[Any, ...]]]:
    """All that each sink gets, once the windows are closed."""
    groups = by_key(ALL).items()
    firsts = {(one.key, one.amount): one.id for one in reversed(in_time(events(ALL)))}
    return {
        "tumbling": [
            (key, end // 1000, str(total(rows) * Decimal("1.25")), len({it.amount for it in rows}))
            for key, group in groups
            for _, end, rows in windows(group, 10_000, 10_000)
        ],
        "hopping": [
            (key, end // 1000, len(rows))
            for key, group in groups
            for _, end, rows in windows(group, 20_000, 5000)
        ],
        "sessions": [
            (key, min(one.id for one in run), len(run))
            for key, group in groups
            for run in runs(group, 3000)
        ],
        "window_best": [
            (place, one.id)
            for _, _, rows in windows(events(ALL), 10_000, 10_000)
            for place, one in enumerate(largest(rows, 2), 1)
        ],
        "firsts": [(*both, first) for both, first in firsts.items()],
        "followers": [(one.id, it) for one in events(ALL) for it in [*followers(one)] or [None]],
        "balance_then": [(one.id, balance_then(one)) for one in events(ALL)],
    }
