"""examples/shop on real servers: live with kills, as a backfill and on two workers."""

import json
import socket
from datetime import timedelta

import servers
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from database import Database
from rig import BIN, PAYMENT, JobTest, framed, lines_of, register, start_server
from servers import address, sql
from shop_model import COUNTRIES, LENGTH, START, Shop
from waiting import PATIENCE, create_topic, eventually

SCHEMA = {
    **PAYMENT,
    "fields": [
        *PAYMENT["fields"],
        {"name": "order", "type": "long"},
        {"name": "currency", "type": "string"},
    ],
}
ALERTS = [f"unpaid-{country}" for country in COUNTRIES]
LOGIN = (
    "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=shop\nsasl.password=hush"
)
SECOND_CLUSTER = """
listeners=SASL://127.0.0.1:{}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_shop="hush";
"""


class ShopOnServers(JobTest):
    def setUp(self):
        super().setUp()
        self.shop = Shop(seed=1)
        self.registry = start_server(self.addCleanup, "registry")
        self.schema_id = register(self.registry, "payments-value", SCHEMA)
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        settings = self.file("second.properties", SECOND_CLUSTER.format(self.port))
        second = {
            "bootstrap.servers": start_server(self.addCleanup, "kafka", "--properties", settings)
        }
        admin = AdminClient(second)
        create_topic(admin, "payments", 3)
        self.producer = Producer({**second, "enable.idempotence": True})
        self.rates = self.topic("rates")

        self.database = Database(self)
        self.database.run(
            "CREATE TABLE orders (id bigint PRIMARY KEY, customer bigint, product text, "
            "placed_at timestamptz, shipped bool);"
            "CREATE TABLE customers (id bigint PRIMARY KEY, country text, updated_at timestamp)"
        )
        self.events = {"customers": 0, "orders": 0}
        self.write_customers(START - 2 * LENGTH, START)
        self.database.follow(self.registry, "json", "avro")
        sql(f"CREATE SCHEMA {self.name}")
        self.addCleanup(sql, f"DROP SCHEMA {self.name} CASCADE")

    def topic_of(self, table):
        return self.database.topic("avro" if table == "orders" else "json", table)

    def write_customers(self, start, end):
        rows = [
            (n, country, at.replace(tzinfo=None))
            for n, country, at in self.shop.customers
            if start <= at < end
        ]
        upsert = (
            "INSERT INTO customers VALUES %s ON CONFLICT (id) DO UPDATE "
            "SET country = excluded.country, updated_at = excluded.updated_at;"
        )
        if rows:
            self.database.run(upsert * len(rows), *rows)
        self.events["customers"] += len(rows)

    def await_debezium(self, table):
        consumer = Consumer({"bootstrap.servers": address("kafka"), "group.id": "shop"})
        places = [TopicPartition(self.topic_of(table), at) for at in range(2)]
        eventually(
            lambda: (
                sum(consumer.get_watermark_offsets(place, PATIENCE)[1] for place in places)
                == self.events[table]
            )
        )
        consumer.close()

    def trade(self, start, end):
        """Hours pass at once here, so each table is in its topic before what refers to it."""
        self.write_customers(start, end)
        self.await_debezium("customers")
        if orders := [order for order in self.shop.orders if start <= order[3] < end]:
            # Shipping an old order changes nothing that the job reads.
            self.events["orders"] += len(orders) + len(
                self.database.run(
                    "UPDATE orders SET shipped = true "
                    "WHERE shipped IS NULL AND id % 5 = 0 RETURNING id"
                )
            )
            self.database.run(
                "INSERT INTO orders VALUES " + ", ".join(["%s"] * len(orders)), *orders
            )
        self.await_debezium("orders")
        rates = [
            {"currency": currency, "euros": str(euros), "from": at.isoformat()}
            for currency, euros, at in self.shop.rates
            if start <= at < end
        ]
        self.append(self.rates, [json.dumps(rate).encode() for rate in rates])
        for number, (sent, payment) in enumerate(self.shop.sent):
            if start <= sent < end:
                self.producer.produce(
                    "payments", framed(self.schema_id, SCHEMA, payment), partition=number % 3
                )
        self.assertEqual(self.producer.flush(PATIENCE), 0)

    def begin(self, run):
        """Returns the command for a run with outputs of its own."""
        servers.write_topics({topic: {"config": {}, "partitions": [[]]} for topic in ALERTS})
        self.addCleanup(servers.delete_topics, ALERTS)
        sql(
            f"CREATE TABLE {self.name}.{run} "
            "(country text, day date, euros numeric, PRIMARY KEY (country, day))"
        )
        (self.path / run).mkdir()
        return [
            BIN / "shop",
            "run",
            *(f"--source={table}={self.kafka(self.topic_of(table))}" for table in self.events),
            f"--source=rates={self.kafka(self.rates)}",
            f"--source=payments=kafka://127.0.0.1:{self.port}/payments",
            f"--kafka-properties=payments={self.file('payments.properties', LOGIN)}",
            f"--schema-registry={self.registry}",
            f"--sink=revenue={address('postgres')}?table={self.name}.{run}&mode=upsert",
            f"--sink=alerts={self.kafka('^unpaid-.*')}",
            *(
                f"--sink={sink}=file:{self.path / run / sink}.jsonl"
                for sink in ("delays", "best-sellers")
            ),
        ]

    def check(self, run):
        """Returns the delays, which the model knows only to within the sketch's error."""

        def windows(sink):
            lines = [line for file in (self.path / run).glob(f"{sink}*") for line in lines_of(file)]
            self.assertEqual(len(lines), len({line["start"] for line in lines}))
            return {line["start"]: line["value"] for line in lines}

        revenue = {
            (country, day): euros for country, day, euros in sql(f"SELECT * FROM {self.name}.{run}")
        }
        self.assertEqual(revenue, self.shop.revenue())
        best = {
            start: [(one["key"], one["value"]) for one in top]
            for start, top in windows("best-sellers").items()
        }
        self.assertEqual(best, self.shop.best_sellers())
        for country, topic in zip(COUNTRIES, ALERTS, strict=True):
            self.assertEqual(
                sorted(json.loads(value)["order"] for value in self.values(topic)),
                self.shop.unpaid(country),
            )
        delays, exact = windows("delays"), self.shop.delays()
        self.assertEqual(delays.keys(), exact.keys())
        for start, delay in delays.items():
            self.assertLessEqual(abs(delay - exact[start]), exact[start] / 100)
        return delays

    def test_every_way_to_run_it_equals_the_model(self):
        step = timedelta(hours=8)
        self.trade(START, START + step)
        live = [*self.begin("live"), "--data", self.path / "live.tine", "--threads=2"]
        job = self.start(live)
        for number in range(1, LENGTH // step + 1):
            start = START + number * step
            self.trade(start, start + step)
            # The rates changed up to a day ago, and the results must not wait for them.
            reached = (
                min(start + step, START + LENGTH) - timedelta(hours=1 + 6 * (number % 2))
            ).timestamp()
            self.until(job, lambda reached=reached: self.latest_delay() > reached * 1000)
            if number % 2:
                job.kill()
                job.wait()
                job = self.start(live)
        job.kill()
        job.wait()
        self.succeed([*live, "--close-windows"])
        delays = self.check("live")

        self.succeed(
            [
                *self.begin("backfill"),
                "--data",
                self.path / "backfill.tine",
                "--threads=3",
                "--close-windows",
            ]
        )
        self.assertEqual(self.check("backfill"), delays)

        cluster = [
            *self.begin("cluster"),
            "--workers=2",
            "--threads=2",
            "--until-caught-up",
            "--close-windows",
            f"--cluster=zk://{address('zookeeper')}/{self.name}",
            f"--delta-log=kafka://{address('kafka')}",
            f"--snapshots=file:{self.path}/snapshots",
        ]
        for worker in [self.start([*cluster, "--data", self.path / name]) for name in "ab"]:
            self.assertEqual(worker.wait(PATIENCE), 0, worker.said())
        self.assertEqual(self.check("cluster"), delays)

    def latest_delay(self):
        path = self.path / "live" / "delays.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return json.loads(lines[-1])["end"] if lines else 0
