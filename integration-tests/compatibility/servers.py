"""What a fixture has in the test servers, as JSON. Bytes are strings of one code point each."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator
from typing import Any

import psycopg2
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource
from kazoo.client import KazooClient
from waiting import PATIENCE, create_topic, eventually

# Key, value, headers and timestamp.
Record = tuple[Any, ...]


def address(server: str) -> str:
    return os.environ["TINE_TEST_" + server.upper()]


def as_text(data: bytes | None) -> str | None:
    return None if data is None else data.decode("latin-1")


def as_bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode("latin-1")


@contextlib.contextmanager
def zookeeper() -> Iterator[KazooClient]:
    client = KazooClient(address("zookeeper"))
    client.start()
    try:
        yield client
    finally:
        client.stop()
        client.close()


def read_nodes(root: str) -> dict[str, str]:
    """Those with a value that outlives its session."""
    found, paths = {}, [root]
    with zookeeper() as client:
        for path in paths:
            value, _ = client.get(path)
            if value:
                found[path] = as_text(value)
            paths += [f"{path}/{name}" for name in client.get_children(path) if name != "members"]
    return found


def write_nodes(root: str, nodes: dict[str, str]) -> None:
    with zookeeper() as client:
        client.delete(root, recursive=True)
        for path, value in nodes.items():
            client.create(path, as_bytes(value), makepath=True)


@functools.cache
def admin() -> AdminClient:
    return AdminClient({"bootstrap.servers": address("kafka")})


def kafka_cluster() -> str:
    return admin().list_topics(timeout=PATIENCE).cluster_id


def topics() -> dict[str, int]:
    """How many partitions each has."""
    listed = admin().list_topics(timeout=PATIENCE).topics
    return {name: len(topic.partitions) for name, topic in listed.items()}


def read_partition(topic: str, partition: int = 0) -> list[Record]:
    consumer = Consumer(
        {
            "bootstrap.servers": address("kafka"),
            "group.id": "compatibility",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 1,
        }
    )
    with contextlib.closing(consumer):
        place = TopicPartition(topic, partition)
        place.offset, end = consumer.get_watermark_offsets(place, timeout=PATIENCE)
        consumer.assign([place])
        records = []
        while True:
            message = eventually(lambda: consumer.consume(1, 1))[0]
            if message.error() is None:
                headers = [[name, as_text(value)] for name, value in message.headers() or []]
                key, value = as_text(message.key()), as_text(message.value())
                records.append((key, value, headers, message.timestamp()[1]))
            elif message.error().code() != KafkaError._PARTITION_EOF:
                raise KafkaException(message.error())
            elif message.offset() >= end:
                return records


def read_topic(name: str) -> dict[str, Any]:
    (answer,) = admin().describe_configs([ConfigResource("topic", name)]).values()
    own = {key: entry.value for key, entry in answer.result().items() if not entry.is_default}
    return {"config": own, "partitions": [read_partition(name, at) for at in range(topics()[name])]}


def append(topic: str, records: list[Record], partition: int = 0) -> None:
    failures = []
    producer = Producer(
        {"bootstrap.servers": address("kafka"), "max.in.flight": 1, "retry.backoff.ms": 10}
    )
    producer.list_topics(topic, timeout=PATIENCE)
    for key, value, headers, timestamp in records:
        producer.produce(
            topic,
            key=as_bytes(key),
            value=as_bytes(value),
            headers=[(name, as_bytes(text)) for name, text in headers],
            timestamp=timestamp,
            partition=partition,
            on_delivery=lambda error, _: failures.append(error),
        )
    producer.flush(PATIENCE)
    assert failures == [None] * len(records), failures


def delete_topics(names: list[str]) -> None:
    if existing := list(topics().keys() & names):
        for answer in admin().delete_topics(existing).values():
            answer.result()
    eventually(lambda: not topics().keys() & names)


def write_topics(wanted: dict[str, dict[str, Any]]) -> None:
    """Replaces those of the same names."""
    delete_topics(list(wanted))
    for name, topic in wanted.items():
        create_topic(admin(), name, len(topic["partitions"]), topic["config"])
        for partition, records in enumerate(topic["partitions"]):
            append(name, records, partition)


def sql(statement: str, *values: Any) -> list[tuple[Any, ...]]:
    with contextlib.closing(psycopg2.connect(address("postgres"))) as connection, connection:
        cursor = connection.cursor()
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else []


def read_schema(schema: str) -> dict[str, list[Any]]:
    return {
        table: [row for (row,) in sql(f"SELECT to_json(it) FROM {schema}.{table} it")]
        for table in ("lines", "tine_cursors")
    }


def write_schema(schema: str, tables: dict[str, list[Any]]) -> None:
    columns = {
        "lines": "origin text, key text, numbers bigint[]",
        "tine_cursors": "job_uuid text, sink text, slot bigint, version integer NOT NULL, "
        "writer bigint NOT NULL, txid bigint, PRIMARY KEY (job_uuid, sink, slot)",
    }
    sql(f"DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}")
    for name, rows in tables.items():
        table = f"{schema}.{name}"
        sql(
            f"CREATE TABLE {table} ({columns[name]}); "
            f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s)",
            json.dumps(rows),
        )
