"""Jobs in SQL, with formats that other programs write and read, and with real sinks."""

import io
import json
import re
import shutil
import subprocess
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import servers
from rig import BIN, PAYMENT, ROOT, JobTest, ask_registry, framed, lines_of, register, start_server
from servers import address, sql
from shop_model import COUNTRIES, Shop, millis

BIDS = "CREATE SOURCE bids (bidder text, price bigint);"
POSITIVE = """
CREATE SINK totals WITH (key = 'bidder') AS
SELECT bidder, sum(price) AS total FROM bids GROUP BY bidder HAVING sum(price) > 0;
"""


def bids(**prices):
    return [json.dumps({"bidder": name, "price": price}).encode() for name, price in prices.items()]


class Sql(JobTest):
    def command(self, script, *flags):
        return [
            BIN / "tine",
            "run",
            self.file("job.sql", script),
            "--data",
            self.path / "d",
            *flags,
        ]

    def table(self, columns):
        sql(f"CREATE TABLE {self.name} ({columns})")
        self.addCleanup(sql, f"DROP TABLE {self.name}")
        return f"{address('postgres')}?table={self.name}"

    def test_kafka_gets_upserts_and_tombstones_that_another_job_can_read(self):
        source, sink = self.topic("bids", bids(a=1, b=2)), self.topic("totals")
        script = BIDS.replace(";", f" WITH (address = '{self.kafka(source)}');") + POSITIVE
        command = self.command(script, f"--sink=totals={self.kafka(sink)}")
        self.succeed(command)
        self.append(source, bids(a=-1, b=3))
        self.succeed(command)
        latest = {key: value for key, value, *_ in servers.read_partition(sink)}
        self.assertEqual(latest, {"a": None, "b": '{"bidder":"b","total":5}'})

        shutil.rmtree(self.path / "d")
        reader = "CREATE SOURCE totals (bidder text PRIMARY KEY, total bigint)"
        self.succeed(self.command(reader, f"--source=totals={self.kafka(sink)}"))
        dump = subprocess.check_output([BIN / "tine", "dump", "--data", self.path / "d", "totals"])
        self.assertEqual(json.loads(dump), {"key": {"bidder": "b"}, "value": {"total": 5}})

    def test_postgres_gets_upserts_and_deletes(self):
        source = self.topic("bids", bids(a=1, b=2))
        table = self.table("bidder text PRIMARY KEY, total numeric")
        command = self.command(BIDS + POSITIVE, f"--source=bids={self.kafka(source)}")
        for appending in (table, "stdout:", f"file:{self.path}/out"):
            self.fail_with([*command, f"--sink=totals={appending}"], "can only append")
        command.append(f"--sink=totals={table}&mode=upsert")
        self.succeed(command)
        self.assertEqual(sql(f"SELECT * FROM {self.name} ORDER BY 1"), [("a", 1), ("b", 2)])
        self.append(source, bids(a=-1, b=3))
        self.succeed(command)
        self.assertEqual(sql(f"SELECT * FROM {self.name}"), [("b", 5)])

    def test_a_used_column_that_no_record_has_is_named_in_the_log(self):
        script = """
        CREATE SOURCE bids (bidder text, price bigint, amout bigint, rare int, unused int);
        CREATE SINK out AS SELECT bidder, price, amout, rare FROM bids;
        """
        for count, more in ((150, {"amount": 1}), (3, {"amount": 1}), (150, {})):
            records = [{"Bidder": "a", "price": None, **more}] * count
            records[1] = {"rare": 1}
            source = self.file("bids.jsonl", "".join(json.dumps(r) + "\n" for r in records))
            command = self.command(script, f"--source=bids=file:{source}", "--sink=out=stdout:")
            log = self.finish(command).stderr
            shutil.rmtree(self.path / "d")
            warnings = re.findall('the column "(.*)" has been NULL .* include (.*)', log)
            self.assertEqual(warnings, [("amout", '"amount"')] if more else [], log)

    def test_a_late_record_is_told_no_time_that_the_input_lacks(self):
        def run(lag, seconds):
            script = f"""
            CREATE SOURCE clicks (at timestamptz, WATERMARK FOR at AS at - INTERVAL '{lag} s');
            CREATE SINK out AS SELECT window_start, count(*)
            FROM TUMBLE(clicks, at, INTERVAL '1 second') GROUP BY window_start;
            """
            lines = "".join(f'{{"at":"2025-03-03T09:00:{s:02}Z"}}\n' for s in seconds)
            source = self.file("clicks.jsonl", lines)
            return self.command(script, f"--source=clicks=file:{source}", "--sink=out=stdout:")

        self.succeed(run(1, range(20, 30)))
        log = self.fail_with(run(15, [*range(20, 30), 5]), "helps only later records")
        self.assertEqual(set(re.findall(r"T09:00:(\d\d)", log)), {"05", "28"}, log)

    def test_a_bad_date_is_shown_a_date_with_no_time(self):
        source = self.file("days.jsonl", '{"day":"last week"}\n')
        script = "CREATE SOURCE days (day date); CREATE SINK out AS SELECT day FROM days;"
        command = self.command(script, f"--source=days=file:{source}", "--sink=out=stdout:")
        log = self.fail_with(command, "is not a valid date")
        self.assertRegex(log, "write it like 2024-01-31(?! 12)")

    def test_a_column_that_the_table_lacks_is_found_before_anything_commits(self):
        table = self.table("bidder text PRIMARY KEY, n numeric") + "&mode=upsert"
        source = self.file("bids.jsonl", '{"bidder":"a","price":1}\n')
        bound = [f"--source=bids=file:{source}", f"--sink=totals={table}"]
        self.fail_with(self.command(BIDS + POSITIVE, *bound), 'no column for the field "total"')
        self.succeed(self.command(BIDS + POSITIVE.replace("AS total", "AS n"), *bound))
        self.assertEqual(sql(f"SELECT * FROM {self.name}"), [("a", 1)])

    def test_a_password_in_a_wrong_address_is_not_shown(self):
        for wrong in ("host=db password=hush", "kafka://127.0.0.1:1/t?sasl.password=hush"):
            command = self.command(BIDS.replace(";", f" WITH (address = '{wrong}')"))
            self.assertNotIn("hush", self.fail_with(command, "address"))

    def test_postgres_gets_each_type_as_it_would_make_it(self):
        values = {
            "numeric": "1.50",
            "float8": "0.1",
            "bytea": "\\x00ff",
            "date": "2024-02-29",
            "time": "10:00:01.5",
            "timestamp": "2024-02-29 10:00:00.000001",
            "timestamptz": "2024-02-29 10:00:00+02",
            "interval": "1 month -2 days 00:00:03",
            "jsonb": '{"a": [1, null]}',
            "text[]": '{"a b",NULL}',
        }
        table = self.table(", ".join(f"c{at} {kind}" for at, kind in enumerate(values)))
        row = ", ".join(f"'{text}'::{kind} c{at}" for at, (kind, text) in enumerate(values.items()))
        source = self.file("bids.jsonl", '{"price":1}\n')
        script = f"{BIDS} CREATE SINK out AS SELECT {row} FROM bids"
        self.succeed(self.command(script, f"--source=bids=file:{source}", f"--sink=out={table}"))
        self.assertEqual(sql(f"SELECT * FROM {self.name}"), sql(f"SELECT {row}"))

    def test_avro_is_read_and_written_through_a_registry(self):
        registry = start_server(self.addCleanup, "registry")
        payment = {"id": "p", "amount": Decimal("1.25"), "at": datetime(2025, 1, 2, tzinfo=UTC)}
        source = self.topic("in", [framed(register(registry, "in", PAYMENT), PAYMENT, payment)])
        sink = self.topic("out")
        script = """
            CREATE SOURCE s (at timestamptz, amount numeric(9, 2)) WITH (format = 'avro');
            CREATE SINK out WITH (format = 'avro') AS
            SELECT amount * 2 AS twice, at::date AS day, ARRAY[1, NULL] AS list FROM s"""
        bound = [f"--source=s={self.kafka(source)}", f"--sink=out={self.kafka(sink)}"]
        self.succeed(self.command(script, *bound, f"--schema-registry={registry}"))
        (written,) = self.values(sink)
        schema = ask_registry(f"{registry}/schemas/ids/{int.from_bytes(written[1:5])}")["schema"]
        self.assertEqual(
            fastavro.schemaless_reader(io.BytesIO(written[5:]), json.loads(schema)),
            {"twice": Decimal("2.50"), "day": payment["at"].date(), "list": [1, None]},
        )

    def test_protobuf_is_read_by_its_proto_file(self):
        for name in ("money.proto", "receipt.proto"):
            shutil.copy(ROOT / "integration-tests/data" / name, self.path)
        encode = ["protoc", "--encode=till.Receipt", "receipt.proto"]
        receipts = [
            subprocess.check_output(encode, input=text, cwd=self.path)
            for text in (b'id: "a" total { amount: "1.50" }', b'id: "b"')
        ]
        script = """
            CREATE TYPE cash AS (amount numeric);
            CREATE SOURCE s (id text, total cash)
              WITH (format = 'protobuf', proto = 'receipt.proto', message = 'till.Receipt');
            CREATE SINK out AS SELECT id, (total).amount FROM s"""
        bound = [f"--source=s={self.kafka(self.topic('in', receipts))}", "--sink=out=stdout:"]
        self.fail_with(self.command(script.replace("id text", "ids text"), *bound), '"id"')
        said = self.succeed(self.command(script, *bound))
        self.assertEqual(said, '{"id":"a","amount":"1.50"}\n{"id":"b","amount":null}\n')

    def test_the_shop_equals_its_model(self):
        shop = Shop(seed=2)

        def lines(name, rows):
            text = "".join(json.dumps(row, default=str) + "\n" for row in rows)
            return f"--source={name}=file:{self.file(name, text)}"

        def events(columns, rows):
            for number, row in enumerate(rows):
                source = {"ts_ms": millis(row[-1]), "lsn": number + 1}
                yield {"op": "c", "after": dict(zip(columns, row, strict=True)), "source": source}

        more = [{"name": "order", "type": "long"}, {"name": "currency", "type": "string"}]
        with (self.path / "payments").open("wb") as file:
            schema = {**PAYMENT, "fields": PAYMENT["fields"] + more}
            fastavro.writer(file, schema, [payment for _, payment in shop.sent])
        rates = [{"currency": name, "euros": euros, "from": at} for name, euros, at in shop.rates]
        sinks = ("revenue", "delays", "best-sellers", "alerts")
        command = self.command(
            (ROOT / "examples/sql/shop.sql").read_text(),
            lines("orders", events(("id", "customer", "product", "placed_at"), shop.orders)),
            lines("customers", events(("id", "country", "updated_at"), shop.customers)),
            lines("rates", rates),
            f"--source=payments=file:{self.path}/payments",
            *(f"--sink={sink}=file:{self.path}/out-{sink}" for sink in sinks),
        )
        self.succeed([*command, "--close-windows"])
        revenue, delays, best, alerts = (lines_of(self.path / f"out-{sink}") for sink in sinks)

        def start_of(row):
            return millis(datetime.fromisoformat(row["window_start"]))

        self.assertCountEqual(
            [(row["country"], row["day"], Decimal(row["euros"])) for row in revenue],
            [(country, str(day), euros) for (country, day), euros in shop.revenue().items()],
        )
        self.assertCountEqual(
            [(start_of(row), row["place"], row["product"], row["sold"]) for row in best],
            [
                (start, place, *sold)
                for start, top in shop.best_sellers().items()
                for place, sold in enumerate(top, 1)
            ],
        )
        self.assertCountEqual(
            [(row["country"], row["order"]) for row in alerts],
            [(country, order) for country in COUNTRIES for order in shop.unpaid(country)],
        )
        exact = shop.delays()
        self.assertCountEqual(map(start_of, delays), exact)
        for row in delays:
            right = exact[start_of(row)]
            self.assertAlmostEqual(1000 * row["seconds"], right, delta=right / 100 + 1)
