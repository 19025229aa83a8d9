"""Decimals, dates, bytes and microseconds, in PostgreSQL and from the Python client."""

import datetime
import decimal
import json
import re

import tine_client
from rig import JobTest
from servers import address, sql

AMOUNT = "12345678901234567890123456789.123456789"
AT = datetime.datetime(2025, 1, 31, 12, 0, 0, 123456, datetime.UTC)


class Types(JobTest):
    def test_they_arrive_exactly(self):
        sql(
            f"CREATE TABLE {self.name} (amount numeric, day date PRIMARY KEY, "
            "at timestamptz, seal bytea, took interval, parts bytea[])"
        )
        self.addCleanup(sql, f"DROP TABLE {self.name}")
        row = f'"amount":{AMOUNT},"at":"{AT.isoformat()}","seal":"AP8=","took":90'
        rows = [("2025-01-31", ["AQ==", ""]), ("1970-01-01", [""]), ("2025-01-31", [])]
        text = "".join(
            f'{{{row},"day":"{day}","parts":{json.dumps(parts)}}}\n' for day, parts in rows
        )
        table = f"{address('postgres')}?table={self.name}&mode=upsert"
        command = self.job("exact", f"file:{self.file('in', text)}", table)

        self.succeed(command)
        # The last record is a tombstone for the first day of 1970.
        self.assertEqual(
            sql(f"SELECT amount, day, at, seal::text, took, parts::text[] FROM {self.name}"),
            [
                (
                    decimal.Decimal(AMOUNT),
                    AT.date(),
                    AT,
                    "\\x00ff",
                    datetime.timedelta(seconds=90),
                    ["\\x01", "\\x"],
                )
            ],
        )
        job = self.start([*command, "--listen=0"])
        where = self.until(job, lambda: re.search("listening for queries on (.*)\n", job.said()))[1]
        with tine_client.Client(where) as client:
            key = (decimal.Decimal(AMOUNT + "0"), AT.date(), AT, b"\0\xff")
            self.assertEqual(
                client.job().get("totals", [key]).rows, ["24691357802469135780246913578.246913578"]
            )
            self.assertEqual(
                client.job().top("totals", 1).rows[0]["key"],
                [AMOUNT, "2025-01-31", "2025-01-31T12:00:00.123456Z", "AP8="],
            )
